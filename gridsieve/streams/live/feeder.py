"""Feeds a stage every record of its lanes, in order, whatever the runtime above it skips."""

from collections.abc import Collection, Mapping, Sequence

from kafka import TopicPartition

from gridsieve.config.settings import Settings
from gridsieve.streams.crew import keep_freed_memory
from gridsieve.streams.live.broker import FEATURES, STAGES, Broker, Letter, Record, read_range
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.stages import CleanerStage, EncoderStage, Stage

_MARGIN_MS = 50_000
_CATCH_UP = 2000
"""Offsets at a time, so that the worker goes on answering its supervisor."""


class Feeder:
    """Faust can skip records around a rebalance, and offsets can have true holes. The two look alike, so
    every hole is read again directly: what is found there is processed, and an empty hole is passed over.
    """

    def __init__(self, settings: Settings, stage: str) -> None:
        self._broker, self._name = Broker(settings.kafka), stage
        self._producer, self._reader, self._admin = (
            self._broker.producer(),
            self._broker.reader(),
            self._broker.admin(),
        )
        self._layout = STAGES[stage]
        self.stage = self._start(settings)
        self.done: dict[int, int] = {}
        """For each lane, the offset below which everything has been dealt with."""
        self._read_ahead: dict[int, range] = {}
        """What `catch_up` has read, which Faust may yet deliver."""
        self._stateful, self._reread = stage == "cleaner", set[int]()
        self._reread_ms = round(1000 * settings.live.hold_s) + _MARGIN_MS

    def _start(self, settings: Settings) -> Stage:
        if self._name == "encoder":
            keep_freed_memory()
            return EncoderStage(settings, self._send, len(self._broker.partitions(self._reader, FEATURES)))
        if self._name == "cleaner":
            return CleanerStage(settings, self._send)
        from gridsieve.streams.live.annotation import AnnotatorStage, DiagnoserStage

        return (DiagnoserStage if self._name == "diagnoser" else AnnotatorStage)(settings, self._send)

    def feed(self, records: Mapping[int, Sequence[Record]]) -> None:
        """May be called again with the same records after any failure."""
        whole = {}
        for lane, delivered in records.items():
            expected, ahead = self._resume(lane), self._read_ahead.get(lane, range(0))
            if not (part := [record for record in delivered if record.offset not in ahead]):
                continue
            self._read_ahead.pop(lane, None)
            offsets = [record.offset for record in part]
            if offsets[0] <= expected and offsets == list(range(offsets[0], offsets[-1] + 1)):
                whole[lane] = part
            else:
                self._read_directly(lane, min(expected, *offsets), max(offsets) + 1)
        if whole:
            self.stage.process(whole)
            self.done |= {lane: part[-1].offset + 1 for lane, part in whole.items()}

    def catch_up(self, ends: Mapping[int, int]) -> None:
        """Reads what lies before these offsets. On a silent feed no later record would reveal a hole."""
        for lane, end in ends.items():
            if (expected := self._resume(lane)) < end:
                [oldest] = self._reader.beginning_offsets([self._partition(lane)]).values()
                self._read_directly(lane, expected, min(end, max(expected, oldest) + _CATCH_UP))
                start = min(expected, self._read_ahead.get(lane, range(expected, end)).start)
                self._read_ahead[lane] = range(start, self.done[lane])

    def keep_only(self, lanes: Collection[int]) -> None:
        self.stage.keep_only(lanes)
        self._reread &= set(lanes)
        self.done = {lane: offset for lane, offset in self.done.items() if lane in lanes}

    def _resume(self, lane: int) -> int:
        """What the stage has stored comes first: if Redis has fallen back, so must the reading."""
        stored = self.stage.resume(lane)
        if stored is not None:
            self.done[lane] = stored
            self._reread.discard(lane)
        elif lane not in self.done:
            where = self._partition(lane)
            self.done[lane] = self._broker.committed(self._admin, self._name, [where])[where]
        if stored is None and self._stateful and self.done[lane] and lane not in self._reread:
            log.error("Redis has lost the state of partition %d; reading its last minute again", lane)
            self.done[lane] = self._before_holds(lane, self.done[lane])
            self._reread.add(lane)
        return self.done[lane]

    def _before_holds(self, lane: int, offset: int) -> int:
        """An alarm that was being held back has been published nowhere, and its recordings are recent."""
        where = self._partition(lane)
        for [last] in read_range(self._reader, where, offset - 1, offset):
            found = self._reader.offsets_for_times({where: last.appended_us // 1000 - self._reread_ms})[where]
            return int(found.offset) if found else offset
        return offset

    def _read_directly(self, lane: int, start: int, stop: int) -> None:
        log.debug("reading offsets %d to %d of lane %d directly", start, stop - 1, lane)
        for records in read_range(self._reader, self._partition(lane), start, stop):
            self.stage.process({lane: records})
            self.done[lane] = records[-1].offset + 1
        self.done[lane] = stop

    def _partition(self, lane: int) -> TopicPartition:
        topic, number = self._layout.source(lane)
        return TopicPartition(self._broker.name(topic), number)

    def _send(self, letters: Sequence[Letter]) -> None:
        self._broker.deliver(self._producer, letters)
