"""Sums a fault's strikes up as the alarm that a dispatcher sees."""

from collections import Counter
from collections.abc import Sequence

from gridsieve.models.waveform import faults
from gridsieve.workers.linking import Fault
from gridsieve.workers.locator import locate
from gridsieve.workers.messages import SEVERITIES, Event, iso_time
from gridsieve.workers.strikes import Heard, Strike, swap_outer

_REPEATED_STRIKES = 3


def representative(fault: Fault) -> Heard:
    return _worst(fault.strikes).peak


def summarise(fault: Fault, event_id: str, recordings: int) -> Event:
    """The alarm at revision 0. The cleaner numbers the revisions."""
    worst = _worst(fault.strikes)
    members = [heard for strike in fault.strikes for heard in strike.members]
    strikes = max(Counter(heard.device for heard in members).values())
    persistence = max(strike.persistence for strike in [worst, *_telling(fault.strikes)])
    severity = _severity(worst.kind, persistence, strikes)
    first = min(_telling(fault.strikes), key=lambda strike: strike.time_us)
    # Where most devices turn C, B, A, that is how this network names its phases.
    mirrored = 2 * sum(heard.seen.mirrored for heard in members) > len(members)
    phases = swap_outer(worst.phases) if mirrored else worst.phases
    origin = worst.peak.features.origin
    return Event(
        id=event_id,
        revision=0,
        time=iso_time(first.time_us),
        last_time=iso_time(fault.last_us),
        kind=faults.KINDS[worst.kind],
        phases="".join(name for bit, name in enumerate("ABC") if phases >> bit & 1),
        persistence=faults.PERSISTENCES[persistence],
        severity=SEVERITIES[severity],
        uncertain=all(strike.standing in ("doubt", "transient") for strike in fault.strikes),
        clock_unset=not worst.peak.clock_set,
        station=origin.station,
        bus=origin.bus,
        representative=worst.peak.features.source,
        devices=tuple(sorted(fault.devices)),
        recordings=recordings,
        strikes=strikes,
        section=locate(members),
        escalated=severity > _severity(first.kind, first.persistence, 1),
    )


def _telling(strikes: Sequence[Strike]) -> list[Strike]:
    """The strikes to go by. What a lone device with a failing sensor says does not outvote the rest."""
    return [strike for strike in strikes if len(strike.devices) > 1 or not strike.vague] or list(strikes)


def _worst(strikes: Sequence[Strike]) -> Strike:
    def harm(strike: Strike) -> tuple[int, ...]:
        return strike.kind, not strike.underway, len(strike.members)

    worst = max(_telling(strikes), key=harm)
    outages = [
        strike for strike in strikes if strike.kind == faults.SUPPLY_LOST and not strike.peak.seen.flawed
    ]
    return outages[0] if outages and worst.kind <= faults.EARTH else worst


def _severity(kind: int, persistence: int, strikes: int) -> int:
    """A step each for outlasting a cycle or restriking, for being permanent, and for a short circuit."""
    if kind == faults.SUPPLY_LOST:
        return len(SEVERITIES) - 1
    return max(persistence, strikes >= _REPEATED_STRIKES) + (kind > faults.EARTH)
