"""Watches from outside whether each stage is getting through its topic."""

import time
from collections.abc import Sequence
from contextlib import closing

from kafka.errors import KafkaError
from redis import RedisError

from gridsieve.config.settings import Settings
from gridsieve.streams.live.broker import Broker
from gridsieve.streams.live.status import positions
from gridsieve.streams.live.store import connect

_EVERY_S = 1.0


class Progress:
    def __init__(self, settings: Settings, stages: Sequence[str]) -> None:
        self._settings, self._stages = settings, stages
        self.lag: dict[str, int] = {}
        self._waiting: dict[tuple[str, int], tuple[int, float]] = {}
        """Of each partition with messages waiting: its committed offset, and since when that has stood."""
        self._trouble: str | None = "Kafka has not been asked yet"

    def stalled_s(self, stage: str) -> float:
        now = time.monotonic()
        return max(
            (now - since for (name, _), (_, since) in self._waiting.items() if name == stage), default=0
        )

    def problems(self) -> list[str]:
        stalled = [
            stage for stage in self._stages if self.stalled_s(stage) > self._settings.live.stuck_after_s
        ]
        return [
            *filter(None, [self._trouble]),
            *(f"the {stage} has messages waiting and takes none" for stage in stalled),
        ]

    def follow(self) -> None:
        """Never returns. While a service is away, no worker is blamed for the wait."""
        while True:
            try:
                self._follow_until_trouble()
            except (KafkaError, RedisError, OSError) as error:
                service = "Redis" if isinstance(error, RedisError) else "Kafka"
                self._trouble, self._waiting = f"{service} does not answer: {error}", {}
                time.sleep(_EVERY_S)

    def _follow_until_trouble(self) -> None:
        broker, redis = Broker(self._settings.kafka), connect(self._settings.redis)
        with closing(broker.admin()) as admin, closing(broker.reader()) as reader:
            while True:
                if set(self._stages) != {"encoder"}:
                    redis.ping()
                waiting = {}
                for stage in self._stages:
                    found = positions(broker, admin, reader, stage)
                    self.lag[stage] = sum(max(0, end - committed) for committed, end in found.values())
                    for partition, (committed, end) in found.items():
                        earlier = self._waiting.get((stage, partition))
                        if committed < end:
                            standing = earlier and earlier[0] == committed
                            waiting[stage, partition] = (
                                earlier if earlier and standing else (committed, time.monotonic())
                            )
                self._trouble, self._waiting = None, waiting
                time.sleep(_EVERY_S)
