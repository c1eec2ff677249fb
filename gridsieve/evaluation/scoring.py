"""Compares a cleaned day with what really happened."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gridsieve.config.topology import Topology
from gridsieve.formats.labels import Truth, read_labels
from gridsieve.streams.results import Result
from gridsieve.workers.messages import Event


@dataclass(slots=True)
class Score:
    """An alarm belongs to the fault that has the most recordings in it."""

    faults: int = 0
    alarms: int = 0
    missed: list[str] = field(default_factory=list)
    """Faults with no recording in any alarm."""
    merged: list[str] = field(default_factory=list)
    """Faults whose recordings are only in other faults' alarms."""
    split: list[str] = field(default_factory=list)
    """Faults with more than one alarm."""
    false_alarms: list[str] = field(default_factory=list)
    """Alarms that hold no recording of a fault."""
    fault_recordings: int = 0
    dropped: list[str] = field(default_factory=list)
    """Recordings of faults that are in no alarm."""
    misfiled: list[str] = field(default_factory=list)
    """Recordings of faults that are in another fault's alarm."""
    disturbance_recordings: int = 0
    disturbances_dropped: int = 0
    """Recordings of disturbances that were taken for junk."""
    junk_recordings: int = 0
    junk_kept: list[str] = field(default_factory=list)
    """Junk with any verdict but `junk` or `unreadable`."""
    named: int = 0
    """Faults with an alarm whose true kind is known."""
    named_right: int = 0
    """Of those, the ones with the right kind and phases."""
    timed: int = 0
    timed_right: int = 0
    """Likewise for persistence."""
    placed: int = 0
    """Faults with an alarm whose true section is known."""
    placed_right: int = 0
    """The alarm's section holds the fault."""
    placed_exactly: int = 0
    """It is also as narrow as the indicators allow."""
    placed_wrong: list[str] = field(default_factory=list)
    witnessed: int = 0
    """Of `placed`, the faults that some indicator on their path recorded."""
    witnessed_right: int = 0

    def figures(self) -> dict[str, float | None]:
        real = self.fault_recordings + self.disturbance_recordings
        return {
            "faults": self.faults,
            "alarms": self.alarms,
            "missed": len(self.missed),
            "merged": len(self.merged),
            "split_percent": _percent(len(self.split), self.faults),
            "false_alarms_per_100_faults": _percent(len(self.false_alarms), self.faults),
            "junk_removed_percent": _percent(
                self.junk_recordings - len(self.junk_kept), self.junk_recordings
            ),
            "real_dropped_percent": _percent(len(self.dropped) + self.disturbances_dropped, real),
            "fault_recordings_dropped_percent": _percent(len(self.dropped), self.fault_recordings),
            "misfiled_percent": _percent(len(self.misfiled), self.fault_recordings),
            "kind_and_phases_right_percent": _percent(self.named_right, self.named),
            "persistence_right_percent": _percent(self.timed_right, self.timed),
            "section_right_percent": _percent(self.placed_right, self.placed),
            "section_wrong_percent": _percent(len(self.placed_wrong), self.placed),
            "section_exact_percent": _percent(self.placed_exactly, self.placed),
            "section_right_if_witnessed_percent": _percent(self.witnessed_right, self.witnessed),
        }


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def score(result: Result, truths: Mapping[str, Truth], topology: Topology | None = None) -> Score:
    """Recordings with no label count for nothing. A fault recording with no event is a fault of its own."""
    total = Score()
    in_alarm: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    truth_of: dict[str, Truth] = {}
    witnesses: dict[str, set[str]] = defaultdict(set)
    labelled_alarms = set()
    for verdict in result.verdicts:
        if (truth := truths.get(verdict.source)) is None:
            continue
        labelled_alarms.add(verdict.event)
        removed = verdict.verdict in ("junk", "unreadable")
        if truth.label == "junk":
            total.junk_recordings += 1
            if not removed:
                total.junk_kept.append(verdict.source)
        elif truth.label == "disturbance":
            total.disturbance_recordings += 1
            total.disturbances_dropped += removed
        else:
            fault = truth.event or verdict.source
            truth_of[fault] = truth
            witnesses[fault].add(verdict.device)
            total.fault_recordings += 1
            if verdict.event:
                in_alarm[verdict.event][fault].append(verdict.source)
            else:
                total.dropped.append(verdict.source)

    owned: Counter[str] = Counter()
    main: dict[str, Event] = {}
    for event in result.events:
        if event.id not in labelled_alarms:
            continue
        total.alarms += 1
        if not (held := in_alarm[event.id]):
            total.false_alarms.append(event.id)
            continue
        owner = max(held, key=lambda fault: len(held[fault]))
        total.misfiled += [source for fault, sources in held.items() if fault != owner for source in sources]
        owned[owner] += 1
        if owned[owner] == 1 or len(held[owner]) > len(in_alarm[main[owner].id][owner]):
            main[owner] = event
    # Of a split fault's alarms, the one with the most recordings is judged.
    for fault, alarm in main.items():
        _score_naming(total, alarm, truth_of[fault])
        if topology and topology.find(truth_of[fault].section_after):
            _score_section(total, fault, alarm, truth_of[fault].section_after, witnesses[fault], topology)

    heard = {fault for held in in_alarm.values() for fault in held}
    total.faults = len(truth_of)
    total.missed = sorted(truth_of.keys() - heard)
    total.merged = sorted(heard - owned.keys())
    total.split = sorted(fault for fault, alarms in owned.items() if alarms > 1)
    return total


def _score_naming(total: Score, event: Event, truth: Truth) -> None:
    if truth.kind:
        total.named += 1
        total.named_right += (event.kind, set(event.phases)) == (truth.kind, set(truth.phases))
    if truth.persistence:
        total.timed += 1
        total.timed_right += event.persistence == truth.persistence


def _score_section(
    total: Score, fault: str, event: Event, after: str, witnesses: set[str], topology: Topology
) -> None:
    path, section = topology.path(after), event.section
    witnessed = not witnesses.isdisjoint(path)
    total.placed += 1
    total.witnessed += witnessed
    if section and section.after in path and set(path).isdisjoint(section.before):
        following = {one.device for one in topology.bus_of(after) if one.parent == path[0]}
        total.placed_right += 1
        total.witnessed_right += witnessed
        total.placed_exactly += section.after == path[0] and set(section.before) == following
    elif section:
        total.placed_wrong.append(fault)


def score_against(result: Result, labels: Path, topology: Path | None = None) -> Score:
    truths = read_labels(labels, [verdict.source for verdict in result.verdicts])
    return score(result, truths, Topology.load(topology) if topology else None)
