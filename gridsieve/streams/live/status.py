"""How far behind each stage is."""

from kafka import KafkaAdminClient, KafkaConsumer

from gridsieve.streams.live.broker import STAGES, Broker


def positions(
    broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, stage: str
) -> dict[int, tuple[int, int]]:
    """For each partition, the stage's committed offset and the end. What has expired counts as done."""
    group, partitions = broker.name(stage), broker.partitions(reader, STAGES[stage])
    committed = admin.list_group_offsets({group: partitions})[group]
    starts, ends = reader.beginning_offsets(partitions), reader.end_offsets(partitions)
    done = {one: max(starts[one], committed[one].offset if one in committed else 0) for one in partitions}
    return {one.partition: (min(done[one], ends[one]), ends[one]) for one in partitions}
