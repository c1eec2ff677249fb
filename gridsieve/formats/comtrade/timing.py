"""When each sample was taken, and how to get an evenly sampled stretch from that."""

import numpy as np
from numpy.typing import NDArray

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.header import Header
from gridsieve.formats.comtrade.limits import check_waveform_size

# Recorders fall back to a few samples a cycle, or to RMS values, once a disturbance has settled.
MIN_SAMPLES_PER_CYCLE = 7.5
_MOST_UPSAMPLING = 4


def sample_times(
    header: Header, stamps: NDArray[np.float64] | None, rows: int
) -> tuple[float, NDArray[np.float64] | None]:
    """The one rate and None; or 0 and each sample's time in seconds; or 0 and None if nothing tells."""
    if stamps is not None:
        return 0.0, _times_from_stamps(stamps, header.tick_s)
    segments = header.segments
    if len(segments) == 1 or len({segment.rate_hz for segment in segments}) == 1:
        return segments[0].rate_hz, None
    # Each sample follows the one before by its own segment's period. Extra rows continue the last.
    segment_of = np.searchsorted([segment.end for segment in segments[:-1]], np.arange(1, rows), "right")
    periods = np.array([1 / segment.rate_hz for segment in segments])
    return 0.0, np.concatenate([[0], np.cumsum(periods[segment_of])])


def _times_from_stamps(stamps: NDArray[np.float64], tick_s: float) -> NDArray[np.float64] | None:
    steps = np.diff(np.where(np.abs(stamps) < 1e18, stamps, np.nan))
    forward = steps > 1e-3
    if 2 * np.count_nonzero(forward) <= len(steps):
        return None
    steps[~forward] = np.median(steps[forward])  # a missing timestamp, or a counter that wrapped
    return np.concatenate([[0], np.cumsum(steps * tick_s)])


def line_frequency(values: NDArray[np.float32], times_s: NDArray[np.float64]) -> float:
    """50 or 60, whichever the channels carry more of in their first half second."""
    times_s = times_s[times_s < 0.5][:20_000]
    start = np.nan_to_num(values[:, : len(times_s)].astype(np.float64))
    start -= start.mean(axis=1, keepdims=True)
    start /= np.linalg.norm(start, axis=1, keepdims=True) + 1e-30
    at_50, at_60 = (np.abs(start @ np.exp(2j * np.pi * np.outer(times_s, (50, 60)))) ** 2).sum(axis=0)
    return 60.0 if at_60 > at_50 else 50.0


def fast_stretch(times_s: NDArray[np.float64], frequency_hz: float, trigger_s: float) -> slice:
    """The samples around the trigger, or else nearest to it, that are dense enough to hold a waveform."""
    steps = np.diff(times_s)
    fast = (steps > 0) & (steps * frequency_hz * MIN_SAMPLES_PER_CYCLE <= 1)
    first, last = np.flatnonzero(np.diff(fast, prepend=False, append=False)).reshape(-1, 2).T
    if not len(first):
        return slice(0, 0)
    if not 0 <= trigger_s <= times_s[-1]:
        trigger_s = 0
    distance_s = np.maximum(np.maximum(times_s[first] - trigger_s, trigger_s - times_s[last]), 0)
    too_short = (times_s[last] - times_s[first]) * frequency_hz < 2
    best = np.lexsort((distance_s, too_short))[0]
    return slice(int(first[best]), int(last[best]) + 1)


def resample(values: NDArray[np.float32], times_s: NDArray[np.float64]) -> tuple[NDArray[np.float32], float]:
    """The values at an even rate, which is about the highest that they were taken at, and that rate."""
    if len(times_s) < 2:
        raise too_slow()
    steps = np.diff(times_s)
    step_s = max(steps[steps <= 1.2 * np.quantile(steps, 0.02)].mean(), steps.mean() / _MOST_UPSAMPLING)
    even_s = times_s[0] + step_s * np.arange(int((times_s[-1] - times_s[0]) / step_s + 1e-6) + 1)
    check_waveform_size(len(values) * len(even_s))
    even = np.empty((len(values), len(even_s)), np.float32)
    for row, channel in zip(even, values, strict=True):
        row[:] = np.interp(even_s, times_s, channel)
    return even, float(f"{1 / step_s:.10g}")


def too_slow() -> InputError:
    return InputError("it is sampled too slowly to hold a waveform: under 8 samples a cycle")
