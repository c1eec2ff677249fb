"""Evidence that something was switched on or off, and that the line is healthy afterwards."""

import numpy as np

from gridsieve.models.waveform.arrays import (
    CURRENTS,
    VOLTAGES,
    Flags,
    lasting,
    middle,
)
from gridsieve.models.waveform.changes import Changes
from gridsieve.models.waveform.frames import CYCLE
from gridsieve.models.waveform.grid_signs import held_to_earth, shorted, standing_short


def switched(changes: Changes) -> Flags:
    """A transient is not enough: a capacitor on the next feeder looks just like a brief short circuit."""
    sound = (
        ~held_to_earth(changes, -1, ratio=0.35, degrees=85) & ~shorted(changes, -1) & ~standing_short(changes)
    )
    return np.asarray(sound & np.where(changes.live_at_start, _load_changed(changes), _energised(changes)))


def load_step(changes: Changes) -> Flags:
    """The three currents step together to a new level and stay there, while the voltages barely move."""
    amplitude = changes.amplitude[:, CURRENTS]
    shift = np.abs(changes.shift[:, CURRENTS])
    step = shift[..., -3:]
    even = step.min(axis=(1, 2)) > np.maximum(0.2, 0.85 * shift.max(axis=(1, 2)))
    resized = np.abs(changes.growth[:, CURRENTS, -1]).min(axis=1) > 0.15
    modest = (amplitude[..., -1].min(axis=1) > 0.25) & (amplitude[..., -1].max(axis=1) < 2.5)
    smooth = changes.peak_activity[:, CURRENTS].max(axis=1) < 1.1 * step.max(axis=(1, 2))
    calm = changes.peak_activity[:, VOLTAGES].max(axis=1) < 0.04
    sine = (
        changes.distortion[:, CURRENTS, -1].max(axis=1)
        < changes.distortion[:, CURRENTS, 0].max(axis=1) + 0.03
    )
    return np.asarray(changes.live_at_start & even & resized & modest & smooth & calm & sine)


def _load_changed(changes: Changes) -> Flags:
    amplitude = changes.amplitude
    voltage, load = middle(amplitude[:, VOLTAGES]), middle(amplitude[:, CURRENTS])
    settled = np.arange(load.shape[-1]) > changes.onset[:, None] // CYCLE + 2
    stepped = lasting(middle(np.abs(changes.shift[:, CURRENTS])) * settled) > 0.2
    slight = changes.has_voltages & (changes.peak_activity[:, VOLTAGES].max(axis=1) < 0.1)
    carries_on = np.where(
        changes.has_voltages,
        (voltage.min(axis=1) > 0.75) & (lasting(load) < 8),
        (load[:, -1] > 0.15) & (lasting(load) < 4),
    )
    return np.asarray((stepped | slight) & carries_on)


def _energised(changes: Changes) -> Flags:
    """A dead line comes alive and stays so, with the inrush that its transformers are bound to draw.

    A line that is closed onto a short circuit draws a steady sine wave instead.
    """
    amplitude = changes.amplitude
    supply = np.where(
        changes.has_voltages, middle(amplitude[:, VOLTAGES])[:, -1], middle(amplitude[:, CURRENTS])[:, -1]
    )
    currents = amplitude[:, CURRENTS]
    settled = (np.arange(currents.shape[-1]) > changes.onset[:, None] // CYCLE)[:, None]
    unsteady = (changes.distortion[:, CURRENTS] + currents - currents[..., -1:]) * settled
    inrush = unsteady.max(axis=(1, 2)) > 0.15 * currents[..., -1].max(axis=1)
    return np.asarray((supply > 0.4) & (inrush | ~changes.has_currents))
