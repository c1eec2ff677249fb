"""What the cleaner remembers, in entries that a runner can store one by one."""

from collections.abc import Iterator, Mapping
from heapq import heapify, heappop, heappush
from typing import Self

import msgspec

from gridsieve.workers.messages import Event, Features, Verdict


class _Entry(msgspec.Struct, array_like=True, gc=False):
    """A recording or an event. Of junk, only that it has been seen."""

    touched_us: int
    features: Features | None = None
    verdict: Verdict | None = None
    event: Event | None = None


_DECODER = msgspec.msgpack.Decoder(_Entry)


class Memory:
    """Entries by the id of their recording or event."""

    def __init__(self) -> None:
        self.now_us = 0
        self._entries: dict[str, _Entry] = {}
        self._by_age: list[tuple[int, str]] = []
        self._changed: set[str] = set()

    @classmethod
    def restore(cls, stored: Mapping[str, bytes]) -> Self:
        memory = cls()
        memory._entries = {key: _DECODER.decode(value) for key, value in stored.items()}
        memory._by_age = [(entry.touched_us, key) for key, entry in memory._entries.items()]
        heapify(memory._by_age)
        memory.now_us = max(memory._by_age, default=(0,))[0]
        return memory

    def take_changes(self) -> dict[str, bytes | None]:
        """Each entry that has changed since the last call, or None for one that is gone."""
        changed, self._changed = self._changed, set()
        entries = self._entries
        return {key: msgspec.msgpack.encode(entries[key]) if key in entries else None for key in changed}

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def features(self) -> Iterator[Features]:
        return (entry.features for entry in self._entries.values() if entry.features)

    def verdict(self, recording_id: str) -> Verdict | None:
        return self._entries[recording_id].verdict

    def touched_us(self, key: str) -> int:
        return self._entries[key].touched_us

    def event(self, event_id: str) -> Event | None:
        entry = self._entries.get(event_id)
        return entry.event if entry else None

    def note(self, recording_id: str, features: Features | None) -> None:
        self._put(recording_id, _Entry(self.now_us, features))

    def keep_verdict(self, verdict: Verdict) -> None:
        self._entries[verdict.id].verdict = verdict
        self._changed.add(verdict.id)

    def keep_event(self, event: Event) -> None:
        self._put(event.id, _Entry(self.now_us, event=event))

    def expire(self, before_us: int) -> list[str]:
        """Drops and returns the ids last touched before then.

        A recording lasts as long as its event, but at most twice as long as it would alone: a device that
        never stops sending faults would otherwise fill the memory.
        """
        longest_us = self.now_us - before_us
        dropped = []
        while self._by_age and self._by_age[0][0] < before_us:
            key = heappop(self._by_age)[1]
            entry = self._entries[key]
            event = self._entries.get(entry.verdict.event or "") if entry.verdict else None
            touched_us = max(
                entry.touched_us, min(event.touched_us, entry.touched_us + longest_us) if event else 0
            )
            if touched_us >= before_us:
                heappush(self._by_age, (touched_us, key))
            else:
                del self._entries[key]
                self._changed.add(key)
                dropped.append(key)
        return dropped

    def _put(self, key: str, entry: _Entry) -> None:
        if key not in self._entries:
            heappush(self._by_age, (entry.touched_us, key))
        self._entries[key] = entry
        self._changed.add(key)
