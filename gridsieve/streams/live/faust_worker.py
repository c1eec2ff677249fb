"""One stage in one process, on Faust. No other module knows Faust.

Faust holds the partitions and fetches the batches. It is not trusted with the offsets: its commits run
ahead of failed batches and stall at holes, so its acks are off and only what the feeder has finished is
committed.
"""

import asyncio
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.assignor import PartitionAssignor
from faust.types import TP
from kafka.errors import KafkaError
from redis import RedisError

from gridsieve.config.settings import Settings
from gridsieve.streams.live.broker import STAGES, Broker, Record
from gridsieve.streams.live.feeder import Feeder
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.store import Overtaken

Report = Callable[[Counter[str]], bool]
"""Shows the supervisor that the worker is alive, with its counts. False if it should stop."""

_TAKE = 100
_BATCH = {"encoder": 1500, "cleaner": 100, "diagnoser": 1000, "annotator": 1000}
"""Messages. Each of the cleaner's holds many recordings."""
_BATCH_BYTES = 48 << 20
_BATCH_WAIT_S = 0.1
_REST_S = 0.3
_TICK_S = 0.25
_PATIENCE_S, _BUSY_PATIENCE_S = 1, 5
_ATTEMPTS = 5


def work(settings: Settings, stage: str, report: Report) -> None:
    """Returns after SIGTERM. Raises on whatever it cannot recover from, for the supervisor to restart it."""
    with TemporaryDirectory(prefix="gridsieve-") as scratch:
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        loop.run_until_complete(_Worker(settings, stage, scratch, report).run())


class _AllToOne(PartitionAssignor):
    """Gives one member of the group every partition, and the others none."""

    name = "all-to-one"

    def metadata(self, topics: Any) -> Any:
        return RoundRobinPartitionAssignor.metadata(topics)

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        idle = dict.fromkeys(member_metadata, self.metadata([]))
        chosen = min(member_metadata)
        return RoundRobinPartitionAssignor.assign(cluster, idle | {chosen: member_metadata[chosen]})

    def on_assignment(self, assignment: Any) -> None:
        """There are no tables to place."""


def _app(settings: Settings, stage: str, scratch: str) -> faust.App:
    kafka, broker = settings.kafka, Broker(settings.kafka)
    credentials: Any = broker.ssl_context()
    if kafka.username:
        credentials = faust.SASLCredentials(
            username=kafka.username,
            password=kafka.password,
            ssl_context=credentials,
            mechanism=kafka.sasl_mechanism,
        )
    return faust.App(
        broker.name(stage),
        broker=[f"kafka://{address.strip()}" for address in kafka.brokers.split(",")],
        broker_credentials=credentials,
        broker_session_timeout=kafka.session_timeout_s,
        broker_heartbeat_interval=kafka.session_timeout_s / 6,
        broker_rebalance_timeout=3 * kafka.session_timeout_s,
        broker_request_timeout=max(30, 4 * kafka.session_timeout_s),
        broker_max_poll_records=5 * _TAKE,
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=4 << 20,
        stream_buffer_maxsize=10 * _TAKE,
        stream_wait_empty=False,
        stream_recovery_delay=0,
        # Faust uses its assignor only if there are standby replicas, and otherwise goes round robin.
        table_standby_replicas=int(STAGES[stage].undivided),
        PartitionAssignor=_AllToOne if STAGES[stage].undivided else PartitionAssignor,
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        datadir=scratch,
    )


class _Worker:
    def __init__(self, settings: Settings, stage: str, scratch: str, report: Report) -> None:
        self._feeder, self._report = Feeder(settings, stage), report
        self._app: Any = _app(settings, stage, scratch)
        self._layout = STAGES[stage]
        self._topics = {Broker(settings.kafka).name(topic): topic for topic in self._layout.topics}
        self._app.agent(self._app.topic(*self._topics, acks=False), name=stage)(self._consume)
        self._batch = _BATCH[stage]
        self._waiting: list[Any] = []
        self._waiting_bytes = 0
        self._flushed_at = 0.0
        self._failure: Exception | None = None
        self._stopping = False
        self._fed_at: dict[int, float] = {}
        self._committed: dict[int, int] = {}

    async def run(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, setattr, self, "_stopping", True)
        await self._app.start()
        log.info("consuming %s", " and ".join(self._topics))
        while self._report(self._feeder.stage.counts) and not self._stopping:
            await asyncio.sleep(_TICK_S)
            if self._failure or self._app.should_stop:
                raise self._failure or RuntimeError(f"Faust has stopped: {self._app.crash_reason!r}")
            self._flush()
            await self._tick()
        await self._commit()
        await self._app.stop()

    async def _consume(self, stream: Any) -> None:
        async for events in stream.noack_take(_TAKE, within=_BATCH_WAIT_S):
            self._waiting += (event.message for event in events)
            self._waiting_bytes += sum(len(event.message.value or b"") for event in events)
            try:
                self._flush()
            except Exception as error:
                # Left to Faust, the agent would start again and carry on past the batch.
                self._failure = error

    def _flush(self) -> None:
        """A batch costs tens of milliseconds however small it is, so on a busy feed they are spaced out."""
        full = len(self._waiting) >= self._batch or self._waiting_bytes >= _BATCH_BYTES
        rested = time.monotonic() - self._flushed_at >= _REST_S
        if self._waiting and (full or rested) and not self._failure:
            messages, self._waiting, self._waiting_bytes = self._waiting, [], 0
            self._feed(messages)
            self._flushed_at = time.monotonic()

    def _feed(self, messages: Sequence[Any]) -> None:
        records: dict[int, list[Record]] = defaultdict(list)
        owned = self._owned()
        for one in messages:
            if (lane := self._lane(one)) in owned:
                appended_us = round(one.timestamp * 1e6)
                records[lane].append(
                    Record(
                        one.partition, one.offset, appended_us, one.key, one.value, dict(one.headers or ())
                    )
                )
        _persist(lambda: self._feeder.feed(records))
        self._fed_at |= dict.fromkeys(records, time.monotonic())

    async def _tick(self) -> None:
        if self._app.rebalancing:
            return
        owned, now = self._owned(), time.monotonic()
        self._feeder.keep_only(owned)
        self._fed_at = {lane: self._fed_at.get(lane, now) for lane in owned}
        # While Faust is busy delivering, a partition may only be waiting for its turn.
        patience_s = (
            _BUSY_PATIENCE_S if now - max(self._fed_at.values(), default=0) < _PATIENCE_S else _PATIENCE_S
        )
        quiet = [lane for lane, fed_at in self._fed_at.items() if now - fed_at > patience_s]
        ends = {lane: self._app.consumer.highwater(owned[lane]) or 0 for lane in quiet}
        _persist(lambda: self._feeder.catch_up(ends))
        self._fed_at |= dict.fromkeys(quiet, time.monotonic())
        await self._commit()

    async def _commit(self) -> None:
        done, owned = dict(self._feeder.done), self._owned()
        offsets = {owned[lane]: offset for lane, offset in done.items() if lane in owned}
        if done != self._committed and offsets and await self._app.consumer._commit(offsets):
            self._committed = done

    def _owned(self) -> dict[int, TP]:
        return {self._lane(one): TP(one.topic, one.partition) for one in self._app.consumer.assignment()}

    def _lane(self, where: Any) -> int:
        return self._layout.lane(self._topics[where.topic], where.partition)


def _persist(action: Callable[[], None]) -> None:
    """Rides out a moment's trouble. For anything longer the process is started afresh."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return action()
        except Overtaken:
            # Whoever owns the partition now will find the hole that this leaves, and fill it.
            return log.warning("another worker has taken over a partition; leaving the batch to it")
        except (RedisError, KafkaError) as error:
            if attempt == _ATTEMPTS:
                raise
            log.warning("trying again after %r", error)
            time.sleep(0.5 * attempt)
    return None
