"""All that the page can show of a day: alarms, verdicts, diagnoses and people's corrections."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np

from gridsieve.config.topology import Indicator, Topology
from gridsieve.dashboard.table import Rows, VerdictTable
from gridsieve.formats.corrections import Correction
from gridsieve.streams.results import Caveat, Result, reason_head
from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis, Reading, Rejection, recency
from gridsieve.workers.messages import SEVERITIES, Event, Verdict
from gridsieve.workers.rescue import called_junk, is_rescued, rescued_id

MOST_RECORDINGS_OF_AN_ALARM = 500
_Json = dict[str, Any]
_UNANNOTATED: _Json = {"transformer": None, "dga": None, "pd": None}


class Day:
    """Messages may come in any order, and more than once. `changes_since` lets a page follow the alarms."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.table = VerdictTable()
        self.events: dict[str, Event] = {}
        """Merged and withdrawn ones too, so that a link to one can say what became of it."""
        self.diagnoses: dict[str, Diagnosis] = {}
        self.corrections: dict[str, Correction] = {}
        self.rejected: list[Rejection] = []
        self.warnings: list[Caveat] = []
        self.position = 0
        """Counts the changes to alarms."""
        self._annotations: dict[str, tuple[int, _Json]] = {}
        self._only_annotated: set[str] = set()
        self._changed: dict[str, int] = {}
        """Each alarm's last change, oldest first."""
        self._arrived_s: dict[str, float] = {}
        self._received_s: dict[str, float] = {}
        """Live, when each alarm was raised, last struck again or last grew worse, by Kafka's clock."""
        self._corrected: dict[str | None, dict[str, Correction]] = defaultdict(dict)
        self._bus_members: dict[str, str] = {}

    @classmethod
    def of(cls, result: Result) -> Self:
        day = cls(Topology(result.run.topology))
        day.table.upsert(result.verdicts)
        day.rejected, day.warnings = result.rejected, result.warnings
        for diagnosis in result.diagnoses:
            day.add_diagnosis(diagnosis)
        for event in result.events:
            day.add_annotated(event)
        return day

    def add_event(self, event: Event, arrived_s: float = 0) -> None:
        earlier = self.events.get(event.id)
        if earlier is None or event.id in self._only_annotated or event.revision > earlier.revision:
            if arrived_s and (event.id not in self._received_s or _is_news(event, earlier)):
                self._received_s[event.id] = arrived_s
            self._only_annotated.discard(event.id)
            self.events[event.id] = event
            self._touch(event.id, arrived_s)

    def add_annotated(self, event: AnnotatedEvent, arrived_s: float = 0) -> None:
        """The cleaner's own word on an alarm comes first, since the annotator may be behind or stopped."""
        if event.id in self._annotations and event.revision < self._annotations[event.id][0]:
            return
        readings = {"dga": self._by_id(event.dga), "pd": self._by_id(event.pd)}
        self._annotations[event.id] = event.revision, {"transformer": event.transformer} | readings
        if event.id not in self.events or event.id in self._only_annotated:
            self._only_annotated.add(event.id)
            self.events[event.id] = Event(*(getattr(event, name) for name in Event.__struct_fields__))
        self._touch(event.id, arrived_s)

    def add_diagnosis(self, diagnosis: Diagnosis) -> None:
        earlier = self.diagnoses.get(diagnosis.id)
        if earlier is None or diagnosis.revision > earlier.revision:
            self.diagnoses[diagnosis.id] = diagnosis

    def add_correction(self, correction: Correction) -> None:
        if earlier := self.corrections.get(correction.id):
            if correction.revision < earlier.revision:
                return
            del self._corrected[earlier.event][earlier.id]
        self.corrections[correction.id] = self._corrected[correction.event][correction.id] = correction
        if correction.event in self.events:
            self._touch(correction.event, 0)

    def expire(self, before_s: float, most_recordings: int) -> None:
        """Forgets what last changed before then, and all but each transformer's latest diagnoses."""
        arrived = self.table["arrived_s"]
        kept = arrived >= before_s
        kept[np.argsort(arrived, kind="stable")[:-most_recordings]] = False
        if not kept.all():
            self.table.keep_only(kept)
        for event_id in [one for one, arrived_s in self._arrived_s.items() if arrived_s < before_s]:
            for store in (self.events, self._annotations, self._changed, self._arrived_s, self._received_s):
                store.pop(event_id, None)
            self._only_annotated.discard(event_id)
        wanted = {one.id for one in self.latest_diagnoses()}
        wanted.update(*(diagnoses_named(annotation) for _, annotation in self._annotations.values()))
        self.diagnoses = {key: one for key, one in self.diagnoses.items() if key in wanted}

    def active(self) -> list[Event]:
        return [event for event in self.events.values() if event.status == "active"]

    def changes_since(self, position: int) -> list[_Json]:
        changed = []
        for event_id in reversed(self._changed):
            if self._changed[event_id] <= position:
                break
            changed.append(self.alarm(event_id))
        return changed

    @property
    def oldest_position(self) -> int:
        """Alarms whose last change is before this have expired."""
        return next(iter(self._changed.values()), self.position + 1)

    def alarm(self, event_id: str) -> _Json:
        """The event with what the list shows beside it. Its diagnoses and its bus are named, not included."""
        event, (_, annotation) = self.events[event_id], self._annotations.get(event_id, (0, _UNANNOTATED))
        return {
            **msgspec.structs.asdict(event),
            **annotation,
            "position": self._changed[event_id],
            "received_s": self._received_s.get(event_id),
            "bus_key": self._bus_key(event),
            "rescued": is_rescued(event),
            "called_junk": called_junk(event, self._corrected.get(event_id, {}).values()),
            "dangerous": any(self.diagnoses[one].dangerous for one in diagnoses_named(annotation)),
        }

    def recordings_of(self, event_id: str) -> _Json:
        """The representative first, then in time order."""
        rows = self.table.of_event(event_id)
        if not len(rows):
            rows = self.table.rows_of(one for one in self.corrections if rescued_id(one) == event_id)
        rows = rows[np.lexsort((self.table["time"][rows], self.table["verdict"][rows]))]
        return {"total": len(rows), "rows": self.recordings(rows[:MOST_RECORDINGS_OF_AN_ALARM])}

    def recordings(self, rows: Rows) -> list[_Json]:
        return [self._recording(verdict) for verdict in self.table.verdicts(rows)]

    def recording(self, recording_id: str) -> _Json | None:
        return next(iter(self.recordings(self.table.rows_of([recording_id]))), None)

    def bus(self, key: str) -> list[Indicator] | None:
        return list(self.topology.bus_of(self._bus_members[key])) if key in self._bus_members else None

    def latest_diagnoses(self) -> list[Diagnosis]:
        in_order = sorted(self.diagnoses.values(), key=recency)
        return list({(one.transformer, one.kind): one for one in in_order}.values())

    def _recording(self, verdict: Verdict) -> _Json:
        shown = ("id", "source", "verdict", "reason", "event", "device", "station", "time", "place")
        row = {name: getattr(verdict, name) for name in shown} | {"head": reason_head(verdict.reason)}
        if (correction := self.corrections.get(verdict.id)) and correction.label:
            rescued = rescued_id(verdict.id) if correction.label == "fault" and not verdict.event else None
            row["correction"] = {"label": correction.label, "note": correction.note, "alarm": rescued}
        return row

    def _bus_key(self, event: Event) -> str | None:
        for device in event.devices:
            if indicator := self.topology.find(device):
                key = self.topology.bus_key(indicator)
                self._bus_members[key] = indicator.device
                return key
        return None

    def _by_id(self, reading: Reading) -> _Json:
        named: _Json = msgspec.structs.asdict(reading)
        for name in ("latest", "follow_up"):
            if diagnosis := named[name]:
                self.add_diagnosis(diagnosis)
                named[name] = diagnosis.id
        return named

    def _touch(self, event_id: str, arrived_s: float) -> None:
        """A correction is no arrival. It moves the alarm to the end all the same, so that pages fetch it."""
        self.position += 1
        self._changed.pop(event_id, None)
        self._changed[event_id] = self.position
        self._arrived_s[event_id] = max(arrived_s, self._arrived_s.get(event_id, 0))


def _is_news(event: Event, earlier: Event | None) -> bool:
    if earlier is None or earlier.status != "active":
        return True
    return event.strikes > earlier.strikes or SEVERITIES.index(event.severity) > SEVERITIES.index(
        earlier.severity
    )


def diagnoses_named(alarm: _Json) -> Iterable[str]:
    readings = filter(None, (alarm["dga"], alarm["pd"]))
    return [one for reading in readings for one in (reading["latest"], reading["follow_up"]) if one]
