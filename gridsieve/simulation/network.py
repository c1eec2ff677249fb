"""The plant on one 10 kV bus: its source, earthing, feeders and loads, drawn at random."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gridsieve.simulation.chance import log_uniform, pick, weighted

LINE_V = 10_500.0
PHASE_PEAK_V = LINE_V * math.sqrt(2 / 3)
HARMONICS = (5, 7, 11, 13)

Earthing = Literal["isolated", "coil", "resistor"]
_EARTHING_SHARES: dict[Earthing, float] = {"isolated": 0.35, "coil": 0.45, "resistor": 0.2}


@dataclass(frozen=True, slots=True)
class Load:
    """Everything supplied from the end of a section. Distribution transformers keep it clear of earth."""

    apparent_va: float
    power_factor: float
    unbalance: tuple[float, float]
    harmonic_shares: tuple[complex, ...]  # of the load's current, for each of HARMONICS
    motor_va: float
    capacitor_var: float
    capacitor_tuning: float  # the harmonic order at which the capacitor resonates with its transformer


@dataclass(frozen=True, slots=True)
class Section:
    """A three-phase line with an indicator at its upstream end. Parents come before their children."""

    feeder: int
    parent: int | None
    positive_ohm: complex
    zero_ohm: complex
    earth_f: tuple[float, float, float]
    between_phases_f: float
    damping_hz: float  # where losses that grow with frequency come to equal the reactance
    load: Load


@dataclass(frozen=True, slots=True)
class Network:
    """One bus. Impedances are at the nominal frequency."""

    frequency_hz: float
    source_ohm: complex
    source_harmonic_shares: tuple[complex, ...]
    bus_earth_f: float  # for each phase: the busbar, and cables that carry no indicator
    earthing: Earthing
    overcompensation: float
    damping: float  # resistive earth-fault current as a share of the capacitive
    resistor_ohm: float
    sections: tuple[Section, ...]

    @property
    def earth_f(self) -> float:
        """The capacitance to earth of all three phases together."""
        return 3 * self.bus_earth_f + sum(sum(section.earth_f) for section in self.sections)

    def path(self, section: int) -> list[int]:
        """The sections from the feeder's head down to this one."""
        parent = self.sections[section].parent
        return [section] if parent is None else [*self.path(parent), section]

    def below(self, section: int | None) -> list[int]:
        """This section and all that it supplies; for None, every section."""
        return [at for at in range(len(self.sections)) if section is None or section in self.path(at)]


def draw_network(
    rng: np.random.Generator, frequency_hz: float = 50.0, earthing: Earthing | None = None
) -> Network:
    """A bus with three to six branched feeders."""
    earthing = earthing or weighted(rng, _EARTHING_SHARES)
    cable_share = {"isolated": 0.15, "coil": 0.4, "resistor": 0.55}[earthing] * rng.uniform(0.5, 1.4)
    feeders = int(rng.integers(3, 7))
    sections: list[Section] = []
    for feeder in range(feeders):
        head, count = len(sections), int(rng.integers(2, 6 if feeders < 5 else 4))
        feeder_va = log_uniform(rng, 0.5e6, 3.5e6)
        motor_at = int(rng.integers(count)) if rng.random() < 0.6 else None
        capacitor_at = int(rng.integers(1, count)) if rng.random() < 0.9 else None
        for place, share in enumerate(rng.dirichlet(np.full(count, 4.0))):
            parent = head + max(0, place - pick(rng, (1, 1, 2))) if place else None
            load = _draw_load(
                rng,
                feeder_va * share,
                motor_va=feeder_va * rng.uniform(0.1, 0.5) if place == motor_at else 0.0,
                capacitor_var=feeder_va * rng.uniform(0.1, 0.45) if place == capacitor_at else 0.0,
            )
            cable = rng.random() < cable_share
            spurs_f = cable_share * log_uniform(rng, 0.4e-6, 4e-6)  # cables to the loads along the way
            sections.append(_draw_section(rng, feeder, parent, cable, spurs_f, load))
    source_ohm = LINE_V**2 / log_uniform(rng, 90e6, 350e6)
    return Network(
        frequency_hz=frequency_hz,
        source_ohm=source_ohm * complex(rng.uniform(0.05, 0.12), 1),
        source_harmonic_shares=_draw_harmonics(rng, log_uniform(rng, 0.002, 0.015)),
        bus_earth_f=log_uniform(rng, 0.2e-6, 2e-6) * (1 if earthing == "isolated" else 2),
        earthing=earthing,
        overcompensation=rng.uniform(0.03, 0.15),
        damping=rng.uniform(0.025, 0.09),
        resistor_ohm=pick(rng, (6.0, 10.0, 16.0, 20.0, 40.0)),
        sections=tuple(sections),
    )


def _draw_section(
    rng: np.random.Generator, feeder: int, parent: int | None, cable: bool, spurs_f: float, load: Load
) -> Section:
    if cable:
        length_km = log_uniform(rng, 0.4, 3)
        positive_ohm_km = complex(rng.uniform(0.08, 0.27), rng.uniform(0.08, 0.11))
        zero_ohm_km = complex(rng.uniform(0.9, 2.7), rng.uniform(0.3, 0.5))
        earth_f_km, between_f_km, asymmetry = rng.uniform(0.25e-6, 0.4e-6), 0.02e-6, 0.004
    else:
        length_km = log_uniform(rng, 0.8, 5)
        positive_ohm_km = complex(rng.uniform(0.13, 0.45), rng.uniform(0.33, 0.4))
        zero_ohm_km = complex(positive_ohm_km.real + 0.15, rng.uniform(1.3, 1.7))
        earth_f_km, between_f_km, asymmetry = 6e-9, 2e-9, 0.08
    a, b, c = (spurs_f + length_km * earth_f_km * (1 + asymmetry * rng.standard_normal(3))).tolist()
    return Section(
        feeder=feeder,
        parent=parent,
        positive_ohm=positive_ohm_km * length_km,
        zero_ohm=zero_ohm_km * length_km,
        earth_f=(a, b, c),
        between_phases_f=between_f_km * length_km,
        damping_hz=log_uniform(rng, 15e3, 60e3),
        load=load,
    )


def _draw_load(rng: np.random.Generator, apparent_va: float, motor_va: float, capacitor_var: float) -> Load:
    return Load(
        apparent_va=apparent_va,
        power_factor=rng.uniform(0.85, 0.97),
        unbalance=(rng.normal(0, 0.04), rng.normal(0, 0.04)),
        harmonic_shares=_draw_harmonics(rng, log_uniform(rng, 0.008, 0.12)),
        motor_va=motor_va,
        capacitor_var=capacitor_var,
        capacitor_tuning=log_uniform(rng, 6, 25),
    )


def _draw_harmonics(rng: np.random.Generator, fifth_share: float) -> tuple[complex, ...]:
    return tuple(
        complex(fifth_share * (5 / order) ** 1.5 * rng.uniform(0.4, 1.2) * np.exp(2j * np.pi * rng.random()))
        for order in HARMONICS
    )
