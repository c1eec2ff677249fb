"""A fault indicator: its imperfect sensors, its trigger, its recorder and its clock."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from gridsieve.simulation.chance import log_uniform, pick, sign, weighted
from gridsieve.simulation.circuit import Array
from gridsieve.simulation.network import PHASE_PEAK_V
from gridsieve.simulation.solver import STEPS_PER_CYCLE
from gridsieve.waveform import Waveform

Sensed = NDArray[np.float32]

_YEAR_2099_US = 4_070_908_800 * 10**6
_DAY_US = 86_400 * 10**6
# The most that a recording needs after the condition that triggers it.
_TAIL_CYCLES = 13


@dataclass(frozen=True, slots=True)
class Indicator:
    """What is fixed about one device. Arrays have a row for each of `ROLES`."""

    frequency_hz: float
    rate_hz: float
    cycles: int
    lead_cycles: float
    mixing: Array  # gains and crosstalk, from the true quantities to the sensed ones
    measured: NDArray[np.bool_]
    backwards: bool
    noise: Array
    offsets: Array
    bandwidth_hz: float
    coupling_cycles: tuple[float, float]  # time constants of the AC coupling: voltages, currents
    slew_a: float  # the largest change of current in a step that the integrator follows fully
    slew_loss: float  # the share of the excess that it loses
    full_scale_a: float
    trigger_share: float  # of the healthy voltage
    trigger_a: float
    silence: float  # the chance that a recording is never uploaded
    clock_error_us: int

    def sense(self, readings: Array) -> Sensed:
        """The signals at the converter, for true readings whose first cycle is steady."""
        signals = self.mixing @ readings
        if self.slew_loss:
            # What a Rogowski coil's integrator misses of a steep edge stays behind as an offset.
            edges = np.diff(signals[3:])
            signals[3:, 1:] -= self.slew_loss * np.cumsum(
                edges - np.clip(edges, -self.slew_a, self.slew_a), 1
            )
        smooth = math.exp(-2 * math.pi * self.bandwidth_hz / (self.frequency_hz * STEPS_PER_CYCLE))
        for rows, cycles in zip((slice(0, 3), slice(3, 6)), self.coupling_cycles, strict=True):
            keep = math.exp(-1 / (cycles * STEPS_PER_CYCLE))
            above, below = np.array([1, -1]) * (1 - smooth), np.array([1, -keep - smooth, keep * smooth])
            signals[rows] = _filter_from_steady(above, below, signals[rows])
        return signals.astype(np.float32)

    def trigger_cycle(self, readings: Array, from_cycle: float = 0) -> float | None:
        """When a channel first differs enough from its last cycle, if early enough to be recorded whole."""
        first = max(STEPS_PER_CYCLE, int(from_cycle * STEPS_PER_CYCLE))
        last = readings.shape[1] - _TAIL_CYCLES * STEPS_PER_CYCLE
        stride = max(1, round(STEPS_PER_CYCLE * self.frequency_hz / self.rate_hz))
        earlier = readings[:, first - STEPS_PER_CYCLE : last - STEPS_PER_CYCLE : stride]
        change = np.abs(self.mixing @ (readings[:, first:last:stride] - earlier))
        load_a = np.abs(readings[3:, :STEPS_PER_CYCLE]).max()
        limits = np.full(6, self.trigger_a + 0.15 * load_a)
        limits[:3] = self.trigger_share * PHASE_PEAK_V * np.diag(self.mixing)[:3]
        # Two samples must agree, so that noise alone does not trigger it.
        over = np.flatnonzero((change > limits[:, None])[self.measured].any(axis=0))
        return float(first + over[0] * stride) / STEPS_PER_CYCLE if len(over) > 1 else None

    def record(
        self, sensed: Sensed, start_cycle: float, grid_hz: float, rng: np.random.Generator
    ) -> Waveform:
        """Sample `sensed`, which repeats if it is too short, while the grid runs at `grid_hz`."""
        count = round(self.cycles * self.rate_hz / self.frequency_hz)
        steps = (start_cycle + np.arange(count) * (grid_hz / self.rate_hz)) * STEPS_PER_CYCLE
        before = steps.astype(np.intp)
        part = (steps - before).astype(np.float32)
        before %= sensed.shape[1]
        samples = sensed.take(before, axis=1)
        samples += part * (sensed.take(before + 1, axis=1, mode="wrap") - samples)
        samples += self.noise.astype(np.float32) * rng.standard_normal((6, count), dtype=np.float32)
        samples += self.offsets.astype(np.float32)
        np.clip(samples[3:], -self.full_scale_a, self.full_scale_a, out=samples[3:])
        samples[~self.measured] = np.nan
        return Waveform(samples, self.rate_hz, self.frequency_hz)


def _filter_from_steady(above: Array, below: Array, signals: Array) -> Array:
    """Apply a second-order filter as if the first cycle had been repeating for ever."""
    _, forced = lfilter(above, below, signals[:, :STEPS_PER_CYCLE], zi=np.zeros((len(signals), 2)))
    _, free = lfilter(above, below, np.zeros((2, STEPS_PER_CYCLE)), zi=np.eye(2))
    return np.asarray(lfilter(above, below, signals, zi=forced @ np.linalg.inv(np.eye(2) - free))[0])


def draw_indicator(rng: np.random.Generator, frequency_hz: float, midnight_us: int) -> Indicator:
    """A device as it might be found on a pole on the day that starts at `midnight_us`."""
    others = 1 - np.eye(3)
    voltage_gains = np.exp(np.clip(rng.normal(0, 0.22, 3), math.log(0.6), math.log(1.6)))
    if rng.random() < 0.06:
        voltage_gains[rng.integers(3)] *= rng.uniform(2, 3.2)
    backwards = rng.random() < 0.01
    current_gains = (1 + rng.normal(0, 0.02, 3)) * (-1 if backwards else 1)
    crosstalk = rng.uniform(-0.12, 0.1) + rng.normal(0, 0.025, (3, 3))
    mixing = np.zeros((6, 6))
    mixing[:3, :3] = voltage_gains[:, None] * (np.eye(3) + others * crosstalk)
    mixing[3:, 3:] = current_gains[:, None] * (np.eye(3) + others * rng.normal(0, 0.006, (3, 3)))
    levels_v = voltage_gains * PHASE_PEAK_V
    noise = np.r_[levels_v * log_uniform(rng, 0.001, 0.01), np.full(3, log_uniform(rng, 0.15, 1.5))]
    offsets = np.r_[levels_v * rng.normal(0, 0.02, 3), rng.normal(0, 0.7, 3)]
    has_voltages, has_currents = weighted(
        rng, {(True, True): 0.94, (True, False): 0.025, (False, True): 0.035}
    )
    rate_hz = weighted(
        rng, {4096.0: 0.5, 80 * frequency_hz: 0.2, 128 * frequency_hz: 0.2, 256 * frequency_hz: 0.1}
    )
    return Indicator(
        frequency_hz=frequency_hz,
        rate_hz=rate_hz,
        cycles=int(rng.integers(12, 17)),
        lead_cycles=rng.uniform(3.8, 4.2),
        mixing=mixing,
        measured=np.repeat([has_voltages, has_currents], 3),
        backwards=backwards,
        noise=noise[:, None],
        offsets=offsets[:, None],
        bandwidth_hz=rate_hz * rng.uniform(0.35, 1),
        coupling_cycles=(log_uniform(rng, 2, 15), log_uniform(rng, 3, 15)),
        slew_a=log_uniform(rng, 30, 150),
        slew_loss=rng.uniform(0.05, 0.4) if rng.random() < 0.3 else 0.0,
        full_scale_a=pick(rng, (900.0, 1150.0, 1150.0, 2500.0, 10_000.0)),
        trigger_share=log_uniform(rng, 0.1, 0.4),
        trigger_a=log_uniform(rng, 8, 50),
        silence=rng.uniform(0.4, 0.9) if rng.random() < 0.15 else rng.uniform(0, 0.25),
        clock_error_us=_draw_clock_error_us(rng, midnight_us),
    )


def _draw_clock_error_us(rng: np.random.Generator, midnight_us: int) -> int:
    draw = rng.random()
    if draw < 0.003:
        return pick(rng, (0, 0, _YEAR_2099_US)) + int(rng.uniform(1, 200) * _DAY_US) - midnight_us
    error_s = rng.uniform(0.2, 3.5) if draw < 0.12 else log_uniform(rng, 0.001, 0.2)
    return int(sign(rng) * error_s * 1e6)
