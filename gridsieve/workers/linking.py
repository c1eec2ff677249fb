"""Joins strikes into faults. Two strikes are one fault only on evidence; in doubt they are two alarms."""

from collections.abc import Iterable

from gridsieve.models.waveform import faults
from gridsieve.workers.locator import agreement
from gridsieve.workers.moments import namesakes
from gridsieve.workers.strikes import Strike, Whereabouts, nested

_RECENT_STRIKES = 12
_SAME_RESPONSE = 1.0
"""A factor of e, as the responses are logarithms."""
_SAME_WITNESSES = 1 / 3
_SAME_PLACE = 3.0
"""The odds by which the locator must favour one place over two."""
_TWO_PLACES = 0.1
"""Below these odds they are two faults, unless they struck at one moment."""
_ONE_MOMENT_US = 1_000_000
_BURNING_US = 60_000_000
"""An arc that is still burning triggers its indicators again within this time."""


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


def may_prove_one(fault: Fault, other: Fault, window_us: int) -> bool:
    """Whether to wait for more recordings, which could yet show the two to be one fault."""
    if (
        fault.strikes[0].time_us > other.last_us + window_us
        or other.strikes[0].time_us > fault.last_us + window_us
    ):
        return False
    if fault.whereabouts.contradicts(other.whereabouts):
        return False
    # What is plainly worse cannot wait, be it the same fault or not.
    worse = [
        one
        for one in fault.strikes
        if not one.vague and (one.kind == faults.SUPPLY_LOST or one.kind > faults.EARTH)
    ]
    if any(all(one.kind > kind or kind == faults.EARTH for kind, _ in other.labels) for one in worse):
        return False
    vague = all(strike.vague for strike in fault.strikes) or all(strike.vague for strike in other.strikes)
    return vague or any(nested(ours, theirs) for _, ours in fault.labels for _, theirs in other.labels)


def link(strikes: Iterable[Strike], tolerance_us: int, window_us: int) -> list[Fault]:
    """The faults that the strikes belong to."""

    def turn(strike: Strike) -> tuple[int, str]:
        """A strike that few heard waits, so that it can join one that many heard a moment later."""
        wait_us = tolerance_us if strike.vague else tolerance_us // (1 + len(strike.members))
        return strike.time_us + wait_us, strike.peak.features.id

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
    earlier = [heard for other in others for heard in other.members]
    odds = agreement(strike.members, earlier) if same_label or spread else 1
    if odds < _TWO_PLACES and gap_us > _ONE_MOMENT_US:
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
        stray and (strike.blurred or (strike.vague and related)),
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
