"""Joins strikes into faults. Two strikes are one fault only on evidence; in doubt they are two alarms."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Self

from gridsieve.models.waveform import faults
from gridsieve.workers.locator import TWO_PLACES, Votes, agreement
from gridsieve.workers.messages import Event
from gridsieve.workers.moments import INSTANT_US, namesakes
from gridsieve.workers.strikes import Strike, Whereabouts, nested
from gridsieve.workers.tally import Report, Tally

_RECENT_STRIKES = 12
_SAME_RESPONSE = 1.0
"""A factor of e, as the responses are logarithms."""
_SAME_WITNESSES = 1 / 3
_SAME_PLACE = 3.0
"""The odds by which the locator must favour one place over two."""
_BURNING_US = 60_000_000
"""An arc that is still burning triggers its indicators again within this time."""

_Tie = tuple[int, int]


@dataclass(frozen=True)
class _Trail:
    """All that is known of a fault when a strike is tried against it. Equal trails give equal ties."""

    latest: tuple[Strike, ...] = ()
    whereabouts: Whereabouts = field(default_factory=Whereabouts, hash=False)
    devices: frozenset[str] = frozenset()
    labels: frozenset[tuple[int, int]] = frozenset()

    def then(self, report: Report) -> "_Trail":
        strike, whereabouts = report.strike, Whereabouts()
        whereabouts.add(self.whereabouts)
        whereabouts.add(strike.whereabouts)
        # A vague strike says nothing reliable, and must not open the fault to others that resemble it.
        labels = self.labels if self.latest and report.vague else self.labels | {(strike.kind, strike.phases)}
        return _Trail(
            (*self.latest, strike)[-_RECENT_STRIKES:], whereabouts, self.devices | strike.devices, labels
        )

    @cached_property
    def votes(self) -> Votes:
        return Votes(heard for strike in self.latest for heard in strike.members)


class Fault:
    """A fault as it stood after one of its strikes. The next strike makes a new one, and this stays."""

    def __init__(self, report: Report, before: Self | None) -> None:
        self.report, self.before = report, before
        self.opener: Report = before.opener if before else report
        self.trail: _Trail = (before.trail if before else _Trail()).then(report)
        self.tally: Tally = Tally(report, before.tally if before else None)
        self.event: Event | None = None
        """Set by the cleaner once all the verdicts up to this strike name that event."""

    def backwards(self) -> Iterator[Self]:
        """As it stood after each strike, from the last to the first."""
        fault: Self | None = self
        while fault:
            yield fault
            fault = fault.before


def may_prove_one(fault: Fault, other: Fault, window_us: int) -> bool:
    """Whether to wait for more recordings, which could yet show the two to be one fault."""
    if (
        fault.opener.strike.time_us > other.tally.last_us + window_us
        or other.opener.strike.time_us > fault.tally.last_us + window_us
    ):
        return False
    if fault.trail.whereabouts.contradicts(other.trail.whereabouts):
        return False
    # What is plainly worse cannot wait, be it the same fault or not.
    worse = [
        one
        for one in (stage.report.strike for stage in fault.backwards())
        if not one.vague and (one.kind == faults.SUPPLY_LOST or one.kind > faults.EARTH)
    ]
    labels = other.trail.labels
    if any(all(one.kind > kind or kind == faults.EARTH for kind, _ in labels) for one in worse):
        return False
    vague = fault.tally.vague or other.tally.vague
    return vague or any(nested(ours, theirs) for _, ours in fault.trail.labels for _, theirs in labels)


@dataclass(slots=True)
class _Turn:
    """A strike's place in the order of linking, and what came of it."""

    order: tuple[int, str]
    report: Report
    ties: dict[_Trail, _Tie | None] = field(default_factory=dict)
    fault: Fault | None = None
    recent: list[Fault] = field(default_factory=list)
    """The faults that the next strike may join."""


class Linker:
    """Links strikes in turn, and after a change carries on from the first turn that it affects."""

    def __init__(self, tolerance_us: int, window_us: int) -> None:
        self._tolerance_us, self._window_us = tolerance_us, window_us
        self._turns: list[_Turn] = []
        self._faults: dict[Report, Fault] = {}

    def update(self, gone: set[Report], new: list[Report]) -> list[Fault]:
        """All the faults, in the order that they began. One that has not changed is the same object."""
        if gone or new:
            order = attrgetter("order")
            start = bisect_left(self._turns, min(map(self._order, [*gone, *new])), key=order)
            turns = [_Turn(self._order(report), report) for report in new]
            turns += (turn for turn in self._take_back(start) if turn.report not in gone)
            for turn in sorted(turns, key=order):
                self._link(turn)
        return list(self._faults.values())

    def _order(self, report: Report) -> tuple[int, str]:
        """A strike that few heard waits, so that it can join one that many heard a moment later."""
        strike = report.strike
        wait_us = self._tolerance_us if report.vague else self._tolerance_us // (1 + len(strike.members))
        return strike.time_us + wait_us, strike.peak.features.id

    def _take_back(self, start: int) -> list[_Turn]:
        turns = self._turns[start:]
        del self._turns[start:]
        for turn in reversed(turns):
            if turn.fault and turn.fault.before:
                self._faults[turn.fault.opener] = turn.fault.before
            else:
                del self._faults[turn.report]
        return turns

    def _link(self, turn: _Turn) -> None:
        report, known = turn.report, turn.ties
        since_us = report.strike.time_us - self._window_us - self._tolerance_us
        recent = (
            [one for one in self._turns[-1].recent if one.tally.last_us >= since_us] if self._turns else []
        )
        turn.ties, strongest, before = {}, None, None
        for fault in recent:
            trail = fault.trail
            tie = known[trail] if trail in known else _tie(report, trail, self._tolerance_us, self._window_us)
            turn.ties[trail] = tie
            if tie and (not strongest or tie > strongest):
                strongest, before = tie, fault
        if not turn.fault or turn.fault.before is not before:
            turn.fault = Fault(report, before)
        turn.recent = (
            [turn.fault if one is before else one for one in recent] if before else [*recent, turn.fault]
        )
        self._faults[turn.fault.opener] = turn.fault
        self._turns.append(turn)


def _tie(report: Report, fault: _Trail, tolerance_us: int, window_us: int) -> _Tie | None:
    """How strongly the strike belongs to the fault, to choose between faults. None if it does not."""
    strike, others = report.strike, fault.latest
    gap_us = min(abs(strike.time_us - other.time_us) for other in others)
    if gap_us > window_us or fault.whereabouts.contradicts(strike.whereabouts):
        return None
    clocks_set = strike.peak.clock_set and others[-1].peak.clock_set
    if not clocks_set and not _same_unset_clock(strike, others[-1], window_us):
        return None
    if strike.devices.isdisjoint(fault.devices) and any(namesakes(strike, other) for other in others):
        return None

    most = max(len(other.devices) for other in others)
    main = [other for other in others if 2 * len(other.devices) >= most]
    witnessed = [other for other in main if _overlap(strike, other) >= _SAME_WITNESSES]
    same_label = (strike.kind, strike.phases) in fault.labels
    related = [kind for kind, phases in fault.labels if nested(phases, strike.phases)]
    earthed = any(kind == faults.EARTH for kind, _ in fault.labels)
    burning = strike.underway and strike.kind == faults.EARTH and earthed
    shared = not strike.devices.isdisjoint(fault.devices)
    alone = len(fault.devices) == 1 and strike.devices == fault.devices
    stray = gap_us <= tolerance_us and 2 * len(strike.devices) < most
    spread = related and strike.kind >= faults.TWO_PHASE_EARTH and strike.persistence > faults.SUB_CYCLE
    odds = agreement(report.votes, fault.votes) if same_label or spread else 1
    if odds < TWO_PLACES and gap_us > INSTANT_US:
        return None
    same_place = odds >= _SAME_PLACE

    evidence = (
        # The same devices point to it.
        related and not strike.whereabouts.beyond.isdisjoint(fault.whereabouts.beyond),
        same_label and same_place,
        # It began before the recording did, so it is the fault that began earlier.
        burning and same_label,
        burning and (alone or (gap_us <= _BURNING_US and (witnessed or faults.EARTH in related))),
        alone and strike.vague and gap_us <= _BURNING_US and any(other.underway for other in others),
        # With no word on where it is, a fault that strikes again is known by who hears it, and how strongly.
        same_label and any(_same_responses(strike, other) for other in witnessed),
        same_label and alone,
        # An earth fault strains the other phases until they too break down.
        spread
        and (same_place or not strike.on_known_bus)
        and any(one.kind == faults.EARTH for one in witnessed),
        # Clock errors scatter the recordings of strikes that are only seconds apart.
        same_label and strike.on_known_bus and 2 * gap_us < tolerance_us and (stray or shared),
        stray and (same_label or not strike.distinct) and (strike.blurred or (strike.vague and related)),
    )
    for weakness, holds in enumerate(evidence):
        if holds:
            return -weakness, -gap_us
    return None


def _overlap(strike: Strike, other: Strike) -> float:
    return len(strike.devices & other.devices) / len(strike.devices | other.devices)


def _same_responses(strike: Strike, other: Strike) -> bool:
    """A fault somewhere else would send a quite different current through some device."""
    earlier = {heard.device: heard.seen for heard in other.members}
    for heard in strike.members:
        if before := earlier.get(heard.device):
            voltage, current = (abs(a - b) for a, b in zip(heard.seen.response, before.response, strict=True))
            flawed = heard.seen.flawed or before.flawed
            if current > 1.5 * _SAME_RESPONSE if flawed else max(voltage, current) > _SAME_RESPONSE:
                return False
    return True


def _same_unset_clock(strike: Strike, other: Strike, window_us: int) -> bool:
    """A clock that was never set still tells how far apart its own recordings are, unless it has stopped."""
    apart_us = abs((strike.peak.features.time_us or 0) - (other.peak.features.time_us or 0))
    return strike.devices == other.devices and 100_000 < apart_us <= window_us
