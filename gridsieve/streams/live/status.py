"""How far behind each stage is, how much is getting through, and which dead letters are pending."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import closing

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, NoError

from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import (
    ANNOTATED,
    DEAD_LETTERS,
    DIAGNOSES,
    EVENTS,
    FEATURES,
    GAS_SAMPLES,
    PD_MEASUREMENTS,
    RECORDINGS,
    STAGES,
    VERDICTS,
    Broker,
    Layout,
    Record,
    patiently,
    read_range,
)

FORMAT_VERSION = 1
_RESEND = "resend"
"""The consumer group whose offset tells which dead letters have been sent again."""
_COUNTED = (RECORDINGS, VERDICTS, EVENTS, GAS_SAMPLES, PD_MEASUREMENTS, DIAGNOSES, ANNOTATED)
_LATEST = 5


class StageStatus(msgspec.Struct):
    lag: int
    workers: int
    oldest_waiting_s: float | None


class DeadLetter(msgspec.Struct):
    time: str
    source: str
    cause: str
    topic: str
    resendable: bool


class DeadLetters(msgspec.Struct):
    pending: int
    causes: dict[str, int]
    latest: list[DeadLetter]


class Status(msgspec.Struct):
    format_version: int
    stages: dict[str, StageStatus]
    last_minute: dict[str, int]
    dead_letters: DeadLetters


def positions(
    broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, stage: str
) -> dict[int, tuple[int, int]]:
    """For each lane, the stage's committed offset and the end. What has expired counts as done."""
    return _positions(broker, admin, reader, stage, STAGES[stage])


def workers(broker: Broker, admin: KafkaAdminClient, stage: str) -> int:
    """One that was killed counts until its session times out."""
    group = broker.name(stage)
    described = patiently(lambda: admin.describe_groups([group])[group])
    if described["error"] and "GroupIdNotFound" not in described["error"]:
        raise KafkaError(described["error"])
    return len(described["members"])


def offsets_since(reader: KafkaConsumer, ends: Mapping[TopicPartition, int], ago_s: float) -> dict[int, int]:
    """For each partition, the offset of the first message that arrived in the last `ago_s`, or the end."""
    found = reader.offsets_for_times(dict.fromkeys(ends, round(max(0, time.time() - ago_s) * 1000)))
    return {
        one.partition: min(found[one].offset, end) if found.get(one) else end for one, end in ends.items()
    }


def commit(
    broker: Broker, admin: KafkaAdminClient, group: str, offsets: Mapping[TopicPartition, int]
) -> None:
    """Kafka refuses this, with UnknownMemberIdError, while the group has members."""
    wanted = {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}

    def alter() -> None:
        for error in admin.alter_group_offsets(broker.name(group), wanted).values():
            if error is not NoError:
                raise error()

    patiently(alter)


def stages(broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer) -> dict[str, StageStatus]:
    return {stage: _stage(broker, admin, reader, stage) for stage in STAGES}


def status(broker: Broker) -> Status:
    with broker.explained(), closing(broker.admin()) as admin, closing(broker.reader()) as reader:
        return Status(
            FORMAT_VERSION,
            stages(broker, admin, reader),
            {topic: _last_minute(broker, reader, topic) for topic in _COUNTED},
            _dead_letters(broker, admin, reader),
        )


def resend(broker: Broker) -> tuple[int, int]:
    """Sends the pending dead letters again. Returns how many went, and how many held nothing to send."""
    resent = skipped = 0
    with (
        broker.explained(),
        closing(broker.admin()) as admin,
        closing(broker.reader()) as reader,
        closing(broker.producer()) as producer,
    ):
        partitions = len(broker.partitions(reader, FEATURES))
        for records in _pending(broker, admin, reader):
            letters = [wire.revived(record, partitions) for record in records if _resendable(record)]
            broker.deliver(producer, letters)
            partition = TopicPartition(broker.name(DEAD_LETTERS), records[-1].partition)
            commit(broker, admin, _RESEND, {partition: records[-1].offset + 1})
            resent, skipped = resent + len(letters), skipped + len(records) - len(letters)
    return resent, skipped


def _positions(
    broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, group: str, layout: Layout
) -> dict[int, tuple[int, int]]:
    lanes = broker.lanes(reader, layout)
    partitions = list(lanes.values())
    committed = broker.committed(admin, group, partitions)
    starts, ends = reader.beginning_offsets(partitions), reader.end_offsets(partitions)
    done = {one: max(starts[one], committed[one]) for one in partitions}
    return {lane: (min(done[one], ends[one]), ends[one]) for lane, one in lanes.items()}


def _stage(broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, stage: str) -> StageStatus:
    found, arrivals_us = positions(broker, admin, reader, stage), []
    for lane, (committed, end) in found.items():
        topic, number = STAGES[stage].source(lane)
        partition = TopicPartition(broker.name(topic), number)
        if records := next(read_range(reader, partition, committed, end), None):
            arrivals_us.append(records[0].appended_us)
    waited_s = round(max(0.0, time.time() - min(arrivals_us) / 1e6), 1) if arrivals_us else None
    lag = sum(end - committed for committed, end in found.values())
    return StageStatus(lag, workers(broker, admin, stage), waited_s)


def _last_minute(broker: Broker, reader: KafkaConsumer, topic: str) -> int:
    ends: dict[TopicPartition, int] = reader.end_offsets(broker.partitions(reader, topic))
    return sum(ends.values()) - sum(offsets_since(reader, ends, 60).values())


def _pending(broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer) -> Iterator[list[Record]]:
    """Up to the present end, so that one that is resent and fails again is not met a second time."""
    for number, (committed, end) in _positions(
        broker, admin, reader, _RESEND, Layout((DEAD_LETTERS,))
    ).items():
        yield from read_range(reader, TopicPartition(broker.name(DEAD_LETTERS), number), committed, end)


def _resendable(record: Record) -> bool:
    """Where ingest could not read or send a file, its message holds only the cause."""
    return not record.headers.get("problem")


def _dead_letters(broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer) -> DeadLetters:
    causes: Counter[str] = Counter()
    latest: deque[DeadLetter] = deque(maxlen=_LATEST)
    for records in _pending(broker, admin, reader):
        for record in records:
            about = wire.about_dead(record)
            causes[about["cause"]] += 1
            when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.appended_us // 10**6))
            latest.append(
                DeadLetter(when, about["source"], about["cause"], about["topic"], _resendable(record))
            )
    return DeadLetters(causes.total(), dict(causes.most_common()), list(latest))
