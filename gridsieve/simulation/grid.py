"""A network ready to be struck: events in, true voltages and currents out."""

from dataclasses import dataclass

import numpy as np

from gridsieve.simulation.circuit import Array, Circuit
from gridsieve.simulation.disturbances import disturbance_actors
from gridsieve.simulation.faults import Fault, fault_actors
from gridsieve.simulation.network import Network
from gridsieve.simulation.solver import Actor, Run, Stepper

_LEAD_CYCLES = 5.2
TRACE_CYCLES = 21


@dataclass(frozen=True, slots=True)
class Trace:
    """Volts and amperes at every indicator, as (section, role, step), and when the circuit switched."""

    readings: Array
    onset_cycle: float
    last_change_cycle: float


class Grid:
    """Holds what all events on one network share: its equations and its healthy state."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._circuit = Circuit(network)
        self._healthy = Stepper(self._circuit)

    def healthy_cycle(self) -> Array:
        """One cycle of the steady state, as (section, role, step)."""
        return Run(self._circuit, self._healthy).solve([], 1)

    def strike(self, fault: Fault, rng: np.random.Generator, cycles: int = TRACE_CYCLES) -> Trace:
        run = Run(self._circuit, self._healthy)
        return _trace(run, fault_actors(run, fault, _LEAD_CYCLES + rng.random(), rng), cycles)

    def disturb(self, kind: str, section: int, rng: np.random.Generator) -> Trace:
        run = Run(self._circuit, self._healthy)
        return _trace(
            run, disturbance_actors(run, kind, section, _LEAD_CYCLES + rng.random(), rng), TRACE_CYCLES
        )


def _trace(run: Run, actors: list[Actor], cycles: int) -> Trace:
    readings = run.solve(actors, cycles)
    changes = run.changes or [_LEAD_CYCLES]
    return Trace(readings, changes[0], changes[-1])
