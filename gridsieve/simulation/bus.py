"""One bus's day: the course of each fault and disturbance, who records it, and the junk in between."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from gridsieve.simulation.chance import log_uniform, pick, sign, weighted
from gridsieve.simulation.disturbances import DISTURBANCE_SHARES
from gridsieve.simulation.faults import PERSISTENCES, Fault, draw_fault, worsen
from gridsieve.simulation.fleet import Fleet, bus_network, draw_grid_hz
from gridsieve.simulation.grid import TRACE_CYCLES, Grid, Trace
from gridsieve.simulation.junk import BLANKING_KINDS, spoil
from gridsieve.simulation.plan import DAY_S, BusPlan
from gridsieve.simulation.recording import SimulatedRecording

_SINGLE_DEVICE_SHARE = 0.09  # Weak faults that only one device can hear bring it to about a tenth.
_FLAW_SHARE = 0.05
_CHATTER_SHARE = 0.025
# A sustained arc is recorded again only once it has burnt for this many cycles.
_SUSTAINED_CYCLES = 12


@dataclass(frozen=True, slots=True)
class _Strike:
    fault: Fault
    second: float
    sustained: bool = False


class BusDay:
    """Simulates one bus. It depends on nothing but its plan."""

    def __init__(self, bus: BusPlan) -> None:
        self._bus = bus
        self._network = bus_network(bus)
        self._grid = Grid(self._network)
        self._healthy_cycle = self._grid.healthy_cycle()
        self._fleet = Fleet(bus, self._network)
        self._rng = bus.rng(2)
        self._busy_seconds = [moment.second for moment in bus.faults]

    def real_recordings(self) -> list[SimulatedRecording]:
        """The recordings of the bus's faults and disturbances."""
        recordings: list[SimulatedRecording] = []
        previous: Fault | None = None
        for number, moment in enumerate(self._bus.faults, 1):
            previous, heard = self._fault(moment.second, previous if moment.follows else None)
            recordings += self._deliver(heard, number)
        for number in range(self._bus.disturbances):
            recordings += self._deliver(self._disturbance(), len(self._bus.faults) + number + 1)
        return recordings

    def junk_recordings(self) -> Iterator[SimulatedRecording]:
        return islice(self._junk(), self._bus.junk)

    def _deliver(self, recordings: list[SimulatedRecording], number: int) -> Iterator[SimulatedRecording]:
        for recording in recordings:
            yield from self._fleet.deliver(replace(recording, event=f"{self._bus.name}-E{number}"), self._rng)

    def _fault(self, second: float, unlike: Fault | None) -> tuple[Fault, list[SimulatedRecording]]:
        """Draw faults until one is heard, and play it to its end."""
        rng, network = self._rng, self._network
        single = rng.random() < _SINGLE_DEVICE_SHARE
        while True:
            fault = draw_fault(network, rng) if unlike is None else self._draw_unlike(unlike)
            trace = self._grid.strike(fault, rng)
            triggers = self._triggers(trace)
            # Outside the part that goes dead, a loss of supply is no more than load switched off.
            affected = network.below(fault.section if fault.kind == "supply_lost" else None)
            if witnesses := [at for at in triggers if at in affected]:
                break
        lone = pick(rng, witnesses) if single else None
        path = [] if fault.section is None else network.path(fault.section)
        recordings: list[SimulatedRecording] = []
        worst, persistence = fault, PERSISTENCES[0]
        for number, strike in enumerate(self._course(fault, second)):
            if number:
                extra = _SUSTAINED_CYCLES if strike.sustained else 0
                trace = self._grid.strike(strike.fault, rng, TRACE_CYCLES + extra)
                triggers = self._triggers(trace, trace.onset_cycle + extra - 3 if extra else 0)
            heard = {at: cycle for at, cycle in triggers.items() if lone in (None, at)}
            if heard:
                recordings += self._record(trace, heard, strike.second, "fault", strike.fault.variety, path)
                worst = strike.fault
                persistence = max(persistence, _persistence(strike.fault, trace), key=PERSISTENCES.index)
        after = self._fleet.devices[path[-1]] if path else ""
        return worst, [
            replace(one, kind=worst.kind, phases=worst.phases, persistence=persistence, section_after=after)
            for one in recordings
        ]

    def _draw_unlike(self, other: Fault) -> Fault:
        """A fault that is not `other` again, nor `other` grown worse: on other phases or another feeder."""
        rng, sections = self._rng, self._network.sections
        lookalike = other.kind == "phase_to_ground" and rng.random() < 0.4
        while True:
            fault = draw_fault(self._network, rng, other.variety if lookalike else None)
            if lookalike:
                fault = replace(fault, phases=other.phases)
            if fault.section is None:
                continue
            nested = set(fault.phases) <= set(other.phases) or set(other.phases) <= set(fault.phases)
            if other.section is None or not nested:
                return fault
            if sections[fault.section].feeder != sections[other.section].feeder:
                return fault

    def _course(self, fault: Fault, second: float) -> list[_Strike]:
        """The strikes of one fault. None is of a milder kind than the one before it."""
        rng, strikes = self._rng, [_Strike(fault, second)]

        def then(later: Fault, longest_s: float, sustained: bool = False) -> None:
            when = self._free_second(strikes[-1].second + log_uniform(rng, 2, longest_s))
            strikes.append(_Strike(later, when, sustained))

        if fault.kind == "supply_lost" or fault.trip_cycles is not None:
            return strikes
        if fault.persistence != "permanent" and rng.random() < 0.3:
            for _ in range(pick(rng, (1, 1, 2, 3))):
                then(replace(fault, ohm=min(1000, fault.ohm * rng.uniform(0.7, 1.3))), 170)
            if fault.kind == "phase_to_ground" and rng.random() < 0.25:
                strikes[-1] = replace(strikes[-1], fault=replace(fault, persistence="permanent"))
        elif fault.persistence == "permanent" and fault.arc and rng.random() < 0.6:
            for _ in range(pick(rng, (1, 2, 3, 5))):
                then(fault, 40, sustained=True)
        if fault.kind == "phase_to_ground" and rng.random() < 0.1:
            then(worsen(fault, self._network, rng), 120)
        return strikes

    def _free_second(self, second: float) -> float:
        """Claim the first moment from `second` on that overlaps no other event on the bus."""
        while any(abs(second - busy) < 1.5 for busy in self._busy_seconds):
            second += 1.5
        self._busy_seconds.append(second)
        return second

    def _disturbance(self) -> list[SimulatedRecording]:
        rng = self._rng
        while True:
            kind = weighted(rng, DISTURBANCE_SHARES)
            trace = self._grid.disturb(kind, int(rng.integers(len(self._network.sections))), rng)
            if triggers := self._triggers(trace):
                second = self._free_second(rng.uniform(60, DAY_S - 60))
                return self._record(trace, triggers, second, "disturbance", kind, [])

    def _triggers(self, trace: Trace, from_cycle: float = 0) -> dict[int, float]:
        """The cycle at which each indicator triggers, leaving out the deaf and the silent."""
        return {
            at: cycle
            for at, indicator in enumerate(self._fleet.indicators)
            if self._rng.random() >= indicator.silence
            and (cycle := indicator.trigger_cycle(trace.readings[at], from_cycle)) is not None
        }

    def _record(
        self,
        trace: Trace,
        triggers: dict[int, float],
        second: float,
        label: str,
        subtype: str,
        path: list[int],
    ) -> list[SimulatedRecording]:
        rng, recordings = self._rng, []
        grid_hz = draw_grid_hz(rng, self._bus.frequency_hz)
        flaws = [kind for kind in self._bus.day.junk_kinds if kind != "false_trigger"]
        occurred_us = self._bus.day.midnight_us + round(second * 1e6)
        for at, met_cycle in triggers.items():
            indicator = self._fleet.indicators[at]
            trigger_cycle = met_cycle + rng.uniform(-0.3, 0.6)
            start_cycle = trigger_cycle - indicator.lead_cycles
            waveform = indicator.record(indicator.sense(trace.readings[at]), start_cycle, grid_hz, rng)
            flaw = pick(rng, flaws) if flaws and rng.random() < _FLAW_SHARE else ""
            if flaw:
                earliest = 0.7 if flaw in BLANKING_KINDS else -2.5
                waveform = spoil(waveform, flaw, rng, met_cycle - start_cycle + rng.uniform(earliest, 4))
            triggered = second + (trigger_cycle - trace.onset_cycle) / grid_hz
            recording = self._fleet.upload(at, waveform, triggered, label, subtype, rng)
            recordings.append(replace(recording, on_path=at in path, flaw=flaw, occurred_us=occurred_us))
        return recordings

    def _junk(self) -> Iterator[SimulatedRecording]:
        """Failures without end, each recorded once or dozens of times."""
        bus, fleet, rng = self._bus, self._fleet, self._bus.rng(3)
        cycles = zip(fleet.indicators, self._healthy_cycle, strict=True)
        healthy = [indicator.sense(cycle) for indicator, cycle in cycles]
        while True:
            at, kind = int(rng.integers(len(healthy))), pick(rng, bus.day.junk_kinds)
            if bus.faults and rng.random() < 0.08:
                second = pick(rng, bus.faults).second + sign(rng) * log_uniform(rng, 0.4, 5)
            else:
                second = rng.uniform(10, DAY_S - 10)
            count = int(rng.integers(12, 60)) if rng.random() < _CHATTER_SHARE else 1
            gap_s = log_uniform(rng, 1, 120)
            for _ in range(count):
                grid_hz = draw_grid_hz(rng, bus.frequency_hz)
                waveform = spoil(
                    fleet.indicators[at].record(healthy[at], rng.random(), grid_hz, rng), kind, rng
                )
                yield from fleet.deliver(fleet.upload(at, waveform, second, "junk", kind, rng), rng)
                second += 0.4 + rng.exponential(gap_s)
                if second >= DAY_S:
                    break


def _persistence(fault: Fault, trace: Trace) -> str:
    """What the circuit did, which for an arc that did not strike again is less than was meant."""
    if fault.persistence == "permanent":
        return "permanent"
    return "sub_cycle" if trace.last_change_cycle - trace.onset_cycle < 1 else "multi_cycle"
