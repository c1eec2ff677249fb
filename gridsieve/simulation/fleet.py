"""The indicators of one bus: their names, and how what they record reaches the master station."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gridsieve.config.topology import Indicator
from gridsieve.simulation.chance import log_uniform
from gridsieve.simulation.indicator import draw_indicator
from gridsieve.simulation.network import Network, draw_network
from gridsieve.simulation.plan import BusPlan
from gridsieve.simulation.recording import SimulatedRecording
from gridsieve.waveform import Waveform

_CFF_SHARE = 0.15
_REPEAT_SHARE = 0.03


def bus_network(bus: BusPlan) -> Network:
    return draw_network(bus.rng(0), bus.frequency_hz)


def bus_topology(bus: BusPlan, network: Network) -> list[Indicator]:
    """A row for each section of the network, in order."""
    rows: list[Indicator] = []
    for section in network.sections:
        feeder = f"{bus.name}-F{section.feeder + 1}"
        device = f"{feeder}-D{1 + sum(row.feeder == feeder for row in rows)}"
        parent = None if section.parent is None else rows[section.parent].device
        rows.append(Indicator(device, bus.substation, bus.name, feeder, parent, bus.transformer))
    return rows


def draw_grid_hz(rng: np.random.Generator, nominal_hz: float) -> float:
    return nominal_hz + max(-0.15, min(0.15, rng.normal(0, 0.05)))


class Fleet:
    """An indicator on every section of one bus."""

    def __init__(self, bus: BusPlan, network: Network) -> None:
        rng, self._bus = bus.rng(1), bus
        self.devices = [row.device for row in bus_topology(bus, network)]
        self.indicators = [draw_indicator(rng, bus.frequency_hz, bus.day.midnight_us) for _ in self.devices]

    def upload(
        self, at: int, waveform: Waveform, second: float, label: str, subtype: str, rng: np.random.Generator
    ) -> SimulatedRecording:
        """The recording of section `at`'s indicator, which triggered this many true seconds into the day."""
        indicator, day = self.indicators[at], self._bus.day
        true_us = day.midnight_us + round(second * 1e6)
        trigger_us = true_us + indicator.clock_error_us
        suffix = ".cff" if rng.random() < _CFF_SHARE else ".cfg"
        return SimulatedRecording(
            source=self._name(self.devices[at], trigger_us, rng) + suffix,
            waveform=waveform,
            station=self._bus.substation,
            device=self.devices[at],
            start_us=trigger_us - round(indicator.lead_cycles / indicator.frequency_hz * 1e6),
            trigger_us=trigger_us,
            received_us=true_us + _draw_delay_us(rng),
            encoding="ASCII" if rng.random() < day.ascii_share else "BINARY",
            label=label,
            subtype=subtype,
            occurred_us=true_us,
        )

    def deliver(
        self, recording: SimulatedRecording, rng: np.random.Generator
    ) -> Iterator[SimulatedRecording]:
        """The recording and, when its acknowledgement is lost, the same bytes under another name."""
        yield recording
        if rng.random() < _REPEAT_SHARE:
            yield replace(
                recording,
                source=self._name(recording.device, recording.trigger_us, rng) + recording.source[-4:],
                received_us=recording.received_us + round(log_uniform(rng, 2, 3600) * 1e6),
                repeat_of=recording.source,
            )

    def _name(self, device: str, trigger_us: int, rng: np.random.Generator) -> str:
        stamp = time.strftime("%Y%m%d_%H%M%S", time.gmtime(trigger_us // 10**6))
        return f"{self._bus.substation}/{device}_{stamp}_{int(rng.random() * 2**32):08x}"


def _draw_delay_us(rng: np.random.Generator) -> int:
    draw = rng.random()
    low_s, high_s = (0.5, 8) if draw < 0.92 else (20, 1200) if draw < 0.975 else (1200, 20 * 3600)
    return round(log_uniform(rng, low_s, high_s) * 1e6)
