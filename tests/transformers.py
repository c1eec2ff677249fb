"""Alarms, samples and diagnoses to test the join with."""

import re

import msgspec

from gridsieve.config.topology import Indicator, Topology
from gridsieve.workers.diagnoses import Diagnosis, Sample
from gridsieve.workers.messages import Event

GRID = Topology(
    [
        Indicator("a1", "North", "I", "F1", None, "Main 1"),
        Indicator("a2", "North", "I", "F1", "a1", None),
        Indicator("b1", "North", "II", "F2", None, "T2"),
        Indicator("c1", "South", "I", "F3", None, "T2"),
    ]
)
HEALTHY = {"H2": 10.0, "CH4": 5.0, "C2H6": 4.0, "C2H4": 3.0, "C2H2": 0.0}
ARCING = {"H2": 320.0, "CH4": 80.0, "C2H6": 15.0, "C2H4": 110.0, "C2H2": 140.0}


def event(time="2026-06-15T12:00:00.000", **changes):
    fields = {"id": "ev", "revision": 1, "time": time, "last_time": time, "station": "North", "bus": "I"}
    fields |= {"kind": "phase_to_ground", "phases": "A", "persistence": "permanent", "severity": "high"}
    fields |= {"uncertain": False, "clock_unset": False, "representative": "x.cfg", "devices": ("a1",)}
    return Event(**fields | {"recordings": 1, "strikes": 1} | changes)


def diagnosis(time, **changes):
    fields = {"id": time, "transformer": "Main 1", "kind": "dga", "time": time, "source": "lab.csv"}
    return Diagnosis(**fields | {"label": "Normal", "dangerous": False, "summary": ""} | changes)


def sample(time, gases=HEALTHY, transformer="Main 1", **changes):
    return Sample(transformer=transformer, time=time, gases=gases, **changes)


def unrevised(message):
    """As JSON, without its revision or those of the diagnoses in it."""
    return re.sub(r'"revision":\d+,', "", msgspec.json.encode(message).decode())
