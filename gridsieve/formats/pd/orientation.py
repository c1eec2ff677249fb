"""Whether a matrix without labels has its phases down the side, as far as its content shows."""

import numpy as np

from gridsieve.formats.pd.grid import Numbers

_FEWEST = 16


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
