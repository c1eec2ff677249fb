"""Finds the stretch of line that holds a fault, from the side on which each device saw it.

Every section of the bus is a candidate, and is as likely as the devices upstream of it lean towards it.
So a silent device widens the answer, and one that is wrong is outvoted by its neighbours on the path.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from gridsieve.config.topology import Indicator
from gridsieve.models.waveform import faults
from gridsieve.workers.messages import Section
from gridsieve.workers.strikes import Heard

_LOUDEST = 5.0
"""However often and clearly a device speaks, it may be wired wrongly."""
_LOUDEST_BURNING = 2.0
"""With no healthy cycle to compare with, a device errs in the same way each time that it records an arc."""
_SILENT = -0.7
"""A device on the path nearly always triggers, but its upload may be lost or late."""
_ON_THE_BUS = 0.3
"""Against 1 for each section: the busbar itself, and feeders that have no indicators."""
_TO_NAME = 0.65
_TO_NARROW = 0.05
"""The most that one step of narrowing may risk."""
_VOTE = 1.0
TWO_PLACES = 0.1
"""Strikes with less `agreement` than this are two faults, unless they struck at one moment."""


class Votes:
    """What some recordings, and those `before` them, say of where a fault is."""

    def __init__(self, heard: Iterable[Heard], before: Self | None = None) -> None:
        self.bus: Sequence[Indicator] = before.bus if before else ()
        self.dead: frozenset[str] = before.dead if before else frozenset()
        self._fresh: dict[str, float] = before._fresh.copy() if before else defaultdict(float)
        self._burning: dict[str, float] = before._burning.copy() if before else defaultdict(float)
        for one in heard:
            if one.bus:
                self.bus = self.bus or one.bus
                (self._burning if one.seen.underway else self._fresh)[one.device] += one.seen.lean
                if one.seen.kind == faults.SUPPLY_LOST:
                    self.dead |= {one.device}

    def leans(self) -> dict[str, float]:
        leans = self._fresh.copy()
        for device, lean in self._burning.items():
            leans[device] += _within(lean, _LOUDEST_BURNING)
        return {device: _within(lean, _LOUDEST) for device, lean in leans.items()}

    @cached_property
    def chances(self) -> dict[str | None, float]:
        return _chances(self.leans(), self.bus)


def locate(votes: Votes) -> Section | None:
    """None if no feeder can be named."""
    if not (bus := votes.bus):
        return None
    leans = votes.leans()
    on_path = tuple(sorted(device for device, lean in leans.items() if lean > _VOTE))
    if votes.dead and not on_path:
        return _outage(votes.dead, leans.keys() - votes.dead, bus)

    beyond = _chances(leans, bus)
    below: dict[str | None, list[Indicator]] = defaultdict(list)
    for indicator in reversed(bus):
        beyond[indicator.parent] += beyond[indicator.device]
        below[indicator.parent].append(indicator)
    after, following, needed = None, below[None], _TO_NAME
    while likely := [one for one in following if beyond[one.device] >= needed]:
        after, following = likely[0], below[likely[0].device]
        needed = max(_TO_NAME, (1 - _TO_NARROW) * beyond[after.device])
    if after is None:
        return None

    before, pending = [], list(following)
    for indicator in pending:
        if beyond[indicator.device] <= _TO_NARROW * beyond[after.device]:
            before.append(indicator.device)
        else:
            pending += below[indicator.device]
    return Section(
        after=after.device,
        before=tuple(sorted(before)),
        feeder=after.feeder,
        confidence=round(min(0.99, beyond[after.device] - sum(beyond[device] for device in before)), 2),
        on_path=on_path,
        off_path=tuple(sorted(device for device, lean in leans.items() if lean < -_VOTE)),
    )


def agreement(these: Votes, those: Votes) -> float:
    """How many times likelier the two sets of recordings are if their faults are in one place.

    1 if they tell nothing, as without a topology.
    """
    if not (bus := these.bus) or not those.bus:
        return 1
    # A new topology may have parted the devices of recordings that are still remembered.
    ours, theirs = these.chances, those.chances if those.bus == bus else _chances(those.leans(), bus)
    return len(bus) * sum(ours[place] * theirs[place] for place in ours)


def _within(lean: float, limit: float) -> float:
    return max(-limit, min(limit, lean))


def _chances(leans: dict[str, float], bus: Sequence[Indicator]) -> dict[str | None, float]:
    """For each device, the probability that it is the last one before the fault. None is the bus."""
    score: dict[str | None, float] = {None: 0}
    for indicator in bus:
        score[indicator.device] = score[indicator.parent] + leans.get(indicator.device, _SILENT)
    top = max(score.values())
    weights = {place: math.exp(value - top) for place, value in score.items()}
    weights[None] *= _ON_THE_BUS
    total = sum(weights.values())
    return {place: weight / total for place, weight in weights.items()}


def _outage(dead: frozenset[str], alive: set[str], bus: Sequence[Indicator]) -> Section | None:
    """All that may have lost its supply: everything below the last device that is known to have kept it."""
    top: dict[str, Indicator] = {}
    for indicator in bus:
        above = indicator.parent
        top[indicator.device] = indicator if above is None or above in alive else top[above]
    tops = {top[device] for device in dead}
    if len(tops) > 1:
        return None
    after = tops.pop()
    # With no word from a live device, the whole bus may be dead.
    confidence = 0.95 if alive or len(dead) > 1 else _TO_NAME
    return Section(after.device, (), after.feeder, confidence, tuple(sorted(dead)), tuple(sorted(alive)))
