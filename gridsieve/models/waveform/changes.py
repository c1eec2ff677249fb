"""What changed in each channel, and when. Everything that judges a recording starts from this.

Each cycle is compared with the one before it, so a recording needs no healthy first cycle. Sizes are
per unit of the channel's own level, because field sensors are not calibrated.
"""

from dataclasses import dataclass, fields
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
_MAX_SLIP = 0.2
"""Radians a cycle: about 1.6 Hz off nominal."""


@dataclass(frozen=True, slots=True)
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

    def __len__(self) -> int:
        return len(self.onset)

    def select(self, rows: Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def has_voltages(self) -> Flags:
        return np.asarray(self.measured[:, VOLTAGES].any(axis=1))

    @property
    def has_currents(self) -> Flags:
        return np.asarray(self.measured[:, CURRENTS].any(axis=1))

    @property
    def polarity(self) -> Floats:
        """-1 where the load seems to flow towards the bus, as when the device is mounted backwards."""
        first = self.phasors[..., 0]
        power = (first[:, VOLTAGES] * first[:, CURRENTS].conj()).real.sum(axis=1)
        return np.where(power < 0, np.float32(-1), np.float32(1))

    @property
    def growth(self) -> Floats:
        """How much larger each cycle's fundamental is than the first cycle's."""
        amplitude = np.abs(self.phasors)
        return amplitude - amplitude[..., :1]

    @property
    def shift(self) -> Phasors:
        """How far each cycle's fundamental is from the first cycle's."""
        return self.phasors - self.phasors[..., :1]


def find_changes(frames: Frames) -> Changes:
    count = len(frames.samples)
    # Dividing by the peak first keeps squares within float32, whatever the unit.
    peak = np.abs(frames.samples).reshape(count, 2, -1).max(axis=-1).repeat(3, axis=1)
    samples = frames.samples / np.maximum(peak, np.float32(1e-30))[..., None]
    terms = (samples.reshape(-1, CYCLE) @ _BASIS).reshape(count, 6, -1, 3)
    phasors, offsets = terms[..., 0] + 1j * terms[..., 1], terms[..., 2]
    amplitude = np.abs(phasors)
    power = np.maximum(rms(samples, CYCLE) ** 2 - offsets**2, 0)
    distortion = np.sqrt(np.maximum(power - amplitude**2 / 2, 0))

    live_at_start, level = _levels(amplitude, np.sqrt(2 * power), frames.measured)
    gain = (1 / level)[..., None]
    samples *= gain
    slip = _slip(phasors, amplitude, distortion)
    phasors *= gain * np.exp(-1j * slip[:, None, None] * np.arange(phasors.shape[-1], dtype=np.float32))

    step = _cycle_difference(samples, slip)
    blocks = rms(step[..., CYCLE : samples.shape[-1]], BLOCK)
    noise = np.sort(blocks, axis=-1)[..., blocks.shape[-1] // 10]
    activity = np.maximum(blocks - 2.5 * noise[..., None], 0)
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
        stillness=_stillness(samples) * frames.measured,
    )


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
    turn = np.angle(phasors[..., 1:] * phasors[..., :-1].conj())
    steady = (
        (np.abs(np.diff(amplitude)) < 0.01 * amplitude[..., 1:])
        & (distortion[..., 1:] < 0.3 * amplitude[..., 1:])
        & (np.abs(turn) < _MAX_SLIP)
    )
    ordered = np.sort(np.where(steady, turn, np.inf).reshape(len(turn), -1), axis=1)
    votes = steady.sum(axis=(1, 2))
    return np.where(votes > 0, ordered[np.arange(len(turn)), votes // 2], np.float32(0))


def _cycle_difference(samples: Floats, slip: Floats) -> Floats:
    """Each sample less the one a true cycle earlier. Zero in the first cycle, and for two past the end."""
    length = samples.shape[-1]
    step = np.zeros((*samples.shape[:2], length + 2 * CYCLE), np.float32)
    inner = step[..., CYCLE + 2 : length - 2]
    np.subtract(samples[..., 1 : -CYCLE - 3], samples[..., 3 : -CYCLE - 1], out=inner)
    inner *= (slip * np.float32(CYCLE / (4 * np.pi)))[:, None, None]
    inner += samples[..., CYCLE + 2 : -2]
    inner -= samples[..., 2 : -CYCLE - 2]
    return step


def _onset(step: Floats, activity: Floats, noise: Floats) -> Ints:
    """The second most active channel leads the search, so that one sensor's glitch cannot."""
    weighted = np.sort(activity / NOTICEABLE[:, None], axis=1)
    shared = weighted[:, -2] + 0.02 * np.minimum(weighted[:, -1], 20)
    bar = np.minimum(0.25 * shared.max(axis=1), 6)
    start = (shared >= bar[:, None]).argmax(axis=1) * BLOCK + CYCLE - BLOCK
    near = np.maximum(np.abs(cut(step, start, 2 * BLOCK)) - 4 * noise[..., None], 0)
    rise = np.sqrt(near / NOTICEABLE[:, None]).sum(axis=1)
    onset: Ints = start + (rise >= 0.4 * rise.max(axis=1, keepdims=True) + TINY).argmax(axis=1)
    return np.maximum(onset, CYCLE)


def _stillness(samples: Floats) -> Floats:
    still: Floats = (np.abs(samples[..., 2::4] - samples[..., :-2:4]) < 2e-6).mean(axis=-1, dtype=np.float32)
    return still
