"""Why the page's or the pager's silence might not mean that the grid is well."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Literal

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer

from gridsieve.config.settings import Settings
from gridsieve.errors import InputError
from gridsieve.streams.live import status
from gridsieve.streams.live.broker import RECORDINGS, Broker

_EVERY_S = 3.0
_ALARM_STAGES = ("encoder", "cleaner")


class Notice(msgspec.Struct, frozen=True):
    """A warning, which the page puts into words in its reader's language."""

    kind: Literal["kafka", "stopped", "behind", "quiet", "rescue", "undecoded"]
    subject: str = ""
    amount: float = 0

    @property
    def stops_alarms(self) -> bool:
        """It is of a stopped stage without which no alarm is raised."""
        return self.kind == "stopped" and self.holds_up_alarms

    @property
    def holds_up_alarms(self) -> bool:
        return self.kind == "kafka" or (self.kind in ("stopped", "behind") and self.subject in _ALARM_STAGES)


def watch(broker: Broker, settings: Settings, stop: threading.Event) -> Generator[list[Notice], None, None]:
    """What is wrong, every few seconds until `stop` is set."""
    while not stop.is_set():
        try:
            with broker.explained(), closing(broker.admin()) as admin, closing(broker.reader()) as reader:
                while not stop.is_set():
                    yield list(_notices(broker, admin, reader, settings))
                    stop.wait(_EVERY_S)
        except InputError as error:
            yield [Notice("kafka", str(error))]
            stop.wait(_EVERY_S)


def _notices(
    broker: Broker, admin: KafkaAdminClient, reader: KafkaConsumer, settings: Settings
) -> Iterator[Notice]:
    for name, stage in status.stages(broker, admin, reader).items():
        if not stage.workers:
            yield Notice("stopped", name, stage.lag)
        elif (stage.oldest_waiting_s or 0) > settings.live.stuck_after_s:
            yield Notice("behind", name, stage.oldest_waiting_s or 0)
    quiet_minutes = settings.dashboard.quiet_minutes
    ends = reader.end_offsets(broker.partitions(reader, RECORDINGS))
    if sum(status.offsets_since(reader, ends, quiet_minutes * 60).values()) == sum(ends.values()):
        yield Notice("quiet", amount=quiet_minutes)
