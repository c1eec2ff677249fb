"""What two recordings of one fault have in common, and which side of each the fault lies on."""

import numpy as np

from gridsieve.models.waveform.arrays import CURRENTS, NEXT, TINY, VOLTAGES, Flags, Floats, Ints, middle, rms
from gridsieve.models.waveform.changes import FUNDAMENTAL, LEAD, Changes
from gridsieve.models.waveform.frames import CYCLE

_BIN = CYCLE // 8
_SEQUENCE = np.exp(2j * np.pi * np.arange(3) / 3).astype(np.complex64)


def mirrored(changes: Changes) -> Flags:
    """Whether the phases turn in the order C, B, A, as when the outer two sensors have changed places."""
    cycle = np.where(changes.live_at_start, 0, -1)
    phasors = changes.phasors[np.arange(len(changes)), :, cycle]
    three = np.where(changes.has_voltages[:, None], phasors[:, VOLTAGES], phasors[:, CURRENTS])
    return np.asarray((three * three[:, NEXT].conj()).imag.sum(axis=1) < 0)


def signatures(changes: Changes) -> Floats:
    """The shape of the voltages' change, and the point on the wave at which it began.

    Every device on a bus sees much the same voltages, while their currents differ entirely.
    """
    swap = mirrored(changes)[:, None, None]
    residual, before = (
        np.where(swap, wave[:, 2::-1], wave[:, VOLTAGES]) for wave in (changes.residual, changes.before)
    )
    residual = residual[..., LEAD - 2 : LEAD - 2 + 12 * _BIN]
    smooth = residual.reshape(len(changes), 3, -1, _BIN).mean(axis=-1)
    shape = np.concatenate([smooth, rms(residual, 2 * _BIN)], axis=-1).reshape(len(changes), -1)
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + TINY
    wave = before @ FUNDAMENTAL @ _SEQUENCE
    wave *= 0.4 / (np.abs(wave) + TINY)
    return np.column_stack([shape, wave.real, wave.imag])


def responses(changes: Changes) -> Floats:
    """The logarithms of the change in voltage and in current. A fault that strikes again repeats them."""
    sizes = rms(changes.residual[..., : CYCLE + LEAD].reshape(len(changes), 2, -1))
    return np.asarray(np.log(sizes + 0.005))


def directions(changes: Changes, earth_fault: Flags) -> Ints:
    """1 if the fault lies beyond the device, -1 if it lies elsewhere, 0 if the recording cannot say.

    The change in voltage and current has the fault as its only source, so its energy flows away from
    the fault: towards the bus on the fault's own path, and away from the bus everywhere else.
    """
    residual = changes.residual[..., : CYCLE + LEAD]
    voltages, currents = residual[:, VOLTAGES], residual[:, CURRENTS]
    neutral, earth_current = voltages.mean(axis=1, keepdims=True), currents.mean(axis=1, keepdims=True)
    earth = earth_fault[:, None, None]
    voltage, current = np.where(earth, neutral, voltages - neutral), np.where(earth, earth_current, currents)
    energy = np.cumsum((voltage * current).sum(axis=1), axis=-1)
    share = -changes.polarity * energy.mean(axis=-1) / (np.abs(energy).mean(axis=-1) + TINY)

    # Along the path, an earth fault's current flows in one phase and a short circuit's is large.
    sound = rms(earth_current[:, 0]) > 4 * changes.noise[:, CURRENTS].mean(axis=1)
    own = currents - middle(currents)[:, None]
    residual_size = rms(earth_current[:, 0])
    one_phase = sound & (rms(own - 3 * earth_current).min(axis=1) < 0.8 * residual_size)
    surge = np.abs(currents[..., :CYCLE] + changes.before[:, CURRENTS]).max(axis=(1, 2))

    first = changes.phasors[..., 0]
    loaded = np.abs((first[:, VOLTAGES] * first[:, CURRENTS].conj()).real.sum(axis=1)) > 1.2
    inward, outward = loaded & (share > 0.9), loaded & (share < -0.9)
    beyond = np.where(
        earth_fault,
        np.where(
            changes.has_voltages,
            sound & inward & (np.abs(rms(own).max(axis=1) - 3 * residual_size) < 0.8 * residual_size),
            one_phase,
        ),
        (surge > 8) | (inward & (surge > 1.8)),
    )
    elsewhere = outward & (surge < 2) & np.where(earth_fault, sound, True)
    return np.asarray((beyond.astype(int) - elsewhere) * changes.live_at_start)
