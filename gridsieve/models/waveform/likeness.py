"""What two recordings of one fault have in common."""

import numpy as np

from gridsieve.models.waveform.arrays import CURRENTS, NEXT, TINY, VOLTAGES, Flags, Floats, rms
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
