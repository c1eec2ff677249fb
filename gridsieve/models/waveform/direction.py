"""Which side of a device a fault lies on, as the log of the odds that it lies beyond.

The change in voltage and current has the fault as its only source. So between the bus and the fault,
the source feeds the fault and the change's own energy flows back towards the bus; everywhere else it
flows outwards. Every clue lies between -1 and 1 and fades into the noise, whatever the sensors' units.
"""

import numpy as np

from gridsieve.models.waveform.arrays import CURRENTS, TINY, VOLTAGES, Floats, rms
from gridsieve.models.waveform.changes import LEAD, Changes
from gridsieve.models.waveform.faults import EARTH, Faults
from gridsieve.models.waveform.frames import CYCLE

SURE = 3.5
"""The lean at which a device's word is taken by itself."""
_START = LEAD - 4
_QUARTER = LEAD - _START + CYCLE // 4
_WEIGHTS = np.array(
    # From logistic fits to simulated faults, simplified.
    # inward, alone, together, fed, returned, large, and a constant
    [
        [0, 0, 0, 0, 0, 12, -5.5],  # a short circuit, with no telling which way the device faces
        [1.5, 0, 0, 3.5, 1.5, 7, -3.3],  # any other short circuit
        [0, 3.5, 7, 0, 0, 0, -4.5],  # an earth fault, with no telling which way the device faces
        [3, 3, 1.2, 0, 0, 4, -2],  # an earth fault that was already burning
        [4.5, 3, 1.7, 3, 0, 2, -3.5],  # any other earth fault
    ],
    np.float32,
)
_OVERCURRENT = 0.85
_PLAIN = 5.0


def leans(changes: Changes, named: Faults) -> Floats:
    first = changes.phasors[..., 0]
    # A load that flows towards the bus is a device mounted backwards or a generator, and none can say which.
    facing = (first[:, VOLTAGES] * first[:, CURRENTS].conj()).real.sum(axis=1) > 1.2
    short = named.kind > EARTH
    case = np.select([short & ~facing & changes.has_voltages, short, ~facing, named.underway], range(4), 4)
    clues = _clues(changes, named)
    lean = np.einsum("nc,nc->n", clues, _WEIGHTS[case])
    # Many times the load can only come from the source, whatever the other clues say.
    lean = np.where(short & (clues[:, -2] > _OVERCURRENT), np.maximum(lean, SURE), lean)
    lean = np.where((named.kind >= EARTH) & changes.has_currents & changes.live_at_start, lean, 0)
    return np.where(named.broken, _break_lean(changes), lean)


def _break_lean(changes: Changes) -> Floats:
    """Past a break, its phase has neither current nor its own voltage. Before it, there is one or both."""
    rows, last = np.arange(len(changes)), changes.shift[..., -1]
    phase = changes.growth[:, CURRENTS, -1].argmin(axis=1)
    flows = changes.amplitude[rows, phase + 3, -1] > 0.2
    lost = np.abs(last[rows, phase] - last[:, VOLTAGES].mean(axis=1)) > 0.25
    return np.select([lost, flows | changes.has_voltages], [-_PLAIN, _PLAIN], 1.0)


def _clues(changes: Changes, named: Faults) -> Floats:
    residual = changes.residual[..., _START : LEAD + CYCLE]
    voltages, currents = residual[:, VOLTAGES], residual[:, CURRENTS]
    neutral, earth_current = voltages.mean(axis=1), currents.mean(axis=1)
    between = currents - earth_current[:, None]
    noise = changes.noise[:, CURRENTS].mean(axis=1) + 0.005

    # Charge, not current: the lines ring at first, faster than most devices sample, but that moves none.
    own = between[np.arange(len(changes)), np.log2(np.maximum(named.phases, 1)).astype(int)]
    own_charge, earth_charge = (np.cumsum(one[:, :_QUARTER], axis=-1) for one in (own, earth_current))
    own_size, earth_size = rms(own_charge), rms(earth_charge)
    inward = -_cosine(neutral[:, :_QUARTER], earth_charge) * earth_size / (earth_size + 2 * noise)
    alone = own_size / (own_size + earth_size + 8 * noise)

    # With no voltages, the load current tells the point on the wave.
    before = changes.before
    healthy = np.where(changes.has_voltages[:, None, None], before[:, VOLTAGES], before[:, CURRENTS])
    healthy = np.tile(healthy - healthy.mean(axis=-1, keepdims=True), 2)[..., _START : LEAD + CYCLE]
    size = rms(between.reshape(len(changes), -1))
    heard = size / (size + noise)
    fed = _steadiness((healthy * between).sum(axis=1)) * heard
    returned = -_steadiness((voltages * between).sum(axis=1)) * heard
    together = _cosine(own, earth_current) * heard
    slow = np.minimum(size, rms(np.cumsum(between, axis=-1)).max(axis=1) * np.float32(4 * np.pi / CYCLE))
    large = slow / (slow + 1 + 5 * noise)
    return np.column_stack([inward, alone, together, fed, returned, large, np.ones_like(size)])


def _cosine(one: Floats, other: Floats) -> Floats:
    return np.asarray((one * other).mean(axis=-1) / (rms(one) * rms(other) + TINY))


def _steadiness(power: Floats) -> Floats:
    """1 if the energy delivered so far is positive throughout, and -1 if it is negative throughout."""
    energy = np.cumsum(power, axis=-1)
    return np.asarray(energy.mean(axis=-1) / (np.abs(energy).mean(axis=-1) + TINY))
