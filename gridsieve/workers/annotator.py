"""The annotator stage: events and diagnoses in, annotated events out.

An event's readings are worked out afresh from its transformer's whole history whenever either changes,
and published if they differ. So the final result does not depend on the order of arrival.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import MappingProxyType

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from gridsieve.config.settings import DiagnosisSettings
from gridsieve.config.topology import Topology, name_key
from gridsieve.workers.diagnoses import DAY_US, AnnotatedEvent, Diagnosis, Kind, Reading, time_us
from gridsieve.workers.history import History, Ledger
from gridsieve.workers.messages import Event
from gridsieve.workers.transformers import Transformers

_UPLOAD_DELAY_US = DAY_US
"""How long before it was received a fault may have struck, where no clock tells."""
_NEWEST_KEPT = 20
_NOTABLE_PPM = {"C2H2": 0.5, "H2": 10, "C2H4": 5, "CH4": 5, "C2H6": 5, "CO": 100, "CO2": 1000}
_NOTABLE_SHARE = 0.2
"""A gas must move by this and by `_NOTABLE_PPM` to be named: labs differ by about 15%."""


class _Known(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An event, and the revision and digest of what was last published for it."""

    event: Event
    touched_us: int
    revision: int = 0
    digest: bytes = b""


class Annotator:
    def __init__(
        self,
        settings: DiagnosisSettings,
        topology: Topology,
        stored: Mapping[str, bytes] = MappingProxyType({}),
    ) -> None:
        """Given what an earlier annotator `stored`, it carries on where that one stopped."""
        self._transformers = Transformers(topology)
        self._stale_s = {"dga": 86_400 * settings.dga_stale_days, "pd": 86_400 * settings.pd_stale_days}
        self._follow_up_us = round(settings.follow_up_days * DAY_US)
        self._history, self._events = History(stored), Ledger(_Known, "event:", stored)
        self._fed: dict[str, set[str]] = defaultdict(set)
        """The ids of the events that each transformer has fed."""
        for known in self._events.entries.values():
            self._file(known.event)

    def step(
        self, events: Iterable[Event], diagnoses: Iterable[Diagnosis], now_us: int = 0
    ) -> list[AnnotatedEvent]:
        """What is new or has changed. A revision that is given again, or after a later one, changes nothing.

        `now_us` only stamps what is remembered, for `expire`.
        """
        diagnosed = set()
        for diagnosis in diagnoses:
            earlier = self._history.get(diagnosis.id)
            if earlier is None or (diagnosis.revision >= earlier.revision and diagnosis != earlier):
                self._history.put(diagnosis, now_us)
                diagnosed.add(diagnosis.transformer)
        fed = (key for name in diagnosed for key in self._fed.get(name_key(name), ()))
        touched = {key for key in fed if self._events.entries[key].event.status == "active"}
        for event in events:
            known = self._events.entries.get(event.id)
            if known is None or (event.revision >= known.event.revision and event != known.event):
                self._remember(event, known, now_us)
                touched.add(event.id)
        # An alarm goes before any that was merged into it, so that the fault is never without one.
        revised = filter(None, map(self._revise, sorted(touched)))
        return sorted(revised, key=lambda event: (event.status != "active", event.time))

    def expire(self, before_us: int) -> None:
        """Forgets the diagnoses last touched before then, but for the newest and those that events carry.

        Events are kept longer, by the days in which a follow-up can be taken, and as many for the lab.
        """
        pinned: set[str] = set()
        for key, known in list(self._events.entries.items()):
            if known.touched_us < before_us - 2 * self._follow_up_us:
                self._unfile(known.event)
                self._events.drop(key)
            else:
                event = self._annotate(known.event)
                carried = (event.dga.latest, event.dga.follow_up, event.pd.latest, event.pd.follow_up)
                pinned.update(one.id for one in carried if one)
        self._history.expire(before_us, _NEWEST_KEPT, pinned)

    def take_changes(self) -> dict[str, bytes | None]:
        return self._history.ledger.take_changes() | self._events.take_changes()

    def _remember(self, event: Event, known: _Known | None, now_us: int) -> None:
        if known:
            self._unfile(known.event)
        self._file(event)
        self._events.put(
            event.id, replace(known, event=event, touched_us=now_us) if known else _Known(event, now_us)
        )

    def _file(self, event: Event) -> None:
        if transformer := self._transformers.of(event):
            self._fed[name_key(transformer)].add(event.id)

    def _unfile(self, event: Event) -> None:
        if transformer := self._transformers.of(event):
            self._fed[name_key(transformer)].discard(event.id)

    def _revise(self, event_id: str) -> AnnotatedEvent | None:
        """A follow-up counts as a revision, so a replay numbers them as a live feed would."""
        known = self._events.entries[event_id]
        event = self._annotate(known.event)
        digest = xxh3_64_digest(msgspec.msgpack.encode(event))
        if digest == known.digest:
            return None
        follow_ups = sum(reading.follow_up is not None for reading in (event.dga, event.pd))
        revision = max(known.revision + 1, event.revision + follow_ups)
        self._events.put(event_id, replace(known, revision=revision, digest=digest))
        return replace(event, revision=revision)

    def _annotate(self, event: Event) -> AnnotatedEvent:
        if (transformer := self._transformers.of(event)) is None:
            return AnnotatedEvent.of(event)
        dga, pd = self._reading("dga", transformer, event), self._reading("pd", transformer, event)
        return replace(AnnotatedEvent.of(event), transformer=transformer, dga=dga, pd=pd)

    def _reading(self, kind: Kind, transformer: str, event: Event) -> Reading:
        """Only what was certainly taken before the fault is `latest`. What may have been is a follow-up."""
        history, fault_us = self._history.of(kind, transformer), time_us(event.time)
        earliest_us = fault_us - event.clock_unset * _UPLOAD_DELAY_US
        until_us = time_us(event.last_time) + self._follow_up_us
        before, beyond = (
            bisect_right(history, limit_us, key=lambda taken: taken.end_us)
            for limit_us in (earliest_us, until_us + DAY_US)
        )
        reading = Reading()
        if before:
            age_s = (fault_us - history[before - 1].start_us) / 1e6
            state = "current" if age_s <= self._stale_s[kind] else "stale"
            reading = replace(reading, state=state, latest=history[before - 1].diagnosis, age_s=age_s)
        if after := [taken for taken in history[before:beyond] if taken.start_us <= until_us]:
            taken = max(reversed(after), key=lambda taken: taken.diagnosis.dangerous)
            doubt = " It may have been taken before the fault." if taken.start_us <= fault_us else ""
            change = _change(reading.latest, taken.diagnosis) + doubt
            reading = replace(reading, follow_up=taken.diagnosis, change=change)
        return reading


def _change(before: Diagnosis | None, after: Diagnosis) -> str:
    if before is None:
        return f"{after.label}, with nothing earlier to compare."
    parts = [f"Still {after.label}" if after.label == before.label else f"{before.label} → {after.label}"]
    if after.dangerous != before.dangerous:
        parts.append("now dangerous" if after.dangerous else "no longer dangerous")
    moved = [
        f"{gas} {old:g} → {new:g} ppm"
        for gas, least in _NOTABLE_PPM.items()
        if (old := before.gases.get(gas)) is not None
        and (new := after.gases.get(gas)) is not None
        and abs(new - old) >= max(least, _NOTABLE_SHARE * old)
    ]
    if after.kind == "dga":
        parts.append(", ".join(moved) or "no gas has moved much")
    return "; ".join(parts) + "."
