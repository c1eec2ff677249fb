"""Joins strikes into faults. Two strikes are one fault only on evidence; in doubt they are two alarms."""

from collections.abc import Iterable

from gridsieve.models.waveform import faults
from gridsieve.workers.moments import namesakes
from gridsieve.workers.strikes import Strike, Whereabouts, nested

_RECENT_STRIKES = 12
_SAME_RESPONSE = 1.0


class Fault:
    """The strikes of one fault."""

    def __init__(self, strike: Strike) -> None:
        self.strikes: list[Strike] = []
        self.whereabouts = Whereabouts()
        self.devices: set[str] = set()
        self.labels: set[tuple[int, int]] = set()
        self.last_us = strike.time_us
        self.add(strike)

    def add(self, strike: Strike) -> None:
        # A vague strike says nothing reliable, and must not open the fault to others that resemble it.
        if not (self.strikes and strike.vague):
            self.labels.add((strike.kind, strike.phases))
        self.whereabouts.add(strike.whereabouts)
        self.strikes.append(strike)
        self.devices |= strike.devices
        self.last_us = max(self.last_us, strike.time_us)


def link(strikes: Iterable[Strike], tolerance_us: int, window_us: int) -> list[Fault]:
    """The faults that the strikes belong to."""

    def turn(strike: Strike) -> tuple[int, str]:
        """A strike that few heard waits, so that it can join one that many heard a moment later."""
        return strike.time_us + tolerance_us // (
            1 if strike.vague else 1 + len(strike.members)
        ), strike.peak.features.id

    found: list[Fault] = []
    recent: list[Fault] = []
    for strike in sorted(strikes, key=turn):
        recent = [fault for fault in recent if strike.time_us - fault.last_us <= window_us + tolerance_us]
        ties = [(tie, fault) for fault in recent if (tie := _tie(strike, fault, tolerance_us, window_us))]
        if ties:
            max(ties, key=lambda pair: pair[0])[1].add(strike)
        else:
            recent.append(Fault(strike))
            found.append(recent[-1])
    return found


def _tie(strike: Strike, fault: Fault, tolerance_us: int, window_us: int) -> tuple[int, int] | None:
    """How strongly the strike belongs to the fault, to choose between faults. None if it does not."""
    others = fault.strikes[-_RECENT_STRIKES:]
    gap_us = min(abs(strike.time_us - other.time_us) for other in others)
    if gap_us > window_us or fault.whereabouts.contradicts(strike.whereabouts):
        return None
    if not (strike.peak.clock_set and others[-1].peak.clock_set) and not _same_unset_clock(
        strike, others[-1], window_us
    ):
        return None
    if strike.devices.isdisjoint(fault.devices) and any(namesakes(strike, other) for other in others):
        return None

    same_label = (strike.kind, strike.phases) in fault.labels
    related = any(nested(phases, strike.phases) for _, phases in fault.labels)
    if related and not strike.whereabouts.beyond.isdisjoint(fault.whereabouts.beyond):
        return 5, -gap_us
    if strike.underway and strike.kind == faults.EARTH:
        # It began earlier, so it is the fault that began earlier.
        if same_label:
            return 4, -gap_us
        if any(
            kind in (faults.EARTH, faults.TWO_PHASE_EARTH)
            and (nested(phases, strike.phases) or _same_witnesses(strike, others[-1]))
            for kind, phases in fault.labels
        ):
            return 3, -gap_us
    if len(fault.devices) == 1 and strike.devices == fault.devices and (related or strike.vague):
        return 2, -gap_us
    most = max(len(other.devices) for other in others)
    witnessed = [
        other for other in others if 2 * len(other.devices) >= most and _same_witnesses(strike, other)
    ]
    if same_label and any(_same_responses(strike, other) for other in witnessed):
        return 2, -gap_us
    if (
        related
        and strike.kind >= faults.TWO_PHASE_EARTH
        and any(other.kind == faults.EARTH for other in witnessed)
    ):
        return 1, -gap_us
    # A stray whose clock put it beside the wrong strike.
    if strike.vague and gap_us <= tolerance_us and 2 * len(strike.devices) < most:
        return 0, -gap_us
    return None


def _same_witnesses(strike: Strike, other: Strike) -> bool:
    """With no word on where it is, a fault that strikes again is known by who hears it."""
    return 3 * len(strike.devices & other.devices) >= len(strike.devices | other.devices)


def _same_responses(strike: Strike, other: Strike) -> bool:
    """A fault somewhere else would send a quite different current through some device."""
    theirs = {heard.device: heard.seen.response for heard in other.members if not heard.seen.flawed}
    return all(
        abs(ours - earlier) <= _SAME_RESPONSE
        for heard in strike.members
        if heard.device in theirs and not heard.seen.flawed
        for ours, earlier in zip(heard.seen.response, theirs[heard.device], strict=True)
    )


def _same_unset_clock(strike: Strike, other: Strike, window_us: int) -> bool:
    """A clock that was never set still tells how far apart its own recordings are, unless it has stopped."""
    apart_us = abs((strike.peak.features.time_us or 0) - (other.peak.features.time_us or 0))
    return strike.devices == other.devices and 100_000 < apart_us <= window_us
