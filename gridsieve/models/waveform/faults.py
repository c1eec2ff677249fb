"""Names a fault from one recording: its kind, its phases and how long it lasted."""

from dataclasses import dataclass
from typing import Literal, get_args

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
    middle,
    rms,
)
from gridsieve.models.waveform.changes import FUNDAMENTAL, LEAD, Changes
from gridsieve.models.waveform.frames import CYCLE
from gridsieve.models.waveform.grid_signs import open_phase, standing_earth, standing_short, unbalance

Kind = Literal[
    "unknown", "supply_lost", "phase_to_ground", "phase_to_phase", "two_phase_to_ground", "three_phase"
]
Persistence = Literal["sub_cycle", "multi_cycle", "permanent"]

KINDS: tuple[Kind, ...] = get_args(Kind)
"""From the least said of a fault to the most damage."""
UNKNOWN, SUPPLY_LOST, EARTH, PHASE_TO_PHASE, TWO_PHASE_EARTH, THREE_PHASE = range(len(KINDS))
PERSISTENCES: tuple[Persistence, ...] = get_args(Persistence)
SUB_CYCLE, MULTI_CYCLE, PERMANENT = range(len(PERSISTENCES))
LINGERING = 0.9
"""A neutral that keeps this share of its shift from cycle to cycle has not been seen to recover."""
_PAIR_MASKS = np.array([0b011, 0b110, 0b101])
_NETWORKS = np.array([[1, a, b] for a in (0, 0.4, 1, 2.5, 8, 100) for b in (0, 1.1)], np.float32)


@dataclass(frozen=True, slots=True)
class Faults:
    kind: Ints
    phases: Ints
    """Bit 0 is phase A."""
    persistence: Ints
    underway: Flags
    """The fault was there before the recording began."""
    broken: Flags
    """A conductor has broken: one current has fallen, none has risen, and the line is still live."""


def name_faults(changes: Changes) -> Faults:
    rows = np.arange(len(changes))
    # The first whole cycle of the fault goes last, to catch one that is over before two cycles agree.
    start = np.roll(changes.before, -LEAD, axis=-1)
    opening = np.stack([start, start + changes.residual[..., LEAD : LEAD + CYCLE]], axis=2) @ FUNDAMENTAL
    kinds, pairs, size = _states(changes.phasors, changes.has_voltages)
    first_kind, first_pair, first_size = (state[:, 1] for state in _states(opening, changes.has_voltages))

    lost = _supply_lost(changes, kinds)
    kinds[lost] = SUPPLY_LOST
    held = np.where(kinds[:, 1:] == kinds[:, :-1], kinds[:, 1:], UNKNOWN)
    worst = held.argmax(axis=1)
    kind, pair = held[rows, worst], pairs[rows, worst + 1]

    brief_kind, brief_pair = _brief_fault(changes)
    surge = middle(np.abs(opening[:, CURRENTS, 1]) - np.abs(opening[:, CURRENTS, 0]))
    first_kind = np.where(
        (first_kind == PHASE_TO_PHASE) & (brief_kind == THREE_PHASE), THREE_PHASE, first_kind
    )
    plain = (first_kind > EARTH) & (first_size > 0.15) & ((kind != SUPPLY_LOST) | (surge > 0.5))
    brief_kind, brief_pair = np.where(plain, first_kind, brief_kind), np.where(plain, first_pair, brief_pair)
    brief = (kind == UNKNOWN) | ((kind <= EARTH) & (plain | (kind == EARTH) & (brief_kind > EARTH)))
    kind, pair = np.where(brief, brief_kind, kind), np.where(brief, brief_pair, pair)

    standing = standing_earth(changes, ratio=0.6, degrees=105)
    underway = _underway(changes)
    kind = np.where(underway & (middle(np.abs(changes.shift[:, CURRENTS])).max(axis=-1) < 1), EARTH, kind)
    rise = changes.growth[:, CURRENTS].max(axis=-1)
    shed = (rise.max(axis=1) < 0.1) & (changes.growth[:, CURRENTS, -1].min(axis=1) < -0.1)
    broken = open_phase(changes) | (shed & _branch_lost(changes))
    # With no voltages, a load that is switched off cannot be told from a short circuit that starves it.
    starved = shed & ~changes.has_voltages & (kind > EARTH)
    # These have no healthy state to be compared with, or no kind of their own.
    kind = np.where(~changes.live_at_start | standing_short(changes) | broken | starved, UNKNOWN, kind)
    broken &= ~changes.has_voltages | (middle(changes.amplitude[:, VOLTAGES, -1]) > 0.5)

    lone = _draws_alone(changes, rise) & ~underway & (kind >= EARTH)
    kind = np.where(lone, EARTH, kind)
    lowest = (changes.amplitude[:, VOLTAGES].mean(axis=-1) * changes.level[:, VOLTAGES]).argmin(axis=1)
    earthed = np.select(
        [underway, lone], [standing << lowest, 1 << rise.argmax(axis=1)], 1 << _earthed_phase(changes)
    )
    phases = np.select(
        [kind == UNKNOWN, kind == EARTH, (kind == PHASE_TO_PHASE) | (kind == TWO_PHASE_EARTH)],
        [0, earthed, _PAIR_MASKS[pair]],
        0b111,
    )
    persistence = np.where(
        lost[:, -1] | underway | (kind == UNKNOWN), PERMANENT, _persistence(size, changes.onset)
    )
    return Faults(kind, phases, persistence, underway, broken)


def _branch_lost(changes: Changes) -> Flags:
    """The other two currents each lose half of what one does, and no sag in the voltages explains it."""
    voltages, currents = changes.shift[:, VOLTAGES, -1], np.abs(changes.shift[:, CURRENTS, -1])
    most, sag = currents.max(axis=1), np.abs(voltages - voltages[:, NEXT]).max(axis=1)
    halves = (currents.min(axis=1) > 0.38 * most) & (middle(currents) < 0.62 * most)
    return np.asarray(unbalance(changes) & halves & (sag < 0.5 * most))


def _draws_alone(changes: Changes, rise: Floats) -> Flags:
    """On a solidly earthed network the line moves the healthy voltages too, but not their currents."""
    most, voltage = rise.max(axis=1), changes.growth[np.arange(len(changes)), rise.argmax(axis=1)]
    return np.asarray((most > 1.5) & (middle(rise) < 0.2 * most) & (voltage.min(axis=-1) < -0.02))


def _underway(changes: Changes) -> Flags:
    """The neutral is already on the move in the first two cycles, or a phase is already at earth."""
    step = changes.shift[np.arange(len(changes)), VOLTAGES, np.clip(changes.onset // CYCLE - 1, 1, 2)]
    restless = middle(np.abs(step)) > np.maximum(
        0.012, 0.06 * middle(np.abs(changes.shift[:, VOLTAGES])).max(axis=1)
    )
    restless &= np.abs(step.mean(axis=1)) > 0.5 * middle(np.abs(step))
    spike = (middle(changes.noise[:, VOLTAGES]) > 0.02) & (
        middle(np.abs(changes.shift[:, VOLTAGES, 1])) > 0.008
    )
    currents = ~changes.has_voltages & (changes.activity[:, CURRENTS, :4].max(axis=(1, 2)) > 0.05)
    standing = standing_earth(changes, ratio=0.4, degrees=95)
    return np.asarray(changes.live_at_start & (restless | spike | currents) | standing)


def _supply_lost(changes: Changes, kinds: Ints) -> Flags:
    """For each cycle. Voltages that die away look like a three-phase fault, but no current surges."""
    amplitude = changes.amplitude
    voltage, current = middle(amplitude[:, VOLTAGES]), middle(amplitude[:, CURRENTS])
    dead = np.where(changes.has_voltages[:, None], amplitude[:, VOLTAGES].max(axis=1) < 0.2, current < 0.1)
    fading = np.concatenate([voltage[:, 1:] < 0.95 * voltage[:, :-1], dead[:, -1:]], axis=1) & (
        kinds == THREE_PHASE
    )
    gone = (current < 0.15) & changes.has_currents[:, None] & (dead | fading).any(axis=1, keepdims=True)
    return np.asarray((dead | fading | gone) & (current < current[:, :1] + 0.5))


def _states(phasors: Phasors, has_voltages: Flags) -> tuple[Ints, Ints, Floats]:
    """For each cycle, against the first: the kind of fault, the pair of phases, and the size."""
    kinds, pairs, size = _voltage_states(phasors[:, VOLTAGES])
    by_current, current_pairs, current_size = _current_states(phasors[:, CURRENTS])
    # Far from a short circuit the voltages hardly sag, but on its path the currents leave no doubt.
    surging = middle(np.abs(phasors[:, CURRENTS]) - np.abs(phasors[:, CURRENTS, :1])) > 1.5
    earthed = (kinds == EARTH) | (kinds == TWO_PHASE_EARTH)
    short = np.where(earthed & (by_current == PHASE_TO_PHASE), TWO_PHASE_EARTH, by_current)
    trusted = surging & (by_current > EARTH) & (kinds <= EARTH)
    voltages = has_voltages[:, None]
    return (
        np.where(voltages, np.where(trusted, short, kinds), by_current),
        np.where(voltages & ~trusted, pairs, current_pairs),
        np.where(voltages, np.maximum(size, 0.2 * trusted), current_size),
    )


def _voltage_states(voltages: Phasors) -> tuple[Ints, Ints, Floats]:
    lines = voltages - voltages[:, NEXT]
    healthy = np.abs(lines[..., :1]) + TINY
    shift = voltages - voltages[..., :1]
    earth: Phasors = shift.mean(axis=1)
    neutral = np.abs(earth)
    # Uneven gains leak the neutral's shift into the line voltages, but only in phase with it.
    moved = lines - lines[..., :1]
    along = (earth / (neutral + TINY))[:, None]
    leak = np.clip((moved * along.conj()).real, -0.6 * neutral[:, None], 0.6 * neutral[:, None])
    depth = np.abs(moved - leak * along) / healthy
    drop = 1 - np.abs(lines) / healthy
    deepest = np.minimum(depth, drop + 0.03).max(axis=1)

    short = deepest > 0.04 + 0.12 * neutral
    balanced = (drop.min(axis=1) > 0.6 * drop.max(axis=1)) & (neutral < 0.5 * deepest)
    earthed = neutral > 0.03 + 0.2 * deepest
    kinds = np.select(
        [short & balanced, short & earthed, short, neutral > 0.03],
        [THREE_PHASE, TWO_PHASE_EARTH, PHASE_TO_PHASE, EARTH],
        UNKNOWN,
    )
    # On a solidly earthed network an earth fault pulls down its own phase alone.
    sag = 1 - np.abs(voltages) / (np.abs(voltages[..., :1]) + TINY)
    alone = (middle(sag) < 0.2 * sag.max(axis=1)) & (middle(np.abs(shift)) < 0.6 * np.abs(shift).max(axis=1))
    kinds = np.where((kinds == TWO_PHASE_EARTH) & alone, EARTH, kinds)
    return kinds, depth.argmax(axis=1), np.maximum(neutral, deepest)


def _current_states(currents: Phasors) -> tuple[Ints, Ints, Floats]:
    shift = currents - currents[..., :1]
    size = np.abs(shift)
    largest, residual = size.max(axis=1), np.abs(shift.sum(axis=1))
    two = middle(size) > 0.6 * largest
    kinds = np.select(
        [
            largest < 0.05,
            residual > np.where(two, 1.5, 0.5) * largest,
            (size.min(axis=1) > 0.7 * largest),
            two & (residual > 0.25 * largest),
            two,
        ],
        [UNKNOWN, EARTH, THREE_PHASE, TWO_PHASE_EARTH, PHASE_TO_PHASE],
        EARTH,
    )
    return kinds, (size + size[:, NEXT]).argmax(axis=1), largest


def _brief_fault(changes: Changes) -> tuple[Ints, Ints]:
    """The kind and pair of a fault that is over within a cycle, from the residual itself."""
    first = changes.residual[..., : CYCLE // 2 + LEAD]
    three = np.where(changes.has_voltages[:, None, None], first[:, VOLTAGES], first[:, CURRENTS])
    between = rms(three - three[:, NEXT])
    earthed = rms(three.mean(axis=1)) > np.where(changes.has_voltages, 0.3, 0.15) * between.max(axis=1)
    # Between two phases, the third carries none of it: the change keeps to one axis.
    lines = three - three.mean(axis=1, keepdims=True)
    all_three = rms(lines).min(axis=1) > 0.3 * rms(lines).max(axis=1)
    return np.select([earthed, all_three], [EARTH, THREE_PHASE], PHASE_TO_PHASE), between.argmax(axis=1)


def _earthed_phase(changes: Changes) -> Ints:
    """The phase that drives the neutral's shift, is pulled lowest, and carries a current of its own."""
    neutral = changes.residual[:, VOLTAGES, LEAD - 2 :].mean(axis=1)
    healthy = changes.before[:, VOLTAGES] - changes.before[:, VOLTAGES].mean(axis=-1, keepdims=True)
    healthy = np.roll(healthy - healthy.mean(axis=1, keepdims=True), 2 - LEAD, axis=-1)
    left = rms(healthy + neutral[:, None, :CYCLE])

    current = changes.residual[:, CURRENTS, : CYCLE + LEAD]
    own = rms(current - middle(current)[:, None])
    own /= own.max(axis=1, keepdims=True) + 3 * changes.noise[:, CURRENTS].mean(axis=1, keepdims=True) + 0.02
    quarter = slice(0, CYCLE // 4)
    return np.asarray((_drives(healthy[..., quarter], neutral[:, quarter]) - left + 1.5 * own).argmax(axis=1))


def _drives(healthy: Floats, neutral: Floats) -> Floats:
    """How well each phase's voltage e explains the neutral's voltage u, from -1 to 1.

    Through the fault, e charges the network's capacitance, resistance and coil:
    u + a * integral(u) + b * double integral(u) = -g * integral(e), with a, b and g all positive.
    """
    step = np.float32(2 * np.pi / CYCLE)
    once = np.cumsum(neutral, axis=-1) * step
    charge = _NETWORKS @ np.stack([neutral, once, np.cumsum(once, axis=-1) * step], axis=1)
    drive = -np.cumsum(healthy, axis=-1)
    charge, drive = (wave / (np.linalg.norm(wave, axis=-1, keepdims=True) + TINY) for wave in (charge, drive))
    return np.asarray((drive @ charge.transpose(0, 2, 1)).max(axis=-1))


def _persistence(size: Floats, onset: Ints) -> Ints:
    """A neutral rings on after its arc goes out, so the fault ends where the size starts to fall for good."""
    cycles = np.arange(size.shape[1])
    peak = size.max(axis=1, keepdims=True)
    driven = (size > np.maximum(0.4 * peak, 0.04)) & (size > 0.96 * np.roll(size, 1, axis=1))
    last = (driven * cycles).max(axis=1)
    still = (last >= cycles[-1] - 2) | (size[:, -1] > np.maximum(0.1, LINGERING**2 * size[:, -3]))
    return np.select([still, last > onset // CYCLE + 1], [PERMANENT, MULTI_CYCLE], SUB_CYCLE)
