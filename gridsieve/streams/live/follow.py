"""Reads topics as an onlooker: in no consumer group, and committing nothing."""

import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from gridsieve.errors import InputError
from gridsieve.streams.live.broker import RECORDINGS, Broker, Record, read_range

_BATCH_RECORDS = 5000
_POLL_MS = 250
_PROBE_EVERY_S = 2.0
_PROBE_TIMEOUT_MS = 5000
_RETRY_S = 1.0


class Batch(NamedTuple):
    records: dict[str, list[Record]]
    """Has every followed topic, by its short name. Records of one partition are in order."""
    caught_up: bool
    """All that Kafka held when it was reached has been given. False again during an outage."""
    problem: str | None = None
    """Why Kafka cannot be reached."""
    missing: tuple[str, ...] = ()
    """Topics that do not exist yet. They are followed once they do."""


def follow(
    broker: Broker, topics: Sequence[str], since_us: int = 0, stop: threading.Event | None = None
) -> Generator[Batch, None, None]:
    """What reached Kafka from `since_us` on, and then what arrives, until `stop` is set.

    A batch comes four times a second even if it is empty, and every few seconds in an outage. After an
    outage, reading goes on where it stopped.
    """
    stop = stop or threading.Event()
    broker.ssl_context()  # Waiting will not mend a wrong path.
    positions: dict[TopicPartition, int] = {}
    while not stop.is_set():
        try:
            with broker.explained():
                reader = broker.reader()
            try:
                yield from _Connection(broker, reader, topics, since_us, positions).batches(stop)
            finally:
                with suppress(KafkaError):
                    reader.close(timeout_ms=1000)
        except (KafkaError, InputError) as error:
            lost = f"cannot use Kafka at {broker.settings.brokers}: {error}"
            problem = str(error) if isinstance(error, InputError) else lost
            yield Batch({topic: [] for topic in topics}, False, problem)
            stop.wait(_RETRY_S)


class _Connection:
    def __init__(
        self,
        broker: Broker,
        reader: KafkaConsumer,
        topics: Sequence[str],
        since_us: int,
        positions: dict[TopicPartition, int],
    ) -> None:
        self._reader, self._since_ms, self._positions = reader, max(0, since_us // 1000), positions
        self._short = {broker.name(topic): topic for topic in topics}
        self._assigned: set[TopicPartition] = set()
        self._backlog: dict[TopicPartition, int] = {}
        """The offset to reach in each partition that has not caught up."""
        self._missing: tuple[str, ...] = ()

    def batches(self, stop: threading.Event) -> Iterator[Batch]:
        probe_at = 0.0
        while not stop.is_set():
            if time.monotonic() >= probe_at:
                self._probe()
                probe_at = time.monotonic() + _PROBE_EVERY_S
            records = self._poll()
            self._backlog = {
                partition: end
                for partition, end in self._backlog.items()
                if (self._reader.position(partition, _PROBE_TIMEOUT_MS) or 0) < end
            }
            yield Batch(records, not self._backlog, None, self._missing)

    def _probe(self) -> None:
        """Takes up new partitions. Polling a dead broker is silent, where asking it for offsets raises."""
        found = {name: self._reader.partitions_for_topic(name) for name in self._short}
        self._missing = tuple(self._short[name] for name, numbers in found.items() if not numbers)
        partitions = {TopicPartition(name, number) for name, numbers in found.items() for number in numbers}
        if not partitions:
            return
        ends = self._reader.end_offsets(list(partitions), _PROBE_TIMEOUT_MS)
        if partitions == self._assigned:
            return
        if unplaced := {one: self._since_ms for one in partitions if one not in self._positions}:
            starts = self._reader.offsets_for_times(unplaced, _PROBE_TIMEOUT_MS)
            for one in unplaced:
                self._positions[one] = start.offset if (start := starts.get(one)) else ends[one]
        self._reader.assign(list(partitions))
        for one in partitions:
            if self._positions[one] > ends[one]:  # The topic was made anew.
                self._positions[one] = 0
            self._reader.seek(one, self._positions[one])
        self._assigned, self._backlog = partitions, ends

    def _poll(self) -> dict[str, list[Record]]:
        records: dict[str, list[Record]] = {topic: [] for topic in self._short.values()}
        for partition, polled in self._reader.poll(_POLL_MS, _BATCH_RECORDS).items():
            records[self._short[partition.topic]] += map(Record.of, polled)
            self._positions[partition] = polled[-1].offset + 1
        return records


def fetch(broker: Broker, stored_at: tuple[int, int], topic: str = RECORDINGS) -> Record | None:
    """The message at a partition and offset, or None if Kafka no longer has it.

    Raises InputError if Kafka cannot be reached. `wire.upload_of` opens a message of `recordings`.
    """
    number, offset = stored_at
    partition = TopicPartition(broker.name(topic), number)
    with broker.explained(), closing(broker.reader()) as reader:
        if number not in reader.partitions_for_topic(partition.topic):
            return None
        first, end = reader.beginning_offsets([partition]), reader.end_offsets([partition])
        if not first[partition] <= offset < end[partition]:
            return None
        return next((records[0] for records in read_range(reader, partition, offset, offset + 1)), None)
