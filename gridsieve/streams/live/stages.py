"""Runs each stage's step on Kafka records, so that a crash at any moment loses nothing."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.sources import Upload
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import FEATURES, RECORDINGS, Letter, Record
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.store import Store, connect
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.memory import Memory
from gridsieve.workers.messages import Features

Send = Callable[[Sequence[Letter]], None]
"""Returns only once Kafka has acknowledged every letter."""


class Stage(Protocol):
    counts: Counter[str]

    def resume(self, partition: int) -> int | None:
        """Finishes what an earlier worker left, and returns the next offset if the stage has stored one."""

    def process(self, records: Mapping[int, Sequence[Record]]) -> None:
        """Returns once all their results are published. Records may be given more than once."""

    def keep_only(self, partitions: Collection[int]) -> None:
        """Lets go of what is held for the others."""


def load_topology(settings: Settings) -> Topology:
    return Topology.load(Path(settings.live.topology)) if settings.live.topology else Topology()


def load_encoder(settings: Settings) -> Encoder:
    model = CleanerModel.load(Path(settings.live.model) if settings.live.model else None)
    return Encoder(model, load_topology(settings), settings.channels)


class EncoderStage:
    """Keeps no state. What it repeats after a crash, the cleaner knows by id and ignores."""

    def __init__(self, settings: Settings, send: Send, feature_partitions: int) -> None:
        self.counts: Counter[str] = Counter()
        self._encoder, self._send, self._partitions = load_encoder(settings), send, feature_partitions
        self._max_bytes = round(settings.live.max_recording_mb * 2**20)

    def resume(self, partition: int) -> int | None:
        return None

    def keep_only(self, partitions: Collection[int]) -> None:
        return

    def process(self, records: Mapping[int, Sequence[Record]]) -> None:
        flat = [record for part in records.values() for record in part]
        uploads = [wire.upload_of(record, self._max_bytes) for record in flat]
        features = [
            replace(one, stored_at=(record.partition, record.offset))
            for record, one in zip(flat, self._encode(uploads), strict=True)
        ]
        dead = [
            wire.dead_letter(RECORDINGS, record, "; ".join(one.notes))
            for record, one in zip(flat, features, strict=True)
            if one.finding is None
        ]
        arrived_us = max(record.appended_us for record in flat)
        self._send([*wire.feature_letters(features, arrived_us, self._partitions), *dead])
        self.counts.update(recordings=len(flat), dead_letters=len(dead))

    def _encode(self, uploads: Sequence[Upload]) -> list[Features]:
        """One recording that trips a defect must not hold up the rest, so the batch is halved to find it."""
        try:
            return self._encoder.step(uploads)
        except Exception as error:
            if len(uploads) > 1:
                half = len(uploads) // 2
                return self._encode(uploads[:half]) + self._encode(uploads[half:])
            log.exception("cannot encode %r", uploads[0].name)
            return self._encoder.step([uploads[0]._replace(problem=f"gridsieve failed on it: {error!r}")])


@dataclass(slots=True)
class _Partition:
    store: Store
    cleaner: Cleaner
    token: bytes | None
    next_offset: int | None
    clock_offset_us: int
    """Kafka's clock less this machine's monotonic one, for telling Kafka's time while no records come."""

    def now_us(self) -> int:
        return time.monotonic_ns() // 1000 + self.clock_offset_us


class CleanerStage:
    """Keeps each partition's cleaner in memory for as long as Redis agrees that nobody else has moved it."""

    def __init__(self, settings: Settings, send: Send) -> None:
        self.counts: Counter[str] = Counter()
        self._settings, self._send, self._topology = settings, send, load_topology(settings)
        self._redis = connect(settings.redis)
        self._remember_us = round(settings.live.remember_hours * 3.6e9)
        self._held: dict[int, _Partition] = {}

    def resume(self, partition: int) -> int | None:
        held = self._held.get(partition)
        if held is None or held.store.token() != held.token:
            held = self._held[partition] = self._load(partition)
        for token, letters in held.store.unsent().items():
            self._send(letters)
            held.store.mark_sent(token)
        if held.cleaner.is_due(held.now_us()):
            self.process({partition: []})
        return held.next_offset

    def keep_only(self, partitions: Collection[int]) -> None:
        self._held = {number: held for number, held in self._held.items() if number in partitions}

    def process(self, records: Mapping[int, Sequence[Record]]) -> None:
        """Step, commit, send, and only then strike the letters off. Each partition has been resumed."""
        committed = [(self._commit(partition, part), partition) for partition, part in records.items()]
        self._send([letter for letters, _ in committed for letter in letters])
        for _, partition in committed:
            held = self._held[partition]
            held.store.mark_sent(held.token or b"")

    def _load(self, partition: int) -> _Partition:
        store = Store(self._redis, self._settings.kafka.prefix, partition)
        snapshot = store.load()
        memory = Memory.restore(snapshot.entries)
        cleaner = Cleaner(self._settings.cleaner, self._topology, memory, self._settings.live.hold_s)
        log.info("took partition %d, remembering %d recordings and events", partition, len(snapshot.entries))
        return _Partition(
            store, cleaner, snapshot.token, snapshot.next_offset, memory.now_us - time.monotonic_ns() // 1000
        )

    def _commit(self, partition: int, records: Sequence[Record]) -> list[Letter]:
        # Until the commit succeeds the cleaner is ahead of Redis, and must be thrown away on any failure.
        held = self._held.pop(partition)
        try:
            letters = self._step(held, records)
        except wire.OtherFormat:
            raise
        except Exception as error:
            if not records:
                raise
            held = self._load(partition)
            if len(records) > 1:
                return self._commit_singly(partition, held, records)
            log.exception("cannot clean offset %d of partition %d", records[0].offset, partition)
            held, letters = self._salvage(partition, held, records[0], f"gridsieve failed on it: {error!r}")
        if records:
            held.next_offset = records[-1].offset + 1
        changes = held.cleaner.memory.take_changes()
        held.token = held.store.commit(held.token, held.next_offset or 0, changes, letters)
        self._held[partition] = held
        self.counts.update(letter.topic.replace("-", "_") for letter in letters)
        return letters

    def _commit_singly(self, partition: int, held: _Partition, records: Sequence[Record]) -> list[Letter]:
        """One message that trips a defect must not hold up the rest."""
        self._held[partition] = held
        for record in records:
            self.process({partition: [record]})
        return []

    def _salvage(
        self, partition: int, held: _Partition, record: Record, cause: str
    ) -> tuple[_Partition, list[Letter]]:
        """Recordings that fail even alone become unreadable. If the rest still fail, it is a dead letter."""

        def sound(features: Features) -> Features:
            try:
                Cleaner(self._settings.cleaner, self._topology).step([features])
            except Exception:
                return replace(features, finding=None, time_us=None, notes=(cause,))
            return features

        try:
            batch = wire.features_of(record)
            value = msgspec.msgpack.encode(replace(batch, features=list(map(sound, batch.features))))
            return held, self._step(held, [record._replace(value=value)])
        except Exception:
            return self._load(partition), [wire.dead_letter(FEATURES, record, cause)]

    def _step(self, held: _Partition, records: Sequence[Record]) -> list[Letter]:
        batches, dead = [], []
        for record in records:
            try:
                batches.append(wire.features_of(record))
            except InputError as error:
                dead.append(wire.dead_letter(FEATURES, record, str(error)))
        if records:
            held.clock_offset_us = records[-1].appended_us - time.monotonic_ns() // 1000
        # Both times are Kafka's. Stamping with the later and expiring by the earlier means that no
        # backlog, in either stage, forgets anything sooner than a live run would.
        output = held.cleaner.step((one for batch in batches for one in batch.features), held.now_us())
        if batches:
            held.cleaner.expire(min(batch.arrived_us for batch in batches) - self._remember_us)
        return [*wire.result_letters(output), *dead]
