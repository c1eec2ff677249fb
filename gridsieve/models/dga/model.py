"""A trained DGA model, and the diagnosis of gas samples with it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from gridsieve.gases import GASES, GasSample
from gridsieve.models.dga.rules import RULES
from gridsieve.models.dga.status import status_of
from gridsieve.models.dga.trends import trends_of
from gridsieve.models.dga.zones import MEANINGS


class Assessment(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What one gas sample shows."""

    label: str
    confidence: float | None
    runner_up: str | None
    dangerous: bool
    status: int
    summary: str
    methods: dict[str, str | None]
    rates_ppm_per_year: dict[str, float]


@dataclass(frozen=True, slots=True)
class DgaModel:
    card: dict[str, Any]

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        return cls({})

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "dga-card.json").write_text(json.dumps(self.card))

    def diagnose(self, samples: Sequence[GasSample], method: str = "default") -> list[Assessment]:
        """One assessment for each sample, in order. Earlier samples of an asset give its rates."""
        ppm = np.array([[s.ppm.get(gas, np.nan) for gas in GASES] for s in samples]).reshape(-1, len(GASES))
        status = status_of(ppm, np.array([s.age_years for s in samples], float), trends_of(samples, ppm))
        answers = {name: rule(ppm) for name, rule in RULES.items()}
        labels = np.where(status.quiet, "Normal", answers["duval-pentagon-1"]).tolist()
        return [
            Assessment(
                label=label,
                confidence=None,
                runner_up=None,
                dangerous=bool(alarming),
                status=int(number),
                summary=f"{label}: {MEANINGS[label]}.",
                methods={name: column[k] for name, column in answers.items()},
                rates_ppm_per_year={},
            )
            for k, (label, alarming, number) in enumerate(
                zip(labels, status.alarming, status.number, strict=True)
            )
        ]
