"""The parts of a circuit that switch: fault paths, breakers, branches and saturable cores."""

import math
from dataclasses import dataclass

import numpy as np

from gridsieve.simulation.circuit import Array, Switch
from gridsieve.simulation.network import LINE_V, PHASE_PEAK_V
from gridsieve.simulation.solver import STEPS_PER_CYCLE, Actor, Run, Until

BETWEEN_PHASES = np.array([[1.0, -1.0, 0.0], [0.0, 1.0, -1.0], [-1.0, 0.0, 1.0]])
_STEP_CYCLES = 1 / STEPS_PER_CYCLE


@dataclass(frozen=True, slots=True)
class Arc:
    """How an arc burns. Voltages are shares of the healthy peak across the gap."""

    voltage: float  # opposes the current while it burns
    burn_cycles: float  # it goes out at the first current zero after this
    withstand: float  # it strikes again when the gap's voltage passes about this
    pause_cycles: float  # the mean time for which it cannot


@dataclass(frozen=True, slots=True)
class Gap:
    """A fault path at the far end of a section. It takes no new current after `lasts_cycles`."""

    section: int
    port: Array  # the weights of the three phases in the voltage across it
    ohm: float
    lasts_cycles: float
    breakdown: float  # the share of the healthy peak at which it first conducts
    arc: Arc | None = None


def fault_path(run: Run, gap: Gap, slot: int, cycle: float, rng: np.random.Generator) -> Actor:
    """Break down from `cycle` on, and conduct. The spare `slot` holds the arc's voltage."""
    circuit, path = run.circuit, Switch()
    node, arc_voltage = circuit.nodes[gap.section], circuit.spare[[slot]]
    path.add(node, node, -np.outer(gap.port, gap.port) / gap.ohm)
    path.add(node, arc_voltage, gap.port / gap.ohm)
    voltage = circuit.probe(node, gap.port)
    drop = voltage - circuit.probe(arc_voltage, 1)
    peak_v = PHASE_PEAK_V * (3**0.5 if np.count_nonzero(gap.port) == 2 else 1)

    yield Until(cycle)
    yield Until(cycle, voltage, gap.breakdown * peak_v, either_sign=True)
    end_cycle = run.cycle + gap.lasts_cycles
    if (arc := gap.arc) is None:
        run.turn(path, True)
        if math.isfinite(end_cycle):
            yield from run.current_zero(drop, end_cycle)
            run.turn(path, False)
        return
    while run.cycle <= end_cycle:
        across_v = float(voltage @ run.state)
        direction = math.copysign(1, across_v)
        run.state[arc_voltage] = direction * min(arc.voltage * peak_v, 0.8 * abs(across_v))
        run.turn(path, True)
        burnt_cycle = run.cycle + _STEP_CYCLES + arc.burn_cycles * rng.uniform(0.3, 1)
        yield Until(burnt_cycle, -direction * drop)
        run.turn(path, False)
        cooled_cycle = run.cycle + _STEP_CYCLES + rng.exponential(arc.pause_cycles)
        withstand_v = min(0.88, arc.withstand * rng.uniform(0.85, 1.15)) * peak_v
        yield Until(cooled_cycle, voltage, withstand_v, either_sign=True)


def open_breaker(run: Run, section: int | None, cycle: float) -> list[Actor]:
    """Each pole clears at its own current zero. None is the bus's incomer."""
    closed = {0, 1, 2}

    def pole(phase: int) -> Actor:
        opened, current = run.circuit.pole(section, phase)
        yield from run.current_zero(current, cycle)
        run.turn(opened, True)
        closed.remove(phase)
        if not closed:
            run.turn(run.circuit.unsupplied(section), True)

    return [pole(phase) for phase in range(3)]


def close_breaker(run: Run, section: int, cycles: list[float]) -> Actor:
    """Start with the section dead, and close its three poles at these times."""
    poles = [run.circuit.pole(section, phase)[0] for phase in range(3)]
    unsupplied = run.circuit.unsupplied(section)
    for switch in (*poles, unsupplied):
        run.turn(switch, True)
    for phase in np.argsort(cycles):
        yield Until(cycles[phase])
        run.turn(poles[phase], False)
    run.turn(unsupplied, False)


def connect(run: Run, branch: Switch, cycle: float) -> Actor:
    yield Until(cycle)
    run.turn(branch, True)


def disconnect(run: Run, branch: Switch, current: Array, cycle: float) -> Actor:
    """Start with the branch connected, and break it at a zero of its current."""
    run.turn(branch, True)
    yield from run.current_zero(current, cycle)
    run.turn(branch, False)


def energise_cores(
    run: Run, section: int, rated_va: float, cycle: float, rng: np.random.Generator
) -> list[Actor]:
    """A delta winding on three cores that hold some flux, and draw current only beyond their knee."""
    circuit, node = run.circuit, run.circuit.nodes[section]
    base_ohm, rated_wb = 3 * LINE_V**2 / rated_va, LINE_V * 2**0.5 / circuit.omega
    saturated_h = rng.uniform(0.15, 0.4) * base_ohm / circuit.omega
    winding_ohm, knee_wb = rng.uniform(0.01, 0.05) * base_ohm, rng.uniform(1.12, 1.25) * rated_wb
    remanent_wb = rng.uniform(0, 0.7) * rated_wb * np.cos(2 * np.pi * (rng.random() + np.arange(3) / 3))
    fluxes, knees = circuit.spare[:3], circuit.spare[3:]
    winding = Switch()
    winding.add(fluxes, node, BETWEEN_PHASES)

    def energise() -> Actor:
        yield from connect(run, winding, cycle)
        run.state[fluxes] = remanent_wb

    def core(limb: int) -> Actor:
        slots, saturated = np.array([fluxes[limb], knees[limb]]), Switch()
        current = np.array([1, -1]) / saturated_h
        saturated.add(node, slots, -np.outer(BETWEEN_PHASES[limb], current))
        saturated.add(slots[:1], slots, -winding_ohm * current)
        flux = circuit.probe(slots[:1], 1)
        yield Until(cycle)
        while True:
            yield Until(run.cycle + _STEP_CYCLES, flux, knee_wb, either_sign=True)
            direction = math.copysign(1, run.state[fluxes[limb]])
            run.state[knees[limb]] = direction * knee_wb
            run.turn(saturated, True)
            yield Until(run.cycle + _STEP_CYCLES, -direction * flux, -knee_wb)
            run.turn(saturated, False)

    return [energise(), *(core(limb) for limb in range(3))]
