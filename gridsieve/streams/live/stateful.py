"""What the stages that keep state share: step, commit to Redis, send, and only then strike off."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from gridsieve.config.settings import Settings
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import STAGES, Letter, Record
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.store import Store, connect

Send = Callable[[Sequence[Letter]], None]
"""Returns only once Kafka has acknowledged every letter."""

_State = TypeVar("_State")


@dataclass(slots=True)
class _Shard(Generic[_State]):
    store: Store
    state: _State
    token: bytes | None
    next_offsets: dict[int, int]


class StatefulStage(ABC, Generic[_State]):
    """Keeps each shard's state in memory for as long as Redis agrees that nobody else has moved it.

    A shard is one lane, or all of them if the stage is undivided.
    """

    name: ClassVar[str]

    def __init__(self, settings: Settings, send: Send) -> None:
        self.counts: Counter[str] = Counter()
        self._settings, self._send, self._layout = settings, send, STAGES[self.name]
        self._redis = connect(settings.redis)
        self._remember_us = round(settings.live.remember_hours * 3.6e9)
        self._held: dict[int, _Shard[_State]] = {}

    @abstractmethod
    def _restore(self, entries: Mapping[str, bytes]) -> _State: ...

    @abstractmethod
    def _step(self, state: _State, topic: str, records: Sequence[Record]) -> list[Letter]: ...

    @abstractmethod
    def _take_changes(self, state: _State) -> Mapping[str, bytes | None]: ...

    @abstractmethod
    def _salvage(self, state: _State, topic: str, record: Record, cause: str) -> list[Letter]:
        """What can be made of a record that has tripped a defect. If this fails too, it is a dead letter."""

    def resume(self, lane: int) -> int | None:
        shard, place = self._layout.shard(lane)
        held = self._held.get(shard)
        if held is None or held.store.token() != held.token:
            held = self._held[shard] = self._load(shard)
        for token, letters in held.store.unsent().items():
            self._send(letters)
            held.store.mark_sent(token)
        return held.next_offsets.get(place)

    def keep_only(self, lanes: Collection[int]) -> None:
        shards = {self._layout.shard(lane)[0] for lane in lanes}
        self._held = {shard: held for shard, held in self._held.items() if shard in shards}

    def process(self, records: Mapping[int, Sequence[Record]]) -> None:
        """Each lane has been resumed."""
        if self._layout.undivided and len(records) > 1:
            # The outbox keeps no order, so a shard has one commit in it at a time.
            for lane, part in records.items():
                self.process({lane: part})
            return
        committed = [(self._commit(lane, part), lane) for lane, part in records.items()]
        self._send([letter for letters, _ in committed for letter in letters])
        for _, lane in committed:
            held = self._held[self._layout.shard(lane)[0]]
            held.store.mark_sent(held.token or b"")

    def _load(self, shard: int) -> _Shard[_State]:
        store = Store(self._redis, f"{self._settings.kafka.prefix}{self.name}:{shard}")
        snapshot = store.load()
        state = self._restore(snapshot.entries)
        log.info("took shard %d, remembering %d entries", shard, len(snapshot.entries))
        return _Shard(store, state, snapshot.token, snapshot.next_offsets)

    def _commit(self, lane: int, records: Sequence[Record]) -> list[Letter]:
        (shard, place), (topic, partition) = self._layout.shard(lane), self._layout.source(lane)
        # Until the commit succeeds the state is ahead of Redis, and must be thrown away on any failure.
        held = self._held.pop(shard)
        try:
            letters = self._step(held.state, topic, records)
        except wire.OtherFormat:
            raise
        except Exception as error:
            if not records:
                raise
            held = self._load(shard)
            if len(records) > 1:
                # One message that trips a defect must not hold up the rest, so halving finds it.
                self._held[shard] = held
                for half in (records[: len(records) // 2], records[len(records) // 2 :]):
                    self.process({lane: half})
                return []
            log.exception("failed on offset %d of %s, partition %d", records[0].offset, topic, partition)
            cause = f"gridsieve failed on it: {error!r}"
            try:
                letters = self._salvage(held.state, topic, records[0], cause)
            except Exception:
                held, letters = self._load(shard), [wire.dead_letter(topic, records[0], cause)]
        held.next_offsets[place] = records[-1].offset + 1 if records else held.next_offsets.get(place, 0)
        held.token = held.store.commit(held.token, held.next_offsets, self._take_changes(held.state), letters)
        self._held[shard] = held
        self.counts.update(letter.topic.replace("-", "_").replace(".", "_") for letter in letters)
        return letters
