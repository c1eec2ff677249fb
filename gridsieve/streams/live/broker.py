"""Connections to Kafka, and the topics that gridsieve keeps there."""

import logging
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaError,
    KafkaTimeoutError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
)

from gridsieve.config.settings import KafkaSettings
from gridsieve.errors import InputError

TOPICS = (
    *("recordings", "features", "events", "verdicts", "dead-letters"),
    *("dga.samples", "pd.measurements", "diagnoses", "events.annotated"),
)
RECORDINGS, FEATURES, EVENTS, VERDICTS, DEAD_LETTERS = TOPICS[:5]
GAS_SAMPLES, PD_MEASUREMENTS, DIAGNOSES, ANNOTATED = TOPICS[5:]


class Layout(NamedTuple):
    """What a stage reads. Each partition of its topics is a lane; of a lone topic, under the same number."""

    topics: tuple[str, ...]
    undivided: bool = False
    """One worker takes all the lanes."""

    def lane(self, topic: str, partition: int) -> int:
        return partition * len(self.topics) + self.topics.index(topic)

    def source(self, lane: int) -> tuple[str, int]:
        """The lane's topic and partition."""
        partition, topic = divmod(lane, len(self.topics))
        return self.topics[topic], partition

    def shard(self, lane: int) -> tuple[int, int]:
        """The number of the state that the lane feeds, and the lane's place among those that feed it."""
        return (0, lane) if self.undivided else (lane, 0)


STAGES = {
    "encoder": Layout((RECORDINGS,)),
    "cleaner": Layout((FEATURES,)),
    "diagnoser": Layout((GAS_SAMPLES, PD_MEASUREMENTS), undivided=True),
    "annotator": Layout((EVENTS, DIAGNOSES), undivided=True),
}
"""Each one's consumer group has its name."""

_LEAST_RETENTION_DAYS = {GAS_SAMPLES: 800, DIAGNOSES: 400}
"""A transformer may be sampled once a year, and what Redis loses is rebuilt from these."""
MAX_MESSAGE_BYTES = 40 << 20
"""Above any limit on recordings, so that an oversized one becomes a dead letter and is seen."""
_HEADROOM_BYTES = 1 << 20
_TIMEOUT_MS = 10_000
_T = TypeVar("_T")


class Record(NamedTuple):
    """A message as it was read."""

    partition: int
    offset: int
    appended_us: int
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes]

    @classmethod
    def of(cls, record: Any) -> "Record":
        """From kafka-python's own."""
        headers = dict(record.headers)
        return cls(
            record.partition, record.offset, record.timestamp * 1000, record.key, record.value, headers
        )


class Letter(NamedTuple):
    """A message to be sent. `topic` has no prefix; without a `partition` the key chooses one."""

    topic: str
    key: bytes | None
    value: bytes
    headers: tuple[tuple[str, bytes], ...] = ()
    partition: int | None = None


@dataclass(frozen=True, slots=True)
class Broker:
    settings: KafkaSettings

    def name(self, short: str) -> str:
        """The full name of a topic or consumer group."""
        return self.settings.prefix + short

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.settings.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.settings.ca_file)
            if self.settings.cert_file:
                context.load_cert_chain(self.settings.cert_file, self.settings.key_file)
        except OSError as error:
            raise InputError(f"cannot load kafka.ca_file, cert_file or key_file: {error}") from None
        return context

    def _connection(self) -> dict[str, Any]:
        settings = self.settings
        protocol = ("SASL_" if settings.username else "") + ("SSL" if settings.tls else "PLAINTEXT")
        return {
            "bootstrap_servers": [address.strip() for address in settings.brokers.split(",")],
            "client_id": "gridsieve",
            "security_protocol": protocol,
            "ssl_context": self.ssl_context(),
            "sasl_mechanism": settings.sasl_mechanism if settings.username else None,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password,
            "bootstrap_timeout_ms": _TIMEOUT_MS // 2,
            "request_timeout_ms": _TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
        }

    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(**self._connection())

    def reader(self) -> KafkaConsumer:
        """A consumer that belongs to no group and commits nothing."""
        return KafkaConsumer(
            **self._connection(),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            fetch_max_wait_ms=50,
        )

    def producer(self) -> KafkaProducer:
        return KafkaProducer(
            **self._connection(),
            acks="all",
            batch_size=512 << 10,
            linger_ms=5,
            max_request_size=MAX_MESSAGE_BYTES + _HEADROOM_BYTES,
            max_block_ms=_TIMEOUT_MS,
            delivery_timeout_ms=2 * _TIMEOUT_MS,
            allow_auto_create_topics=False,
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a failure of Kafka into one line for the user."""
        causes: list[object] = []

        def note(record: logging.LogRecord) -> bool:
            if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
                causes.append(record.args[1])
            return False

        # kafka-python raises the same timeout for a closed port, a wrong password and an untrusted
        # certificate. Only its log tells them apart.
        logger = logging.getLogger("kafka.net.manager")
        level = logger.level
        logger.setLevel(logging.WARNING)
        logger.addFilter(note)
        try:
            yield
        except KafkaError as error:
            cause = str(causes[0] if causes and "Unable to bootstrap" in str(error) else error)
            if "socket disconnected" in cause:  # The broker's refusal can be lost as it hangs up.
                cause = "the broker hung up; check kafka.tls and the authentication settings"
            raise InputError(f"cannot use Kafka at {self.settings.brokers}: {cause}") from None
        finally:
            logger.removeFilter(note)
            logger.setLevel(level)

    def create_topics(self) -> None:
        """Those that do not exist yet. Kafka's clock stamps each message, so no sender's can expire it."""
        admin = self.admin()
        try:
            existing = set(admin.list_topics())
            replicas = min(3, len(admin.describe_cluster()["brokers"]))
            wanted = {
                self.name(topic): self._topic_options(topic, replicas)
                for topic in TOPICS
                if self.name(topic) not in existing
            }
            for name, options in wanted.items():
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({name: options})
            if wanted:
                admin.wait_for_topics(list(wanted))
        finally:
            admin.close()

    def _topic_options(self, topic: str, replicas: int) -> dict[str, Any]:
        days = max(self.settings.retention_days, _LEAST_RETENTION_DAYS.get(topic, 0))
        configs = {
            "retention.ms": str(round(days * 86_400_000)),
            "message.timestamp.type": "LogAppendTime",
            "max.message.bytes": str(MAX_MESSAGE_BYTES + _HEADROOM_BYTES * (topic == DEAD_LETTERS)),
            "min.insync.replicas": str(min(2, replicas)),
        }
        single = topic in (DEAD_LETTERS, GAS_SAMPLES, PD_MEASUREMENTS, DIAGNOSES)
        partitions = 1 if single else self.settings.partitions
        return {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}

    def partitions(self, reader: KafkaConsumer, topic: str) -> list[TopicPartition]:
        numbers = reader.partitions_for_topic(self.name(topic))
        if not numbers:
            raise KafkaError(f"there is no topic {self.name(topic)}; `gridsieve run` creates it")
        return [TopicPartition(self.name(topic), number) for number in sorted(numbers)]

    def lanes(self, reader: KafkaConsumer, layout: Layout) -> dict[int, TopicPartition]:
        return {
            layout.lane(topic, one.partition): one
            for topic in layout.topics
            for one in self.partitions(reader, topic)
        }

    def committed(
        self, admin: KafkaAdminClient, group: str, partitions: list[TopicPartition]
    ) -> dict[TopicPartition, int]:
        """The group's offset in each partition, or 0."""
        found = patiently(lambda: admin.list_group_offsets({self.name(group): partitions}))[self.name(group)]
        return {one: max(0, found[one].offset) if one in found else 0 for one in partitions}

    def deliver(self, producer: KafkaProducer, letters: Iterable[Letter]) -> None:
        """Returns once Kafka has acknowledged every letter, and raises KafkaError otherwise."""
        receipts = [
            producer.send(self.name(one.topic), one.value, one.key, list(one.headers), one.partition)
            for one in letters
        ]
        producer.flush(3 * _TIMEOUT_MS / 1000)
        for receipt in receipts:
            receipt.get(0)


def patiently(ask: Callable[[], _T]) -> _T:
    """A new or restarted cluster takes a moment to answer for groups, and the admin client does not wait."""
    deadline = time.monotonic() + _TIMEOUT_MS / 1000
    while time.monotonic() < deadline:
        with suppress(CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
            return ask()
        time.sleep(0.2)
    return ask()


def read_range(
    reader: KafkaConsumer, partition: TopicPartition, start: int, stop: int
) -> Iterator[list[Record]]:
    """In batches, the records that exist from offset `start` up to `stop`. There may be none."""
    reader.assign([partition])
    reader.seek(partition, start)
    position, idle_ms = start, 0
    while position < stop:
        polled = reader.poll(timeout_ms=200).get(partition, [])
        if records := [Record.of(record) for record in polled if record.offset < stop]:
            yield records
        moved = reader.position(partition, _TIMEOUT_MS)
        idle_ms = idle_ms + 200 if moved in (position, None) else 0
        if idle_ms > _TIMEOUT_MS:
            raise KafkaTimeoutError(f"nothing arrives from {partition.topic} at offset {position}")
        position = position if moved is None else moved
