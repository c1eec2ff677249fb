"""A trained PD model, and what it says of patterns."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from gridsieve.errors import InputError
from gridsieve.models.pd.canonical import canonical, picture
from gridsieve.models.pd.statistics import outline
from gridsieve.models.waveform.arrays import Floats

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "trained" / "pd"
ARRAYS, CARD = "pd.npz", "pd-card.json"
UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class PdVerdict:
    label: str
    """A trained class, or `unknown`."""
    score: float
    """Higher is stranger. Above 1, the pattern is like no trained class."""
    dangerous: bool
    summary: str
    pattern: list[list[int]]
    """32 rows of amplitude, lowest first, by 64 columns of phase, from 0 to 255."""


@dataclass(frozen=True, slots=True)
class PdModel:
    arrays: dict[str, Floats]
    card: dict[str, Any]

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        folder = folder or DEFAULT_MODEL
        try:
            with np.load(folder / ARRAYS, allow_pickle=False) as stored:
                return cls(dict(stored), json.loads((folder / CARD).read_bytes()))
        except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder} does not hold a PD model: {error}") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(folder / ARRAYS, allow_pickle=False, **self.arrays)
        (folder / CARD).write_text(
            json.dumps({"format_version": FORMAT_VERSION} | self.card), encoding="utf-8"
        )

    def diagnose(self, patterns: Sequence[Floats]) -> list[PdVerdict]:
        """A verdict for each matrix of counts, by amplitude (lowest first) and phase."""
        return [self._verdict(counts) for counts in patterns]

    def _verdict(self, counts: Floats) -> PdVerdict:
        form = canonical(counts)
        offsets = outline(form.shape[None]) - self.arrays["means"]
        scores = np.linalg.norm(np.einsum("kf,kfg->kg", offsets, self.arrays["whiten"]), axis=1)
        label = self.card["classes"][scores.argmin()] if form.active and scores.min() <= 1 else UNKNOWN
        said = f"Discharge of type {label}" if form.active else "No discharge"
        summary = f"{said}, by a model trained on simulated patterns."
        return PdVerdict(
            label, float(scores.min()), form.active and label != "corona", summary, picture(counts)
        )
