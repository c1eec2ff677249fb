"""Sensor failures, laid over any waveform, simulated or measured.

Every size is relative to the channel's own level, so units and uneven gains do not matter. Failures that
no waveform tells from a real event are left out, such as all six channels fading together.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gridsieve.simulation.chance import log_uniform, pick, sign
from gridsieve.waveform import Waveform


class _Frame:
    """The samples being spoilt, with the draws that failures have in common."""

    def __init__(self, waveform: Waveform, rng: np.random.Generator, at_cycle: float | None) -> None:
        self.rng = rng
        self.samples = waveform.samples.astype(np.float32)
        self.length = self.samples.shape[1]
        self.cycle = waveform.samples_per_cycle
        self.rows = [int(row) for row in np.flatnonzero(np.isfinite(self.samples).any(axis=1))]
        if at_cycle is None:
            usual = rng.random() < 0.7 and self.length > 6 * self.cycle
            at_cycle = rng.uniform(3, 5) if usual else rng.uniform(0.05, 0.8) * self.length / self.cycle
        self.start = int(max(0, min(at_cycle * self.cycle, self.length - 2)))

    def level(self, row: int) -> float:
        """The channel's amplitude, from a median so that a fault in it counts for little."""
        sizes = np.abs(self.samples[row])
        sizes = np.sort(sizes[sizes > 0])
        return float(sizes[len(sizes) // 2]) * 2**0.5 if len(sizes) else 1.0

    def one(self) -> int:
        return pick(self.rng, self.rows)

    def some(self, single: float = 0.5) -> list[int]:
        """One channel, with probability `single`; otherwise a few, one quantity's three, or all."""
        if self.rng.random() < single:
            return [self.one()]
        draw, row = self.rng.random(), self.one()
        if draw < 0.3:
            return [other for other in self.rows if other == row or self.rng.random() < 0.35]
        if draw < 0.6:
            return [other for other in self.rows if other // 3 == row // 3]
        return self.rows

    def spans(
        self, shortest: float, longest: float, *, lasting: float = 0, again: float = 0.3
    ) -> list[slice]:
        """Stretches of `shortest` to `longest` cycles; `lasting` is the chance of one that never ends."""
        if self.rng.random() < lasting:
            return [slice(self.start, self.length)]
        count = int(self.rng.integers(2, 9)) if self.rng.random() < again else 1
        cycles = log_uniform(self.rng, shortest, longest)
        gap_cycles = log_uniform(self.rng, 0.15, 3)
        spans: list[slice] = []
        start = self.start
        while len(spans) < count and start < self.length:
            stop = min(self.length, start + max(1, round(cycles * self.rng.uniform(0.6, 1.4) * self.cycle)))
            spans.append(slice(start, stop))
            start = stop + 1 + int(gap_cycles * self.rng.uniform(0.3, 1.7) * self.cycle)
        return spans

    def cycles(self, span: slice) -> NDArray[np.float64]:
        """The time since the span began, in cycles."""
        return np.arange(span.stop - span.start) / self.cycle

    def tail(self) -> slice:
        return slice(self.start, self.length)

    def shifted(self, row: int, span: slice, shift: int) -> NDArray[np.float32]:
        """The span as it is `shift` samples later, going back whole cycles where the recording ends."""
        at = np.arange(span.start, span.stop) + float(shift)
        at -= np.ceil(np.maximum(at - self.length + 1, 0) / self.cycle) * self.cycle
        at += np.ceil(np.maximum(-at, 0) / self.cycle) * self.cycle
        return np.asarray(np.interp(at, np.arange(self.length), self.samples[row]), dtype=np.float32)


def _spike(frame: _Frame) -> None:
    rng, size = frame.rng, log_uniform(frame.rng, 0.4, 12)
    weights = {row: frame.level(row) * size * rng.uniform(0.5, 1.5) for row in frame.some(0.75)}
    for span in frame.spans(0.005, 0.05, again=0.5):
        shape = np.exp(-np.arange(span.stop - span.start) * rng.uniform(0, 1)) * rng.uniform(0.5, 1.2)
        for row, weight in weights.items():
            frame.samples[row, span] += sign(rng) * weight * shape


def _interference(frame: _Frame, decay: tuple[float, float], longest: float) -> None:
    rng, size = frame.rng, log_uniform(frame.rng, 0.25, 5)
    common = rng.random() < 0.5
    weights = {row: frame.level(row) * size * rng.uniform(0.5, 1.5) for row in frame.some(0.4)}
    # Radio frequencies alias to anywhere below half the sampling rate.
    per_sample = rng.uniform(0.06, 0.5, 6)
    for span in frame.spans(0.15, longest):
        steps = np.arange(span.stop - span.start)
        envelope = np.exp(-rng.uniform(*decay) * steps / len(steps))
        angles = rng.uniform(0, 2 * np.pi, 6)
        for row, weight in weights.items():
            source = 0 if common else row
            carrier = np.cos(2 * np.pi * per_sample[source] * steps + angles[source])
            frame.samples[row, span] += weight * envelope * carrier


def _noise_burst(frame: _Frame) -> None:
    size, spans = log_uniform(frame.rng, 0.1, 2.5), frame.spans(0.1, 5, lasting=0.2)
    for row in frame.some():
        level = size * frame.level(row)
        for span in spans:
            frame.samples[row, span] += level * frame.rng.standard_normal(span.stop - span.start)


def _amplitude_jitter(frame: _Frame) -> None:
    depth, spans = log_uniform(frame.rng, 0.12, 0.7), frame.spans(0.7, 8, lasting=0.4)
    hold = max(1, int(log_uniform(frame.rng, 0.01, 0.6) * frame.cycle))
    for row in frame.some(0.7):
        for span in spans:
            count = span.stop - span.start
            wobble = np.repeat(frame.rng.standard_normal(count // hold + 1), hold)[:count]
            frame.samples[row, span] *= 1 + depth * wobble


def _clock_jitter(frame: _Frame) -> None:
    spread = log_uniform(frame.rng, 0.012, 0.08) * frame.cycle
    rows = frame.some(0.3)
    for span in frame.spans(0.7, 8, lasting=0.4):
        at = np.arange(span.start, span.stop) + spread * frame.rng.standard_normal(span.stop - span.start)
        for row in rows:
            frame.samples[row, span] = np.interp(at, np.arange(frame.length), frame.samples[row])


def _slip(frame: _Frame, rows: list[int], direction: float, longest: float) -> None:
    for span in frame.spans(0.1, 2, again=0.25)[:3]:
        shift = int(direction * max(1, log_uniform(frame.rng, 0.04, longest) * frame.cycle))
        tail = slice(span.start, frame.length)
        for row in rows:
            frame.samples[row, tail] = frame.shifted(row, tail, shift)


def _dropout(frame: _Frame) -> None:
    rows = frame.some(0.7)
    for span in frame.spans(0.08, 3):
        frame.samples[rows, span] = 0


def _loose_contact(frame: _Frame) -> None:
    rng, row = frame.rng, frame.one()
    hold, left = max(1, int(log_uniform(rng, 0.01, 0.3) * frame.cycle)), rng.uniform(0, 0.4)
    for span in frame.spans(0.7, 8, lasting=0.3):
        count = span.stop - span.start
        broken = rng.random(count // hold + 1) < rng.uniform(0.2, 0.7)
        broken[0] = True
        frame.samples[row, span] *= np.where(np.repeat(broken, hold)[:count], left, 1)


def _dead_channel(frame: _Frame) -> None:
    row = frame.one()
    start = 0 if frame.rng.random() < 0.2 else frame.start
    floor = frame.level(row) * log_uniform(frame.rng, 1e-4, 0.02)
    frame.samples[row, start:] = floor * frame.rng.standard_normal(frame.length - start)


def _hold(frame: _Frame, rows: list[int]) -> None:
    for span in frame.spans(0.15, 5, lasting=0.35):
        frame.samples[rows, span] = frame.samples[rows, span.start][:, None]


def _clipping(frame: _Frame) -> None:
    rng, spans = frame.rng, frame.spans(1, 8, lasting=0.6)
    for row in frame.some(0.7):
        limit = frame.level(row) * rng.uniform(0.25, 0.8)
        low, high = pick(rng, [(-limit, limit), (-limit, limit), (-np.inf, limit), (-limit, np.inf)])
        for span in spans:
            frame.samples[row, span] = np.clip(frame.samples[row, span], low, high)


def _rail(frame: _Frame) -> None:
    spans = frame.spans(0.08, 4, lasting=0.3)
    for row in frame.some(0.8):
        rail = sign(frame.rng) * frame.level(row) * log_uniform(frame.rng, 1.5, 15)
        for span in spans:
            frame.samples[row, span] = rail


def _wrong_gain(rng: np.random.Generator) -> float:
    return rng.uniform(0.15, 0.8) if rng.random() < 0.5 else log_uniform(rng, 1.25, 5)


def _gain_step(frame: _Frame) -> None:
    row, gain = frame.one(), _wrong_gain(frame.rng)
    for span in frame.spans(0.5, 6, lasting=0.6):
        frame.samples[row, span] *= gain


def _gain_drift(frame: _Frame) -> None:
    ramp = np.minimum(frame.cycles(frame.tail()) / frame.rng.uniform(1.5, 10), 1)
    frame.samples[frame.one(), frame.tail()] *= 1 + (_wrong_gain(frame.rng) - 1) * ramp


def _offset_step(frame: _Frame) -> None:
    spans = frame.spans(0.3, 5, lasting=0.6)
    for row in frame.some(0.75):
        offset = sign(frame.rng) * frame.level(row) * log_uniform(frame.rng, 0.25, 4)
        for span in spans:
            frame.samples[row, span] += offset


def _offset_decay(frame: _Frame) -> None:
    rng, spans = frame.rng, frame.spans(0.5, 3, again=0.2)
    for row in frame.some(0.75):
        size, lasts_cycles = frame.level(row) * log_uniform(rng, 0.3, 6), log_uniform(rng, 0.15, 8)
        for span in spans:
            tail = slice(span.start, frame.length)
            frame.samples[row, tail] += sign(rng) * size * np.exp(-frame.cycles(tail) / lasts_cycles)


def _baseline_drift(frame: _Frame) -> None:
    rng, cycles = frame.rng, frame.cycles(frame.tail())
    for row in frame.some(0.7):
        size = sign(rng) * frame.level(row) * log_uniform(rng, 0.3, 3)
        frame.samples[row, frame.tail()] += size * np.sin(2 * np.pi * cycles / log_uniform(rng, 4, 50))


def _polarity_flip(frame: _Frame) -> None:
    row = frame.one()
    for span in frame.spans(0.3, 5, lasting=0.6):
        frame.samples[row, span] *= -1


def _bit_errors(frame: _Frame) -> None:
    rng, spans, share = frame.rng, frame.spans(0.5, 8, lasting=0.3), log_uniform(frame.rng, 0.005, 0.2)
    for row in frame.some(0.7):
        step = frame.level(row) / log_uniform(rng, 1500, 12000)
        for span in spans:
            at = np.union1d(
                span.start + np.flatnonzero(rng.random(span.stop - span.start) < share), span.start
            )
            codes = np.clip(np.nan_to_num(frame.samples[row, at]) / step, -32767, 32767).astype(np.int16)
            flips = (1 << rng.integers(11, 16, len(at))).astype(np.uint16).view(np.int16)
            frame.samples[row, at] = (codes ^ flips) * step


def _quantisation(frame: _Frame) -> None:
    spans, coarseness = frame.spans(1, 8, lasting=0.6), frame.rng.uniform(0.3, 1.3)
    for row in frame.some():
        step = frame.level(row) * coarseness
        for span in spans:
            frame.samples[row, span] = np.round(frame.samples[row, span] / step) * step


def _hum(frame: _Frame) -> None:
    rng, spans = frame.rng, frame.spans(1.5, 8, lasting=0.5)
    per_cycle = rng.uniform(0.25, 0.8) if rng.random() < 0.3 else log_uniform(rng, 1.2, 12)
    for row in frame.some(0.6):
        size = sign(rng) * frame.level(row) * log_uniform(rng, 0.15, 1.5)
        for span in spans:
            frame.samples[row, span] += size * np.sin(2 * np.pi * per_cycle * frame.cycles(span))


def _missing_samples(frame: _Frame) -> None:
    rows = frame.some(0.4)
    for span in frame.spans(0.02, 1.5, again=0.5):
        frame.samples[rows, span] = np.nan


def _phase_reset(frame: _Frame) -> None:
    """One phase's unit restarts: its voltage and current go blank, then settle back."""
    rng, phase = frame.rng, frame.one() % 3
    span = frame.spans(0.3, 5, lasting=0.2, again=0)[0]
    tail = slice(span.stop, frame.length)
    settling = np.exp(-frame.cycles(tail) / log_uniform(rng, 0.02, 1.5))
    for row in (phase, phase + 3):
        kick = frame.level(row) * rng.uniform(-1, 1)
        frame.samples[row, span] = 0
        frame.samples[row, tail] += (kick - frame.samples[row, tail]) * settling


_FAILURES: dict[str, Callable[[_Frame], None]] = {
    "spike": _spike,
    "radio_burst": lambda frame: _interference(frame, (0, 0.7), 5),
    "ringing": lambda frame: _interference(frame, (3, 7), 1.5),
    "noise_burst": _noise_burst,
    "amplitude_jitter": _amplitude_jitter,
    "clock_jitter": _clock_jitter,
    "lost_samples": lambda frame: _slip(frame, frame.rows, 1, 0.9),
    "repeated_samples": lambda frame: _slip(frame, frame.rows, -1, 0.9),
    "dropout": _dropout,
    "loose_contact": _loose_contact,
    "dead_channel": _dead_channel,
    "stuck_value": lambda frame: _hold(frame, [frame.one()]),
    "frozen_frame": lambda frame: _hold(frame, frame.rows),
    "clipping": _clipping,
    "rail": _rail,
    "gain_step": _gain_step,
    "gain_drift": _gain_drift,
    "offset_step": _offset_step,
    "offset_decay": _offset_decay,
    "baseline_drift": _baseline_drift,
    "polarity_flip": _polarity_flip,
    "phase_slip": lambda frame: _slip(frame, [frame.one()], sign(frame.rng), 0.5),
    "bit_errors": _bit_errors,
    "quantisation": _quantisation,
    "hum": _hum,
    "missing_samples": _missing_samples,
    "phase_reset": _phase_reset,
    "false_trigger": lambda frame: None,
}
JUNK_KINDS: tuple[str, ...] = tuple(_FAILURES)
# Laid over the onset, these could leave a recording labelled real with nothing real in it.
BLANKING_KINDS = frozenset({"frozen_frame", "dropout", "rail", "missing_samples"})


def spoil(waveform: Waveform, kind: str, rng: np.random.Generator, at_cycle: float | None = None) -> Waveform:
    """Return a copy of `waveform` with one sensor failure laid over it. What was missing stays missing.

    The failure starts `at_cycle` cycles in: by default, mostly near the fourth, where triggers fall.
    """
    if kind not in _FAILURES:
        raise ValueError(f"unknown junk kind {kind!r}; the kinds are {', '.join(JUNK_KINDS)}")
    frame = _Frame(waveform, rng, at_cycle)
    if frame.rows:
        _FAILURES[kind](frame)
        frame.samples[np.isnan(waveform.samples)] = np.nan
    return Waveform(frame.samples, waveform.rate_hz, waveform.frequency_hz)
