"""The recordings that may be duplicates of one another: those of one bus, or of one station."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator

from gridsieve.workers import clocks
from gridsieve.workers.strikes import Heard


class _Timeline:
    """Recordings in the order of one of their times."""

    def __init__(self, time_us: Callable[[Heard], int]) -> None:
        self.heard: list[Heard] = []
        self._time_us = time_us

    def _order(self, heard: Heard) -> tuple[int, str]:
        return self._time_us(heard), heard.features.id

    def add(self, heard: Heard) -> None:
        insort(self.heard, heard, key=self._order)

    def discard(self, heard: Heard) -> None:
        at = bisect_left(self.heard, self._order(heard), key=self._order)
        if at < len(self.heard) and self.heard[at] is heard:
            del self.heard[at]

    def span(self, time_us: int, within_us: int) -> range:
        first = bisect_left(self.heard, time_us - within_us, key=self._time_us)
        return range(first, bisect_right(self.heard, time_us + within_us, key=self._time_us))

    def near(self, time_us: int, within_us: int) -> Iterator[Heard]:
        return (self.heard[at] for at in self.span(time_us, within_us))


class Pool:
    """Keeps them in time order, and tells which episodes have changed.

    An episode is a run of recordings with no gap longer than the restrike window. No fault spans two
    episodes, so each can be resolved alone. Suspected junk that no other device was near in time takes no
    part, or one chattering sensor would make a whole day one episode.
    """

    def __init__(self, tolerance_us: int, window_us: int) -> None:
        self._tolerance_us, self._window_us = tolerance_us, window_us
        self._active = _Timeline(lambda heard: heard.time_us)
        self._dormant = _Timeline(lambda heard: heard.time_us)
        self._lenders = _Timeline(lambda heard: heard.features.received_us)
        self._unset = _Timeline(lambda heard: heard.features.received_us)
        self._changed_us: set[int] = set()
        self._to_place: set[Heard] = set()

    def __len__(self) -> int:
        return len(self._active.heard) + len(self._dormant.heard)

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
        nearby = self._active.near(heard.time_us, self._tolerance_us)
        if heard.standing == "suspect" and not any(
            one.device != heard.device and one.own_clock for one in nearby
        ):
            self._dormant.add(heard)
            return False
        self._activate(heard)
        return True

    def revisit(self, heard: Heard) -> None:
        """Counts its episode as changed."""
        self._changed_us.add(heard.time_us)

    def forget(self, heard: Heard) -> None:
        for timeline in (self._active, self._dormant, self._lenders, self._unset):
            timeline.discard(heard)

    def changed_episodes(self) -> list[list[Heard]]:
        """Each episode that a recording has joined or left since the last call."""
        self._place_unset()
        heard, episodes, done = self._active.heard, [], 0
        for time_us in sorted(self._changed_us):
            span = self._active.span(time_us, self._window_us)
            while (start := max(span.start, done)) < span.stop:
                done = start + 1
                while start and heard[start].time_us - heard[start - 1].time_us <= self._window_us:
                    start -= 1
                while done < len(heard) and heard[done].time_us - heard[done - 1].time_us <= self._window_us:
                    done += 1
                episodes.append(heard[start:done])
        self._changed_us = set()
        return episodes

    def _activate(self, heard: Heard) -> None:
        self._active.add(heard)
        self._changed_us.add(heard.time_us)

    def _place_unset(self) -> None:
        for heard in self._to_place:
            received_us = heard.features.received_us
            lenders = self._lenders.near(received_us, clocks.UPLOAD_SPREAD_US)
            borrowed_us = clocks.borrow_time(heard, lenders, self._window_us)
            placed = (received_us, False) if borrowed_us is None else (borrowed_us, True)
            if placed != (heard.time_us, heard.clock_set):
                self._active.discard(heard)
                self._changed_us.add(heard.time_us)
                heard.time_us, heard.clock_set = placed
                self._activate(heard)
        self._to_place = set()
