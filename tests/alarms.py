"""Ready-made alarms and diagnoses."""

from gridsieve.workers.diagnoses import Diagnosis
from gridsieve.workers.messages import Event

_EVENT = {
    **{"time": "1970-01-01T00:00:05.000", "last_time": "1970-01-01T00:00:05.000", "clock_unset": False},
    **{"kind": "phase_to_ground", "phases": "A", "persistence": "sub_cycle", "severity": "low"},
    **{"uncertain": False, "station": "north", "bus": "I", "representative": "a.cfg", "devices": ("a1",)},
    **{"recordings": 1, "strikes": 1},
}
_DIAGNOSIS = {
    **{"transformer": "T1", "kind": "dga", "time": "2099-01-01T00:00:00", "source": "gas.csv"},
    **{"label": "D2", "dangerous": True, "summary": "Arcing"},
}


def event(event_id="ev-1", revision=1, **changes):
    return Event(id=event_id, revision=revision, **_EVENT | changes)


def diagnosis(diagnosis_id="d-1", revision=1, **changes):
    return Diagnosis(id=diagnosis_id, revision=revision, **_DIAGNOSIS | changes)
