"""Real grid events that are no fault: inrush, and the switching of loads, motors and capacitors."""

import math

import numpy as np

from gridsieve.simulation.actors import BETWEEN_PHASES, close_breaker, connect, disconnect, energise_cores
from gridsieve.simulation.chance import log_uniform
from gridsieve.simulation.circuit import CLARKE, Switch, add_motor, add_series_branch
from gridsieve.simulation.network import LINE_V
from gridsieve.simulation.solver import Actor, Run

DISTURBANCE_SHARES = {
    "feeder_inrush": 0.22,
    "transformer_inrush": 0.18,
    "load_on": 0.14,
    "load_off": 0.12,
    "motor_start": 0.12,
    "capacitor_on": 0.16,
    "capacitor_off": 0.06,
}
DISTURBANCE_KINDS = tuple(DISTURBANCE_SHARES)


def disturbance_actors(
    run: Run, kind: str, section: int, cycle: float, rng: np.random.Generator
) -> list[Actor]:
    """The actors of a disturbance at `cycle`, on `section` or, for some capacitors, at the bus."""
    circuit, network = run.circuit, run.circuit.network
    node, omega, whole = circuit.nodes[section], circuit.omega, Switch()
    if kind == "feeder_inrush":
        breaker = network.path(section)[0] if rng.random() < 0.7 else section
        supplied_va = sum(network.sections[at].load.apparent_va for at in network.below(breaker))
        poles = (cycle + log_uniform(rng, 0.005, 0.15) * rng.random(3)).tolist()
        cores = energise_cores(run, section, supplied_va * rng.uniform(0.6, 2.5), min(poles), rng)
        return [close_breaker(run, breaker, poles), *cores]
    if kind == "transformer_inrush":
        return energise_cores(run, section, log_uniform(rng, 0.3e6, 2.5e6), cycle, rng)
    if kind == "motor_start":
        # It takes seconds to run up, so within a recording the rotor stands still.
        add_motor(whole, node, circuit.spare, log_uniform(rng, 0.1e6, 0.8e6), omega, speed=0)
        return [connect(run, whole, cycle)]

    if kind in ("load_on", "load_off"):
        base_ohm, power_factor = LINE_V**2 / log_uniform(rng, 0.3e6, 2.5e6), rng.uniform(0.75, 0.98)
        ohm, henry, farad = base_ohm * power_factor, base_ohm * math.sqrt(1 - power_factor**2) / omega, 0.0
    elif kind in ("capacitor_on", "capacitor_off"):
        at_bus = kind == "capacitor_on" and rng.random() < 0.4
        node = circuit.bus if at_bus else node
        base_ohm = LINE_V**2 / (log_uniform(rng, 1.5e6, 6e6) if at_bus else log_uniform(rng, 0.2e6, 1.5e6))
        reactor_ohm = base_ohm * log_uniform(rng, 0.001, 0.06)
        ohm, henry, farad = base_ohm * rng.uniform(0.003, 0.012), reactor_ohm / omega, 1 / (base_ohm * omega)
    else:
        raise ValueError(f"unknown disturbance {kind!r}; the kinds are {', '.join(DISTURBANCE_KINDS)}")
    if kind.endswith("_on"):
        add_series_branch(whole, node, CLARKE, circuit.spare, ohm, henry, farad)
        return [connect(run, whole, cycle)]
    actors = []
    for leg, slots in enumerate(circuit.spare.reshape(3, 2)):
        branch = Switch()
        add_series_branch(branch, node, BETWEEN_PHASES[[leg]], slots, 3 * ohm, 3 * henry, farad / 3)
        actors.append(disconnect(run, branch, circuit.probe(slots[:1], 1), cycle))
    return actors
