"""How far `notify` has delivered, kept on Kafka as the offsets of a consumer group."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from kafka import TopicPartition

from gridsieve.streams.live.broker import Broker
from gridsieve.streams.live.status import commit, offsets_since

GROUP = "notify"
Offsets = dict[TopicPartition, int]


def load(broker: Broker, topics: Sequence[str], first_look_back_s: float) -> Offsets:
    """The very first run starts that far back, so that it does not page for all that Kafka holds."""
    with broker.explained():
        broker.create_topics()
        with closing(broker.admin()) as admin, closing(broker.reader()) as reader:
            found = admin.list_group_offsets(broker.name(GROUP))[broker.name(GROUP)]
            if offsets := {partition: at.offset for partition, at in found.items() if at.offset >= 0}:
                return offsets
            for name in map(broker.name, topics):
                if partitions := [TopicPartition(name, at) for at in reader.partitions_for_topic(name)]:
                    starts = offsets_since(reader, reader.end_offsets(partitions), first_look_back_s)
                    offsets |= {partition: starts[partition.partition] for partition in partitions}
            commit(broker, admin, GROUP, offsets)
            return offsets


def save(broker: Broker, offsets: Mapping[TopicPartition, int]) -> None:
    with broker.explained(), closing(broker.admin()) as admin:
        commit(broker, admin, GROUP, offsets)
