"""The default verdict: a forest's opinion, corrected by the rules where they know better.

Labelled samples are mostly of little gas, and their D1 and D2 disagree with what inspections find.
Duval's triangle was drawn from inspections of badly gassing units. So it gains say as the gas rises,
and as the sample lies further from any that the forest was trained on.
"""

from dataclasses import dataclass

import numpy as np

from gridsieve.gases import CLASSES, FAULT_GASES
from gridsieve.models.dga import duval, features, ratios
from gridsieve.models.dga.arrays import C2H6, CH4, H2, Answers, Flags, Floats, in_batches, squared_distances
from gridsieve.models.dga.predictors import Forest
from gridsieve.models.dga.status import Status

NORMAL, _PD = CLASSES.index("Normal"), CLASSES.index("PD")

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
_DISCHARGE, _THERMAL, _MILD_HEAT, _MIXED = slice(2, 4), slice(4, 7), slice(4, 6), slice(7, 9)

_PANEL = (duval.triangle_1, duval.pentagon_1, ratios.iec_60599)
_PANEL_SAY, _PANEL_HALF_PPM = 0.5, 200
_TRIANGLE_SAY, _TRIANGLE_HALF_PPM, _TRIANGLE_HALF_DISTANCE = 0.8, 300, 0.8
_HEALTHY_ODDS = 2
"""Case books are mostly faults and fleets are mostly sound, so borderline levels lean to Normal."""
_TRACE_SHARE = 1e-4
_SMOOTHING, _OPEN_MIND = 1e-3, 0.02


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
        distances = distances_to(self.tuning.known, ppm)
        learned = in_batches(self.forest.probabilities, features.wide(ppm))
        beliefs = combine(learned, ppm, status, distances, float(self.tuning.trust))
        return beliefs, distances > self.tuning.reach

    def calibrated(self, beliefs: Floats, doubtful: Flags) -> Floats:
        """The best class gets the chance that it is right. The others share the rest, and stay below it."""
        rows, best = np.arange(len(beliefs)), beliefs.argmax(axis=1)
        slope, intercept = self.tuning.calibration
        right = 1 / (1 + np.exp(-slope * log_odds(beliefs[rows, best]) - intercept))
        right = np.minimum(right, most_confidence(doubtful))
        others = beliefs + 1e-9
        others[rows, best] = 0
        chances = np.minimum(others * ((1 - right) / others.sum(axis=1))[:, None], right[:, None])
        chances[rows, best] = right
        result: Floats = chances
        return result


def most_confidence(doubtful: Flags) -> Floats:
    return np.where(doubtful, 0.49, 0.99)


def distances_to(known: Floats, ppm: Floats) -> Floats:
    """From each sample's levels to the nearest of `known`."""
    levels = features.levels(ppm)
    nearest = in_batches(lambda few: squared_distances(few, known).argmin(axis=1), levels.astype(known.dtype))
    # Measured again, since how a matrix product rounds depends on the size of its batch.
    return np.asarray(np.linalg.norm(levels - known[nearest], axis=1))


def combine(learned: Floats, ppm: Floats, status: Status, distances: Floats, trust: float) -> Floats:
    """Beliefs in `CLASSES`, from the forest's and the rules'."""
    gases = ppm[:, : len(FAULT_GASES)]
    total_ppm = gases.sum(axis=1, keepdims=True)
    gases = gases * (gases > _TRACE_SHARE * total_ppm)
    beliefs = learned + _SMOOTHING
    beliefs[:, NORMAL] *= np.select([status.alarming.any(axis=1), status.maybe_quiet], [0, _HEALTHY_ODDS], 1)

    agreed = np.prod([covers(rule(gases)) for rule in _PANEL], axis=0)
    beliefs = _narrowed(beliefs, agreed, trust * _PANEL_SAY * _ramp(total_ppm, _PANEL_HALF_PPM))
    say = _ramp(total_ppm, _TRIANGLE_HALF_PPM) * _ramp(distances[:, None], _TRIANGLE_HALF_DISTANCE)
    beliefs = _narrowed(beliefs, _allowed_by_triangle(gases), trust * _TRIANGLE_SAY * say)

    _pool_mixed(beliefs, ppm, np.where(status.alarming.any(axis=1), trust, 0))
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


def _narrowed(beliefs: Floats, allowed: Floats, say: Floats) -> Floats:
    """Moves the share `say` of belief on to the allowed classes, among which the forest still chooses."""
    beliefs = _normalised(beliefs)
    inclined = beliefs + _OPEN_MIND * (np.arange(len(CLASSES)) < _MIXED.start)
    return _normalised((1 - say) * beliefs + say * _normalised(allowed * inclined))


def _allowed_by_triangle(gases: Floats) -> Floats:
    """Its zone, widened where it is blind: it sees neither H2 nor C2H6, and T1 shades into T2."""
    allowed = covers(duval.triangle_1(gases))
    allowed[allowed[:, _MILD_HEAT].any(axis=1), _MILD_HEAT] = 1
    allowed[gases[:, H2] > 5 * gases[:, CH4:].sum(axis=1), _PD] = 1
    allowed[gases[:, C2H6] > 0.8 * gases.sum(axis=1), _MILD_HEAT] = 1
    return allowed


def _pool_mixed(beliefs: Floats, ppm: Floats, say: Floats) -> None:
    """Where Duval and DL/T 722 both see a mixed fault, belief in discharge and heat alike is belief in it."""
    mixed = covers(ratios.dlt_722(ppm))[:, _MIXED] * ((duval.triangle_1(ppm) == "DT") * say)[:, None]
    both = np.minimum(beliefs[:, _DISCHARGE].sum(axis=1), beliefs[:, _THERMAL].sum(axis=1))[:, None]
    moved = both * mixed
    beliefs[:, _MIXED] += 2 * moved
    for family in (_DISCHARGE, _THERMAL):
        left = beliefs[:, family] - _normalised(beliefs[:, family]) * moved.sum(axis=1, keepdims=True)
        beliefs[:, family] = np.maximum(left, 0)


def _ramp(values: Floats, half: float) -> Floats:
    """From 0 to 1, passing a half at `half`."""
    result: Floats = 1 - 1 / (1 + (values / half) ** 4)
    return result


def _normalised(weights: Floats) -> Floats:
    result: Floats = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return result
