"""The recordings that may be duplicates of one another: those of one bus, or of one station."""

import math
from bisect import bisect_left, bisect_right
from functools import reduce

from gridsieve.workers import clocks
from gridsieve.workers.episode import Episode
from gridsieve.workers.strikes import Heard
from gridsieve.workers.timeline import Timeline, as_received


class Pool:
    """Keeps them in episodes, and tells which have changed.

    Suspected junk that no other device was near in time takes no part, or one chattering sensor would make
    a whole day one episode.
    """

    def __init__(self, tolerance_us: int, window_us: int) -> None:
        self._tolerance_us, self._window_us = tolerance_us, window_us
        self._episodes: list[Episode] = []
        self._dormant = Timeline()
        self._lenders = Timeline(as_received)
        self._unset = Timeline(as_received)
        self._changed_us: set[int] = set()
        self._to_place: set[Heard] = set()

    def __bool__(self) -> bool:
        return bool(self._episodes or self._dormant.heard)

    def add(self, heard: Heard) -> bool:
        """False if it is suspected junk that is set aside until a neighbour turns up."""
        if not heard.clock_set:
            if heard.standing == "suspect":
                return False
            self._unset.add(heard)
            self._to_place.add(heard)
            self._activate(heard)
            return True
        if clocks.can_lend_time(heard):
            self._lenders.add(heard)
            self._to_place.update(self._unset.near(heard.features.received_us, clocks.UPLOAD_SPREAD_US))

        woken = [
            one for one in self._dormant.near(heard.time_us, self._tolerance_us) if one.device != heard.device
        ]
        for one in woken:
            self._dormant.discard(one)
            self._activate(one)
        if heard.standing == "suspect" and not any(
            one.device != heard.device and one.own_clock
            for episode in self._episodes[self._span(heard.time_us, self._tolerance_us)]
            for one in episode.timeline.near(heard.time_us, self._tolerance_us)
        ):
            self._dormant.add(heard)
            return False
        self._activate(heard)
        return True

    def revisit(self, heard: Heard) -> None:
        """Counts its episode as changed."""
        self._changed_us.add(heard.time_us)

    def forget(self, heard: Heard) -> None:
        self._deactivate(heard)
        for timeline in (self._dormant, self._lenders, self._unset):
            timeline.discard(heard)

    def changed_episodes(self) -> list[Episode]:
        """Each episode that a recording has joined or left since the last call."""
        self._place_unset()
        changed: dict[Episode, None] = {}
        done_us = -math.inf
        for time_us in sorted(self._changed_us):
            if time_us > done_us:
                for episode in self._episodes[self._span(time_us, self._window_us)]:
                    changed[episode], done_us = None, episode.last_us()
        self._changed_us = set()
        return list(changed)

    def _span(self, time_us: int, within_us: int) -> slice:
        """Of the episodes that reach that near."""
        first = bisect_left(self._episodes, time_us - within_us, key=Episode.last_us)
        return slice(first, bisect_right(self._episodes, time_us + within_us, first, key=Episode.first_us))

    def _activate(self, heard: Heard) -> None:
        span = self._span(heard.time_us, self._window_us)
        near = self._episodes[span] or [Episode(self._tolerance_us, self._window_us)]
        episode = reduce(Episode.joined, near)
        episode.add(heard)
        self._episodes[span] = [episode]
        self._changed_us.add(heard.time_us)

    def _deactivate(self, heard: Heard) -> None:
        span = self._span(heard.time_us, 0)
        self._episodes[span] = [left for episode in self._episodes[span] for left in episode.discard(heard)]

    def _place_unset(self) -> None:
        for heard in self._to_place:
            received_us = heard.features.received_us
            lenders = self._lenders.near(received_us, clocks.UPLOAD_SPREAD_US)
            borrowed_us = clocks.borrow_time(heard, lenders, self._window_us)
            placed = (received_us, False) if borrowed_us is None else (borrowed_us, True)
            if placed != (heard.time_us, heard.clock_set):
                self._deactivate(heard)
                self._changed_us.add(heard.time_us)
                heard.time_us, heard.clock_set = placed
                self._activate(heard)
        self._to_place = set()
