"""The recordings that may be duplicates of one another: those of one bus, or of one station."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from gridsieve.workers import clocks
from gridsieve.workers.strikes import Heard, runs


def _receipt(heard: Heard) -> int:
    return heard.features.received_us


class Pool:
    """Keeps them in time order, and tells which episodes have changed.

    An episode is a run of recordings with no gap longer than the restrike window. No fault spans two
    episodes, so each can be resolved alone.
    """

    def __init__(self, window_us: int) -> None:
        self._window_us = window_us
        self._heard: list[Heard] = []
        self._unset: list[Heard] = []
        self._changed_us: set[int] = set()

    def __len__(self) -> int:
        return len(self._heard)

    def add(self, heard: Heard) -> None:
        self._heard.append(heard)
        self._changed_us.add(heard.time_us)
        if not heard.clock_set:
            self._unset.append(heard)

    def changed_episodes(self) -> Iterator[list[Heard]]:
        """Each episode that a recording has joined or left since the last call."""
        self._place_unset()
        self._heard.sort(key=lambda heard: (heard.time_us, heard.features.id))
        changed_us, self._changed_us = sorted(self._changed_us), set()
        for episode in runs(self._heard, self._window_us):
            first = bisect_left(changed_us, episode[0].time_us - self._window_us)
            if first < len(changed_us) and changed_us[first] <= episode[-1].time_us + self._window_us:
                yield list(episode)

    def _place_unset(self) -> None:
        if not self._unset:
            return
        unset = set(self._unset)
        by_receipt = sorted((heard for heard in self._heard if heard not in unset), key=_receipt)
        for heard in self._unset:
            received_us = _receipt(heard)
            low = bisect_left(by_receipt, received_us - clocks.UPLOAD_SPREAD_US, key=_receipt)
            high = bisect_right(by_receipt, received_us + clocks.UPLOAD_SPREAD_US, key=_receipt)
            borrowed_us = clocks.borrow_time(heard, by_receipt[low:high], self._window_us)
            placed = (received_us, False) if borrowed_us is None else (borrowed_us, True)
            if placed != (heard.time_us, heard.clock_set):
                self._changed_us |= {heard.time_us, placed[0]}
                heard.time_us, heard.clock_set = placed
