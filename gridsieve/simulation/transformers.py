"""Gas samples and PD measurements of each bus's transformer, before and after the day.

The gases are typical mixtures with noise, not a model of the oil: they exercise the join, and say nothing
of how accurate a diagnosis is.
"""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridsieve.formats.pd import Pattern, write_pattern
from gridsieve.simulation.discharges import NOISE, simulate_pattern
from gridsieve.simulation.plan import BusPlan

GAS_COLUMNS = ("transformer", "date", "H2", "CH4", "C2H6", "C2H4", "C2H2", "CO", "CO2")

_HEALTHY_PPM = np.array([14, 6, 4, 4, 0, 210, 1900])
_FAULT_PPM = {
    "PD": np.array([900, 55, 8, 1, 0, 20, 100]),
    "D2": np.array([310, 75, 12, 110, 140, 60, 200]),
    "T1": np.array([25, 150, 170, 22, 0, 120, 900]),
    "T3": np.array([110, 260, 80, 560, 5, 90, 600]),
}
_SAMPLES, _DAYS_APART = 5, 182


class _Story(NamedTuple):
    gassing: str | None = None
    """A fault that has grown over the last samples."""
    discharge: str | None = NOISE
    """None if PD is never measured."""
    last_seen_days: int | None = 0
    """How long overdue its samples are. None if it has none."""
    harmed: bool = False
    """The day's line faults leave it arcing."""
    resampled: bool = False


# Buses take these in turn, so that even a small day shows most of them.
_STORIES = (
    _Story(harmed=True, resampled=True),
    _Story(gassing="T3", discharge="corona", resampled=True),
    _Story(last_seen_days=400),
    _Story(resampled=True),
    _Story(discharge=None, last_seen_days=None),
    _Story(gassing="PD", discharge="internal"),
    _Story(discharge=None),
    _Story(discharge="corona"),
    _Story(gassing="T1", discharge="surface"),
    _Story(discharge=None, resampled=True),
)


def gas_rows(bus: BusPlan) -> Iterator[tuple[object, ...]]:
    """Under `GAS_COLUMNS`. As a lab's do, they have a date and no time of day."""
    story, rng = _STORIES[bus.index % len(_STORIES)], bus.rng(4)
    if story.last_seen_days is None:
        return
    base = _HEALTHY_PPM * rng.uniform(0.6, 1.3, len(_HEALTHY_PPM))
    fault = _FAULT_PPM[story.gassing] * rng.uniform(0.7, 1.5) if story.gassing else 0 * base
    last = -story.last_seen_days - int(rng.integers(5, _DAYS_APART))
    levels = {last - back * _DAYS_APART: base + fault * max(0, 1 - back / 3) for back in range(_SAMPLES)}
    if story.resampled and bus.faults:
        levels[int(rng.integers(1, 6))] = levels[last] + story.harmed * _FAULT_PPM["D2"]
    for days in sorted(levels):
        ppm = levels[days] * rng.normal(1, 0.03, len(base))
        yield bus.transformer, (bus.day.date + timedelta(days)).isoformat(), *ppm.round(1).tolist()


def write_patterns(bus: BusPlan, folder: Path) -> None:
    """As `TRANSFORMER/DATE_TIME.csv`."""
    story, rng = _STORIES[bus.index % len(_STORIES)], bus.rng(5)
    if story.discharge is None:
        return
    kinds = {-(story.last_seen_days or 0) - int(rng.integers(2, 90)): story.discharge}
    if story.harmed and bus.faults:
        kinds[int(rng.integers(1, 6))] = "internal"
    (folder / bus.transformer).mkdir(parents=True)
    for days, kind in kinds.items():
        moment = datetime.combine(bus.day.date, time(8)) + timedelta(days, minutes=int(rng.integers(480)))
        pattern = Pattern(simulate_pattern(kind, int(rng.integers(2**32, 2**62))).astype(float))
        write_pattern(folder / bus.transformer / f"{moment:%Y-%m-%d_%H%M}.csv", pattern)
