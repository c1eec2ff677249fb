"""Partial discharge patterns, from the physics of four defects and of the sensor that sees them.

Voltages are in units of the applied peak. The models follow the usual textbook ones: a gap that holds
the charge of its earlier discharges (voids, surfaces, floating metal), and a point in gas (corona).
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gridsieve.models.waveform.arrays import Floats

TYPES = ("corona", "floating", "internal", "surface")
NOISE = "noise"

_STEPS = 120  # In a cycle.
_SETTLING_CYCLES, _KEPT_CYCLES = 1, 2
_ROWS, _COLUMNS = 128, 64
_FEWEST_PULSES = 150

Pulses = tuple[Floats, Floats]
"""Each pulse's phase, in cycles from the voltage's rising zero, and its amplitude."""


def simulate_pattern(kind: str, seed: int) -> Floats:
    """Counts by amplitude (rows, lowest first) and phase, for one of `TYPES` or for `NOISE` alone."""
    rng = np.random.default_rng([seed, (*TYPES, NOISE).index(kind)])
    phases, amplitudes = _as_sensed(simulate_pulses(kind, rng), rng)
    extent = [(0, amplitudes.max() * rng.uniform(1, 1.3)), (0, 1)]
    counts: Floats = np.histogram2d(amplitudes, (phases + rng.random()) % 1, (_ROWS, _COLUMNS), extent)[0]
    return counts


def simulate_pulses(kind: str, rng: Generator) -> Pulses:
    """The discharges of one defect drawn at random, before any sensor."""
    if kind == NOISE:
        return np.empty(0), np.empty(0)
    while True:
        pulses = _DEFECTS[kind](rng)
        if len(pulses[0]) >= _FEWEST_PULSES:
            return pulses


def _corona(rng: Generator) -> Pulses:
    """Trichel pulses of one size about the negative peak; at a higher voltage, positive streamers too."""
    phases = rng.random(rng.integers(4_000, 30_000))
    voltage = np.sin(2 * np.pi * phases)
    onset = rng.uniform(0.6, 0.96)
    trichel = rng.random(len(phases)) < 0.7 * (-voltage - onset) / (1 - onset)
    streamer_onset = onset + rng.uniform(0.1, 0.45)
    streamer = rng.random(len(phases)) < rng.uniform(0.03, 0.3) * (voltage - streamer_onset) / (1 - onset)
    # Space charge makes Trichel pulses smaller as they come faster.
    sizes = np.where(
        streamer, rng.uniform(1.5, 6), 1 - rng.uniform(0, 0.25) * (-voltage - onset) / (1 - onset)
    )
    sizes *= rng.lognormal(0, rng.uniform(0.04, 0.3), len(phases))
    pulses = phases[trichel | streamer], sizes[trichel | streamer]
    return _through_air(pulses, rng) if rng.random() < 0.3 else pulses


def _through_air(pulses: Pulses, rng: Generator) -> Pulses:
    """Corona is outside the tank, and is often heard by ultrasound, which rings after each pulse."""
    kept = rng.integers(100, 500)
    phases, sizes = (np.repeat(values[:kept], 3) for values in pulses)
    age = rng.exponential(1, len(phases))
    fading = np.exp(-age * rng.uniform(0.5, 1.5)) * rng.rayleigh(1, len(phases))
    return (phases + age * rng.uniform(0.005, 0.04)) % 1, sizes * fading


def _floating(rng: Generator) -> Pulses:
    """Loose metal sparks over at a fixed voltage, at once, and gives up its whole charge each time."""
    inception = np.full(rng.integers(40, 120), rng.uniform(0.25, 0.8))
    phases, drops, _ = _gap(rng, inception, lag=0.002, left=0.0, memory=50)
    polarity = np.where(np.cos(2 * np.pi * phases) > 0, 1, rng.uniform(0.85, 1.15))
    return phases, drops * polarity * rng.lognormal(0, rng.uniform(0.01, 0.06), len(drops))


def _internal(rng: Generator) -> Pulses:
    """Voids wait for a first electron, and keep their charge, so they fire ahead of the voltage's peaks."""
    sites = rng.integers(60, 200)
    spread = rng.uniform(0.1, 0.45)
    inception = rng.uniform(0.3, 0.7) * rng.lognormal(0, 0.1, sites)
    lag, left, memory = rng.uniform(0.01, 0.06), rng.uniform(0.2, 0.7), rng.uniform(2, 20)
    phases, drops, site = _gap(rng, inception, lag, left, memory)
    return phases, drops * rng.lognormal(0, spread, sites)[site]


def _surface(rng: Generator) -> Pulses:
    """Streamers run further as the voltage rises, and further in one polarity. Their charge leaks away."""
    inception = rng.uniform(0.25, 0.55) * rng.lognormal(0, 0.2, rng.integers(60, 200))
    lag, left, memory = rng.uniform(0.005, 0.03), rng.uniform(0.5, 0.8), rng.uniform(0.1, 0.6)
    phases, drops, _ = _gap(rng, inception, lag, left, memory)
    voltage = np.sin(2 * np.pi * phases)
    reach = (0.15 + np.abs(voltage)) ** rng.uniform(1, 2) * rng.weibull(rng.uniform(1.2, 2.2), len(drops))
    sizes = drops * reach * np.where(voltage > 0, rng.uniform(1.3, 4), 1)
    kept = (voltage < 0) | (rng.random(len(drops)) < rng.uniform(0.4, 1))
    return phases[kept], sizes[kept]


def _gap(
    rng: Generator, inception: Floats, lag: float, left: float, memory: float
) -> tuple[Floats, Floats, np.ndarray]:
    """Each discharge's phase, voltage drop and site, for gaps that see the voltage plus their own charge.

    A gap above its `inception` voltage fires after a mean `lag` and falls to the share `left` of it.
    The charge that it leaves decays over `memory`. Times are in cycles.
    """
    steps = _STEPS * (_SETTLING_CYCLES + _KEPT_CYCLES)
    ready = rng.random((steps, len(inception))) < -np.expm1(-1 / (_STEPS * lag))
    limits = np.where(ready, inception * rng.lognormal(0, 0.02, ready.shape), np.inf)
    charge, decay = rng.uniform(-1, 1, len(inception)) * inception, np.exp(-1 / (_STEPS * memory))
    drops, remaining = np.zeros(ready.shape), left * inception
    for step, applied in enumerate(np.sin(2 * np.pi * np.arange(steps) / _STEPS)):
        across = applied + charge
        drops[step] = (np.abs(across) > limits[step]) * (across - np.copysign(remaining, across))
        charge = (charge - drops[step]) * decay
    drops = drops[_STEPS * _SETTLING_CYCLES :]
    when, site = np.nonzero(drops)
    return (when + rng.random(len(when))) / _STEPS % 1, np.abs(drops[when, site]), site


def _as_sensed(pulses: Pulses, rng: Generator) -> Pulses:
    """Pulses with a jitter in phase, over a noise floor, on a linear or a logarithmic scale."""
    phases, amplitudes = pulses
    level = (np.quantile(amplitudes, 0.9) if len(phases) else 1) * 10 ** rng.uniform(-1.8, -0.5)
    count = int(max(len(phases), 1000) * rng.uniform(0.5, 6)) if rng.random() < 0.8 or not len(phases) else 0
    floor = level * np.abs(rng.normal(1, rng.uniform(0.15, 0.4), count))
    phases = np.concatenate(
        [phases + rng.normal(0, rng.uniform(0.002, 0.012), len(phases)), rng.random(count)]
    )
    amplitudes = np.concatenate([np.hypot(amplitudes, level * rng.normal(1, 0.3, len(amplitudes))), floor])
    if rng.random() < 0.3:  # UHF instruments count in decibels.
        amplitudes = np.log1p(amplitudes / level * rng.uniform(1, 5))
    return phases, amplitudes


_DEFECTS: dict[str, Callable[[Generator], Pulses]] = {
    "corona": _corona,
    "floating": _floating,
    "internal": _internal,
    "surface": _surface,
}
