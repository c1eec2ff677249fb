"""A network as the equations `storage @ dx/dt = coupling @ x`, and the switches that change them.

The state holds node voltages, inductor currents, rotor fluxes, a few spare slots for whatever an event
connects, and last a cosine and a sine for each harmonic, which drive the sources. With the sources in the
state, the circuit between two switchings is one constant matrix.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridsieve.simulation.network import HARMONICS, LINE_V, PHASE_PEAK_V, Load, Network, Section

Array = NDArray[np.float64]
Slots = NDArray[np.intp]

ORDERS = (1, *HARMONICS)
# Phase quantities to the two axes that an unearthed load responds to. It preserves power.
CLARKE = np.array([[2, -1, -1], [0, 3**0.5, -(3**0.5)]]) / 6**0.5
_COMMON = np.full((3, 3), 1 / 3)
_QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])
_OPEN_OHM = 1e8
_RUNNING_SPEED, _COASTING_SPEED = 0.985, 0.88
_RESISTIVE_SHARE = 0.1


@dataclass(eq=False, slots=True)
class Switch:
    """What is added to the coupling matrix, and to the indicators' readings, while the switch is on."""

    coupling: list[tuple[Slots, Slots, Array]] = field(default_factory=list)
    readings: list[tuple[int, Array]] = field(default_factory=list)

    def add(self, rows: Slots, columns: Slots, block: ArrayLike) -> None:
        self.coupling.append((rows, columns, np.reshape(np.asarray(block, float), (len(rows), len(columns)))))

    def apply(self, coupling: Array, readings: Array) -> None:
        for rows, columns, block in self.coupling:
            coupling[rows[:, None], columns] += block
        for row, change in self.readings:
            readings[row] += change


def add_series_branch(
    switch: Switch,
    node: Slots,
    ports: Array,
    slots: Slots,
    ohm: float | Array,
    henry: float,
    farad: float = 0,
) -> None:
    """A resistor, an inductor and perhaps a capacitor in series across each row of `ports`."""
    count = len(ports)
    currents, unit = slots[:count], np.eye(count)
    switch.add(node, currents, -ports.T)
    switch.add(currents, node, ports / henry)
    switch.add(currents, currents, -np.dot(unit, ohm) / henry)
    if farad:
        voltages = slots[count : 2 * count]
        switch.add(currents, voltages, -unit / henry)
        switch.add(voltages, currents, unit / farad)


def add_motor(switch: Switch, node: Slots, slots: Slots, rated_va: float, omega: float, speed: float) -> None:
    """An induction motor at a fixed per-unit speed, as stator currents and rotor fluxes."""
    base_ohm, unit = LINE_V**2 / rated_va, np.eye(2)
    winding_ohm, leakage_h, magnetising_h = 0.025 * base_ohm, 0.18 * base_ohm / omega, 3 * base_ohm / omega
    currents, fluxes = slots[:2], slots[2:4]
    rotor = speed * omega * _QUARTER_TURN - winding_ohm / magnetising_h * unit
    add_series_branch(switch, node, CLARKE, currents, 2 * winding_ohm, leakage_h)
    switch.add(currents, fluxes, -rotor / leakage_h)
    switch.add(fluxes, currents, winding_ohm * unit)
    switch.add(fluxes, fluxes, rotor)


def _three_phase(phasor: complex, order: int) -> Array:
    """The matrix from a harmonic's cosine and sine to a balanced set of three phases."""
    phases = phasor * np.exp(-2j * np.pi / 3 * order * np.arange(3))
    return np.stack([phases.real, -phases.imag], axis=1)


def _sequence(positive: float, zero: float) -> Array:
    return np.asarray(positive * np.eye(3) + (zero - positive) * _COMMON)


class Circuit:
    """The equations of a healthy network. `readings @ x` is six rows, as in `ROLES`, for each section."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.omega = 2 * math.pi * network.frequency_hz
        self.size = 0
        self.bus, self._source, self._neutral = self._take(3), self._take(3), self._take(1)
        self.nodes = [self._take(3) for _ in network.sections]
        self._lines = [self._take(3) for _ in network.sections]
        loads = [section.load for section in network.sections]
        self._loads = [self._take(2) for _ in loads]
        self._motors = [self._take(4 if load.motor_va else 0) for load in loads]
        self._capacitors = [self._take(4 if load.capacitor_var else 0) for load in loads]
        self.spare = self._take(6)
        self.oscillators = self._take(2 * len(ORDERS)).reshape(-1, 2)

        self.storage = np.eye(self.size)
        self.coupling = np.zeros((self.size, self.size))
        self.readings = np.zeros((6 * len(loads), self.size))
        plant = Switch()
        self._add_source(plant)
        self._add_earthing(plant)
        for at, section in enumerate(network.sections):
            self._add_line(plant, at, section)
            self._add_load(plant, at, section.load)
        plant.apply(self.coupling, self.readings)

    def probe(self, slots: Slots, weights: ArrayLike) -> Array:
        """The row that reads a weighted sum of some slots from the state."""
        row = np.zeros(self.size)
        row[slots] = weights
        return row

    def pole(self, section: int | None, phase: int) -> tuple[Switch, Array]:
        """The opening of one pole of a section's breaker, or the incomer's, and a probe of its current."""
        switch = Switch()
        current = (self._source if section is None else self._lines[section])[[phase]]
        switch.add(current, current, -_OPEN_OHM)
        if section is not None:
            ends = np.array([self._upstream(section)[phase], self.nodes[section][phase]])
            siemens = self._bypass_siemens(self.network.sections[section])
            switch.add(ends, ends, siemens * np.array([[1, -1], [-1, 1]]))
            # The indicator hangs on the line's side of the breaker.
            switch.readings.append((6 * section + phase, self.probe(ends, (-1, 1))))
            switch.readings.append((6 * section + 3 + phase, self.probe(ends, (-siemens, siemens))))
        return switch, self.probe(current, 1)

    def unsupplied(self, section: int | None) -> Switch:
        """What follows an open breaker: rectifiers stop drawing harmonics and motors slow down."""
        switch = Switch()
        for at in self.network.below(section):
            load, node, motor = self.network.sections[at].load, self.nodes[at], self._motors[at]
            self._add_harmonics(switch, node, load, -1)
            if load.motor_va:
                add_motor(switch, node, motor, load.motor_va, self.omega, _COASTING_SPEED)
                running = Switch()
                add_motor(running, node, motor, load.motor_va, self.omega, _RUNNING_SPEED)
                switch.coupling += [(rows, columns, -block) for rows, columns, block in running.coupling]
        return switch

    def _take(self, count: int) -> Slots:
        self.size += count
        return np.arange(self.size - count, self.size)

    def _upstream(self, section: int) -> Slots:
        parent = self.network.sections[section].parent
        return self.bus if parent is None else self.nodes[parent]

    def _bypass_siemens(self, section: Section) -> float:
        """A resistor across the line's inductance stands for skin effect, and damps its ringing."""
        return self.network.frequency_hz / (section.positive_ohm.imag * section.damping_hz)

    def _add_source(self, plant: Switch) -> None:
        network, source = self.network, self._source
        self.storage[source, source] = network.source_ohm.imag / self.omega
        # A delta winding passes no zero-sequence current.
        plant.add(source, source, -_sequence(network.source_ohm.real, _OPEN_OHM))
        plant.add(source, self.bus, -np.eye(3))
        plant.add(self.bus, source, np.eye(3))
        shares = (1, *network.source_harmonic_shares)
        for order, oscillator, share in zip(ORDERS, self.oscillators, shares, strict=True):
            plant.add(oscillator, oscillator, order * self.omega * _QUARTER_TURN)
            plant.add(source, oscillator, _three_phase(PHASE_PEAK_V * share, order))

    def _add_earthing(self, plant: Switch) -> None:
        network, star_point = self.network, np.full((1, 3), 1 / 3)
        capacitive_siemens = self.omega * network.earth_f
        self.storage[self.bus, self.bus] = network.bus_earth_f
        plant.add(self.bus, self.bus, -network.damping * capacitive_siemens / 3 * _COMMON)
        if network.earthing == "coil":
            coil_ohm = 1 / (capacitive_siemens * (1 + network.overcompensation))
            add_series_branch(
                plant, self.bus, star_point, self._neutral, coil_ohm / 200, coil_ohm / self.omega
            )
        elif network.earthing == "resistor":
            add_series_branch(
                plant, self.bus, star_point, self._neutral, network.resistor_ohm, 2 / self.omega
            )

    def _add_line(self, plant: Switch, at: int, section: Section) -> None:
        """Coupled series impedance, with all the capacitance at the far end, beyond the indicator."""
        line, near, far, unit = self._lines[at], self._upstream(at), self.nodes[at], np.eye(3)
        positive, zero, siemens = section.positive_ohm, section.zero_ohm, self._bypass_siemens(section)
        self.storage[np.ix_(line, line)] = _sequence(positive.imag, zero.imag) / self.omega
        self.storage[np.ix_(far, far)] = np.diag(section.earth_f) + _sequence(3 * section.between_phases_f, 0)
        plant.add(line, line, -_sequence(positive.real, zero.real))
        for end, other, direction in ((near, far, 1), (far, near, -1)):
            plant.add(line, end, direction * unit)
            plant.add(end, line, -direction * unit)
            plant.add(end, end, -siemens * unit)
            plant.add(end, other, siemens * unit)
        voltages, currents = 6 * at + np.arange(3), 6 * at + np.arange(3, 6)
        self.readings[voltages, near] = self.readings[currents, line] = 1
        self.readings[currents, near], self.readings[currents, far] = siemens, -siemens

    def _add_load(self, plant: Switch, at: int, load: Load) -> None:
        node, base_ohm = self.nodes[at], LINE_V**2 / load.apparent_va
        plant.add(node, node, -_sequence(_RESISTIVE_SHARE / base_ohm, 0))
        series_ohm, (along, across) = base_ohm / (1 - _RESISTIVE_SHARE), load.unbalance
        ohm = series_ohm * load.power_factor * np.array([[1 + along, across], [across, 1 - along]])
        henry = series_ohm * math.sqrt(1 - load.power_factor**2) / self.omega
        add_series_branch(plant, node, CLARKE, self._loads[at], ohm, henry)
        self._add_harmonics(plant, node, load, 1)
        if load.motor_va:
            add_motor(plant, node, self._motors[at], load.motor_va, self.omega, _RUNNING_SPEED)
        if load.capacitor_var:
            ohm, tuning = LINE_V**2 / load.capacitor_var, load.capacitor_tuning
            henry, farad = ohm / tuning**2 / self.omega, 1 / (ohm * self.omega)
            add_series_branch(plant, node, CLARKE, self._capacitors[at], ohm / tuning / 8, henry, farad)

    def _add_harmonics(self, switch: Switch, node: Slots, load: Load, direction: int) -> None:
        peak_a = direction * load.apparent_va / (1.5 * PHASE_PEAK_V)
        for order, oscillator, share in zip(
            HARMONICS, self.oscillators[1:], load.harmonic_shares, strict=True
        ):
            switch.add(node, oscillator, -_three_phase(peak_a * share, order))
