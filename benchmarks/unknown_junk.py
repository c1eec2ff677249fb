"""Failures of a recorder that are not in gridsieve.simulation.junk, so that no shipped model has met them.

Each changes `x`, the six channels in units of their own amplitude. `t` is the time in cycles since it began.
"""

from dataclasses import replace

import numpy as np


def modem_buzz(x, t, rng):
    """The indicator's own GSM modem: a slot of 0.58 ms in every 4.6, rectified in every input."""
    slots = (t >= 0) & (t < rng.uniform(2, 8)) & (t % 0.231 < 0.029)
    x += rng.uniform(0.3, 1.2) * rng.uniform(0.6, 1.4, (6, 1)) * slots


def self_test(x, t, rng):
    """A square calibration signal is switched into the three current inputs."""
    on = (t >= 0) & (t < rng.uniform(1, 4))
    x[3:] += rng.uniform(1, 4) * np.sign(np.sin(2 * np.pi * 2.5 * t)) * on


def multiplexer_slip(x, t, rng):
    """The converter's multiplexer loses a step, and two current channels change places."""
    first, second = 3 + rng.permutation(3)[:2]
    x[[first, second]] = np.where(t >= 0, x[[second, first]], x[[first, second]])


def reference_ripple(x, t, rng):
    """A failing supply capacitor puts a sawtooth on the converter's reference, and so on every gain."""
    x *= 1 + rng.uniform(0.2, 0.6) * (t >= 0) * (t * rng.uniform(1.9, 2.1) % 1)


def rattling_clamp(x, t, rng):
    """Wind shakes one phase's unit on the conductor, which modulates its voltage and its current."""
    swing = rng.uniform(0.25, 0.6) * np.sin(2 * np.pi * rng.uniform(0.25, 0.5) * t) * (t >= 0)
    phase = rng.integers(3)
    x[[phase, phase + 3]] *= 1 + swing


def wet_board(x, t, rng):
    """Water bridges each phase's voltage input to its current input."""
    leak = rng.uniform(0.5, 2) * rng.uniform(0.5, 1.5, (3, 1)) * (1 - np.exp(-np.maximum(t, 0) * 4))
    x[3:] += leak * np.roll(x[:3], round(0.25 / (t[1] - t[0])), axis=1)


def reversed_block(x, t, rng):
    """One block of the buffer is written back to front."""
    block = np.flatnonzero((t >= 0) & (t < rng.uniform(0.4, 1.5)))
    x[:, block] = x[:, block[::-1]]


def integer_wrap(x, t, rng):
    """A wrong range setting makes the current samples overflow and wrap round."""
    limit = rng.uniform(0.6, 0.9)
    x[3:] = np.where(t >= 0, (x[3:] + limit) % (2 * limit) - limit, x[3:])


def converter_chirp(x, t, rng):
    """The power harvester starts up, and its rising switching frequency leaks into every input."""
    on = (t >= 0) & (t < rng.uniform(1.5, 4))
    chirp = np.sin(2 * np.pi * rng.uniform(1.5, 3) * t * (1 + t)) * on
    x += rng.uniform(0.15, 0.6) * rng.uniform(0.6, 1.4, (6, 1)) * chirp


def ground_bounce(x, t, rng):
    """The supply's return lifts, and all three voltage inputs swing slowly together."""
    since = np.maximum(t, 0)
    swing = np.sin(2 * np.pi * rng.uniform(0.15, 0.4) * since) * np.exp(-since / rng.uniform(2, 5))
    x[:3] += rng.uniform(0.3, 1) * swing


KINDS = {
    kind.__name__: kind
    for kind in (
        *(modem_buzz, self_test, multiplexer_slip, reference_ripple, rattling_clamp),
        *(wet_board, reversed_block, integer_wrap, converter_chirp, ground_bounce),
    )
}


def spoilt(healthy, kind, rng):
    cycle = healthy.samples_per_cycle
    level = np.nan_to_num(healthy.samples[:, : round(cycle)]).std(axis=1, keepdims=True) * 2**0.5 + 1e-9
    x = healthy.samples / level
    KINDS[kind](x, np.arange(x.shape[1]) / cycle - rng.uniform(3, 5), rng)
    return replace(healthy, samples=(x * level).astype(np.float32))
