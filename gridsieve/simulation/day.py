"""A labelled day of recordings from many buses, in memory or as COMTRADE files."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, fields
from functools import cached_property, partial
from pathlib import Path

from threadpoolctl import ThreadpoolController

from gridsieve.config.tables import write_table
from gridsieve.config.topology import Indicator
from gridsieve.errors import InputError
from gridsieve.simulation.bus import BusDay
from gridsieve.simulation.fleet import bus_network, bus_topology
from gridsieve.simulation.plan import BusPlan, DayPlan, plan_buses
from gridsieve.simulation.recording import SimulatedRecording
from gridsieve.simulation.transformers import GAS_COLUMNS, gas_rows, write_patterns

__all__ = ["Day", "DayCounts", "DayPlan", "SimulatedRecording", "simulate_day", "write_day"]

_TRUTH = (
    *("label", "subtype", "event", "kind", "phases", "persistence", "section_after", "on_path", "flaw"),
    *("device", "occurred_us", "received_us", "repeat_of"),
)
# Below this, starting processes costs more than it saves.
_POOL_FROM_BUSES = 24
_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Day:
    """A day that is simulated as it is read. Reading it again gives the same recordings."""

    plan: DayPlan
    buses: list[BusPlan]

    @cached_property
    def topology(self) -> list[Indicator]:
        return [row for bus in self.buses for row in bus_topology(bus, bus_network(bus))]

    def recordings(self) -> Iterator[SimulatedRecording]:
        """Bus by bus, and not in order of time."""
        for bus in self.buses:
            yield from bus_recordings(bus)


@dataclass(frozen=True, slots=True)
class DayCounts:
    """What was written. `faults` and `disturbances` count events; the last four count recordings."""

    buses: int
    devices: int
    faults: int
    disturbances: int
    recordings: int
    fault_recordings: int
    disturbance_recordings: int
    junk: int


def simulate_day(plan: DayPlan) -> Day:
    return Day(plan, plan_buses(plan))


def bus_recordings(bus: BusPlan) -> Iterator[SimulatedRecording]:
    """The recordings of one of `Day.buses`, which can be simulated in any order or process."""
    # More threads are slower on matrices this small, and would change the rounding.
    with _THREADS.limit(limits=1, user_api="blas"):
        day = BusDay(bus)
        real = day.real_recordings()
    yield from real
    yield from day.junk_recordings()


def write_day(
    plan: DayPlan, out: Path, progress: Callable[[int], None] | None = None, *, workers: int | None = None
) -> DayCounts:
    """Write recordings/, pd/, dga.csv, topology.csv and, last, labels.csv into a new or empty folder.

    After each bus, `progress` is given the number of recordings that it added. Large days use a process for
    each core unless `workers` says otherwise; the files are the same either way.
    """
    day, labels = simulate_day(plan), []
    if workers is None:
        workers = (os.cpu_count() or 1) if len(day.buses) >= _POOL_FROM_BUSES else 1
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} already exists and is not an empty folder")
        (out / "recordings").mkdir(parents=True)
        for rows in _write_buses(day.buses, out / "recordings", workers):
            labels += rows
            if progress is not None:
                progress(len(rows))
        for bus in day.buses:
            write_patterns(bus, out / "pd")
        write = partial(write_table, for_excel=False)
        write(out / "dga.csv", GAS_COLUMNS, (row for bus in day.buses for row in gas_rows(bus)))
        write(out / "topology.csv", [one.name for one in fields(Indicator)], map(astuple, day.topology))
        write(out / "labels.partial", ("file", *_TRUTH), sorted(labels))
        (out / "labels.partial").replace(out / "labels.csv")
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror or error}") from error
    names = [row[1] for row in labels]
    return DayCounts(
        buses=len(day.buses),
        devices=len(day.topology),
        faults=plan.faults,
        disturbances=plan.disturbance_count,
        recordings=len(labels),
        fault_recordings=names.count("fault"),
        disturbance_recordings=names.count("disturbance"),
        junk=names.count("junk"),
    )


def _write_buses(buses: list[BusPlan], folder: Path, workers: int) -> Iterator[list[tuple[str, ...]]]:
    write = partial(_write_bus, folder)
    if workers <= 1:
        yield from map(write, buses)
        return
    pool = ProcessPoolExecutor(min(workers, len(buses)), multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(write, buses)
    finally:
        pool.shutdown(cancel_futures=True)


def _write_bus(folder: Path, bus: BusPlan) -> list[tuple[str, ...]]:
    """Write a bus's files and return their labels."""
    (folder / bus.substation).mkdir(exist_ok=True)
    rows = []
    for recording in bus_recordings(bus):
        for name, content in recording.files().items():
            path = folder / name
            path.write_bytes(content)
            os.utime(path, ns=(recording.received_us * 1000,) * 2)
        truth = (getattr(recording, name) for name in _TRUTH)
        rows.append((recording.source, *(str(int(one) if isinstance(one, bool) else one) for one in truth)))
    return rows
