"""Runs each stage's step on Kafka records, so that a crash at any moment loses nothing."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.formats.sources import Upload
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import RECORDINGS, Letter, Record
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.stateful import Send, StatefulStage
from gridsieve.streams.model_folder import holding
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.memory import Memory
from gridsieve.workers.messages import Features


class Stage(Protocol):
    counts: Counter[str]

    def resume(self, lane: int) -> int | None:
        """Finishes what an earlier worker left, and returns the next offset if the stage has stored one."""

    def process(self, records: Mapping[int, Sequence[Record]]) -> None:
        """Returns once all their results are published. Records may be given more than once."""

    def keep_only(self, lanes: Collection[int]) -> None:
        """Lets go of what is held for the others."""


def load_topology(settings: Settings) -> Topology:
    return Topology.load(Path(settings.live.topology)) if settings.live.topology else Topology()


def load_encoder(settings: Settings) -> Encoder:
    model = CleanerModel.load(holding("cleaner", settings.live.model))
    return Encoder(model, load_topology(settings), settings.channels)


class EncoderStage:
    """Keeps no state. What it repeats after a crash, the cleaner knows by id and ignores."""

    def __init__(self, settings: Settings, send: Send, feature_partitions: int) -> None:
        self.counts: Counter[str] = Counter()
        self._encoder, self._send, self._partitions = load_encoder(settings), send, feature_partitions
        self._max_bytes = settings.live.max_recording_bytes

    def resume(self, lane: int) -> int | None:
        return None

    def keep_only(self, lanes: Collection[int]) -> None:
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
    cleaner: Cleaner
    clock_offset_us: int
    """Kafka's clock less this machine's monotonic one, for telling Kafka's time while no records come."""

    def now_us(self) -> int:
        return time.monotonic_ns() // 1000 + self.clock_offset_us


class CleanerStage(StatefulStage[_Partition]):
    name = "cleaner"

    def __init__(self, settings: Settings, send: Send) -> None:
        super().__init__(settings, send)
        self._topology = load_topology(settings)

    def resume(self, lane: int) -> int | None:
        next_offset, held = super().resume(lane), self._held[lane].state
        if held.cleaner.is_due(held.now_us()):
            self.process({lane: []})
        return next_offset

    def _restore(self, entries: Mapping[str, bytes]) -> _Partition:
        memory = Memory.restore(entries)
        cleaner = Cleaner(self._settings.cleaner, self._topology, memory, self._settings.live.hold_s)
        return _Partition(cleaner, memory.now_us - time.monotonic_ns() // 1000)

    def _take_changes(self, state: _Partition) -> Mapping[str, bytes | None]:
        return state.cleaner.memory.take_changes()

    def _salvage(self, state: _Partition, topic: str, record: Record, cause: str) -> list[Letter]:
        """Recordings that fail even alone become unreadable."""

        def sound(features: Features) -> Features:
            try:
                Cleaner(self._settings.cleaner, self._topology).step([features])
            except Exception:
                return replace(features, finding=None, time_us=None, notes=(cause,))
            return features

        batch = wire.features_of(record)
        value = msgspec.msgpack.encode(replace(batch, features=list(map(sound, batch.features))))
        return self._step(state, topic, [record._replace(value=value)])

    def _step(self, state: _Partition, topic: str, records: Sequence[Record]) -> list[Letter]:
        batches, dead = wire.read(topic, records, wire.features_of)
        if records:
            state.clock_offset_us = records[-1].appended_us - time.monotonic_ns() // 1000
        # Both times are Kafka's. Stamping with the later and expiring by the earlier means that no
        # backlog, in either stage, forgets anything sooner than a live run would.
        output = state.cleaner.step((one for _, batch in batches for one in batch.features), state.now_us())
        if batches:
            state.cleaner.expire(min(batch.arrived_us for _, batch in batches) - self._remember_us)
        return [*wire.result_letters(output), *dead]
