"""What the circuit laws say of a recording, whatever the atlas thinks.

A grid event shows in several channels at once, in ways that the circuit ties together. A failing sensor
shows in one, or in several in ways that no circuit could produce.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gridsieve.models.waveform.arrays import (
    CURRENTS,
    NEXT,
    TINY,
    VOLTAGES,
    Flags,
    Floats,
    Ints,
    Phasors,
    lasting,
    middle,
    rms,
)
from gridsieve.models.waveform.changes import NOTICEABLE, Changes
from gridsieve.models.waveform.frames import CYCLE


class Sign(IntEnum):
    """The first of these that holds is the recording's sign."""

    NEUTRAL_SHIFT = 0
    OVERCURRENT = 1
    STANDING_EARTH = 2
    SAG = 3
    TRANSIENT = 4
    QUIET = 5
    ONE_CHANNEL = 6
    ONE_UNIT = 7
    NONE = 8


PROVES_FAULT = (Sign.NEUTRAL_SHIFT, Sign.OVERCURRENT, Sign.STANDING_EARTH)
PROVES_GRID = (*PROVES_FAULT, Sign.SAG, Sign.TRANSIENT)
SHOWS_SENSOR = (Sign.QUIET, Sign.ONE_CHANNEL, Sign.ONE_UNIT)


@dataclass(frozen=True, slots=True)
class Evidence:
    sign: Ints
    loudest: Ints
    """The channel that changed most."""
    switched: Flags
    """Something was switched on or off, and the line is healthy afterwards."""


def weigh(changes: Changes) -> Evidence:
    size = (
        np.maximum(changes.activity.max(axis=-1), 0.5 * np.abs(changes.shift).max(axis=-1) - 0.03)
        / NOTICEABLE
    )
    amplitude = np.abs(changes.phasors)
    growth = amplitude - amplitude[..., :1]
    # With no voltage there to answer it, even a small change in one current may be an earth fault.
    size[~changes.has_voltages] *= 4
    holds = {
        Sign.NEUTRAL_SHIFT: changes.live_at_start & (_neutral_shift(changes) > 0.06),
        Sign.OVERCURRENT: _overcurrent(changes, growth),
        Sign.STANDING_EARTH: standing_earth(changes, ratio=0.35, degrees=85),
        Sign.SAG: _sag(changes, growth),
        Sign.TRANSIENT: _transient(changes),
        Sign.QUIET: size.max(axis=1) < 1.5,
        Sign.ONE_CHANNEL: (np.sort(size, axis=1)[:, -2] < 1.2) & changes.has_voltages,
        Sign.ONE_UNIT: _one_unit(size, growth),
    }
    sign = np.select(list(holds.values()), list(holds), Sign.NONE)
    return Evidence(sign, size.argmax(axis=1), _switched(changes, amplitude))


def _neutral_shift(changes: Changes) -> Floats:
    """How far two voltages move together at power frequency, for two cycles running.

    Only a path to earth does this. A wrong gain or clock moves the phases 120 degrees apart, and a
    wandering offset is taken off. Hum at another frequency falls out of step.
    """
    shift = changes.shift[:, VOLTAGES]
    size = np.abs(shift)
    smaller, larger = np.minimum(size, size[:, NEXT]), np.maximum(size, size[:, NEXT])
    together = ((shift * shift[:, NEXT].conj()).real > 0.8 * smaller * larger) & (smaller > 0.35 * larger)
    together &= smaller > 0.15 * size.max(axis=1, keepdims=True)
    distortion = changes.distortion[:, VOLTAGES]
    unclean = np.abs(np.gradient(changes.offsets[:, VOLTAGES], axis=-1)) + np.sqrt(
        np.maximum(distortion**2 - distortion[..., :1] ** 2, 0)
    )
    clean = size - 1.5 * unclean
    both = np.minimum(clean, clean[:, NEXT]) * together
    in_step = _in_step(shift)
    sampled = np.maximum(changes.stillness[:, VOLTAGES], changes.stillness[:, NEXT]) < 0.03
    return np.asarray(
        (np.minimum(both[..., 1:], both[..., :-1]) * in_step * sampled[..., None]).max(axis=(1, 2))
    )


def rises(channel: Floats, samples_per_cycle: float) -> bool:
    """Whether a channel swings five times as widely as it did at first, for two cycles running."""
    length = round(samples_per_cycle)
    swing = np.nan_to_num(channel[: len(channel) // length * length]).reshape(-1, length).std(axis=1)
    return len(swing) > 2 and bool(lasting(swing) > 5 * swing[0] + TINY)


def _in_step(shift: Phasors) -> Flags:
    """Whether each cycle's change points the way that the last one's did."""
    turn = shift[..., 1:] * shift[..., :-1].conj()
    return turn.real > 0.8 * np.abs(turn)


def standing_earth(changes: Changes, *, ratio: float, degrees: float) -> Flags:
    """An earth fault that is there from the first cycle."""
    return changes.live_at_start & _held_to_earth(changes, 0, ratio=ratio, degrees=degrees)


def _held_to_earth(changes: Changes, cycle: int, *, ratio: float, degrees: float) -> Flags:
    """One voltage is low, and the other two have closed up from 120 towards 60 degrees apart."""
    three = changes.phasors[:, VOLTAGES, cycle] * changes.level[:, VOLTAGES]
    low, second, third = np.take_along_axis(three, np.abs(three).argsort(axis=1), axis=1).T
    apart = np.degrees(np.abs(np.angle(second * third.conj())))
    clean = middle(changes.distortion[:, VOLTAGES, cycle]) < 0.4
    return np.asarray(clean & (np.abs(low) < ratio * np.abs(second)) & (apart > 35) & (apart < degrees))


def _overcurrent(changes: Changes, growth: Floats) -> Flags:
    """A phase's current more than doubles while its voltage falls, for two cycles and at power frequency."""
    surge = (growth[:, CURRENTS] > 1) & (changes.distortion[:, CURRENTS] < 0.35 * growth[:, CURRENTS])
    dip = (growth[:, VOLTAGES] < -0.15) & (changes.distortion[:, VOLTAGES] < 0.3)
    both = surge & dip
    held = both[..., 1:] & both[..., :-1] & _in_step(changes.shift[:, CURRENTS])
    return np.asarray(changes.live_at_start & held.any(axis=(1, 2)))


def _sag(changes: Changes, growth: Floats) -> Flags:
    """Two voltages fall for two cycles running and remain sine waves."""
    amplitude = np.abs(changes.phasors[:, VOLTAGES])
    distortion, offsets = changes.distortion[:, VOLTAGES], changes.offsets[:, VOLTAGES]
    sine = distortion + np.abs(offsets - offsets[..., :1]) < 0.07 * amplitude + distortion[..., :1]
    depth = -growth[:, VOLTAGES] * (sine & (amplitude > 0.05))
    return lasting(middle(depth)) > 0.1


def _transient(changes: Changes) -> Flags:
    """Voltages and currents answer each other between phases and settle, with nothing left for the earth."""
    residual = changes.residual.reshape(len(changes), 2, 3, -1)
    first = residual[..., : CYCLE // 2]
    before = changes.before.reshape(len(changes), 2, 3, -1)[..., : CYCLE // 2]
    _, second, largest = np.moveaxis(np.sort(rms(first), axis=-1), -1, 0)
    answered = ((second > 2 * NOTICEABLE[::3]) & (rms(first.mean(axis=2)) < 0.2 * largest)).all(axis=1)
    size = largest[:, 0]
    smooth = rms(np.diff(first[:, 0])).max(axis=1) < 0.75 * size
    settles = rms(residual[:, 0, :, CYCLE:]).max(axis=1) < 0.4 * size

    # Frozen, blanked or skipped samples also sum to nothing, but they never swell the currents, and
    # they leave the three voltages either still or at their usual joint size.
    during = first + before
    swells = (rms(during[:, 1]) > rms(before[:, 1])).any(axis=1)
    moving = np.abs(during[:, 0, :, 6:] - during[:, 0, :, :-6]).max(axis=1).min(axis=1) > 0.05
    dented = rms(np.linalg.norm(during[:, 0], axis=1) - np.linalg.norm(before[:, 0], axis=1)) > 0.4 * size
    return np.asarray(answered & smooth & settles & swells & moving & dented)


def _one_unit(size: Floats, growth: Floats) -> Flags:
    """Only one phase's voltage and current change, and that current does not grow."""
    by_phase = np.sort(np.maximum(size[:, VOLTAGES], size[:, CURRENTS]), axis=1)
    phase = np.maximum(size[:, VOLTAGES], size[:, CURRENTS]).argmax(axis=1)
    current = growth[np.arange(len(size)), phase + 3]
    return np.asarray((by_phase[:, 1] < 1) & (current.max(axis=-1) < 0.3) & (current.min(axis=-1) < -0.15))


def _switched(changes: Changes, amplitude: Floats) -> Flags:
    """A transient is not enough: a capacitor on the next feeder looks just like a brief short circuit."""
    shift = np.abs(changes.shift[:, CURRENTS])
    cycles = np.arange(shift.shape[-1])
    settled = cycles > changes.onset[:, None] // CYCLE + 2
    current_changed = lasting(middle(shift) * settled) > 0.2
    supplied = ~changes.has_voltages | (np.sort(middle(amplitude[:, VOLTAGES]), axis=-1)[:, 0] > 0.75)
    load = middle(amplitude[:, CURRENTS])
    still_loaded = changes.has_voltages | ((load[:, -1] > 0.15) & (lasting(load) < 4))

    last = changes.phasors[..., -1]
    currents = amplitude[:, CURRENTS, -1]
    power = (last[:, VOLTAGES] * last[:, CURRENTS].conj()).sum(axis=1)
    steady = currents.max(axis=1) > 0.95 * amplitude[:, CURRENTS, -min(4, len(cycles))].max(axis=1)
    clean = changes.distortion[:, CURRENTS, -1].max(axis=1) < 0.12 * currents.max(axis=1)
    lagging = (power.real * power.imag > 0) & (np.abs(power.imag) > 1.2 * np.abs(power.real))
    short_circuit = steady & clean & (lagging | (currents.max(axis=1) > 2.5 * currents.min(axis=1)))
    earthed = _held_to_earth(changes, -1, ratio=0.35, degrees=85)
    supply = np.where(changes.has_voltages, middle(amplitude[:, VOLTAGES])[:, -1], middle(currents))
    energised = (supply > 0.4) & ~short_circuit & ~earthed
    slight = changes.has_voltages & (changes.activity[:, VOLTAGES].max(axis=(1, 2)) < 0.1)
    loaded = (current_changed | slight) & supplied & still_loaded
    return np.asarray(np.where(changes.live_at_start, loaded, energised))
