"""Textbook waveforms, independent of the simulator, and ways to hand them to the stages."""

from datetime import UTC, datetime

import numpy as np

from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Indicator, Topology
from gridsieve.formats.comtrade import write_pair
from gridsieve.formats.sources import Upload
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.streams.results import Result
from gridsieve.waveform import Waveform
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder

MODEL = CleanerModel.load()
NOON_S = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()
YEAR_2099_S = 4_080_000_000
# Two feeders of two indicators on bus I, and one indicator on bus II.
GRID = Topology(
    [
        Indicator("a1", "north", "I", "a"),
        Indicator("a2", "north", "I", "a", "a1"),
        Indicator("b1", "north", "I", "b"),
        Indicator("b2", "north", "I", "b", "b1"),
        Indicator("c1", "north", "II", "c"),
    ]
)


class Scene:
    """A healthy, loaded line, with a fault to be struck at the peak of a phase about four cycles in."""

    def __init__(self, seed=0, rate_hz=6400, frequency_hz=50, cycles=12, off_hz=0.05):
        self.rng, self.rate_hz, self.frequency_hz = np.random.default_rng(seed), rate_hz, frequency_hz
        seconds = np.arange(round(cycles * rate_hz / frequency_hz)) / rate_hz
        self.cycles = seconds * (frequency_hz + off_hz)
        self.turn = 2 * np.pi * (self.cycles - np.arange(3)[:, None] / 3)
        self.volts, self.amps = np.cos(self.turn), np.cos(self.turn - 0.3)

    def earth(self, phase=0, beyond=False, depth=0.9, start=4, cycles=99):
        since = self.cycles - start - phase / 3
        on = (since >= 0) & (since < cycles)
        self.volts = self.volts - depth * np.cos(self.turn[phase]) * on
        charging = depth * (np.sin(self.turn[phase]) - 6 * np.exp(-12 * np.abs(since))) * on
        self.amps = self.amps + 0.02 * charging
        if beyond:
            self.amps[phase] -= 0.5 * charging
        return self

    def leak(self, phase=0, size=0.5, lag=0.0, answer=0.0, cycles=99):
        """An earth fault beyond the device, on a network whose neutral holds the voltages still."""
        since = self.cycles - 4 - phase / 3
        drawn = size * np.cos(self.turn[phase] - lag) * ((since >= 0) & (since < cycles))
        self.amps[phase] += drawn
        self.volts -= answer * drawn
        return self

    def broken(self, share=1.0, past=False):
        """Phase A breaks, and `share` of the load is beyond the break. Or the device is itself `past` it."""
        on = self.cycles > 4
        self.amps = self.amps + share * np.array([[-1], [0.5], [0.5]]) * self.amps[0] * on
        self.volts[0] *= 1 - 1.5 * past * on
        return self

    def short(self, first=1, beyond=False, start=4):
        """Between phase `first` and the next."""
        second, on = (first + 1) % 3, self.cycles >= start + first / 3 - 1 / 12
        gap = (np.cos(self.turn[first]) - np.cos(self.turn[second])) * on
        surge = (
            6 * (np.cos(self.turn[first] - 1) - np.cos(self.turn[second] - 1)) * on if beyond else -0.25 * gap
        )
        for row, sign in ((first, 1), (second, -1)):
            self.volts[row] -= sign * 0.25 * gap
            self.amps[row] += sign * surge
        return self

    def waveform(self):
        samples = np.concatenate([8000 * self.volts, 100 * self.amps])
        samples += 0.002 * np.array([[8000]] * 3 + [[100]] * 3) * self.rng.standard_normal(samples.shape)
        return Waveform(samples.astype(np.float32), self.rate_hz, self.frequency_hz)


def upload(scene, device="a1", at_s=0.0, *, station="north", name=None, clock_s=None):
    """Recorded `at_s` after noon and received two seconds later. `clock_s` is a clock that was never set."""
    start_us = round((NOON_S + at_s if clock_s is None else clock_s) * 1e6)
    files = write_pair(
        scene.waveform(), station=station, device=device, start_us=start_us, trigger_us=start_us + 80_000
    )
    return Upload(name or f"{device}-{at_s}.cfg", round((NOON_S + at_s + 2) * 1e6), files)


def clean(uploads, topology=GRID):
    output = Cleaner(CleanerSettings(), topology).step(Encoder(MODEL, topology, {}).step(uploads))
    return Result.of(output.events, output.verdicts)


def grouping(result):
    """The sources in each alarm, whatever the alarms' ids."""
    alarms = {event.id: set() for event in result.events}
    for verdict in result.verdicts:
        if verdict.event:
            alarms[verdict.event].add(verdict.source)
    return sorted(map(sorted, alarms.values()))


def write_uploads(uploads, folder):
    for one in uploads:
        path = folder / one.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(one.contents[0])
        path.with_suffix(".dat").write_bytes(one.contents[1])
    return folder
