"""The autoencoder's input: a recording with everything removed that does not bear on what happened.

The healthy cycle is subtracted, sizes are per unit and compressed, time starts at the onset, and the
phases are ordered by how much they changed. So the gain, the load, the trigger's delay and the name of
the faulted phase make no difference.
"""

import numpy as np

from gridsieve.models.waveform.arrays import CURRENTS, NEXT, TINY, VOLTAGES, Floats, pick, rms
from gridsieve.models.waveform.changes import NOTICEABLE, Changes
from gridsieve.models.waveform.frames import CYCLE

_BIN = CYCLE // 8
_PAIRS = np.triu_indices(6, 1)
_UNIT = NOTICEABLE[:, None]


def canonical_form(changes: Changes) -> Floats:
    """One row for each recording."""
    count = len(changes)
    rows = np.arange(count)[:, None]
    size = _compress(changes.peak_activity / NOTICEABLE)
    phases = np.argsort(-(size[:, VOLTAGES] + size[:, CURRENTS]), axis=1, kind="stable")
    order = np.concatenate([phases, phases + 3], axis=1)

    by_channel = np.concatenate([_around_onset(changes), _by_cycle(changes), _standing(changes)], axis=-1)
    parts = (
        by_channel[rows, order],
        _modes(changes),
        _coherence(changes)[rows, order[:, _PAIRS[0]], order[:, _PAIRS[1]]],
        np.sort(np.cos(np.angle(changes.phasors[:, VOLTAGES, 0] * changes.phasors[:, NEXT, 0].conj()))),
        np.stack([changes.has_voltages, changes.has_currents, changes.live_at_start], axis=1),
    )
    return np.concatenate([part.reshape(count, -1) for part in parts], axis=1, dtype=np.float32)


def _compress(values: Floats) -> Floats:
    """arcsinh, which numpy does not vectorise."""
    result: Floats = np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)
    return result


def _envelope(wave: Floats, noise: Floats, width: int) -> Floats:
    return np.maximum(rms(wave, width) - 2 * noise[..., None], 0)


def _around_onset(changes: Changes) -> Floats:
    """Each channel's rectified residual, its roughness, and how far it is a mere scaling or delay."""
    residual, noise = changes.residual, changes.noise
    first = residual[..., :CYCLE]
    rough = np.diff(residual, axis=-1, prepend=residual[..., :1])
    slope = np.roll(changes.before, -1, axis=-1) - np.roll(changes.before, 1, axis=-1)
    strength = np.maximum(rms(first), 3 * noise + NOTICEABLE / 2)
    shape = [
        np.einsum("nct,nct->nc", first, wave) / (CYCLE * strength * (rms(wave) + 1e-3))
        for wave in (changes.before, slope)
    ]
    sizes = np.concatenate(
        [
            _envelope(residual[..., : CYCLE + 2 * _BIN], noise, _BIN),
            _envelope(residual[..., CYCLE:], noise, 4 * _BIN),
            _envelope(rough[..., :CYCLE], 1.5 * noise, 2 * _BIN),
            _envelope(rough[..., CYCLE:], 1.5 * noise, CYCLE),
        ],
        axis=-1,
    )
    traits = [
        shape[0],
        np.abs(shape[1]),
        np.abs(first.mean(axis=-1)) / strength,
        rms(rough) / (strength + rms(residual)),
    ]
    return np.concatenate([_compress(sizes / _UNIT), np.stack(traits, axis=-1)], axis=-1)


def _by_cycle(changes: Changes) -> Floats:
    """How each channel goes on: in the cycles after the onset, at its most, and at the end."""
    cycles = changes.phasors.shape[-1]
    at = np.minimum(changes.onset[:, None] // CYCLE + np.array([1, 2, 4, cycles]), cycles - 1)
    amplitude, growth = changes.amplitude, changes.growth
    across = np.abs((changes.phasors * changes.phasors[..., :1].conj()).imag) / (amplitude[..., :1] + 0.05)
    drift = np.abs(changes.offsets - changes.offsets[..., :1])
    distortion = changes.distortion - changes.distortion[..., :1]
    busy = changes.activity.reshape(len(changes), 6, -1, 4).max(axis=-1)
    following = changes.onset[:, None] // CYCLE + np.arange(1, 4)
    later = pick(busy, np.minimum(following, cycles - 2)) * (following < cycles - 1)[:, None]
    tracks = [pick(track, at) for track in (growth, across, drift, distortion)]
    extremes = [growth.max(-1), growth.min(-1), across.max(-1), drift.max(-1), busy.max(-1), busy.mean(-1)]
    return _compress(np.concatenate([*tracks, later, np.stack(extremes, axis=-1)], axis=-1) / _UNIT)


def _standing(changes: Changes) -> Floats:
    """What was wrong all along."""
    return np.stack(
        [
            _compress(changes.noise / NOTICEABLE),
            np.sqrt(changes.stillness),
            np.minimum(changes.amplitude[..., 0], 2),
        ],
        axis=-1,
    )


def _modes(changes: Changes) -> Floats:
    """The residual split into what the three phases share (the earth mode) and what lies between them."""
    groups = changes.residual.reshape(len(changes), 2, 3, -1)
    noise = changes.noise.reshape(-1, 2, 3).mean(axis=-1)
    earth = groups.mean(axis=2)
    earth_size = rms(earth, 2 * _BIN)
    line_size = np.sqrt(np.maximum((rms(groups, 2 * _BIN) ** 2).mean(axis=2) - earth_size**2, 0))
    shift = changes.shift.reshape(len(changes), 2, 3, -1)
    earth_shift = np.abs(shift.mean(axis=2))
    sizes = [
        np.maximum(earth_size - noise[..., None], 0),
        np.maximum(line_size - 2 * noise[..., None], 0),
        np.stack([earth_shift.max(-1), earth_shift.mean(-1), earth_shift[..., -1]], axis=-1),
    ]
    return _compress(np.concatenate(sizes, axis=-1) / NOTICEABLE[::3, None])


def _coherence(changes: Changes) -> Floats:
    """Correlation between the channels' residuals, faded out where they are only noise."""
    residual = changes.residual
    floor = (2 * changes.noise + NOTICEABLE / 4) ** 2 * CYCLE
    products = np.einsum("nat,nbt->nab", residual, residual)
    scale = 1 / np.sqrt(np.einsum("ncc->nc", products) + floor + TINY)
    scale[:, CURRENTS] *= changes.polarity[:, None]
    result: Floats = products * scale[:, :, None] * scale[:, None, :]
    return result
