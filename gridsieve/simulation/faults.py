"""Faults: what they are, how they are drawn, and the actors that play one strike of them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gridsieve.simulation.actors import BETWEEN_PHASES, Arc, Gap, fault_path, open_breaker
from gridsieve.simulation.chance import log_uniform, pick, weighted
from gridsieve.simulation.network import Network
from gridsieve.simulation.solver import Actor, Run

PERSISTENCES = ("sub_cycle", "multi_cycle", "permanent")
# Each variety's kind, its share of all faults, and the shares of PERSISTENCES within it.
_VARIETIES: dict[str, tuple[str, float, tuple[float, float, float]]] = {
    "earth_solid": ("phase_to_ground", 0.13, (0.15, 0.2, 0.65)),
    "earth_arcing": ("phase_to_ground", 0.27, (0.3, 0.25, 0.45)),
    "earth_resistive": ("phase_to_ground", 0.14, (0.1, 0.2, 0.7)),
    "phase_arc": ("phase_to_phase", 0.19, (0.85, 0.15, 0)),
    "phase_short": ("phase_to_phase", 0.08, (0.1, 0.3, 0.6)),
    "two_phase_earth": ("two_phase_to_ground", 0.07, (0.15, 0.25, 0.6)),
    "three_phase_short": ("three_phase", 0.07, (0.1, 0.2, 0.7)),
    "supply_lost": ("supply_lost", 0.05, (0, 0, 1)),
}
FAULT_VARIETIES = tuple(_VARIETIES)
_PAIRS = ("AB", "BC", "AC")


@dataclass(frozen=True, slots=True)
class Fault:
    """One strike. It lies at the far end of `section`; a loss of supply, at that section's breaker."""

    variety: str
    phases: str
    section: int | None  # None when the whole bus loses its supply
    persistence: str
    ohm: float
    arc: Arc | None = None
    trip_cycles: float | None = None  # when the feeder's breaker opens, if within the recording
    starts_on: str = ""  # a phase that goes to earth a few cycles before the rest

    @property
    def kind(self) -> str:
        return _VARIETIES[self.variety][0]


def draw_fault(
    network: Network, rng: np.random.Generator, variety: str | None = None, persistence: str | None = None
) -> Fault:
    """A fault anywhere on the network."""
    variety = variety or weighted(rng, {name: share for name, (_, share, _) in _VARIETIES.items()})
    kind, _, shares = _VARIETIES[variety]
    persistence = persistence or weighted(rng, dict(zip(PERSISTENCES, shares, strict=True)))
    section = int(rng.integers(len(network.sections)))
    if kind == "supply_lost":
        breaker = pick(rng, (None, section, network.path(section)[0]))
        return Fault(variety, "ABC", breaker, "permanent", math.inf)

    earth = kind == "phase_to_ground"
    phases = "ABC" if kind == "three_phase" else pick(rng, "ABC" if earth else _PAIRS)
    ohm, arc = log_uniform(rng, 0.5, 10) if earth else log_uniform(rng, 0.1, 5), None
    if variety == "earth_resistive":
        ohm = log_uniform(rng, 20, 1000)
    elif variety == "earth_arcing":
        ohm = log_uniform(rng, 1, 40)
        arc = Arc(
            voltage=log_uniform(rng, 0.01, 0.12),
            burn_cycles=log_uniform(rng, 0.005, 0.3),
            withstand=rng.uniform(0.25, 0.85),
            pause_cycles=log_uniform(rng, 0.1, 1.2),
        )
    elif variety == "phase_arc":
        ohm = log_uniform(rng, 0.5, 25)
        arc = Arc(rng.uniform(0.05, 0.5), log_uniform(rng, 0.01, 0.1), rng.uniform(0.65, 0.85), 0.4)
    # An earth fault draws enough to trip only through a resistor.
    trips = persistence == "permanent" and (not earth or (network.earthing == "resistor" and ohm < 30))
    trip_cycles = rng.uniform(1.5, 7) if trips and rng.random() < (0.3 if earth else 0.65) else None
    return Fault(variety, phases, section, persistence, ohm, arc, trip_cycles)


def worsen(fault: Fault, network: Network, rng: np.random.Generator) -> Fault:
    """The short circuit that an earth fault grows into, at the same place."""
    worse = draw_fault(network, rng, pick(rng, ("two_phase_earth", "three_phase_short")), "permanent")
    if worse.kind == "two_phase_to_ground":
        worse = replace(worse, phases=pick(rng, [pair for pair in _PAIRS if fault.phases in pair]))
    return replace(worse, section=fault.section, starts_on=fault.phases if rng.random() < 0.5 else "")


def fault_actors(run: Run, fault: Fault, cycle: float, rng: np.random.Generator) -> list[Actor]:
    """The actors of a strike that begins within about half a cycle of `cycle`."""
    if fault.kind == "supply_lost" or fault.section is None:
        return open_breaker(run, fault.section, cycle)
    lasts_cycles = {
        "sub_cycle": 0.0 if fault.arc else rng.uniform(0.05, 0.3),
        "multi_cycle": rng.uniform(1.2, 4.5),
        "permanent": math.inf,
    }[fault.persistence]
    to_earth = np.eye(3)
    if fault.kind == "three_phase":
        ports = BETWEEN_PHASES
    elif fault.kind == "phase_to_phase":
        ports = BETWEEN_PHASES[[_PAIRS.index(fault.phases)]]
    else:
        ports = to_earth[["ABC".index(phase) for phase in fault.phases]]
    # Insulation gives way near a voltage peak; something touching the line does not wait for one.
    breakdown = rng.uniform(0.55, 0.85) if fault.arc else rng.uniform(0, 0.8) if len(ports) == 1 else 0.0

    actors = []
    if fault.starts_on:
        first = Gap(fault.section, to_earth["ABC".index(fault.starts_on)], rng.uniform(3, 30), math.inf, 0.6)
        actors.append(fault_path(run, first, 3, cycle, rng))
        cycle += rng.uniform(0.7, 3)
    for slot, port in enumerate(ports):
        gap = Gap(fault.section, port, fault.ohm, lasts_cycles, breakdown, fault.arc)
        actors.append(fault_path(run, gap, slot, cycle, rng))
    if fault.trip_cycles is not None:
        actors += open_breaker(run, run.circuit.network.path(fault.section)[0], cycle + fault.trip_cycles)
    return actors
