"""The cleaner stage: features in, verdicts and events out.

Whenever a recording joins an episode, the episode comes out just as if it were resolved afresh, and only the
differences are published, as revisions. So the final result depends on which recordings came, and not on
their order or on how they were batched.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Indicator, Topology
from gridsieve.workers import alarms, clocks
from gridsieve.workers.episode import Episode
from gridsieve.workers.linking import Fault, may_prove_one
from gridsieve.workers.memory import Memory
from gridsieve.workers.messages import Event, Features, Outcome, Verdict, iso_time
from gridsieve.workers.pool import Pool
from gridsieve.workers.strikes import Heard
from gridsieve.workers.tally import Report
from gridsieve.workers.timeline import in_time

_Ruling = tuple[Outcome, str, str | None]
"""A verdict, its reason and its event."""


@dataclass(slots=True)
class Output:
    verdicts: list[Verdict] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


class Cleaner:
    def __init__(
        self, settings: CleanerSettings, topology: Topology, memory: Memory | None = None, hold_s: float = 0
    ) -> None:
        """Given the `memory` of an earlier cleaner, it carries on where that one stopped.

        The first recording of a restrike seldom shows that it is one. So an alarm that may prove to be
        one already announced, or mere switching, is held back for up to `hold_s`,
        while the neighbours' recordings come in.
        """
        self._hold_us = round(hold_s * 1e6)
        self._tolerance_us = round(settings.clock_tolerance_s * 1e6)
        self._window_us = max(self._tolerance_us, round(settings.restrike_window_s * 1e6))
        self._topology = topology
        self._pools: dict[str, Pool] = defaultdict(lambda: Pool(self._tolerance_us, self._window_us))
        self._situations: dict[str, tuple[frozenset[str], Sequence[Indicator]]] = {}
        self._heard: dict[str, Heard] = {}
        self.memory = memory or Memory()
        for features in self.memory.features():
            if heard := self._hear(features):
                self._admit(heard)
        for pool in self._pools.values():
            pool.changed_episodes()
        self._held_back = {heard for key, heard in self._heard.items() if not self.memory.verdict(key)}

    def is_due(self, now_us: int) -> bool:
        """Whether a step would release an alarm, even with no recordings."""
        return any(not self._is_fresh(heard, now_us) for heard in self._held_back)

    def _is_fresh(self, heard: Heard, now_us: int) -> bool:
        return now_us - self.memory.touched_us(heard.features.id) < self._hold_us

    def step(self, batch: Iterable[Features], now_us: int = 0) -> Output:
        """What is new or has changed. A recording that is given again changes nothing.

        `now_us` only times what is held back, and stamps what is remembered for `expire`.
        """
        output, touched = Output(), set()
        self.memory.now_us = now_us
        for features in batch:
            if features.id in self.memory:
                continue
            heard = self._hear(features)
            self.memory.note(features.id, features if heard else None)
            if heard and self._admit(heard):
                touched.add(features.origin.pool)
            elif features.finding is None:
                output.verdicts.append(_verdict(features, 1, ("unreadable", "", None)))
            elif heard:
                self._rule(heard, ("junk", features.finding.reason, None), output)
            else:
                output.verdicts.append(_verdict(features, 1, ("junk", features.finding.reason, None)))
        for heard in [heard for heard in self._held_back if not self._is_fresh(heard, now_us)]:
            self._held_back.discard(heard)
            self._pools[heard.features.origin.pool].revisit(heard)
            touched.add(heard.features.origin.pool)
        for pool in sorted(touched):
            self._resolve(self._pools[pool].changed_episodes(), output)
        return output

    def expire(self, before_us: int) -> None:
        """Forgets what was last touched before then."""
        for recording_id in self.memory.expire(before_us):
            if heard := self._heard.pop(recording_id, None):
                pool = heard.features.origin.pool
                self._held_back.discard(heard)
                self._pools[pool].forget(heard)
                if not self._pools[pool]:
                    del self._pools[pool]

    def _admit(self, heard: Heard) -> bool:
        self._heard[heard.features.id] = heard
        return self._pools[heard.features.origin.pool].add(heard)

    def _hear(self, features: Features) -> Heard | None:
        finding, time_us = features.finding, features.time_us
        if finding is None or finding.description is None or time_us is None:
            return None
        path, bus = self._situate(features.origin.device) if features.origin.bus else (frozenset(), ())
        clock_set = clocks.is_set(time_us)
        time_us = time_us if clock_set else features.received_us
        return Heard(features, finding.standing, finding.description, path, bus, time_us, clock_set)

    def _situate(self, device: str) -> tuple[frozenset[str], Sequence[Indicator]]:
        if device not in self._situations:
            path = self._topology.path(device)
            self._situations[device] = frozenset(path), self._topology.bus_of(device) if path else ()
        return self._situations[device]

    def _resolve(self, episodes: list[Episode], output: Output) -> None:
        faults: list[Fault] = []
        rulings: list[tuple[Heard, _Ruling]] = []
        for episode in episodes:
            dismissed, found = episode.resolve()
            faults += found
            for report in dismissed:
                rulings += _dismiss(report)

        live: set[str] = set()
        announced: list[Fault] = []
        members_of = cache(_members)
        for fault in sorted(faults, key=lambda one: not (one.event or self._earlier_ids(members_of(one)))):
            if not (event := self._standing_event(fault, live)):
                members = members_of(fault)
                if self._hold_us and self._holds_back(fault, members, announced):
                    continue
                event = self._publish(alarms.summarise(fault.tally, self._name(members, live)), output)
                rulings += _attribute(fault, event)
            announced.append(fault)
            live.add(event.id)

        successors: dict[str, str | None] = {}
        for heard, ruling in rulings:
            earlier = self._rule(heard, ruling, output)
            if earlier and earlier.event and earlier.event not in live:
                successors[earlier.event] = successors.get(earlier.event) or ruling[2]
        for event_id, successor in successors.items():
            status = "merged" if successor else "withdrawn"
            if event := self.memory.event(event_id):
                self._publish(replace(event, status=status, merged_into=successor), output)

    def _standing_event(self, fault: Fault, taken: set[str]) -> Event | None:
        """Its event, if that was published for just these strikes and nothing has become of it since."""
        event = fault.event
        if not event or event.id in taken or event.recordings != fault.tally.recordings:
            return None
        return event if event is self.memory.event(event.id) else None

    def _rule(self, heard: Heard, ruling: _Ruling, output: Output) -> Verdict | None:
        """Publishes the verdict if it is new, and returns the one that stood before."""
        self._held_back.discard(heard)
        earlier = self.memory.verdict(heard.features.id)
        verdict = _verdict(heard.features, earlier.revision if earlier else 0, ruling)
        if verdict != earlier:
            output.verdicts.append(replace(verdict, revision=verdict.revision + 1))
            self.memory.keep_verdict(output.verdicts[-1])
        return earlier

    def _holds_back(self, fault: Fault, members: list[Heard], announced: list[Fault]) -> bool:
        """Only with a recording that has no verdict yet: after a restart, that marks it unfinished."""
        waiting = [heard for heard in members if not self.memory.verdict(heard.features.id)]
        if (
            not waiting
            or self._earlier_ids(members)
            or not all(self._is_fresh(one, self.memory.now_us) for one in waiting)
        ):
            return False
        switching = all(heard.seen.like_switching for heard in members)
        if not switching and not any(may_prove_one(fault, other, self._window_us) for other in announced):
            return False
        self._held_back.update(waiting)
        return True

    def _earlier_ids(self, members: list[Heard]) -> list[str]:
        verdicts = (self.memory.verdict(heard.features.id) for heard in members)
        return [verdict.event for verdict in verdicts if verdict and verdict.event]

    def _name(self, members: list[Heard], taken: set[str]) -> str:
        """A fault keeps the id that it was first announced under. A new one takes its first recording's."""
        for event_id in self._earlier_ids(members):
            if event_id not in taken:
                return event_id
        event_id = f"ev-{members[0].features.id[:12]}"
        while event_id in taken or self.memory.event(event_id):
            event_id += "x"
        return event_id

    def _publish(self, event: Event, output: Output) -> Event:
        """Returns it as it now stands.

        Each recording counts as a revision, so a replay numbers them as a live feed would.
        """
        earlier = self.memory.event(event.id)
        revision = earlier.revision if earlier else 0
        if earlier and replace(event, revision=revision) == earlier:
            return earlier
        output.events.append(replace(event, revision=max(revision + 1, event.recordings)))
        self.memory.keep_event(output.events[-1])
        return output.events[-1]


def _members(fault: Fault) -> list[Heard]:
    """In time order. Of those whose verdicts are known to name one event, the earliest stands for all."""
    members: list[Heard] = []
    for stage in fault.backwards():
        if stage.event:
            members.append(stage.tally.earliest)
            break
        report = stage.report
        members += [report.earliest] if report.ruled else [heard for same in report.uploads for heard in same]
    return sorted(members, key=in_time)


def _dismiss(report: Report) -> Iterator[tuple[Heard, _Ruling]]:
    for same in report.uploads:
        own = _own_reason(same[0])
        shared = "a grid event but no fault: a neighbour saw the switching that caused it"
        ruling: _Ruling = (
            ("junk", own, None)
            if report.strike.standing == "suspect"
            else ("disturbance", own if same[0].standing == "disturbance" else shared, None)
        )
        yield from ((heard, ruling) for heard in same)


def _attribute(fault: Fault, event: Event) -> list[tuple[Heard, _Ruling]]:
    """The rulings that may have changed. Marks the fault and its strikes as ruled on."""
    reports: list[Report] = []
    for stage in fault.backwards():
        if stage.event and stage.event.id == event.id:
            reports += stage.tally.contenders
            break
        stage.event = event
        reports.append(stage.report)
    fault.event = event

    rulings: list[tuple[Heard, _Ruling]] = []
    worst = fault.tally.worst
    for report in reversed(reports):
        if report.ruled != (event.id, report is worst):
            report.ruled = event.id, report is worst
            for original, *copies in report.uploads:
                rulings.append((original, (*_part(original, report, worst), event.id)))
                for copy in copies:
                    rulings.append((copy, ("duplicate", "the same recording, uploaded again", event.id)))
    return rulings


def _part(heard: Heard, report: Report, worst: Report) -> tuple[Outcome, str]:
    if report is not worst:
        return "duplicate", "the same fault, heard again on the same phases or line"
    if heard is not worst.strike.peak:
        return "duplicate", "the same fault, heard at the same moment"
    if heard.standing == "suspect":
        return "representative", "alone it looks like junk, but a neighbour heard the same"
    return "representative", _own_reason(heard)


def _own_reason(heard: Heard) -> str:
    return heard.features.finding.reason if heard.features.finding else ""


def _verdict(features: Features, revision: int, ruling: _Ruling) -> Verdict:
    outcome, reason, event_id = ruling
    return Verdict(
        id=features.id,
        revision=revision,
        source=features.source,
        verdict=outcome,
        reason="; ".join(filter(None, (reason, *features.notes))),
        event=event_id,
        device=features.origin.device,
        station=features.origin.station,
        time=None if features.time_us is None else iso_time(features.time_us),
        bus=features.origin.bus,
        place=features.finding.place if features.finding else (),
        stored_at=features.stored_at,
    )
