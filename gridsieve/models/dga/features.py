"""The numbers that the learners see. Stored models depend on them: a change needs a new model format."""

import numpy as np

from gridsieve.gases import FAULT_GASES
from gridsieve.models.dga.arrays import C2H2, CH4, H2, Floats
from gridsieve.models.dga.ratios import dlt_722_digits

_FLOOR_PPM = 0.01
_FIRST, _SECOND = np.triu_indices(len(FAULT_GASES), 1)


def levels(ppm: Floats) -> Floats:
    """The fault gases on a log scale on which the first ppm, which is mostly noise, counts for little."""
    result: Floats = np.log1p(ppm[:, : len(FAULT_GASES)])
    return result


def compact(ppm: Floats) -> Floats:
    """For learners that measure distances: levels and shares, with spreads that are alike."""
    gases = ppm[:, : len(FAULT_GASES)] + _FLOOR_PPM
    return np.column_stack([levels(ppm) / 2 - 1.5, 4 * np.sqrt(_shares(gases)) - 1.5])


def wide(ppm: Floats) -> Floats:
    """For the forest: levels, shares, each pair's balance, and DL/T 722's code and attention values."""
    gases = ppm[:, : len(FAULT_GASES)] + _FLOOR_PPM
    hydrocarbons = gases[:, CH4:].sum(axis=1)
    attention = np.max([ppm[:, H2] / 150, hydrocarbons / 150, ppm[:, C2H2] / 5], axis=0)
    return np.column_stack(
        [
            levels(ppm),
            gases[:, _FIRST] / (gases[:, _FIRST] + gases[:, _SECOND]),
            _shares(gases),
            _shares(gases[:, CH4:]),
            np.log(gases.sum(axis=1)),
            np.log(hydrocarbons),
            *dlt_722_digits(ppm),
            np.log1p(attention),
            attention > 1,
        ]
    )


def _shares(gases: Floats) -> Floats:
    result: Floats = gases / gases.sum(axis=1, keepdims=True)
    return result
