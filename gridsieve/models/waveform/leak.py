"""An earth fault that shows in one phase, and hardly in the other two.

Where the neutral is earthed through little or no resistance, a conductor on the ground leaves the bus's
other voltages where they were. Its one rising current then looks like a sensor whose gain has jumped. But
a gain can only scale the load, and no voltage answers it.
"""

from dataclasses import dataclass

import numpy as np

from gridsieve.models.waveform.arrays import CURRENTS, TINY, VOLTAGES, Flags, Floats, Ints, middle, rms
from gridsieve.models.waveform.changes import NOTICEABLE, Changes
from gridsieve.models.waveform.frames import CYCLE

_BIN = CYCLE // 16
_SLIGHT = 0.08
"""Voltages that change by more than this speak for themselves."""


@dataclass(frozen=True, slots=True)
class Leaks:
    possible: Flags
    """One phase alone draws more from the source. So it seems to, if its sensor's gain jumps."""
    shown: Flags
    """And no gain explains it."""


def leaks(changes: Changes) -> Leaks:
    currents, voltages = changes.peak_activity[:, CURRENTS], changes.peak_activity[:, VOLTAGES]
    largest = currents.max(axis=1)
    rows = np.flatnonzero(
        changes.live_at_start
        & (largest > np.maximum(NOTICEABLE[CURRENTS][0], voltages.max(axis=1)))
        & (middle(currents) < 0.4 * largest)
        & (middle(voltages) < _SLIGHT)
    )
    phase, has_voltages = currents[rows].argmax(axis=1), changes.has_voltages[rows]
    extra = _binned(changes.residual[rows, phase + 3]) * changes.polarity[rows, None]
    # With no voltages, the load tells the point on the wave.
    drive = _binned(changes.before[rows, np.where(has_voltages, phase, phase + 3)])
    drive = np.tile(drive - drive.mean(axis=1, keepdims=True), 2)
    drop = -_binned(changes.residual[rows, phase])

    smooth = np.abs(np.diff(extra)).sum(axis=1) < 0.95 * np.abs(extra).sum(axis=1)
    draws = smooth & _follows(extra, drive) & (voltages[rows].max(axis=1) < _SLIGHT)
    # A unit that restarts takes its voltage down too, but its current with it.
    load = np.tile(_binned(changes.before[rows, phase + 3]), 2) * changes.polarity[rows, None]
    swells = rms(load + extra) > rms(load)
    answered = smooth & swells & _follows(drop, drive) & _drops_with(drop, extra, changes.noise[rows, phase])
    possible, shown = np.zeros((2, len(changes)), bool)
    shown[rows] = answered | ((draws | ~has_voltages) & _unlike_load(changes, rows, phase))
    possible[rows] = draws
    return Leaks(possible | shown, shown)


def _binned(wave: Floats) -> Floats:
    return np.asarray(wave.reshape(len(wave), wave.shape[-1] // _BIN, _BIN).mean(axis=-1))


def _follows(wave: Floats, drive: Floats) -> Flags:
    """It mostly has the sign of `drive`."""
    power = wave * drive
    return np.asarray(power.sum(axis=1) > 0.4 * np.abs(power).sum(axis=1))


def _drops_with(drop: Floats, current: Floats, noise: Floats) -> Flags:
    """The voltage gives way as that current would make it, across a resistance and an inductance."""
    waves = current, np.gradient(current, axis=-1)
    resistive, inductive = (np.maximum((drop * wave).mean(axis=1), 0) / (rms(wave) + TINY) for wave in waves)
    return np.asarray(np.hypot(resistive, inductive) > np.maximum(0.7 * rms(drop), 0.0005 + 0.4 * noise))


def _unlike_load(changes: Changes, rows: Ints, phase: Ints) -> Flags:
    """For two cycles running, the extra current is a steady wave that neither scales nor turns the load."""
    channel = rows, phase + 3
    # The grid's frequency is known only roughly, so the other channels tell how far the load has turned.
    phasors = changes.phasors[rows]
    turned = phasors * phasors[..., :1].conj()
    turned[np.arange(len(rows)), phase + 3] = 0
    load = changes.phasors[channel][:, :1]
    shift = changes.phasors[channel] * np.exp(-1j * np.angle(turned.sum(axis=1))) - load
    size, floor = np.abs(shift), changes.noise[channel][:, None] + 0.01
    across = np.abs((shift * load.conj()).imag) / (np.abs(load) + TINY)
    distortion, offsets = changes.distortion[channel], changes.offsets[channel]
    holds = (
        (across > 0.08 * size + floor)
        & (np.abs(changes.growth[channel]) > 0.1 * size + floor)
        & (distortion < 0.3 * size + distortion[:, :1])
        & (np.abs(offsets - offsets[:, :1]) < 0.3 * size)
    )
    turn = shift[:, 1:] * shift[:, :-1].conj()
    steady = (turn.real > 0.99 * np.abs(turn)) & (np.abs(np.diff(size)) < 0.3 * size[:, 1:])
    return np.asarray((holds[:, 1:] & holds[:, :-1] & steady).any(axis=1))
