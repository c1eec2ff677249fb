"""Recordings kept in order of time."""

from bisect import bisect_left, insort
from collections.abc import Callable

from gridsieve.workers.strikes import Heard


def in_time(heard: Heard) -> tuple[int, str]:
    return heard.time_us, heard.features.id


def as_received(heard: Heard) -> tuple[int, str]:
    return heard.features.received_us, heard.features.id


class Timeline:
    """Recordings in the order of one of their times."""

    def __init__(self, order: Callable[[Heard], tuple[int, str]] = in_time) -> None:
        self.heard: list[Heard] = []
        self._order = order

    def add(self, heard: Heard) -> None:
        insort(self.heard, heard, key=self._order)

    def discard(self, heard: Heard) -> int | None:
        """Where it was, if it was there."""
        at = bisect_left(self.heard, self._order(heard), key=self._order)
        if at == len(self.heard) or self.heard[at] is not heard:
            return None
        del self.heard[at]
        return at

    def between(self, first_us: int, last_us: int) -> list[Heard]:
        first = bisect_left(self.heard, (first_us, ""), key=self._order)
        return self.heard[first : bisect_left(self.heard, (last_us + 1, ""), first, key=self._order)]

    def near(self, time_us: int, within_us: int) -> list[Heard]:
        return self.between(time_us - within_us, time_us + within_us)

    def run_through(self, time_us: int, gap_us: int) -> tuple[int, int]:
        """The first and last times that can be reached from this one with no gap longer than `gap_us`."""
        first_us = last_us = time_us
        while earlier := self.between(first_us - gap_us, first_us - 1):
            first_us = self._order(earlier[0])[0]
        while later := self.between(last_us + 1, last_us + gap_us):
            last_us = self._order(later[-1])[0]
        return first_us, last_us
