"""Feeds a stage every record of its partitions, in order, whatever the runtime above it skips."""

from collections.abc import Collection, Mapping, Sequence

from kafka import TopicPartition

from gridsieve.config.settings import Settings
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
        self.stage: Stage = (
            EncoderStage(settings, self._send, len(self._broker.partitions(self._reader, FEATURES)))
            if stage == "encoder"
            else CleanerStage(settings, self._send)
        )
        self.done: dict[int, int] = {}
        """For each partition, the offset below which everything has been dealt with."""
        self._read_ahead: dict[int, range] = {}
        """What `catch_up` has read, which Faust may yet deliver."""
        self._stateful, self._reread = stage == "cleaner", set[int]()
        self._reread_ms = round(1000 * settings.live.hold_s) + _MARGIN_MS

    def feed(self, records: Mapping[int, Sequence[Record]]) -> None:
        """May be called again with the same records after any failure."""
        whole = {}
        for partition, delivered in records.items():
            expected, ahead = self._resume(partition), self._read_ahead.get(partition, range(0))
            if not (part := [record for record in delivered if record.offset not in ahead]):
                continue
            self._read_ahead.pop(partition, None)
            offsets = [record.offset for record in part]
            if offsets[0] <= expected and offsets == list(range(offsets[0], offsets[-1] + 1)):
                whole[partition] = part
            else:
                self._read_directly(partition, min(expected, *offsets), max(offsets) + 1)
        if whole:
            self.stage.process(whole)
            self.done |= {partition: part[-1].offset + 1 for partition, part in whole.items()}

    def catch_up(self, ends: Mapping[int, int]) -> None:
        """Reads what lies before these offsets. On a silent feed no later record would reveal a hole."""
        for partition, end in ends.items():
            if (expected := self._resume(partition)) < end:
                self._read_directly(partition, expected, min(end, expected + _CATCH_UP))
                start = min(expected, self._read_ahead.get(partition, range(expected, end)).start)
                self._read_ahead[partition] = range(start, self.done[partition])

    def keep_only(self, partitions: Collection[int]) -> None:
        self.stage.keep_only(partitions)
        self._reread &= set(partitions)
        self.done = {partition: offset for partition, offset in self.done.items() if partition in partitions}

    def _resume(self, partition: int) -> int:
        """What the stage has stored comes first: if Redis has fallen back, so must the reading."""
        stored = self.stage.resume(partition)
        if stored is not None:
            self.done[partition] = stored
            self._reread.discard(partition)
        elif partition not in self.done:
            self.done |= self._broker.committed(self._admin, self._name, [self._partition(partition)])
        if stored is None and self._stateful and self.done[partition] and partition not in self._reread:
            log.error("Redis has lost the state of partition %d; reading its last minute again", partition)
            self.done[partition] = self._before_holds(partition, self.done[partition])
            self._reread.add(partition)
        return self.done[partition]

    def _before_holds(self, partition: int, offset: int) -> int:
        """An alarm that was being held back has been published nowhere, and its recordings are recent."""
        where = self._partition(partition)
        for [last] in read_range(self._reader, where, offset - 1, offset):
            found = self._reader.offsets_for_times({where: last.appended_us // 1000 - self._reread_ms})[where]
            return int(found.offset) if found else offset
        return offset

    def _read_directly(self, partition: int, start: int, stop: int) -> None:
        log.debug("reading offsets %d to %d of partition %d directly", start, stop - 1, partition)
        for records in read_range(self._reader, self._partition(partition), start, stop):
            self.stage.process({partition: records})
            self.done[partition] = records[-1].offset + 1
        self.done[partition] = stop

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._broker.name(STAGES[self._name]), number)

    def _send(self, letters: Sequence[Letter]) -> None:
        self._broker.deliver(self._producer, letters)
