"""The default verdict: a forest's opinion, corrected by the rules where they know better.

Labelled samples are mostly of little gas, and their D1 and D2 disagree with what inspections find.
The rules were drawn from inspections of badly gassing units. So the rules gain say as the gas rises.
"""

from dataclasses import dataclass

import numpy as np

from gridsieve.gases import CLASSES, FAULT_GASES
from gridsieve.models.dga import duval, features, ratios
from gridsieve.models.dga.arrays import C2H6, H2, Answers, Flags, Floats, in_batches, squared_distances
from gridsieve.models.dga.predictors import Forest
from gridsieve.models.dga.status import Status

NORMAL, _PD = CLASSES.index("Normal"), CLASSES.index("PD")
MOST_CONFIDENCE_IN_DOUBT = 0.49

_MEANS = {name: (name,) for name in CLASSES} | {
    "DT": ("D1", "D2", "T2", "T3", "D1+T", "D2+T"),
    "D1/D2": ("D1", "D2"),
    "D": ("D1", "D2"),
    "T": ("T1", "T2", "T3"),
    "S": ("PD", "T1"),
    "O": ("T1",),
    "C": ("T2", "T3"),
    "T3-H": ("T3",),
}
_ROW_OF = {name: row for row, name in enumerate([None, "undetermined", *_MEANS])}
_COVERS = np.array([[name in _MEANS.get(answer or "", ()) for name in CLASSES] for answer in _ROW_OF], float)
_DISCHARGE, _THERMAL, _MIXED = slice(2, 4), slice(4, 7), slice(7, 9)

_PANEL = ((duval.triangle_1, 0.5), (duval.pentagon_1, 0.25), (ratios.iec_60599, 0.25))
_SAY, _HALF_SAY_PPM = 0.2, 500
_SAY_ON_ENERGY, _HALF_SAY_ON_ENERGY_PPM = 0.65, 300
_SAY_IF_UNANIMOUS, _HALF_SAY_IF_UNANIMOUS_PPM = 0.5, 200
_SAY_WHEN_STRANGE = 0.7
_HEALTHY_ODDS = 2
"""Case books are mostly faults and fleets are mostly sound, so borderline levels lean to Normal."""
_TRACE_SHARE = 1e-4
_SMOOTHING = 1e-3


@dataclass(frozen=True, slots=True)
class Tuning:
    trust: Floats
    """From 0 to 1: how much of their usual say the rules have."""
    calibration: Floats
    """Slope and intercept, from the log odds of the best class to those of its being right."""
    known: Floats
    """The levels of the training samples."""
    reach: Floats
    """A sample that is further than this from all of them is strange."""


@dataclass(frozen=True, slots=True)
class Verdict:
    forest: Forest
    tuning: Tuning

    def weigh(self, ppm: Floats, status: Status) -> tuple[Floats, Flags]:
        """Each sample's belief in each of `CLASSES`, and whether it is unlike all the training samples."""
        strange = in_batches(self._is_strange, ppm)
        learned = in_batches(self.forest.probabilities, features.wide(ppm))
        return combine(learned, ppm, status, strange, float(self.tuning.trust)), strange

    def calibrated(self, beliefs: Floats, doubtful: Flags) -> Floats:
        """The best class gets the chance that it is right. The others share the rest, and stay below it."""
        rows, best = np.arange(len(beliefs)), beliefs.argmax(axis=1)
        slope, intercept = self.tuning.calibration
        right = 1 / (1 + np.exp(-slope * log_odds(beliefs[rows, best]) - intercept))
        right = np.minimum(right, np.where(doubtful, MOST_CONFIDENCE_IN_DOUBT, 0.99))
        others = beliefs + 1e-9
        others[rows, best] = 0
        chances = np.minimum(others * ((1 - right) / others.sum(axis=1))[:, None], right[:, None])
        chances[rows, best] = right
        result: Floats = chances
        return result

    def _is_strange(self, ppm: Floats) -> Flags:
        distances = squared_distances(features.levels(ppm).astype(np.float32), self.tuning.known)
        result: Flags = distances.min(axis=1) > self.tuning.reach**2
        return result


def combine(learned: Floats, ppm: Floats, status: Status, strange: Flags, trust: float) -> Floats:
    """Beliefs in `CLASSES`, from the forest's and the rules'."""
    total_ppm = ppm[:, : len(FAULT_GASES)].sum(axis=1, keepdims=True)
    votes = _panel(ppm)
    beliefs = learned + _SMOOTHING
    beliefs[:, NORMAL] *= np.select([status.alarming.any(axis=1), status.maybe_quiet], [0, _HEALTHY_ODDS], 1)
    unanimous = votes.max(axis=1, keepdims=True) > 0.99
    say = np.where(
        unanimous,
        _SAY_IF_UNANIMOUS * _ramp(total_ppm, _HALF_SAY_IF_UNANIMOUS_PPM, 4),
        _SAY * _ramp(total_ppm, _HALF_SAY_PPM, 2),
    )
    say = np.where(strange[:, None], _SAY_WHEN_STRANGE, trust * say)
    beliefs = (1 - say) * _normalised(beliefs) + say * _normalised(votes)

    discharge = beliefs[:, _DISCHARGE]
    say = trust * _SAY_ON_ENERGY * _ramp(total_ppm, _HALF_SAY_ON_ENERGY_PPM, 4)
    split = _normalised((1 - say) * _normalised(discharge) + say * votes[:, _DISCHARGE])
    beliefs[:, _DISCHARGE] = split * discharge.sum(axis=1, keepdims=True)

    _pool_mixed(beliefs, ppm, trust * status.alarming.any(axis=1))
    # Quiet oil is Normal, but by no more than it takes: the forest's doubt shows in the confidence.
    rival = np.delete(beliefs, NORMAL, axis=1).max(axis=1)
    beliefs[:, NORMAL] = np.maximum(beliefs[:, NORMAL], 1.01 * rival * status.quiet)
    return _normalised(beliefs)


def covers(answers: Answers) -> Floats:
    """For each answer, 1 for each of `CLASSES` that it allows."""
    result: Floats = _COVERS[[_ROW_OF[answer] for answer in answers.tolist()]]
    return result


def log_odds(chance: Floats) -> Floats:
    kept = np.clip(chance, 0.005, 0.995)
    result: Floats = np.log(kept / (1 - kept))
    return result


def _panel(ppm: Floats) -> Floats:
    """The rules' votes on the single faults. One that has no answer abstains."""
    votes = np.zeros((len(ppm), len(CLASSES)))
    gases = ppm[:, : len(FAULT_GASES)]
    gases = gases * (gases > _TRACE_SHARE * gases.sum(axis=1, keepdims=True))
    for rule, weight in _PANEL:
        allowed = covers(rule(gases))
        allowed[:, _MIXED] = 0
        allowed[gases[:, H2] < gases[:, C2H6], _PD] = 0  # Stray gassing of ethane is heat.
        votes += weight * _normalised(allowed)
    return votes


def _pool_mixed(beliefs: Floats, ppm: Floats, say: Floats) -> None:
    """Where Duval and DL/T 722 both see a mixed fault, belief in discharge and heat alike is belief in it."""
    mixed = covers(ratios.dlt_722(ppm))[:, _MIXED] * ((duval.triangle_1(ppm) == "DT") * say)[:, None]
    both = np.minimum(beliefs[:, _DISCHARGE].sum(axis=1), beliefs[:, _THERMAL].sum(axis=1))[:, None]
    moved = both * mixed
    beliefs[:, _MIXED] += 2 * moved
    for family in (_DISCHARGE, _THERMAL):
        left = beliefs[:, family] - _normalised(beliefs[:, family]) * moved.sum(axis=1, keepdims=True)
        beliefs[:, family] = np.maximum(left, 0)


def _ramp(total_ppm: Floats, half_ppm: float, steepness: int) -> Floats:
    result: Floats = 1 - 1 / (1 + (total_ppm / half_ppm) ** steepness)
    return result


def _normalised(weights: Floats) -> Floats:
    result: Floats = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return result
