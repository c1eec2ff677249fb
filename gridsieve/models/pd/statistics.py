"""The numbers that describe canonical patterns. Each function takes a batch: patterns by rows by columns."""

import numpy as np

from gridsieve.models.pd.canonical import COLUMNS, HARMONICS, ROWS, smoothed
from gridsieve.models.waveform.arrays import TINY, Floats

_AMPLITUDES = (np.arange(ROWS) + 0.5) / ROWS
_HALF = COLUMNS // 2
_FAINT = 1e-4  # A column with a smaller share of the pulses is empty.


def statistics(shapes: Floats) -> Floats:
    """The published 44: eleven operators on largest amplitude, mean amplitude and count by phase, and
    on count by amplitude. They are skewness, kurtosis, peak count and mean for each half cycle, then
    asymmetry, cross-correlation and their product.
    """
    count = shapes.sum(axis=1)
    largest = ((shapes > _FAINT) * _AMPLITUDES[:, None]).max(axis=1)
    mean = _AMPLITUDES @ shapes / (count + _FAINT)
    by_phase = [curve.reshape(-1, 2, _HALF) for curve in (largest, mean, count)]
    by_amplitude = shapes.reshape(-1, ROWS, 2, _HALF).sum(axis=3).transpose(0, 2, 1)
    return np.hstack([_operators(halves) for halves in (*by_phase, by_amplitude)])


def _operators(halves: Floats) -> Floats:
    """The moments are of the axis, weighted by the curve. An empty half cycle gives zeros."""
    axis = (np.arange(halves.shape[2]) + 0.5) / halves.shape[2]
    total = halves.sum(axis=2)
    weights = halves / (total[..., None] + TINY)
    mean = weights @ axis
    offset = axis - mean[..., None]
    squares = weights * offset * offset
    variance = squares.sum(axis=2) + 1 / (12 * len(axis) ** 2)  # A bin has a width of its own.
    skewness = (squares * offset).sum(axis=2) / variance**1.5
    kurtosis = np.where(total > TINY, (squares * offset * offset).sum(axis=2) / variance**2 - 3, 0)
    curve = smoothed(weights, 2)
    inner = curve[..., 1:-1]
    is_peak = (inner > curve[..., :-2] + TINY) & (inner + TINY >= curve[..., 2:]) & (inner > 0.5 / len(axis))
    asymmetry = (total[:, 1] - total[:, 0]) / (total.sum(axis=1) + TINY)
    correlation = _correlation(halves[:, 0], halves[:, 1])
    pairs = (skewness, kurtosis, is_peak.sum(axis=2), mean)
    return np.column_stack([*pairs, asymmetry, correlation, asymmetry * correlation])


def _correlation(a: Floats, b: Floats) -> Floats:
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    result: Floats = (a * b).sum(axis=1) / (np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)) + TINY)
    return result


def outline(shapes: Floats) -> Floats:
    """Numbers that change smoothly with the pattern, even where a half cycle holds only a few pulses."""
    count = shapes.sum(axis=1)
    charge = _AMPLITUDES @ shapes
    large = _AMPLITUDES**3 @ shapes
    curves = np.stack(
        [curve / (curve.sum(axis=1, keepdims=True) + TINY) for curve in (count, charge, large)], 1
    )
    harmonics = np.abs(curves @ HARMONICS[:, :4]).reshape(len(shapes), 12)
    ranked = np.sort(smoothed(curves, 2), axis=2)[..., ::-1].cumsum(axis=2)
    crowding = ranked[..., [COLUMNS // 8, COLUMNS // 4, COLUMNS // 2]].reshape(len(shapes), 9)
    reached = shapes.sum(axis=2).cumsum(axis=1)
    sizes = reached[:, [ROWS // 8, ROWS // 4, ROWS // 2, 3 * ROWS // 4]]
    return np.hstack([harmonics, crowding, sizes])
