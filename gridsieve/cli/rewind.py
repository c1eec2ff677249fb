"""`gridsieve rewind`."""

from argparse import Namespace
from contextlib import closing

from kafka import TopicPartition
from kafka.errors import UnknownMemberIdError

from gridsieve.errors import InputError
from gridsieve.streams.live.broker import RECORDINGS, Broker
from gridsieve.streams.live.status import commit, offsets_since, positions, workers

_STAGE = "encoder"


def run(args: Namespace) -> None:
    if not args.hours > 0:
        raise InputError("--hours must be above 0")
    count = rewind(Broker(args.settings.kafka), args.hours)
    print(f"The {_STAGE} will read {count:,} recordings again when it starts")


def rewind(broker: Broker, hours: float) -> int:
    """Returns by how many recordings the stage went back. A partition that is further back stays there."""
    running = InputError(
        f"the {_STAGE} has running workers; stop them first "
        f"(one that was killed counts for {broker.settings.session_timeout_s:g} s more)"
    )
    topic = broker.name(RECORDINGS)
    with broker.explained(), closing(broker.admin()) as admin, closing(broker.reader()) as reader:
        found = positions(broker, admin, reader, _STAGE)
        if workers(broker, admin, _STAGE):
            raise running
        done = {TopicPartition(topic, number): committed for number, (committed, _) in found.items()}
        targets = offsets_since(reader, done, hours * 3600)
        try:
            commit(broker, admin, _STAGE, {partition: targets[partition.partition] for partition in done})
        except UnknownMemberIdError:
            raise running from None
    return sum(done.values()) - sum(targets.values())
