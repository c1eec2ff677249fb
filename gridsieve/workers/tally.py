"""What a fault's strikes add up to, worked out a strike at a time so that the next needs no recount."""

from collections import Counter
from functools import cached_property
from typing import Self

from gridsieve.models.waveform import faults
from gridsieve.workers.locator import Votes
from gridsieve.workers.strikes import Heard, Strike
from gridsieve.workers.timeline import in_time


class Report:
    """A strike with the uploads of each of its members, that member first."""

    def __init__(self, strike: Strike, uploads: list[list[Heard]]) -> None:
        self.strike, self.uploads = strike, uploads
        self.recordings = sum(map(len, uploads))
        self.earliest = min(strike.members, key=in_time)
        self.mirrored = sum(heard.seen.mirrored for heard in strike.members)
        self.vague = strike.vague
        # What a lone device with a failing sensor says does not outvote the rest.
        self.telling = len(strike.devices) > 1 or not self.vague
        self.ruled: tuple[str, bool] | None = None
        """The event that its verdicts name, and whether it holds that event's representative."""

    @cached_property
    def votes(self) -> Votes:
        return Votes(self.strike.members)


class Tally:
    """Of one strike and those before it. Of strikes that are equal in some way, the first counts."""

    def __init__(self, report: Report, before: Self | None) -> None:
        strike = report.strike
        outage = strike.kind == faults.SUPPLY_LOST and not strike.peak.seen.flawed
        self.harmful = self.first = self.lasting = report
        self.outage = report if outage else None
        self.earliest, self.last_us = report.earliest, strike.time_us
        self.recordings, self.mirrored = report.recordings, report.mirrored
        self.vague, self.uncertain = report.vague, strike.standing in ("doubt", "transient")
        self.heard_by: Counter[str] = Counter(before.heard_by if before else None)
        self.heard_by.update([heard.device for heard in strike.members])
        self.votes: Votes = Votes(strike.members, before.votes) if before else report.votes
        if before:
            self.harmful = max(before.harmful, report, key=_harm)
            self.first = max(before.first, report, key=lambda one: (one.telling, -one.strike.time_us))
            self.lasting = max(before.lasting, report, key=lambda one: (one.telling, one.strike.persistence))
            self.outage = before.outage or self.outage
            self.earliest = min(before.earliest, self.earliest, key=in_time)
            self.last_us = max(before.last_us, self.last_us)
            self.recordings += before.recordings
            self.mirrored += before.mirrored
            self.vague &= before.vague
            self.uncertain &= before.uncertain

    @property
    def worst(self) -> Report:
        """Its peak is the fault's representative."""
        return self.outage if self.outage and self.harmful.strike.kind <= faults.EARTH else self.harmful

    @property
    def contenders(self) -> list[Report]:
        """Whichever strikes follow, no other of these can be the worst."""
        return [self.harmful, self.outage] if self.outage else [self.harmful]


def _harm(report: Report) -> tuple[int, ...]:
    strike = report.strike
    return report.telling, strike.kind, not strike.underway, len(strike.members)
