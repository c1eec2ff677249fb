"""The simulated inputs, each written once into the cache. As in any day, `labels.csv` comes last."""

import csv
import os
import shutil
from collections import Counter, defaultdict
from dataclasses import astuple, fields, replace
from itertools import islice

import numpy as np

from gridsieve.config.topology import Indicator
from gridsieve.simulation.bus import BusDay
from gridsieve.simulation.day import DayPlan, simulate_day, write_day

STORM_STARTS_S, STORM_LASTS_S = 43_200, 60


def field_plan(recordings, seed=21):
    """About this many recordings, nearly nine tenths of them junk."""
    return DayPlan(seed=seed, faults=max(1, recordings // 150), junk=recordings * 88 // 100)


def day(cache, recordings):
    return _once(cache / f"day-{recordings}", lambda out: write_day(field_plan(recordings), out))


def repeated_day(cache, recordings, times):
    """That day several times over, each under other substation names."""
    original = day(cache, recordings)
    return _once(cache / f"day-{recordings}-x{times}", lambda out: _repeat(original, times, out))


def storm(cache, recordings, fault_percent):
    """Faults and junk on one bus, all within a minute."""
    folder = cache / f"storm-{recordings}-{fault_percent}"
    return _once(folder, lambda out: _storm(recordings, recordings * fault_percent // 100, out))


def labels(folder):
    with (folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def count(folder):
    return len(labels(folder))


def warm(folder):
    """Brings it into the page cache."""
    for path in folder.rglob("*.*"):
        path.read_bytes()


def mix(folder):
    counts = Counter(row["label"] for row in labels(folder))
    shares = (f"{number / counts.total():.0%} {label}" for label, number in counts.most_common())
    return f"{counts.total():,} recordings: {', '.join(shares)}"


def _once(folder, write):
    if not (folder / "labels.csv").exists():
        print(f"Writing {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        write(folder)
    return folder


def _renamed(content, substation, prefix):
    """A .cfg or .cff with `prefix` before its station and its device, which come first in the header."""
    return content.replace(substation.encode(), (prefix + substation).encode(), 2)


def _repeat(original, times, out):
    """Data files are hard links, to spare the disk. Headers differ, so that no copy is a repeated upload."""
    prefixes = [f"R{number}" for number in range(times)]
    for folder in (original / "recordings").iterdir():
        copies = {prefix: out / "recordings" / (prefix + folder.name) for prefix in prefixes}
        for copy in copies.values():
            copy.mkdir(parents=True)
        for path in folder.iterdir():
            content, arrived_ns = b"" if path.suffix == ".dat" else path.read_bytes(), path.stat().st_mtime_ns
            for prefix, copy in copies.items():
                target = copy / (prefix + path.name)
                if path.suffix == ".dat":
                    target.hardlink_to(path)
                else:
                    target.write_bytes(_renamed(content, folder.name, prefix))
                    os.utime(target, ns=(arrived_ns, arrived_ns))
    for name in ("topology.csv", "labels.csv"):
        header, *rows = (original / name).read_text().splitlines(keepends=True)
        lines = (row.replace("S0", f"{prefix}S0") for prefix in prefixes for row in rows)
        (out / name).write_text(header + "".join(lines))


def _storm(size, faulty, out):
    """One bus's whole day, with each strike and each sensor failure moved to a random moment of a minute."""
    whole = simulate_day(DayPlan(seed=23, faults=faulty // 6 + 1, disturbances=0, junk=size, buses=1))
    bus, rng = BusDay(whole.buses[0]), np.random.default_rng(23)
    recordings = bus.real_recordings()[:faulty]
    recordings += islice(bus.junk_recordings(), size - len(recordings))
    begins_us = whole.plan.midnight_us + STORM_STARTS_S * 10**6
    moments_us = defaultdict(lambda: begins_us + int(rng.integers(STORM_LASTS_S * 10**6)))
    (out / "recordings" / whole.buses[0].substation).mkdir(parents=True)
    for one in recordings:
        shift_us = moments_us[one.occurred_us] - one.occurred_us
        moved = replace(one, start_us=one.start_us + shift_us, trigger_us=one.trigger_us + shift_us)
        for name, content in moved.files().items():
            (out / "recordings" / name).write_bytes(content)
            os.utime(out / "recordings" / name, ns=((one.received_us + shift_us) * 1000,) * 2)
    _table(out / "topology.csv", [one.name for one in fields(Indicator)], map(astuple, whole.topology))
    _table(out / "labels.csv", ("file", "label"), ((one.source, one.label) for one in recordings))


def _table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
