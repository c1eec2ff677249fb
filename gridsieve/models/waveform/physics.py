"""What the circuit laws say of a recording, whatever the atlas thinks.

A grid event shows in several channels at once, in ways that the circuit ties together. A failing sensor
shows in one, or in several in ways that no circuit could produce.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gridsieve.models.waveform import grid_signs, leak, switching
from gridsieve.models.waveform.arrays import CURRENTS, VOLTAGES, Flags, Floats, Ints, lasting
from gridsieve.models.waveform.changes import NOTICEABLE, Changes


class Sign(IntEnum):
    """The first of these that holds is the recording's sign."""

    NO_SIGNAL = 0
    NEUTRAL_SHIFT = 1
    OVERCURRENT = 2
    STANDING_FAULT = 3
    OPEN_PHASE = 4
    SAG = 5
    BLACKOUT = 6
    UNBALANCE = 7
    TRANSIENT = 8
    LOAD_STEP = 9
    QUIET = 10
    ONE_CHANNEL = 11
    ONE_UNIT = 12
    NONE = 13
    LEAK = 14
    """Only of what would otherwise be dropped."""


PROVES_FAULT = (Sign.NEUTRAL_SHIFT, Sign.OVERCURRENT, Sign.STANDING_FAULT, Sign.OPEN_PHASE)
PROVES_GRID = (*PROVES_FAULT, Sign.SAG, Sign.BLACKOUT, Sign.UNBALANCE, Sign.TRANSIENT)
SHOWS_SENSOR = (Sign.NO_SIGNAL, Sign.QUIET, Sign.ONE_CHANNEL, Sign.ONE_UNIT)


@dataclass(frozen=True, slots=True)
class Evidence:
    sign: Ints
    loudest: Ints
    """The channel that changed most."""
    switched: Flags
    """Something was switched on or off, and the line is healthy afterwards."""
    phase_dips: Flags
    """A voltage falls for two cycles or more. If it is alone in that, only neighbours can show it is real."""
    faint_short: Flags
    faint_answer: Flags
    """All three voltages stir, if too little to count as a change."""
    leaks: leak.Leaks

    def ignored(self) -> "Evidence":
        """What leaves every ruling to the atlas."""
        never, signs = np.zeros(len(self.sign), bool), np.full(len(self.sign), Sign.NONE)
        return Evidence(signs, self.loudest, ~never, never, never, never, leak.Leaks(never, never))


def weigh(changes: Changes) -> Evidence:
    drift = 0.5 * np.abs(changes.shift).max(axis=-1) - 0.03
    size = np.maximum(changes.peak_activity, drift) / NOTICEABLE
    # With no voltage there to answer it, even a small change in one current may be an earth fault.
    size[~changes.has_voltages] *= 4
    standing = grid_signs.standing_earth(changes, ratio=0.45, degrees=86) | grid_signs.standing_short(changes)
    holds = {
        Sign.NO_SIGNAL: (changes.amplitude <= changes.distortion).all(axis=(1, 2)),
        Sign.NEUTRAL_SHIFT: changes.live_at_start & (grid_signs.neutral_shift(changes) > 0.06),
        Sign.OVERCURRENT: grid_signs.overcurrent(changes),
        Sign.STANDING_FAULT: standing,
        Sign.OPEN_PHASE: grid_signs.open_phase(changes),
        Sign.SAG: grid_signs.sag(changes),
        Sign.BLACKOUT: grid_signs.blackout(changes),
        Sign.UNBALANCE: grid_signs.unbalance(changes),
        Sign.TRANSIENT: grid_signs.transient(changes),
        Sign.LOAD_STEP: switching.load_step(changes),
        Sign.QUIET: size.max(axis=1) < 1.5,
        Sign.ONE_CHANNEL: (np.sort(size, axis=1)[:, -2] < 1.2) & changes.has_voltages,
        Sign.ONE_UNIT: _one_unit(size, changes.growth),
    }
    # A line with no load and no voltage sensors carries nothing but the fault's own spikes.
    holds[Sign.NO_SIGNAL] &= changes.has_voltages | (changes.peak_activity.max(axis=1) == 0)
    sign = np.select(list(holds.values()), list(holds), Sign.NONE)
    distortion = changes.distortion[:, VOLTAGES]
    dips = lasting(-changes.growth[:, VOLTAGES] * (distortion < distortion[..., :1] + 0.05)).max(axis=1) > 0.1
    answer = changes.peak_activity[:, VOLTAGES].min(axis=1) > 0.004
    switched, faint_short = switching.switched(changes), grid_signs.faint_short(changes)
    return Evidence(sign, size.argmax(axis=1), switched, dips, faint_short, answer, leak.leaks(changes))


def _one_unit(size: Floats, growth: Floats) -> Flags:
    """Only one phase's voltage and current change, and that current does not grow."""
    by_phase = np.sort(np.maximum(size[:, VOLTAGES], size[:, CURRENTS]), axis=1)
    phase = np.maximum(size[:, VOLTAGES], size[:, CURRENTS]).argmax(axis=1)
    current = growth[np.arange(len(size)), phase + 3]
    return np.asarray((by_phase[:, 1] < 1) & (current.max(axis=-1) < 0.3) & (current.min(axis=-1) < -0.15))
