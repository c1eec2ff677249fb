"""What changed in each channel, and when. Everything that judges a recording starts from this.

Each cycle is compared with the one before it, so a recording needs no healthy first cycle. Sizes are
per unit of the channel's own level, because field sensors are not calibrated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from gridsieve.models.waveform.arrays import (
    CURRENTS,
    TINY,
    VOLTAGES,
    Flags,
    Floats,
    Ints,
    Phasors,
    cut,
    middle,
    recordings_innermost,
    rms,
)
from gridsieve.models.waveform.frames import CYCLE, Frames

BLOCK = CYCLE // 4
LEAD = CYCLE // 8
"""Samples of the residual that come before the onset."""
NOTICEABLE = np.array([0.01] * 3 + [0.05] * 3, np.float32)
"""The smallest change of each channel that means anything. Currents wander more than voltages."""

_TURN = 2 * np.pi * np.arange(CYCLE) / CYCLE
_BASIS = (np.stack([2 * np.cos(_TURN), -2 * np.sin(_TURN), np.ones(CYCLE)], axis=1) / CYCLE).astype(
    np.float32
)
FUNDAMENTAL = _BASIS[:, 0] + 1j * _BASIS[:, 1]
"""A cycle of samples times this is its phasor."""
_IN_CACHE = 12
_MAX_SLIP = 0.2
"""Radians a cycle: about 1.6 Hz off nominal."""


@dataclass(frozen=True)
class Changes:
    """Arrays over (recordings, channels, ...), in per unit."""

    measured: Flags
    level: Floats
    """(n, 6): what one per unit is, as a share of the largest voltage or current."""
    live_at_start: Flags
    """(n,): false when the line was dead and is energised in the recording."""
    phasors: Phasors
    """(n, 6, cycles): the fundamental of each cycle, as if the grid ran at its nominal frequency."""
    offsets: Floats
    """(n, 6, cycles): the mean of each cycle."""
    distortion: Floats
    """(n, 6, cycles): the RMS of what is neither fundamental nor offset."""
    noise: Floats
    """(n, 6): the RMS change from cycle to cycle while nothing happens."""
    activity: Floats
    """(n, 6, blocks): the RMS change of each quarter cycle, beyond the noise."""
    onset: Ints
    """(n,): the sample at which the first change that several channels share begins."""
    before: Floats
    """(n, 6, CYCLE): the cycle that ends LEAD samples before the onset."""
    residual: Floats
    """(n, 6, 2 * CYCLE): the two cycles that follow `before`, less `before`."""
    stillness: Floats
    """(n, 6): the share of samples that equal their neighbour exactly."""

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, recordings_innermost(getattr(self, field.name)))

    def __len__(self) -> int:
        return len(self.onset)

    def select(self, rows: Flags) -> Self:
        arrays = (np.moveaxis(getattr(self, field.name), 0, -1) for field in fields(self))
        return type(self)(*(np.moveaxis(array.compress(rows, axis=-1), -1, 0) for array in arrays))

    def without_voltages(self, rows: Flags) -> Self:
        """As if those recordings' devices measured the currents alone."""
        if not rows.any():
            return self
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        by_channel = {name: array.copy("K") for name, array in arrays.items() if array.ndim > 1}
        for array in by_channel.values():
            array[rows, VOLTAGES] = 0
        return replace(self, **by_channel)

    @cached_property
    def has_voltages(self) -> Flags:
        return np.asarray(self.measured[:, VOLTAGES].any(axis=1))

    @cached_property
    def has_currents(self) -> Flags:
        return np.asarray(self.measured[:, CURRENTS].any(axis=1))

    @cached_property
    def polarity(self) -> Floats:
        """-1 where the load seems to flow towards the bus, as when the device is mounted backwards."""
        first = self.phasors[..., 0]
        power = (first[:, VOLTAGES] * first[:, CURRENTS].conj()).real.sum(axis=1)
        return np.where(power < 0, np.float32(-1), np.float32(1))

    @cached_property
    def amplitude(self) -> Floats:
        return np.abs(self.phasors)

    @cached_property
    def peak_activity(self) -> Floats:
        return np.asarray(self.activity.max(axis=-1))

    @cached_property
    def growth(self) -> Floats:
        """How much larger each cycle's fundamental is than the first cycle's."""
        return self.amplitude - self.amplitude[..., :1]

    @cached_property
    def shift(self) -> Phasors:
        """How far each cycle's fundamental is from the first cycle's."""
        return self.phasors - self.phasors[..., :1]


def find_changes(frames: Frames) -> Changes:
    """Overwrites the frames' samples."""
    count, cycles = len(frames.samples), frames.samples.shape[-1] // CYCLE
    # Dividing by the peak first keeps squares within float32, whatever the unit.
    samples = frames.samples
    terms, swing = np.empty((count, 6, cycles, 3), np.float32), np.empty((count, 6, cycles), np.float32)
    for rows in _in_cache(count):
        groups = samples[rows].reshape(-1, 3 * cycles * CYCLE)
        groups /= np.maximum(np.abs(groups).max(axis=1, keepdims=True), np.float32(1e-30))
        np.matmul(groups.reshape(-1, CYCLE), _BASIS, out=terms[rows].reshape(-1, 3))
        swing[rows] = rms(samples[rows], CYCLE)
    terms = recordings_innermost(terms)
    phasors, offsets = terms[..., 0] + 1j * terms[..., 1], terms[..., 2]
    amplitude = np.abs(phasors)
    power = np.maximum(recordings_innermost(swing) ** 2 - offsets**2, 0)
    distortion = np.sqrt(np.maximum(power - amplitude**2 / 2, 0))

    live_at_start, level = _levels(amplitude, np.sqrt(2 * power), frames.measured)
    gain = (1 / level)[..., None]
    slip = _slip(phasors, amplitude, distortion)
    phasors *= gain * np.exp(-1j * slip[:, None, None] * np.arange(cycles, dtype=np.float32))

    step = np.empty((count, 6, (cycles + 2) * CYCLE), np.float32)
    blocks, stillness = np.empty((count, 6, 4 * (cycles - 1)), np.float32), np.empty((count, 6), np.float32)
    for rows in _in_cache(count):
        samples[rows] *= gain[rows]
        _cycle_difference(samples[rows], slip[rows], step[rows])
        blocks[rows] = rms(step[rows, :, CYCLE : cycles * CYCLE], BLOCK)
        stillness[rows] = _stillness(samples[rows])
    noise = np.sort(blocks, axis=-1)[..., blocks.shape[-1] // 10]
    activity = recordings_innermost(np.maximum(blocks - 2.5 * noise[..., None], 0))
    onset = _onset(step, activity, noise)

    residual = cut(step, onset - LEAD, 2 * CYCLE)
    residual[..., CYCLE:] += residual[..., :CYCLE]
    return Changes(
        measured=frames.measured,
        level=level,
        live_at_start=live_at_start,
        phasors=phasors,
        offsets=offsets * gain,
        distortion=distortion * gain,
        noise=noise,
        activity=activity,
        onset=onset,
        before=cut(samples, np.maximum(onset - LEAD - CYCLE, 0), CYCLE),
        residual=residual,
        stillness=stillness * frames.measured,
    )


def _in_cache(count: int) -> Iterator[slice]:
    """Several passes over a few recordings are much quicker than over all of them."""
    return (slice(at, at + _IN_CACHE) for at in range(0, count, _IN_CACHE))


def _levels(amplitude: Floats, swing: Floats, measured: Flags) -> tuple[Flags, Floats]:
    """Each voltage's own healthy amplitude, and one amplitude for the three currents."""
    has_voltages = np.asarray(measured[:, VOLTAGES].any(axis=1))
    supply = np.where(has_voltages[:, None], middle(amplitude[:, VOLTAGES]), middle(amplitude[:, CURRENTS]))
    highest = np.sort(supply, axis=1)[:, -2]
    live_at_start = supply[:, 0] > np.where(has_voltages, 0.15, 0.002) * highest
    cycle = np.where(
        live_at_start, 0, swing.shape[-1] - 1 - (supply[:, ::-1] >= 0.5 * highest[:, None]).argmax(1)
    )
    level = swing[np.arange(len(swing)), :, cycle]
    level[:, VOLTAGES] = np.maximum(level[:, VOLTAGES], 0.45 * middle(level[:, VOLTAGES])[:, None])
    level[:, CURRENTS] = middle(level[:, CURRENTS])[:, None]
    return live_at_start, np.maximum(level, np.float32(1e-3))


def _slip(phasors: Phasors, amplitude: Floats, distortion: Floats) -> Floats:
    """Radians a cycle by which the grid runs ahead of nominal: the median over steady cycles."""
    turn = phasors[..., 1:] * phasors[..., :-1].conj()
    steady = (
        (np.abs(np.diff(amplitude)) < 0.01 * amplitude[..., 1:])
        & (distortion[..., 1:] < 0.3 * amplitude[..., 1:])
        & (np.abs(turn.imag) < np.tan(_MAX_SLIP, dtype=np.float32) * turn.real)
    )
    tangents = np.where(steady, turn.imag / np.maximum(turn.real, np.float32(1e-30)), np.inf)
    ordered = np.sort(np.ascontiguousarray(tangents).reshape(len(turn), -1), axis=1)
    votes = steady.sum(axis=(1, 2))
    return np.where(votes > 0, np.arctan(ordered[np.arange(len(turn)), votes // 2]), np.float32(0))


def _cycle_difference(samples: Floats, slip: Floats, out: Floats) -> None:
    """Each sample less the one a true cycle earlier. Zero in the first cycle, and past the end."""
    length, change = samples.shape[-1], np.empty_like(samples)
    # As one long row, which is quickest. What runs over from one channel into the next is then zeroed.
    row, inner = samples.reshape(-1), change.reshape(-1)[CYCLE + 2 :]
    change[0, 0, : CYCLE + 2] = 0
    np.subtract(row[1 : -CYCLE - 1], row[3 : 1 - CYCLE], out=inner)
    change *= (slip * np.float32(CYCLE / (4 * np.pi)))[:, None, None]
    inner += row[CYCLE + 2 :]
    inner -= row[2:-CYCLE]
    out[..., :length] = change
    out[..., : CYCLE + 2] = out[..., length - 2 :] = 0


def _onset(step: Floats, activity: Floats, noise: Floats) -> Ints:
    """The second most active channel leads the search, so that one sensor's glitch cannot."""
    first = second = np.zeros_like(activity[:, 0])
    for channel in np.moveaxis(activity / NOTICEABLE[:, None], 1, 0):
        first, second = np.maximum(first, channel), np.maximum(second, np.minimum(first, channel))
    shared = second + 0.02 * np.minimum(first, 20)
    bar = np.minimum(0.25 * shared.max(axis=1), 6)
    start = (shared >= bar[:, None]).argmax(axis=1) * BLOCK + CYCLE - BLOCK
    near = np.maximum(np.abs(cut(step, start, 2 * BLOCK)) - 4 * noise[..., None], 0)
    rise = np.sqrt(near / NOTICEABLE[:, None]).sum(axis=1)
    onset: Ints = start + (rise >= 0.4 * rise.max(axis=1, keepdims=True) + TINY).argmax(axis=1)
    return np.maximum(onset, CYCLE)


def _stillness(samples: Floats) -> Floats:
    even = samples.reshape(-1, 2)[:, 0]
    still = (np.abs(even[1::2] - even[::2]) < 2e-6).reshape(*samples.shape[:2], -1)
    return np.asarray(still.sum(axis=-1, dtype=np.uint16) / np.float32(still.shape[-1]))
