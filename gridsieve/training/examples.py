"""Labelled waveforms to learn from, and the ways of making more from a few measured ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridsieve.models.waveform.arrays import Floats
from gridsieve.models.waveform.changes import find_changes
from gridsieve.models.waveform.frames import CYCLE, frames_of
from gridsieve.simulation.chance import log_uniform, pick
from gridsieve.simulation.junk import BLANKING_KINDS, JUNK_KINDS, spoil
from gridsieve.waveform import Waveform


@dataclass(frozen=True, slots=True)
class Example:
    waveform: Waveform
    label: str
    """fault, disturbance or junk; empty if nobody has said."""
    name: str
    """What it shows, in more detail."""
    flaw: str = ""
    """The kind of junk in it, if any."""


def healthy_stretch(waveform: Waveform, rng: np.random.Generator) -> Waveform | None:
    """A recording's first two cycles, repeated to its full length. None if they were not healthy."""
    changes = find_changes(next(frames_of([waveform])))
    calm = np.abs(changes.shift[0, :3, 1]).max() < 0.02 and changes.noise[0, :3].max() < 0.014
    if not (calm and changes.live_at_start[0] and changes.onset[0] > 2.2 * CYCLE):
        return None
    # Repeating two cycles keeps the real noise from one to the next. The seam is left a little rough.
    period = 2 * waveform.samples_per_cycle + rng.uniform(-0.4, 0.4)
    return _read_at(waveform, np.arange(waveform.samples.shape[1]) % period)


def junk_over(
    healthy: Sequence[Waveform], kinds: Sequence[str], count: int, rng: np.random.Generator
) -> Iterator[Example]:
    """Without junk on measured cycles, a model learns that whatever looks simulated is junk."""
    for index in range(count if healthy else 0):
        kind = kinds[index % len(kinds)]
        yield Example(spoil(pick(rng, healthy), kind, rng), "junk", kind, kind)


def with_flaw(waveform: Waveform, rng: np.random.Generator) -> tuple[Waveform, str]:
    """A real event, triggered about four cycles in, through a sensor that fails. And the kind of failure."""
    kind = pick(rng, JUNK_KINDS)
    return spoil(waveform, kind, rng, rng.uniform(5 if kind in BLANKING_KINDS else 1.5, 9)), kind


def weakened(waveform: Waveform, healthy: Waveform, rng: np.random.Generator) -> Waveform:
    """The first cycles of the same event as a device further from it would see them."""
    shares = np.repeat([log_uniform(rng, 0.3, 1.2), log_uniform(rng, 0.15, 1.5)], 3)[:, None]
    return replace(
        waveform, samples=(healthy.samples + shares * (waveform.samples - healthy.samples)).astype(np.float32)
    )


def varied(waveform: Waveform, rng: np.random.Generator, partial: float = 0.14) -> Waveform:
    """The same waveform through another device: other gains, crosstalk, noise, length and channels.

    `partial` is the chance that it measures only voltages or only currents.
    """
    samples = waveform.samples
    cycle = waveform.samples_per_cycle
    if samples.shape[1] > 13 * cycle:
        start = int(rng.uniform(0, 0.5) * cycle)
        samples = samples[:, start : start + int(rng.uniform(8, 16) * cycle)]
    samples = samples.copy()
    level = np.abs(np.nan_to_num(samples[:, : int(cycle)])).max(axis=1, keepdims=True)
    if rng.random() < 0.3:
        leak = np.eye(3) + rng.uniform(0, 0.1, (3, 3))
        gains = np.maximum(level[:3], 0.5 * np.median(level[:3]) + 1e-9)
        samples[:3] = gains * (leak @ (samples[:3] / gains))
    samples *= np.exp(rng.normal(0, [[0.2]] * 3 + [[0.04]] * 3)).astype(np.float32)
    samples += level * log_uniform(rng, 0.0005, 0.02) * rng.standard_normal(samples.shape, np.float32)
    if level.all() and (draw := rng.random()) < partial:
        samples[slice(0, 3) if draw < 0.6 * partial else slice(3, 6)] = np.nan
    return replace(waveform, samples=samples)


def _read_at(waveform: Waveform, positions: Floats) -> Waveform:
    whole = np.arange(waveform.samples.shape[1])
    return replace(
        waveform, samples=np.array([np.interp(positions, whole, row) for row in waveform.samples], np.float32)
    )
