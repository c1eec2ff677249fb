"""Publishes recordings to Kafka, flat out or at the pace at which they happened, and the other feeds."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from threading import Event
from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import KafkaError

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.comtrade.cff import split_cff
from gridsieve.formats.comtrade.header import Header, parse_header
from gridsieve.formats.sources import Source, Upload, fetched_ahead, find_sources, read_sources
from gridsieve.progress import Progress
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import MAX_MESSAGE_BYTES, PD_MEASUREMENTS, RECORDINGS, Broker, Letter
from gridsieve.workers.clocks import is_set
from gridsieve.workers.diagnoses import Measurement, Rejection, Sample
from gridsieve.workers.encoder import identify

_WINDOW_BYTES = 16 << 20
"""How much may await Kafka's acknowledgement. The producer itself would buffer without limit."""
_OVERHEAD_BYTES = 4000
"""Allowed for a message's key, headers and bookkeeping."""
_BURST_BYTES = 4 << 20
_RECEIPT_TIMEOUT_S = 30
_LAST_WAIT_S = 2
_LONGEST_SILENCE_US = 24 * 3_600_000_000


class Publisher:
    """Keeps sending while earlier recordings are acknowledged. After a KafkaError, make a new one."""

    def __init__(self, settings: Settings, topology: Topology, stop: Event | None = None) -> None:
        """Once `stop` is set, an acknowledgement is awaited only briefly."""
        self._stop = stop or Event()
        broker = Broker(settings.kafka)
        broker.create_topics()
        self._topology, self._broker = topology, broker
        self._max_bytes = _limit_bytes(settings, RECORDINGS)
        self._producer = broker.producer()
        self._receipts: deque[tuple[Any, int]] = deque()
        self._unacknowledged_bytes = 0
        self.counts: Counter[str] = Counter()
        """Of `recordings`, their `bytes`, and the `problems` among them, which went without their bytes."""

    def send(self, upload: Upload) -> None:
        header = header_of(upload)
        device = identify(self._topology, upload.name, header.station, header.device).device if header else ""
        letter = wire.recording_letter(upload, device, self._max_bytes)
        self.counts["recordings"] += 1
        self.counts["bytes"] += len(letter.value)
        self.counts["problems"] += any(name == "problem" for name, _ in letter.headers)
        self.post(letter)

    def post(self, letter: Letter) -> None:
        topic = self._broker.name(letter.topic)
        receipt = self._producer.send(topic, letter.value, letter.key, list(letter.headers))
        self._receipts.append((receipt, len(letter.value)))
        self._unacknowledged_bytes += len(letter.value) + _OVERHEAD_BYTES
        while self._receipts and (self._unacknowledged_bytes > _WINDOW_BYTES or self._receipts[0][0].is_done):
            self._await_oldest()

    def flush(self) -> None:
        """Returns once Kafka has acknowledged everything, and raises KafkaError otherwise."""
        while self._receipts:
            self._await_oldest()

    def close(self) -> None:
        """Abandons whatever has not been flushed."""
        with suppress(KafkaError):
            self._producer.close(timeout=0)

    def _await_oldest(self) -> None:
        receipt, size_bytes = self._receipts.popleft()
        self._unacknowledged_bytes -= size_bytes + _OVERHEAD_BYTES
        for _ in range(_RECEIPT_TIMEOUT_S // _LAST_WAIT_S):
            if receipt.is_done or self._stop.is_set():
                break
            with suppress(KafkaError):
                receipt.get(_LAST_WAIT_S)
        receipt.get(_LAST_WAIT_S)


def _limit_bytes(settings: Settings, short_name: str) -> int:
    """One message over the limit of a topic that someone else created would be fatal to the producer."""
    broker = Broker(settings.kafka)
    topic, setting = broker.name(short_name), "max.message.bytes"
    with closing(broker.admin()) as admin:
        found = admin.describe_configs([ConfigResource("topic", topic, [setting])], config_filter="all")
    described = found["topic"][topic].get(setting)  # Empty for a user who may not see it.
    topic_bytes = int(described["value"]) if described else MAX_MESSAGE_BYTES
    return min(settings.live.max_recording_bytes, topic_bytes - _OVERHEAD_BYTES)


def header_of(upload: Upload) -> Header | None:
    """None if it cannot be read. The data, which costs far more to parse, is not looked at."""
    if upload.problem:
        return None
    try:
        return parse_header(
            upload.contents[0] if len(upload.contents) == 2 else split_cff(*upload.contents)[0]
        )
    except InputError:
        return None


def ingest(
    path: Path,
    settings: Settings,
    topology: Topology,
    speed: float | None = None,
    progress: Progress = lambda done, total: None,
) -> Counter[str]:
    """Returns the publisher's counts, once Kafka has acknowledged every recording under `path`."""
    sources = find_sources([path])
    if not sources:
        raise InputError(f"{path} holds no recordings (.cfg with .dat, .cff or .zip)")
    with Broker(settings.kafka).explained(), closing(Publisher(settings, topology)) as publisher:
        if speed is None:
            uploads = _in_bursts(read_sources(fetched_ahead(sources)))
        else:
            uploads = read_sources(_paced(timetable(sources), speed))
        for done, upload in enumerate(uploads, 1):
            publisher.send(upload)
            progress(done, len(sources))
        publisher.flush()
        return publisher.counts


def publish_feeds(
    read: Callable[[int], Iterable[Sample | Measurement | Rejection]],
    settings: Settings,
    topology: Topology,
    stop: Event | None = None,
) -> tuple[Counter[str], list[Rejection]]:
    """Once Kafka has acknowledged all: the messages by topic, and what went as its cause.

    `read` is told how many bytes a PD file may have.
    """
    counts, rejected = Counter[str](), []
    with Broker(settings.kafka).explained(), closing(Publisher(settings, topology, stop)) as publisher:
        for item in read(_limit_bytes(settings, PD_MEASUREMENTS)):
            publisher.post(letter := wire.feed_letter(item))
            if isinstance(item, Rejection):
                rejected.append(item)
            else:
                counts[letter.topic] += 1
        publisher.flush()
    return counts, rejected


def timetable(sources: Sequence[Source]) -> list[tuple[float, Source]]:
    """The sources in the order in which they happened, each with its seconds after the first.

    One that does not tell its time goes by its file's, brought within the span of the others.
    A silence of more than a day is left out, since it is most likely a clock in the wrong year.
    """
    stated_us, received_us = [], []
    for upload in read_sources(fetched_ahead(sources)):
        header = header_of(upload)
        stated_us.append(header.start_us if header and is_set(header.start_us) else None)
        received_us.append(upload.received_us)
    known_us = [time_us for time_us in stated_us if time_us is not None] or received_us
    first_us, last_us = min(known_us), max(known_us)
    times_us = [
        min(max(received, first_us), last_us) if stated is None else stated
        for stated, received in zip(stated_us, received_us, strict=True)
    ]
    order = sorted(range(len(sources)), key=times_us.__getitem__)
    gaps_us = (times_us[later] - times_us[earlier] for earlier, later in pairwise(order))
    elapsed_us = accumulate((gap if gap <= _LONGEST_SILENCE_US else 0 for gap in gaps_us), initial=0)
    return [(elapsed / 1e6, sources[at]) for elapsed, at in zip(elapsed_us, order, strict=True)]


def _in_bursts(uploads: Iterable[Upload]) -> Iterator[Upload]:
    """Each read hands the interpreter to the producer's thread. Reading ahead lets it fill its batches."""
    burst, size_bytes = [], 0
    for upload in uploads:
        burst.append(upload)
        size_bytes += sum(map(len, upload.contents)) + _OVERHEAD_BYTES
        if size_bytes > _BURST_BYTES:
            yield from burst
            burst, size_bytes = [], 0
    yield from burst


def _paced(timed: Iterable[tuple[float, Source]], speed: float) -> Iterator[Source]:
    started = time.monotonic()
    for after_s, source in timed:
        while (wait_s := started + after_s / speed - time.monotonic()) > 0:
            time.sleep(min(wait_s, 60))
        yield source
