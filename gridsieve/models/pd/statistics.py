"""The numbers that describe canonical patterns. Each function takes a batch: patterns by rows by columns."""

import numpy as np

from gridsieve.models.pd.canonical import COLUMNS, HARMONICS, ROWS, quantiles, smoothed
from gridsieve.models.waveform.arrays import TINY, Floats

_AMPLITUDES = (np.arange(ROWS) + 0.5) / ROWS
_HALF = COLUMNS // 2
_BAND_RANKS = np.array([1, 3, 5]) / 6
_SIZE_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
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
    """33 numbers that need no half cycles, and so change smoothly however few pulses one of them holds.

    For the small, the middling and the large pulses: four harmonics of their count by phase, and the
    share of them in the busiest eighth, quarter and half of the cycle; and how their humps lean. Then how
    far the small ones lag the large, and five quantiles of amplitude.
    """
    by_row = shapes.sum(axis=2)
    ranks = by_row.cumsum(axis=1) - by_row / 2
    bands = np.exp(-(((ranks[:, None] - _BAND_RANKS[:, None]) / 0.2) ** 2)) @ shapes
    bands /= bands.sum(axis=2, keepdims=True) + TINY
    harmonics = bands @ HARMONICS[:, :4]
    second, fourth = harmonics[..., 1], harmonics[..., 3]
    lean = fourth * second.conj() ** 2 / (np.abs(second) ** 2 + 0.01)
    lag = second[:, :1] * second[:, 2:].conj()
    busiest = np.sort(smoothed(bands, 4), axis=2)[..., ::-1].cumsum(axis=2)
    crowding = busiest[..., [COLUMNS // 8, COLUMNS // 4, COLUMNS // 2]]
    sizes = np.array([quantiles(row, _SIZE_QUANTILES) for row in by_row]).reshape(-1, 5) / ROWS
    by_band = [np.abs(harmonics).reshape(-1, 12), crowding.reshape(-1, 9), lean.real, lean.imag]
    return np.hstack([*by_band, lag.imag / (np.abs(lag) + 0.02), np.log(sizes + 0.02)])
