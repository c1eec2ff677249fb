"""Gathers the strays of a strike: recordings made at its moment whose waveforms could not be matched.

A device may have a failing sensor, no voltages, or no healthy cycle to compare with. It still heard
something at that moment on that bus, and the nearest strike that it is not already part of claims it.
"""

from gridsieve.models.waveform import faults
from gridsieve.workers.locator import TWO_PLACES, Votes, agreement
from gridsieve.workers.strikes import ALIKE, Strike, Whereabouts, nested

AKIN = 2 * ALIKE
"""Signatures further apart than this are not one strike seen through different sensors."""
_NEIGHBOURS = 8
_SAME_CYCLES_US = 250_000
INSTANT_US = 1_000_000
"""Most clocks agree this well."""


def gather(strikes: list[Strike], tolerance_us: int) -> list[Strike]:
    """Pairs are joined from the closest in time outwards."""
    strikes = sorted(strikes, key=lambda strike: (strike.time_us, strike.peak.features.id))
    unplaced = [strike for strike in strikes if not strike.peak.clock_set]
    strikes = [strike for strike in strikes if strike.peak.clock_set]
    pairs = sorted(
        (gap_us, first, second)
        for first in range(len(strikes))
        for second in range(first + 1, min(first + 1 + _NEIGHBOURS, len(strikes)))
        if (gap_us := strikes[second].time_us - strikes[first].time_us) <= tolerance_us
    )
    joined_to = list(range(len(strikes)))
    for _, first, second in pairs:
        while joined_to[first] != first:
            first = joined_to[first]
        while joined_to[second] != second:
            second = joined_to[second]
        if first == second:
            continue
        if len(strikes[first].members) < len(strikes[second].members):
            first, second = second, first
        if _one_strike(strikes[first], strikes[second], tolerance_us):
            strikes[first], joined_to[second] = _joined(strikes[first], strikes[second]), first
    return unplaced + [strike for index, strike in enumerate(strikes) if joined_to[index] == index]


def _joined(larger: Strike, smaller: Strike) -> Strike:
    whereabouts = Whereabouts()
    whereabouts.add(larger.whereabouts)
    if not whereabouts.contradicts(smaller.whereabouts):
        whereabouts.add(smaller.whereabouts)
    return Strike(larger.members + smaller.members, whereabouts)


def _one_strike(larger: Strike, smaller: Strike, tolerance_us: int) -> bool:
    gap_us = abs(larger.time_us - smaller.time_us)
    if gap_us > tolerance_us or not larger.devices.isdisjoint(smaller.devices) or namesakes(larger, smaller):
        return False
    standings = {larger.standing, smaller.standing}
    lone = len(smaller.members) == 1 < len(larger.members)
    at_once = gap_us <= INSTANT_US
    same_label = (larger.kind, larger.phases) == (smaller.kind, smaller.phases)
    if larger.whereabouts.contradicts(smaller.whereabouts):
        # One waveform at one instant on one bus is one strike, so some device's direction is wrong.
        alike = larger.distance(smaller) <= (AKIN if same_label else ALIKE)
        two_places = larger.whereabouts.beyond and smaller.whereabouts.beyond and not lone
        return at_once and larger.on_known_bus and not two_places and (alike or (lone and smaller.vague))
    if not at_once and agreement(Votes(larger.members), Votes(smaller.members)) < TWO_PLACES:
        return False
    unrelated = "disturbance" in standings or not (same_label or at_once)
    if unrelated and (larger.distinct or smaller.distinct):
        return False
    # Few failing sensors look like a leak, so here even a badly set clock is close enough.
    if larger.peak.seen.leaking and smaller.peak.seen.leaking and _same_current(larger, smaller):
        return True
    if standings == {"suspect"}:
        return gap_us <= _SAME_CYCLES_US and _same_current(larger, smaller)
    if "suspect" in standings:
        # Several of its channels changed just as its neighbours heard something real.
        return lone and larger.standing != "suspect" and larger.on_known_bus and gap_us <= _SAME_CYCLES_US
    if "disturbance" in standings:
        # Only the devices that feed a switched load see what it is; the rest hear a transient.
        stray = len(smaller.members) == 1 and smaller.vague and at_once
        return standings <= {"disturbance", "transient"} or stray or larger.distance(smaller) <= ALIKE
    for lost, other in ((larger, smaller), (smaller, larger)):
        if lost.kind == faults.SUPPLY_LOST and not lost.vague and not other.vague:
            return _same_outage(lost, other, at_once)
    related = nested(larger.phases, smaller.phases)
    if larger.underway != smaller.underway and larger.kind != smaller.kind:
        return at_once and lone
    if larger.blurred or smaller.blurred:
        single = len(smaller.members) == 1 and (
            lone or not len(smaller.signature) or not len(larger.signature)
        )
        return related or single or (larger.underway and smaller.underway)
    if larger.vague or smaller.vague:
        return related or larger.began_with(smaller) or (lone and at_once)
    comparable = larger.on_known_bus or len(smaller.members) == 1 or larger.kind == smaller.kind
    if related and comparable and larger.distance(smaller) <= AKIN:
        return True
    return lone and larger.began_with(smaller) and larger.alike_but_for_one_sensor(smaller)


def _same_current(one: Strike, other: Strike) -> bool:
    """With no voltages, an earth fault's current is like a failing sensor's, but flows all along the path."""
    ours, theirs = one.peak, other.peak
    return (
        not (ours.seen.signature or theirs.seen.signature)
        and (one.kind, one.phases) == (other.kind, other.phases)
        and (ours.path <= theirs.path or theirs.path <= ours.path)
    )


def namesakes(one: Strike, other: Strike) -> bool:
    """Two devices with one nameplate: their header names a model, so its station is no evidence."""
    ours, theirs = one.peak.features.origin, other.peak.features.origin
    return ours.bus is None and ours.nameplate == theirs.nameplate and ours.device != theirs.device


def _same_outage(lost: Strike, other: Strike, at_once: bool) -> bool:
    """Whether the supply was lost through the other strike's breaker."""
    if other.kind == faults.EARTH and not other.whereabouts.beyond:
        # A breaker's poles open one after another, which jolts the neutral of the whole bus.
        return at_once and lost.on_known_bus and other.standing != "proven"
    path = other.whereabouts.path or (other.peak.path if other.kind == faults.SUPPLY_LOST else frozenset())
    if path and lost.peak.path:
        return any(not path.isdisjoint(heard.path) for heard in lost.members)
    return other.kind != faults.EARTH and other.persistence == faults.PERMANENT
