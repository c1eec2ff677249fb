"""A trained PD model, and what it says of patterns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gridsieve.errors import InputError
from gridsieve.models.pd.canonical import Canonical, canonical, picture
from gridsieve.models.pd.methods import EXPERTS, UNLOCKED, Method
from gridsieve.models.storage import Arrays, Card, ModelFiles
from gridsieve.models.waveform.arrays import Floats

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "trained" / "pd"
_FILES = ModelFiles("PD", "pd.npz", "pd-card.json", FORMAT_VERSION)
UNKNOWN = "unknown"

LEAST_EVIDENCE = 24.0
"""Noise that is even over phase passes this less than once in 10,000 patterns."""
_FAINT_SHARE = 0.5
_NO_CLASS_SCORE = 10.0


class Finding(NamedTuple):
    nearest: str | None
    score: float
    """Higher is stranger. Above 1, the pattern is like no trained class."""
    activity: str
    """`locked` to the voltage's phase, `faint` or `none`."""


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


def activity(form: Canonical, faintest: float) -> str:
    """A few locked pulses over much noise are `faint`: there is something, but too little to name."""
    if form.evidence < LEAST_EVIDENCE:
        return "none"
    return "faint" if form.evidence < faintest and form.share < _FAINT_SHARE else "locked"


@dataclass(frozen=True, slots=True)
class PdModel:
    methods: Mapping[str, Method]
    """The first is the default. UNLOCKED is for patterns with no locked pulses, if any class is like that."""
    harmless: Sequence[str]
    """The classes that need no attention."""
    faintest: float
    """The least evidence on which a type is named."""
    simulated: bool
    card: Card
    """What it was trained on, with which seed, and how it scored."""

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        return _FILES.load(folder or DEFAULT_MODEL, cls._of)

    @classmethod
    def _of(cls, arrays: Arrays, card: Card) -> Self:
        del card["format_version"]
        methods = {name: _method(name, about, arrays) for name, about in card.pop("methods").items()}
        return cls(methods, card.pop("harmless"), card.pop("faintest"), card.pop("simulated"), card)

    def save(self, folder: Path) -> None:
        arrays = {
            f"{name}.{place}.{field}": array
            for name, method in self.methods.items()
            for place, expert in enumerate(method.experts.values())
            for field, array in expert._asdict().items()
        }
        methods = {
            name: {
                "classes": [*m.experts],
                "limits": m.limits.tolist(),
                "largest_training_score": m.largest_training_score,
            }
            for name, m in self.methods.items()
        }
        settings = {"simulated": self.simulated, "harmless": self.harmless, "faintest": self.faintest}
        _FILES.save(folder, arrays, self.card | settings | {"methods": methods})

    def diagnose(self, patterns: Sequence[Floats], method: str | None = None) -> list[PdVerdict]:
        """A verdict for each matrix of counts, by amplitude (lowest first) and phase, whatever its batch."""
        findings = self.examine(patterns, method)
        return [
            self.verdict(found, picture(counts)) for found, counts in zip(findings, patterns, strict=True)
        ]

    def method(self, name: str | None = None) -> Method:
        offered = [held for held in self.methods if held != UNLOCKED]
        if name and name not in offered:
            raise InputError(f"this PD model has no method {name}; train one with `train pd --method {name}`")
        return self.methods[name or offered[0]]

    def examine(self, patterns: Iterable[Floats], method: str | None = None) -> list[Finding]:
        forms = [canonical(counts) for counts in patterns]
        nearest = self.method(method).nearest(forms) if forms else []
        return [self._finding(form, *found) for form, found in zip(forms, nearest, strict=True)]

    def _finding(self, form: Canonical, nearest: str, score: float) -> Finding:
        seen = activity(form, self.faintest)
        if seen == "locked":
            return Finding(nearest, score, seen)
        if unlocked := self.methods.get(UNLOCKED):
            [(nearest, score)] = unlocked.nearest([form])
            if nearest not in self.harmless and score <= 1:
                return Finding(nearest, score, seen)
            if quiet := [name for name in (nearest, *unlocked.experts) if name in self.harmless]:
                return Finding(quiet[0], 0.0, seen)
        return Finding(None, _NO_CLASS_SCORE, seen)

    def batch_limit(self, findings: Iterable[Finding], method: str | None = None) -> float:
        """The limit that Otsu's method puts on this batch, for `verdict`."""
        scores = [finding.score for finding in findings if finding.activity == "locked"]
        return self.method(method).batch_limit(np.array(scores))

    def verdict(self, finding: Finding, pattern: list[list[int]], limit: float = 1.0) -> PdVerdict:
        """Discharge of an unknown type is dangerous: nothing says that it is not."""
        locked = finding.activity == "locked"
        named = finding.nearest if not locked or finding.score <= limit else None
        dangerous = named not in self.harmless if named else locked
        if named and (locked or dangerous):
            said = f"The pattern matches {named}" + (", which needs attention" if dangerous else "")
        elif locked:
            said = f"Discharge of an unknown type, nearest to {finding.nearest}, needs attention"
        elif finding.activity == "faint":
            said = "A few pulses follow the voltage's phase, too few to name a discharge"
        else:
            said = "No discharge that follows the voltage's phase stands out of the noise"
        caveat = " (the model was trained on simulated patterns)" if self.simulated else ""
        return PdVerdict(named or UNKNOWN, finding.score, dangerous, f"{said}{caveat}.", pattern)


def _method(name: str, about: dict[str, Any], arrays: Arrays) -> Method:
    kind = EXPERTS[name]
    experts = {
        label: kind(*(arrays[f"{name}.{place}.{field}"] for field in kind._fields))
        for place, label in enumerate(about["classes"])
    }
    return Method(name, experts, np.array(about["limits"]), about["largest_training_score"])
