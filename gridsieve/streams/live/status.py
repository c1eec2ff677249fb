"""How far behind each stage is."""

from kafka import KafkaAdminClient, KafkaConsumer

from gridsieve.streams.live.broker import STAGES, Broker


def positions(
    broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, stage: str
) -> dict[int, tuple[int, int]]:
    """For each partition, the stage's committed offset and the end. What has expired counts as done."""
    partitions = broker.partitions(reader, STAGES[stage])
    committed = broker.committed(admin, stage, partitions)
    starts, ends = reader.beginning_offsets(partitions), reader.end_offsets(partitions)
    done = {one: max(starts[one], committed[one.partition]) for one in partitions}
    return {one.partition: (min(done[one], ends[one]), ends[one]) for one in partitions}
