"""Solve a switched linear circuit in time, starting from its steady state.

Between switchings a step is one matrix, so whole blocks of steps come from its powers. Arcs, breakers and
cores are *actors*: generators that flip switches and then yield the condition to be woken on.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gridsieve.simulation.circuit import ORDERS, Array, Circuit, Switch

STEPS_PER_CYCLE = 256
_SUBSTEP_DOUBLINGS = 2
_BLOCK_STEPS = 32
_LOOK_AHEAD_STEPS = 128
_ORDERS = np.array(ORDERS)


@dataclass(frozen=True, slots=True)
class Until:
    """Wake at `cycle`, or with a probe at the first moment from then on when it reads above `level`."""

    cycle: float
    probe: Array | None = None
    level: float = 0.0
    either_sign: bool = False

    @property
    def step(self) -> int:
        return math.ceil(self.cycle * STEPS_PER_CYCLE)


Actor = Iterator[Until]


def _oscillators(step: int) -> Array:
    angles = 2 * np.pi * _ORDERS * step / STEPS_PER_CYCLE
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


class Stepper:
    """The circuit with one set of switches on. States are rows, so a step is `state @ matrix`."""

    def __init__(self, circuit: Circuit, switches: Iterable[Switch] = ()) -> None:
        self._circuit = circuit
        coupling, self.readings = circuit.coupling.copy(), circuit.readings.copy()
        for switch in switches:
            switch.apply(coupling, self.readings)
        # Two-stage SDIRK. It is L-stable: a solid fault across a small capacitance dies out, where the
        # trapezoidal rule would ring for ever.
        angle = 2 * math.pi / (STEPS_PER_CYCLE << _SUBSTEP_DOUBLINGS)
        stage_s = (1 - 0.5**0.5) * angle / circuit.omega
        stage = np.linalg.solve(circuit.storage - stage_s * coupling, circuit.storage)
        matrix = (1 + 2**0.5) * (stage @ stage) - 2**0.5 * stage
        for order, slots in zip(ORDERS, circuit.oscillators, strict=True):
            cos, sin = math.cos(order * angle), math.sin(order * angle)
            matrix[slots] = 0
            matrix[slots[:, None], slots] = [[cos, -sin], [sin, cos]]
        for _ in range(_SUBSTEP_DOUBLINGS):
            matrix = matrix @ matrix
        self._powers = {1: np.ascontiguousarray(matrix.T)}
        self._steady: Array | None = None

    def steady_cycle(self) -> Array:
        """The states through one cycle of the periodic solution."""
        if self._steady is None:
            oscillators, matrix = self._circuit.oscillators, self._powers[1].T
            plant = int(oscillators[0, 0])
            phasors = np.zeros((len(ORDERS), len(matrix)), complex)
            turns = np.exp(2j * np.pi * _ORDERS / STEPS_PER_CYCLE)
            for phasor, turn, slots in zip(phasors, turns, oscillators, strict=True):
                phasor[slots] = 1, -1j
                drive = matrix[:plant, slots] @ phasor[slots]
                phasor[:plant] = np.linalg.solve(turn * np.eye(plant) - matrix[:plant, :plant], drive)
            self._steady = np.ascontiguousarray((turns ** np.arange(STEPS_PER_CYCLE)[:, None] @ phasors).real)
        return self._steady

    def advance(self, state: Array, steps: int) -> Array:
        """`state` and the `steps` states after it."""
        states = np.empty((steps + 1, len(state)))
        states[0], known = state, 1
        while known <= steps:
            stride = min(known, _BLOCK_STEPS)
            count = min(stride, steps + 1 - known)
            if stride not in self._powers:
                self._powers[stride] = self._powers[stride // 2] @ self._powers[stride // 2]
            earlier = states[known - stride : known - stride + count]
            np.matmul(earlier, self._powers[stride], out=states[known : known + count])
            known += count
        return states


class Run:
    """One solution in progress. Actors read `cycle`, read and write `state`, and turn switches."""

    def __init__(self, circuit: Circuit, healthy: Stepper) -> None:
        self.circuit = circuit
        self.state = np.zeros(circuit.size)
        self.changes: list[float] = []  # the cycle of every switching
        self._step = 0
        self._on: dict[Switch, None] = {}
        self._steppers: dict[frozenset[Switch], Stepper] = {frozenset(): healthy}

    @property
    def cycle(self) -> float:
        return self._step / STEPS_PER_CYCLE

    def turn(self, switch: Switch, on: bool) -> None:
        if on:
            self._on[switch] = None
        else:
            del self._on[switch]
        if self._step:
            self.changes.append(self.cycle)

    def current_zero(self, probe: Array, cycle: float) -> Actor:
        """Wait for `cycle`, and then until the probe changes sign."""
        yield Until(cycle)
        yield Until(cycle, -math.copysign(1, probe @ self.state) * probe)

    def solve(self, actors: Iterable[Actor], cycles: int) -> Array:
        """Return the readings as (section, role, step).

        What an actor turns on before it first yields has been on for ever. Every actor must first wait
        for a plain time, up to which the circuit is in its steady state.
        """
        waiting = {actor: next(actor) for actor in actors}
        steps, stepper = cycles * STEPS_PER_CYCLE, self._stepper()
        readings = np.empty((steps, len(stepper.readings)))
        self._step = min([steps, *(until.step for until in waiting.values())])
        steady = stepper.steady_cycle()
        readings[: self._step] = (steady @ stepper.readings.T)[np.arange(self._step) % STEPS_PER_CYCLE]
        self.state = steady[self._step % STEPS_PER_CYCLE].copy()
        while self._step < steps:
            stepper, start = self._stepper(), self._step
            horizon = min([steps, *(self._horizon(until) for until in waiting.values())])
            states = stepper.advance(self.state, horizon - start)
            due = [
                (when, actor) for actor in waiting if (when := self._due(waiting[actor], states)) is not None
            ]
            when, actor = min(due, key=lambda pair: pair[0]) if due else (horizon - start, None)
            whole = math.ceil(when)
            readings[start : start + whole] = states[:whole] @ stepper.readings.T
            self._step, early = start + whole, whole - when
            self.state = states[whole] + early * (states[whole - 1] - states[whole])
            if actor is not None:
                if (until := next(actor, None)) is None:
                    del waiting[actor]
                else:
                    waiting[actor] = until
            if early:
                # The switch turned between two steps, so that no inductor's current was chopped.
                self.state += early * (self._stepper().advance(self.state, 1)[1] - self.state)
                self.state[self.circuit.oscillators] = _oscillators(self._step)
        return readings.T.reshape(-1, 6, steps)

    def _stepper(self) -> Stepper:
        key = frozenset(self._on)
        if key not in self._steppers:
            self._steppers[key] = Stepper(self.circuit, self._on)
        return self._steppers[key]

    def _horizon(self, until: Until) -> int:
        """How far it is worth stepping before this condition is looked at."""
        return max(until.step, self._step) + (0 if until.probe is None else _LOOK_AHEAD_STEPS)

    def _due(self, until: Until, states: Array) -> float | None:
        """How many steps into `states` the condition is first met."""
        first = max(0, until.step - self._step)
        if first >= len(states):
            return None
        if until.probe is None:
            return first
        values = states[first:] @ until.probe
        excess = (np.abs(values) if until.either_sign else values) - until.level
        at = int(np.argmax(excess > 0))
        if excess[at] <= 0:
            return None
        if at == 0 or until.either_sign:
            return first + at
        return first + at - float(excess[at] / (excess[at] - excess[at - 1]))
