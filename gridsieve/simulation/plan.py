"""What a day should hold, and its division among buses that can each be simulated alone."""

import datetime
import math
from dataclasses import dataclass

import numpy as np

from gridsieve.errors import InputError
from gridsieve.simulation.chance import log_uniform, pick
from gridsieve.simulation.junk import JUNK_KINDS

DAY_S = 86_400
_UNRELATED_GAP_S = 1200


@dataclass(frozen=True, slots=True)
class DayPlan:
    """The size and seed of a day. Counts left as None follow from `faults`."""

    seed: int = 0
    faults: int = 40
    disturbances: int | None = None  # half the faults
    junk: int | None = None  # recordings; 12 for each fault
    buses: int | None = None  # one for every 4 faults or 2,000 junk recordings
    junk_kinds: tuple[str, ...] = JUNK_KINDS
    date: datetime.date = datetime.date(2026, 6, 15)
    ascii_share: float = 0.2

    def __post_init__(self) -> None:
        for name in ("seed", "faults", "disturbances", "junk"):
            if (getattr(self, name) or 0) < 0:
                raise InputError(f"{name} cannot be negative")
        if self.bus_count < 1:
            raise InputError("a day needs at least one bus")
        if not 0 <= self.ascii_share <= 1:
            raise InputError("the share of ASCII files must be between 0 and 1")
        if unknown := [kind for kind in self.junk_kinds if kind not in JUNK_KINDS]:
            raise InputError(f"unknown junk kind {unknown[0]!r}; the kinds are {', '.join(JUNK_KINDS)}")
        if self.junk_count and not self.junk_kinds:
            raise InputError("a day with junk needs at least one kind of junk")

    @property
    def disturbance_count(self) -> int:
        return self.faults // 2 if self.disturbances is None else self.disturbances

    @property
    def junk_count(self) -> int:
        return 12 * self.faults if self.junk is None else self.junk

    @property
    def bus_count(self) -> int:
        if self.buses is not None:
            return self.buses
        return math.ceil(max(1, self.faults / 4, self.disturbance_count / 4, self.junk_count / 2000))

    @property
    def midnight_us(self) -> int:
        """The start of the day, in UTC."""
        return (self.date - datetime.date(1970, 1, 1)).days * DAY_S * 10**6


@dataclass(frozen=True, slots=True)
class Moment:
    """When a fault first strikes, and whether that is hard on the heels of the bus's previous fault."""

    second: float
    follows: bool = False


@dataclass(frozen=True, slots=True)
class BusPlan:
    """One bus's share of the day."""

    day: DayPlan
    index: int
    substation: str
    number: int  # within the substation
    frequency_hz: float
    faults: tuple[Moment, ...]
    disturbances: int
    junk: int

    @property
    def name(self) -> str:
        return f"{self.substation}-B{self.number}"

    @property
    def transformer(self) -> str:
        return f"{self.substation}-T{self.number}"

    def rng(self, stream: int) -> np.random.Generator:
        """A generator that no other bus or stream draws from."""
        return np.random.default_rng([self.day.seed, self.index + 1, stream])


def plan_buses(day: DayPlan) -> list[BusPlan]:
    rng, count = np.random.default_rng([day.seed, 0]), day.bus_count
    faults, disturbances, junk = (
        rng.multinomial(total, np.full(count, 1 / count)).tolist()
        for total in (day.faults, day.disturbance_count, day.junk_count)
    )
    buses: list[BusPlan] = []
    substations = 0
    for index in range(count):
        if buses and buses[-1].number == 1 and rng.random() < 0.4:
            number, frequency_hz = 2, buses[-1].frequency_hz
        else:
            substations += 1
            number, frequency_hz = 1, 60.0 if rng.random() < 0.1 else 50.0
        moments = _draw_moments(rng, faults[index], buses[-1].faults if buses else ())
        buses.append(
            BusPlan(
                day,
                index,
                f"S{substations:04}",
                number,
                frequency_hz,
                moments,
                disturbances[index],
                junk[index],
            )
        )
    return buses


def _draw_moments(rng: np.random.Generator, count: int, neighbour: tuple[Moment, ...]) -> tuple[Moment, ...]:
    """Faults are far apart, but for those that follow another or strike together with the neighbour's."""
    moments: list[Moment] = []
    while len(moments) < count:
        if moments and not moments[-1].follows and rng.random() < 0.15:
            moments.append(Moment(moments[-1].second + log_uniform(rng, 5, 300), follows=True))
            continue
        for _ in range(50):  # A crowded bus has no quiet time left, and takes the last draw.
            if neighbour and rng.random() < 0.15:
                second = pick(rng, neighbour).second + rng.uniform(-0.02, 0.02)
            else:
                second = rng.uniform(60, DAY_S - _UNRELATED_GAP_S)
            if all(abs(second - moment.second) > _UNRELATED_GAP_S for moment in moments):
                break
        moments.append(Moment(second))
    return tuple(moments)
