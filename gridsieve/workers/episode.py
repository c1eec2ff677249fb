"""An episode, and the strikes and faults in it, which are worked out again only where it has changed."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator

from gridsieve.workers.linking import Fault, Linker
from gridsieve.workers.moments import gather
from gridsieve.workers.strikes import Heard, Strike, find_strikes
from gridsieve.workers.tally import Report
from gridsieve.workers.timeline import Timeline, in_time

_WORTH_KEEPING = 64
"""The workings for fewer recordings than this are quick to repeat, so they are not held in memory."""


class Episode:
    """A run of recordings with no gap longer than the restrike window. No fault spans two episodes."""

    def __init__(self, tolerance_us: int, window_us: int) -> None:
        self._tolerance_us, self._window_us = tolerance_us, window_us
        self._workings: _Workings | None = None
        self.timeline = Timeline()

    def __len__(self) -> int:
        return len(self.timeline.heard)

    def first_us(self) -> int:
        return self.timeline.heard[0].time_us

    def last_us(self) -> int:
        return self.timeline.heard[-1].time_us

    def add(self, heard: Heard) -> None:
        self.timeline.add(heard)
        if self._workings:
            self._workings.add(heard)

    def joined(self, other: "Episode") -> "Episode":
        """The longer of the two, having taken the other in."""
        shorter, longer = sorted([self, other], key=len)
        for heard in shorter.timeline.heard:
            longer.add(heard)
        return longer

    def discard(self, heard: Heard) -> list["Episode"]:
        """What is left, in time order: nothing, this episode, or this and one that has split from it."""
        at, left = self._discard(heard), self.timeline.heard
        if not at or at == len(left) or left[at].time_us - left[at - 1].time_us <= self._window_us:
            return [self] if left else []
        other = Episode(self._tolerance_us, self._window_us)
        for one in left[:at] if 2 * at < len(left) else left[at:]:
            self._discard(one)
            other.add(one)
        return sorted([self, other], key=Episode.first_us)

    def resolve(self) -> tuple[list[Report], list[Fault]]:
        """The strikes that raise no alarm and may be new since the last call, and all of the faults."""
        workings = self._workings or _Workings(self.timeline, self._tolerance_us, self._window_us)
        self._workings = workings if len(self) >= _WORTH_KEEPING else None
        return workings.update()

    def _discard(self, heard: Heard) -> int | None:
        at = self.timeline.discard(heard)
        if at is not None and self._workings:
            self._workings.remove(heard)
        return at


class _Workings:
    """Rests on this: `find_strikes` and `gather` never look across a gap longer than the clock tolerance."""

    def __init__(self, timeline: Timeline, tolerance_us: int, window_us: int) -> None:
        self._timeline, self._tolerance_us = timeline, tolerance_us
        self._uploads: dict[tuple[str, bytes], list[Heard]] = defaultdict(list)
        self._reports: list[Report] = []
        self._linker = Linker(tolerance_us, window_us)
        self._changed: set[Heard] = set()
        self._changed_us: set[int] = set()
        for heard in timeline.heard:
            self.add(heard)

    def add(self, heard: Heard) -> None:
        same = self._uploads[_content(heard)]
        if same:
            self._change(same[0])
        self._change(heard)
        insort(same, heard, key=in_time)

    def remove(self, heard: Heard) -> None:
        same = self._uploads[_content(heard)]
        same.remove(heard)
        self._change(heard)
        if same:
            self._change(same[0])
        else:
            del self._uploads[_content(heard)]

    def update(self) -> tuple[list[Report], list[Fault]]:
        gone: list[Report] = []
        new: list[Report] = []
        for first_us, last_us in self._changed_runs():
            start = bisect_left(self._reports, first_us, key=_time_us)
            span = slice(start, bisect_right(self._reports, last_us, key=_time_us))
            earlier = {report.strike.peak: report for report in self._reports[span]}
            reports = []
            for strike, uploads in self._strikes(self._timeline.between(first_us, last_us)):
                if strike.peak in earlier and self._is_unchanged(strike, earlier[strike.peak].strike):
                    reports.append(earlier.pop(strike.peak))
                else:
                    reports.append(Report(strike, uploads))
                    new.append(reports[-1])
            self._reports[span] = sorted(reports, key=_time_us)
            gone += earlier.values()
        self._changed, self._changed_us = set(), set()
        faults = self._linker.update(set(filter(_alarms, gone)), list(filter(_alarms, new)))
        return [report for report in new if not _alarms(report)], faults

    def _change(self, heard: Heard) -> None:
        self._changed.add(heard)
        self._changed_us.add(heard.time_us)

    def _changed_runs(self) -> Iterator[tuple[int, int]]:
        done_us = None
        for time_us in sorted(self._changed_us):
            if done_us is None or time_us > done_us:
                first_us, last_us = self._timeline.run_through(time_us, self._tolerance_us)
                yield first_us if done_us is None else max(first_us, done_us + 1), last_us
                done_us = last_us

    def _strikes(self, run: list[Heard]) -> Iterator[tuple[Strike, list[list[Heard]]]]:
        """A copy is no second witness, so only the first upload of each recording takes part."""
        originals = {heard: same for heard in run if (same := self._uploads[_content(heard)])[0] is heard}
        for strike in gather(find_strikes(list(originals), self._tolerance_us), self._tolerance_us):
            yield strike, [originals[heard] for heard in strike.members]

    def _is_unchanged(self, strike: Strike, earlier: Strike) -> bool:
        return (
            strike.members == earlier.members
            and self._changed.isdisjoint(strike.members)
            and (strike.whereabouts, strike.standing) == (earlier.whereabouts, earlier.standing)
        )


def _content(heard: Heard) -> tuple[str, bytes]:
    return heard.features.origin.nameplate, heard.features.digest


def _time_us(report: Report) -> int:
    return report.strike.time_us


def _alarms(report: Report) -> bool:
    return report.strike.standing not in ("suspect", "disturbance")
