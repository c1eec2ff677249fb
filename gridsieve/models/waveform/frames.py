"""Puts waveforms of any rate and length on one grid, in stacks that numpy can judge together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gridsieve.errors import InputError
from gridsieve.models.waveform.arrays import Flags, Floats, Ints
from gridsieve.waveform import Waveform

CYCLE = 64
"""Samples in a cycle, after resampling."""
MIN_CYCLES, MAX_CYCLES = 3, 16
MIN_SAMPLES_PER_CYCLE = 8
_STRIDE_CYCLES = 8
_STACK = 384
_BAND = 32
_IN_CACHE = 64
"""Waveforms whose samples fit in the processor's cache."""


@dataclass(frozen=True, slots=True)
class Frames:
    """Stretches of equal length. A long waveform is cut into several that overlap."""

    samples: Floats
    """(frames, 6, cycles * CYCLE), without gaps."""
    measured: Flags
    """(frames, 6): whether the device has this channel."""
    owner: Ints
    """Which waveform each frame came from."""
    first_cycle: Ints
    """Where in that waveform it starts."""


def require_judgeable(waveform: Waveform) -> None:
    if waveform.samples_per_cycle < MIN_SAMPLES_PER_CYCLE:
        raise InputError(
            f"{waveform.samples_per_cycle:.1f} samples a cycle hold no waveform; "
            f"judging needs {MIN_SAMPLES_PER_CYCLE}"
        )
    if _whole_cycles(waveform.samples.shape[1], waveform.samples_per_cycle) < MIN_CYCLES:
        cycles = waveform.samples.shape[1] / waveform.samples_per_cycle
        raise InputError(f"too short to judge: {cycles:.1f} cycles, where {MIN_CYCLES} are needed")


def frames_of(waveforms: Sequence[Waveform]) -> Iterator[Frames]:
    """Every waveform must pass `require_judgeable`."""
    by_length: dict[int, dict[tuple[int, float], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, waveform in enumerate(waveforms):
        shape = waveform.samples.shape[1], waveform.samples_per_cycle
        by_length[min(_whole_cycles(*shape), MAX_CYCLES)][shape].append(index)
    for length, alike in by_length.items():
        waiting: list[tuple[Floats, Flags, Ints, Ints]] = []
        for indices in alike.values():
            for at in range(0, len(indices), _IN_CACHE):
                for part in _stretches(waveforms, indices[at : at + _IN_CACHE], length):
                    if sum(len(samples) for samples, *_ in waiting) >= _STACK:
                        yield Frames(*map(np.concatenate, zip(*waiting, strict=True)))
                        waiting = []
                    waiting.append(part)
        yield Frames(*map(np.concatenate, zip(*waiting, strict=True)))


def _stretches(
    waveforms: Sequence[Waveform], indices: list[int], length: int
) -> Iterator[tuple[Floats, Flags, Ints, Ints]]:
    """The fields of `Frames`, for waveforms of one size and rate."""
    stacked = np.concatenate([waveforms[index].samples for index in indices])
    even = resample(stacked, waveforms[indices[0]].samples_per_cycle).reshape(len(indices), 6, -1)
    spare = even.shape[-1] // CYCLE - length
    for start in [*range(0, spare, _STRIDE_CYCLES), spare]:
        samples = even[..., start * CYCLE : (start + length) * CYCLE].copy() if spare else even
        yield samples, _fill_gaps(samples), np.array(indices), np.full(len(indices), start)


def resample(samples: Floats, per_cycle: float) -> Floats:
    """Whole cycles at CYCLE samples each. Averaging, unlike picking, keeps a spike one sample wide."""
    rows = samples.reshape(-1, samples.shape[-1])
    with np.errstate(invalid="ignore"):
        even = _average(rows, per_cycle)
    # A gap blanks its whole band, so the rows that have one are averaged again without it.
    holed = np.flatnonzero(~np.isfinite(even[:, ::_BAND]).all(axis=1))
    gaps = ~np.isfinite(rows[holed])
    even[holed] = np.nan
    measured = ~gaps.all(axis=1)
    holed, gaps = holed[measured], gaps[measured]
    if len(holed):
        mended, touched = np.split(_average(np.vstack([np.where(gaps, 0, rows[holed]), gaps]), per_cycle), 2)
        even[holed] = np.where(touched > 1e-4, np.nan, mended)
    return even.reshape(*samples.shape[:-1], -1)


def _whole_cycles(length: int, per_cycle: float) -> int:
    return int((length + 0.5) / per_cycle)


def _average(rows: Floats, per_cycle: float) -> Floats:
    starts, weights = _bands(rows.shape[1], per_cycle)
    even = np.empty((len(rows), len(starts), _BAND), np.float32)
    for band, start in enumerate(starts):
        np.matmul(rows[:, start : start + weights.shape[1]], weights[band], out=even[:, band])
    return even.reshape(len(rows), -1)


@lru_cache(maxsize=32)
def _bands(length: int, per_cycle: float) -> tuple[list[int], Floats]:
    """The resampling matrix as dense blocks along its diagonal.

    An output sample is the mean, over its own span, of the straight lines between input samples.
    """
    step = per_cycle / CYCLE
    count = _whole_cycles(length, per_cycle) * CYCLE
    edges = np.arange(count + 1) * step - 0.5
    low, high = edges[:-1].reshape(-1, 1, _BAND), edges[1:].reshape(-1, 1, _BAND)
    width = min(length, int(_BAND * step) + 4)
    starts = np.clip(np.floor(low[:, 0, 0]).astype(int), 0, length - width)
    inputs = (starts[:, None] + np.arange(width))[:, :, None]

    def area(offset: Floats) -> Floats:
        within = np.clip(offset, -1, 1)
        result: Floats = within - within * np.abs(within) / 2
        return result

    weights = area(high - inputs) - area(low - inputs)
    weights /= weights.sum(axis=1, keepdims=True)
    return starts.tolist(), weights.astype(np.float32)


def _fill_gaps(samples: Floats) -> Flags:
    """Fills each gap from the neighbouring cycle, so that it shows as no change. Says what was measured."""
    measured = np.ones(samples.shape[:2], bool)
    holed = np.isnan(samples.max(axis=-1))
    if holed.any():
        measured[holed] = ~np.isnan(samples[holed]).all(axis=-1)
        samples[~measured] = 0
        holed &= measured
    if holed.any():
        cycles = samples[holed].reshape(holed.sum(), -1, CYCLE)
        for ordered in (cycles, cycles[:, ::-1]):
            for at in range(1, ordered.shape[1]):
                np.copyto(ordered[:, at], ordered[:, at - 1], where=np.isnan(ordered[:, at]))
        samples[holed] = np.nan_to_num(cycles).reshape(len(cycles), -1)
    return measured
