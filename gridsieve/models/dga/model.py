"""A trained DGA model, and the diagnosis of gas samples with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from gridsieve.errors import InputError
from gridsieve.gases import CLASSES, FAULT_GASES, GASES, MAX_PPM, GasSample, flaw_in
from gridsieve.models.dga import features, summary
from gridsieve.models.dga.arrays import Answers, Flags, Floats, first_match, in_batches
from gridsieve.models.dga.methods import DEFAULT, LEARNERS, method_named
from gridsieve.models.dga.predictors import Committee, Forest, from_arrays, to_arrays
from gridsieve.models.dga.rules import RULES
from gridsieve.models.dga.status import Status, status_of
from gridsieve.models.dga.trends import trends_of
from gridsieve.models.dga.verdict import Tuning, Verdict, covers, most_confidence
from gridsieve.models.storage import Arrays, Card, ModelFiles

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "trained" / "dga"
_FILES = ModelFiles("DGA", "dga.npz", "dga-card.json", FORMAT_VERSION)

_NAMES = np.array(CLASSES, dtype=object)
_SEVERE = {"D1", "D2", "T3", "D1+T", "D2+T", "DT", "D1/D2", "D", "T3-H", "C"}
_CLOSE = 0.5
"""A runner-up has at least this share of the verdict's belief."""


class Assessment(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What one gas sample shows."""

    label: str
    confidence: float
    """The chance that the label is right."""
    runner_up: str | None
    """Only when it is close."""
    dangerous: bool
    """It needs attention whether or not a line fault comes with it."""
    status: int
    """After IEEE C57.104: 1, 2 or 3."""
    summary: str
    methods: dict[str, str | None]
    """None where a rule has no answer, or where there is too little gas to apply it."""
    rates_ppm_per_year: dict[str, float]


@dataclass(frozen=True, slots=True)
class DgaModel:
    verdict: Verdict
    learners: dict[str, Committee]
    card: Card
    """What it was trained on, with which seed, and how it scored."""

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        return _FILES.load(folder or DEFAULT_MODEL, cls._of)

    @classmethod
    def _of(cls, arrays: Arrays, card: Card) -> Self:
        forest, tuning = from_arrays(Forest, arrays, "forest"), from_arrays(Tuning, arrays, "tuning")
        return cls(Verdict(forest, tuning), {name: Committee.of(arrays, name) for name in LEARNERS}, card)

    def save(self, folder: Path) -> None:
        arrays = to_arrays(self.verdict.forest, "forest") | to_arrays(self.verdict.tuning, "tuning")
        for name, learner in self.learners.items():
            arrays |= learner.arrays(name)
        _FILES.save(folder, arrays, self.card)

    def diagnose(self, samples: Sequence[GasSample], method: str = DEFAULT) -> list[Assessment]:
        """One assessment for each sample, in order. An asset's earlier samples give its rates."""
        method = method_named(method)
        if not samples:
            return []
        ppm = ppm_of(samples)
        ages = np.array([sample.age_years for sample in samples], float)
        status = status_of(ppm, ages, trends_of(samples, ppm))
        beliefs, strange = self.verdict.weigh(ppm, status)
        answers = {DEFAULT: _NAMES[beliefs.argmax(axis=1)]} | self._answers(ppm, status)
        labels = _labels(answers[method], status)

        empty = ~ppm[:, : len(FAULT_GASES)].any(axis=1)
        allowed, doubtful = covers(labels), strange | empty
        confidence = (self.verdict.calibrated(beliefs, doubtful) * allowed).sum(axis=1)
        confidence = np.minimum(confidence, most_confidence(doubtful))
        runners_up = _runners_up(beliefs, allowed)
        caveats = first_match([(summary.EMPTY, empty), (summary.STRANGE, strange)])
        columns = (
            labels.tolist(),
            confidence.round(3).tolist(),
            runners_up.tolist(),
            _dangerous(labels, status).tolist(),
            summary.evidence_of(status),
            caveats.tolist(),
            zip(*(column.tolist() for column in answers.values()), strict=True),
            _rates(status),
        )
        return [
            Assessment(
                label=label,
                confidence=chance,
                runner_up=runner_up,
                dangerous=dangerous,
                status=evidence[0],
                summary=summary.summarise(label, runner_up, evidence, caveat),
                methods=dict(zip(answers, said, strict=True)),
                rates_ppm_per_year=rates,
            )
            for label, chance, runner_up, dangerous, evidence, caveat, said, rates in zip(
                *columns, strict=True
            )
        ]

    def _answers(self, ppm: Floats, status: Status) -> dict[str, Answers]:
        """The rules are applied only once levels or rates suggest a fault."""
        answers = {name: rule(ppm) for name, rule in RULES.items()}
        too_little = status.quiet & ~status.growing
        for column in answers.values():
            column[too_little] = None
        x = features.compact(ppm)
        return answers | {name: _NAMES[in_batches(one.predict, x)] for name, one in self.learners.items()}


def ppm_of(samples: Sequence[GasSample]) -> Floats:
    """A row for each sample and a column for each of `GASES`, NaN where one was not measured."""
    ppm = np.array([[sample.ppm.get(gas, math.nan) for sample in samples] for gas in GASES], float).T
    flawed = np.isnan(ppm[:, : len(FAULT_GASES)]).any(axis=1) | ((ppm < 0) | (ppm > MAX_PPM)).any(axis=1)
    if flawed.any():
        place = int(flawed.argmax())
        raise InputError(f"gas sample {place + 1}: {flaw_in(samples[place].ppm)}")
    return ppm


def _labels(answers: Answers, status: Status) -> Answers:
    """Whatever the method, quiet oil is Normal and alarming oil is not."""
    labels = answers.copy()
    unanswered = np.array([answer is None for answer in answers.tolist()])
    labels[unanswered | (labels == "Normal") & status.alarming.any(axis=1)] = "undetermined"
    labels[status.quiet] = "Normal"
    return labels


def _runners_up(beliefs: Floats, allowed: Floats) -> Answers:
    others = beliefs * (1 - allowed)
    names: Answers = _NAMES[others.argmax(axis=1)]
    names[others.max(axis=1) < _CLOSE * (beliefs * allowed).sum(axis=1)] = None
    return names


def _dangerous(labels: Answers, status: Status) -> Flags:
    severe = np.array([label in _SEVERE for label in labels.tolist()])
    result: Flags = status.alarming.any(axis=1) | severe | (labels != "Normal") & status.growing
    return result


def _rates(status: Status) -> list[dict[str, float]]:
    rates: list[dict[str, float]] = [{} for _ in range(len(status.rates))]
    for gas, column in zip(GASES, status.rates.T, strict=False):
        known = np.flatnonzero(~np.isnan(column))
        for row, rate in zip(known.tolist(), column[known].tolist(), strict=True):
            rates[row][gas] = rate
    return rates
