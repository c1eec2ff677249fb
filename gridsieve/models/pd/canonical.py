"""One form for a pattern, whatever its phase zero, amplitude unit, matrix size and noise floor.

Counts are by amplitude (rows, lowest first) and phase (columns, one whole cycle).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridsieve.models.waveform.arrays import TINY, Floats

ROWS, COLUMNS = 32, 64
HARMONICS = np.exp(-2j * np.pi * np.outer(np.arange(COLUMNS) + 0.5, np.arange(1, 7)) / COLUMNS)
"""A curve over phase, times this, gives its first six harmonics."""

_RIPPLE = HARMONICS[:, :1] ** np.arange(7, 17)
_QUIET_COLUMNS = COLUMNS // 5
_NOISE_SHARE = 0.6
_SPANNED_QUANTILES, _LEAST_SPAN = (0.02, 0.98), 0.3
_LEAST_LOCKING, _LEAST_SHARE = 0.03, 2e-4
_SPREAD_QUANTILES = (0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


class Canonical(NamedTuple):
    shape: Floats
    """The pulses above the floor, ROWS by COLUMNS, summing to 1 if there are any."""
    evidence: float
    """That they are locked to the voltage's phase, as discharges are. Noise scores about 6."""
    share: float
    """The part of all pulses that lies above the floor."""
    spread: Floats
    """How far the amplitudes reach, floor included. It is all there is to a pattern that is not locked."""


def canonical(counts: Floats) -> Canonical:
    counts = rebin(in_pulses(counts).T, COLUMNS).T
    floor, above = noise_floor(counts), counts.copy()
    above[:floor] = 0
    pulses = above.sum()
    spread = np.log(np.diff(quantiles(counts.sum(axis=1), _SPREAD_QUANTILES)) + 0.1)
    spread -= spread[:2].mean()
    if pulses <= 0:
        return Canonical(np.zeros((ROWS, COLUMNS)), 0.0, 0.0, spread)
    bottom, top = quantiles(above.sum(axis=1), _SPANNED_QUANTILES)
    span = min(bottom, (1 - _LEAST_SPAN) * top), top  # Pulses of one size stay a thin band.
    share = pulses / counts.sum()
    # Rayleigh's test, on six harmonics. In millions of pulses it would find the slightest ripple.
    locking = (np.abs(above.sum(axis=0) @ HARMONICS / pulses) ** 2).sum()
    matters = locking > _LEAST_LOCKING and share > _LEAST_SHARE
    evidence = pulses * locking / _clumping(counts[:floor]) if matters else 0.0
    return Canonical(_aligned(rebin(above, ROWS, span) / pulses), float(evidence), float(share), spread)


def _clumping(noise: Floats) -> float:
    """How many counts go to one independent pulse, by the noise's own fast ripple over phase.

    It is above 1 in a matrix that was enlarged or smoothed.
    """
    by_row = noise.sum(axis=1)
    lower = by_row.cumsum() - by_row / 2 < by_row.sum() / 2
    bands = np.array([lower, ~lower]) @ noise
    power = np.abs(bands @ _RIPPLE) ** 2 / (bands.sum(axis=1, keepdims=True) + TINY)
    return max(1.0, float(np.sort(power, axis=None)[power.size // 2]))


def quantiles(by_row: Floats, shares: Sequence[float]) -> Floats:
    """The heights, in rows, under which those shares of the pulses lie."""
    reached = np.concatenate([[0], by_row.cumsum()])
    result: Floats = np.interp(np.multiply(shares, reached[-1]), reached, np.arange(len(reached)))
    return result


def noise_floor(counts: Floats) -> int:
    """The first row above the noise: below it, the quietest phases are about as busy as the others."""
    by_row = counts.sum(axis=1)
    rarity = np.log((by_row.sum() + TINY) / (by_row[::-1].cumsum()[::-1] - by_row / 2 + TINY))
    loudness = smoothed(rarity @ counts, 3)
    quiet = loudness <= np.sort(loudness)[_QUIET_COLUMNS - 1] * (1 + 1e-9)
    surplus = counts[:, quiet].mean(axis=1) - _NOISE_SHARE * by_row / COLUMNS
    return int(np.concatenate([[0], surplus.cumsum()]).argmax())


def rebin(counts: Floats, rows: int, span: tuple[float, float] | None = None) -> Floats:
    """The same pulses in `rows` even rows over a `span` of the old ones. The end rows take any outside it."""
    if span is None and rows == len(counts):
        return counts
    bottom, top = span or (0, len(counts))
    edges = bottom + np.arange(rows + 1) * ((top - bottom) / rows)
    edges[0], edges[-1] = 0, len(counts)
    whole = np.minimum(edges.astype(int), len(counts) - 1)
    below = counts.cumsum(axis=0)[whole] - (whole + 1 - edges)[:, None] * counts[whole]
    result: Floats = np.maximum(below[1:] - below[:-1], 0)
    return result


def smoothed(curves: Floats, passes: int) -> Floats:
    """Curves over phase, which wraps round, under a binomial window."""
    for _ in range(passes):
        wrapped = np.concatenate([curves[..., -1:], curves, curves[..., :1]], axis=-1)
        curves = (wrapped[..., :-2] + wrapped[..., 2:]) / 4 + curves / 2
    return curves


def picture(counts: Floats) -> list[list[int]]:
    """The pattern as it was measured, ROWS by COLUMNS, with counts on a logarithmic scale from 0 to 255."""
    used = np.flatnonzero(counts.any(axis=1))
    top = used[-1] + 1 if len(used) else len(counts)
    levels = np.log1p(rebin(rebin(in_pulses(counts[:top]), ROWS).T, COLUMNS).T)
    result: list[list[int]] = np.rint(255 * levels / (levels.max() + TINY)).astype(int).tolist()
    return result


def in_pulses(counts: Floats) -> Floats:
    """Rates and shares become counts: the least that a cell holds is taken for one pulse."""
    counts = np.asarray(counts, dtype=float)
    return counts / max(counts[counts > 0].min(), 1e-9 * counts.max()) if counts.any() else counts


def _aligned(shape: Floats) -> Floats:
    """Turned so that the activity is centred in the half cycles, with the busier half second."""
    first, second = (shape.sum(axis=0) @ HARMONICS)[:2]
    centre = -np.angle(second + first**2 / 2) / 2
    if (first * np.exp(1j * centre)).real < 0:
        centre += np.pi
    whole, part = divmod((0.75 - centre / (2 * np.pi)) * COLUMNS, 1)
    columns = (np.arange(COLUMNS) - int(whole)) % COLUMNS
    result: Floats = (1 - part) * shape[:, columns] + part * shape[:, columns - 1]
    return result
