"""Whether a matrix without labels has its phases down the side, as far as its content shows."""

from typing import Literal

import numpy as np

from gridsieve.formats.pd.grid import Numbers

_FEWEST = 16
_PARTS = 24


def phase_direction(counts: Numbers) -> Literal["across", "down"] | None:
    """Which way a PRPD matrix's phases run, by the surest sign that only one of its axes shows.

    A band that runs down is no proof: interference at one phase, of every size, looks the same.
    """
    if not counts.any():
        return "across"
    coarse = _in_parts(_in_parts(counts).T).T
    band_runs_down = _has_even_band(coarse.T)
    if _has_even_band(coarse) and not band_runs_down:
        return "across"
    for sign in (_has_two_humps, _other_axis_is_cut_off):
        if (across := sign(coarse)) != sign(coarse.T):
            return "down" if not across else None if band_runs_down else "across"
    return None


def _in_parts(counts: Numbers) -> Numbers:
    """The same pulses in _PARTS rows."""
    below = np.clip(np.linspace(0, len(counts), _PARTS + 1)[:, None] - np.arange(len(counts)), 0, 1)
    parts: Numbers = np.diff(below, axis=0) @ counts
    return parts


def _has_even_band(coarse: Numbers) -> bool:
    """Noise fills some rows from end to end."""
    sectors = coarse.reshape(_PARTS, 8, -1).sum(axis=2)
    even = sectors.min(axis=1) > 0.3 * sectors.max(axis=1)
    return bool(sectors[even].sum() > 0.03 * sectors.sum())


def _has_two_humps(coarse: Numbers) -> bool:
    """Discharge comes back half a cycle later, with a lull on either side."""
    curve = np.maximum(coarse - np.median(coarse, axis=0), 0).sum(axis=0)  # A floor is no hump.
    curve = curve + (np.roll(curve, 1) + np.roll(curve, -1)) / 2
    curve = np.roll(curve, -curve.argmax())
    half = _PARTS // 2
    second = half - 2 + int(curve[half - 2 : half + 3].argmax())
    lull = max(curve[:second].min(), curve[second:].min())
    return bool(curve[second] > max(2 * lull, 0.2 * curve[0]))


def _other_axis_is_cut_off(coarse: Numbers) -> bool:
    """The smallest pulses crowd against the first row, and do not go on in the last, as phases would."""
    curve = coarse.sum(axis=1)
    return bool(curve[0] > 0.6 * curve.max() and curve[0] > 10 * curve[-1])


def is_prpd_on_its_side(matrix: Numbers) -> bool:
    """A floor of noise, even over phase, runs down its left; beside it the discharge comes and goes."""
    if min(matrix.shape) < _FEWEST or matrix.min() < 0:
        return False
    filled = matrix > 0
    floor = np.flatnonzero(filled.mean(axis=0) > 0.9)
    if not len(floor) or floor[-1] >= matrix.shape[1] / 2 or filled.mean(axis=1).max() > 0.99:
        return False
    band = matrix[:, floor[: len(floor) // 2 + 1]]
    quarters = [np.median(part) for part in np.array_split(band.sum(axis=1), 4)]
    beside = matrix[:, floor[-1] + 1 :]
    smoothness = max(_smoothness(beside.sum(axis=1)), _smoothness(np.sign(beside).sum(axis=1)))
    return bool(max(quarters) < 2 * min(quarters) and smoothness > 0.7 and may_be_counts(band.T))


def is_prps_on_its_side(matrix: Numbers) -> bool:
    """Its columns are alike, as cycles are, while its rows differ gradually, as phases do."""
    if min(matrix.shape) < _FEWEST:
        return False
    rows, columns = matrix.mean(axis=1), matrix.mean(axis=0)
    scatter = (matrix - rows[:, None] - columns).var()
    alike, differ = len(rows) * columns.var() < 2 * scatter, len(columns) * rows.var() > 4 * scatter
    return bool(alike and differ and _smoothness(rows) > 0.5)


def may_be_counts(matrix: Numbers) -> bool:
    """Counts that are even over phase scatter as Poisson's do, where amplitudes scatter far more."""
    if matrix.min() < 0:
        return False
    pulse = max(1, np.diff(np.unique(matrix)).min(initial=matrix.max()))
    smoothed = np.abs(np.diff(matrix, 2)).mean() < matrix.std(axis=1).mean()
    return bool(smoothed or np.diff(matrix).var(axis=1).sum() / 2 < 5 * pulse * matrix.mean(axis=1).sum())


def _smoothness(curve: Numbers) -> float:
    """About 1 where neighbours are alike, and 0 where they are unrelated."""
    return float(1 - np.mean(np.diff(curve) ** 2) / (2 * curve.var())) if curve.var() else 0.0
