"""Sums a fault's strikes up as the alarm that a dispatcher sees."""

from gridsieve.models.waveform import faults
from gridsieve.workers.locator import locate
from gridsieve.workers.messages import SEVERITIES, Event, iso_time
from gridsieve.workers.strikes import swap_outer
from gridsieve.workers.tally import Tally

_REPEATED_STRIKES = 3


def summarise(tally: Tally, event_id: str) -> Event:
    """The alarm at revision 0. The cleaner numbers the revisions."""
    worst, first = tally.worst.strike, tally.first.strike
    strikes = max(tally.heard_by.values())
    persistence = max(worst.persistence, tally.lasting.strike.persistence)
    severity = _severity(worst.kind, persistence, strikes)
    # Where most devices turn C, B, A, that is how this network names its phases.
    mirrored = 2 * tally.mirrored > tally.heard_by.total()
    phases = swap_outer(worst.phases) if mirrored else worst.phases
    origin = worst.peak.features.origin
    return Event(
        id=event_id,
        revision=0,
        time=iso_time(first.time_us),
        last_time=iso_time(tally.last_us),
        kind=faults.KINDS[worst.kind],
        phases="".join(name for bit, name in enumerate("ABC") if phases >> bit & 1),
        persistence=faults.PERSISTENCES[persistence],
        severity=SEVERITIES[severity],
        uncertain=tally.uncertain,
        clock_unset=not worst.peak.clock_set,
        station=origin.station,
        bus=origin.bus,
        representative=worst.peak.features.source,
        devices=tuple(sorted(tally.heard_by)),
        recordings=tally.recordings,
        strikes=strikes,
        section=locate(tally.votes),
        escalated=severity > _severity(first.kind, first.persistence, 1),
    )


def _severity(kind: int, persistence: int, strikes: int) -> int:
    """A step each for outlasting a cycle or restriking, for being permanent, and for a short circuit."""
    if kind == faults.SUPPLY_LOST:
        return len(SEVERITIES) - 1
    return max(persistence, strikes >= _REPEATED_STRIKES) + (kind > faults.EARTH)
