"""Patterns across several channels that a circuit produces and a failing sensor does not."""

import numpy as np

from gridsieve.models.waveform.arrays import (
    CURRENTS,
    NEXT,
    TINY,
    VOLTAGES,
    Flags,
    Floats,
    Phasors,
    lasting,
    middle,
    rms,
)
from gridsieve.models.waveform.changes import NOTICEABLE, Changes
from gridsieve.models.waveform.frames import CYCLE


def neutral_shift(changes: Changes) -> Floats:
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


def _holds(by_cycle: Flags) -> Flags:
    """Whether it is true, in any channel, for two cycles running."""
    return np.asarray((by_cycle[..., 1:] & by_cycle[..., :-1]).reshape(len(by_cycle), -1).any(axis=1))


def standing_earth(changes: Changes, *, ratio: float, degrees: float) -> Flags:
    """An earth fault that is there from the first cycle."""
    return changes.live_at_start & held_to_earth(changes, 0, ratio=ratio, degrees=degrees)


def held_to_earth(changes: Changes, cycle: int, *, ratio: float, degrees: float) -> Flags:
    """One voltage is low, and the other two have closed up from 120 towards 60 degrees apart."""
    three = changes.phasors[:, VOLTAGES, cycle] * changes.level[:, VOLTAGES]
    low, second, third = np.take_along_axis(three, np.abs(three).argsort(axis=1), axis=1).T
    apart = np.degrees(np.abs(np.angle(second * third.conj())))
    # A sensor that is wired in reverse also closes the angles, but it lies between the other two.
    between = (low * (second + third).conj()).real > 0.3 * np.abs(second * (second + third))
    clean = middle(changes.distortion[:, VOLTAGES, cycle]) < 0.4
    return np.asarray(
        clean & ~between & (np.abs(low) < ratio * np.abs(second)) & (apart > 35) & (apart < degrees)
    )


def standing_short(changes: Changes) -> Flags:
    return changes.live_at_start & shorted(changes, 0)


def shorted(changes: Changes, cycle: int) -> Flags:
    """Two voltages have been drawn together, and their two currents dwarf the third."""
    voltages, currents = changes.phasors[:, VOLTAGES, cycle], changes.amplitude[:, CURRENTS, cycle]
    close = np.abs(np.angle(voltages * voltages[:, NEXT].conj())) < np.radians(90)
    pair = np.minimum(currents, currents[:, NEXT])
    clean = changes.distortion[:, :, cycle].max(axis=1) < 0.25
    return np.asarray(
        changes.has_voltages & clean & (close & (pair > 3 * currents[:, [2, 0, 1]])).any(axis=1)
    )


def overcurrent(changes: Changes) -> Flags:
    """A current more than doubles at power frequency, for two cycles, and its voltage gives way.

    A motor that starts does so too, on all three phases alike. So a balanced surge must either pull the
    voltage well down, or be far above the load and then be cut off. With no voltages to ask, it is enough
    that two currents are far above the load.
    """
    growth = changes.growth
    rise, fall = growth[:, CURRENTS], -growth[:, VOLTAGES]
    surge = (
        (rise > 1) & (changes.distortion[:, CURRENTS] < 0.35 * rise) & (changes.distortion[:, VOLTAGES] < 0.3)
    )
    surge[..., 1:] &= _in_step(changes.shift[:, CURRENTS])
    smooth = changes.distortion[:, CURRENTS] < 0.15 * rise
    unbalanced = rise.min(axis=1, keepdims=True) < 0.3 * rise
    cut_off = (rise > 3) & (rise[..., -1:] < 0.1 * rise)
    enough = np.select([smooth & (unbalanced | cut_off), smooth & (rise > 8)], [0.02, 0.1], 0.15)
    blind = ~changes.has_voltages[:, None, None] & (middle(rise) > 8)[:, None]
    return changes.live_at_start & _holds(surge & ((fall > enough) | blind))


def open_phase(changes: Changes) -> Flags:
    """One current stops, and the other two swing round to return through each other."""
    first, last = changes.phasors[:, CURRENTS, 0], changes.phasors[:, CURRENTS, -2:]
    size = np.sort(np.abs(last), axis=1)
    loaded = (np.abs(first).min(axis=1) > 0.6) & (
        changes.distortion[:, CURRENTS, -2:].max(axis=(1, 2)) < 0.25
    )
    stopped = (
        (size[:, 0] < 0.2)
        & (size[:, 1] > 0.4)
        & (size[:, 2] < 1.3)
        & (np.abs(last.sum(axis=1)) < 0.25 * size[:, 1])
    )
    return np.asarray(changes.live_at_start & loaded & stopped.all(axis=1))


def unbalance(changes: Changes) -> Flags:
    """The currents change unequally, return through each other, and stay so.

    A load is switched on all three phases alike. A branch that loses a conductor is not, and nor is a tree
    that lies across two.
    """
    shift = changes.shift[:, CURRENTS, -2:]
    size = np.abs(shift)
    largest, distortion = size.max(axis=1), changes.distortion[:, CURRENTS]
    holds = (
        (largest > 0.2)
        & (middle(changes.amplitude[:, CURRENTS, -2:]) > 0.4)
        & (np.abs(shift.sum(axis=1)) < 0.25 * largest)
        # Two channels that change places keep their sizes.
        & (np.abs(changes.growth[:, CURRENTS, -2:]).max(axis=1) > 0.3 * largest)
        # Three equal changes, 120 degrees apart, have squares that sum to nothing.
        & (np.abs((shift * shift).sum(axis=1)) > 0.8 * (size * size).sum(axis=1))
        & ((distortion[..., -2:] - distortion[..., :1]).max(axis=1) < 0.1 * largest)
    )
    steady = np.abs(np.diff(shift)).max(axis=(1, 2)) < 0.1 * largest[:, -1]
    return np.asarray(changes.live_at_start & holds.all(axis=1) & steady)


def blackout(changes: Changes) -> Flags:
    """Every channel dies and stays dead. A recorder that blanks looks the same, and must be taken for it."""
    left = changes.amplitude[..., -1] + np.abs(changes.offsets[..., -1]) + changes.distortion[..., -1]
    last_two = changes.amplitude[..., -2:].max(axis=(1, 2))
    return np.asarray(changes.live_at_start & (left.max(axis=1) < 0.12) & (last_two < 0.12))


def faint_short(changes: Changes) -> Flags:
    """Two phases' currents change alike, and the third's not at all.

    Their voltages answer, however slightly, or else one current returns the other.
    """
    peak = changes.peak_activity
    order = peak[:, CURRENTS].argsort(axis=1)
    idle, second, largest = np.take_along_axis(peak[:, CURRENTS], order, axis=1).T
    idle_voltage, *voltages = np.take_along_axis(peak[:, VOLTAGES], order, axis=1).T
    lower, higher = np.minimum(*voltages), np.maximum(*voltages)
    currents = (second > np.maximum(0.012, 0.75 * largest)) & (idle < 0.1 * largest)
    answered = (lower > np.maximum(0.004, 0.6 * higher)) & (idle_voltage < 0.3 * lower)
    residual = changes.residual[:, CURRENTS]
    returned = rms(residual.sum(axis=1)) < 0.1 * rms(residual).max(axis=1)
    # So do two channels that change places, but together they carry no more than before.
    load = np.tile(changes.before[:, CURRENTS], 2)
    returned &= np.einsum("nct,nct->n", residual, 2 * load + 0.5 * residual) > 0
    return np.asarray(currents & (answered | returned) & (higher < 0.1))


def sag(changes: Changes) -> Flags:
    """Two voltages fall for two cycles running and remain sine waves."""
    amplitude = changes.amplitude[:, VOLTAGES]
    distortion, offsets = changes.distortion[:, VOLTAGES], changes.offsets[:, VOLTAGES]
    sine = distortion + np.abs(offsets - offsets[..., :1]) < 0.07 * amplitude + distortion[..., :1]
    depth = -changes.growth[:, VOLTAGES] * (sine & (amplitude > 0.05))
    return lasting(middle(depth)) > 0.1


def transient(changes: Changes) -> Flags:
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
