"""Publishes gas rows and PD files as they appear. The diagnoser ignores repeats, so there is no journal."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from threading import Event

import msgspec
from msgspec.structs import replace

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.gases import GasRow
from gridsieve.streams.feeds import FeedFile, Feeds, Item
from gridsieve.streams.live.changes import stamp_of
from gridsieve.streams.live.ingest import publish_feeds
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.watch import Patience
from gridsieve.streams.results import Caveat
from gridsieve.workers.diagnoses import Measurement, Rejection, Sample

_POLL_S = 1.0
_SHARE_OF_CORE = 0.02


@dataclass(slots=True)
class _Known:
    stamp: int | None = None
    changed_s: float = 0.0
    due_s: float = math.inf
    sent: set[bytes] = field(default_factory=set)
    """The digests of what Kafka has acknowledged of the file, and of the warnings that were logged."""


class FeedWatcher:
    """A diagnosis cannot be withdrawn, so a file that changes is read only once it has come to rest."""

    def __init__(
        self,
        feeds: Feeds,
        settings: Settings,
        topology: Topology,
        stop: Event,
        patience: Patience | None = None,
    ) -> None:
        """Sends what is there already, and raises InputError if Kafka does not take it."""
        self._feeds, self._settings, self._topology, self._stop = feeds, settings, topology, stop
        self._patience = patience or Patience()
        self._files: dict[FeedFile, _Known] = {}
        self._failing: set[str] = set()
        self.counts: Counter[str] = Counter()
        """The messages that Kafka has acknowledged, by topic."""
        self._look(0.0)
        self._send_due()

    def follow(self) -> None:
        """Until `stop` is set."""
        pause_s = _POLL_S
        while not self._stop.wait(pause_s):
            started_s = time.thread_time()
            self._look(self._patience.doubtful_s)
            pause_s = max(_POLL_S, (time.thread_time() - started_s) / _SHARE_OF_CORE)
            with self._outlasting("sending"):
                self._send_due()

    @contextmanager
    def _outlasting(self, job: str) -> Iterator[None]:
        """A trouble is logged once, and the job is tried again in the next round."""
        try:
            yield
        except InputError as error:
            if job not in self._failing and not self._stop.is_set():
                log.warning("%s; trying again", error)
            self._failing.add(job)
        else:
            self._failing.discard(job)

    def _look(self, rest_s: float) -> None:
        with self._outlasting("listing"):
            gone = set(self._files)
            for file in self._feeds.files():
                gone.discard(file)
                known = self._files.setdefault(file, _Known())
                if (stamp := stamp_of(str(file.path))) != known.stamp:
                    known.stamp, known.changed_s = stamp, time.monotonic()
                    known.due_s = math.inf if stamp is None else known.changed_s + rest_s
                    if stamp is None and file.kind == "dga":
                        log.warning("%s is gone; no gas samples are sent until it is back", file.path)
            for file in gone:
                del self._files[file]

    def _send_due(self) -> None:
        due = [file for file, known in self._files.items() if known.due_s <= time.monotonic()]
        if not due:
            return
        read: dict[FeedFile, _Known] = {}
        counts, rejected = publish_feeds(
            lambda max_bytes: self._unsent(due, read, max_bytes), self._settings, self._topology, self._stop
        )
        self._files |= read
        self.counts += counts
        for one in rejected:
            log.warning("not diagnosed: %r: %s", one.source, one.cause)
        for topic, count in counts.items():
            log.info("published %d more to %s", count, topic)

    def _unsent(self, due: list[FeedFile], read: dict[FeedFile, _Known], max_bytes: int) -> Iterator[Item]:
        """Puts into `read` what will be known of each file once Kafka has acknowledged these."""
        for file in due:
            self._feeds.warnings.clear()
            self._feeds.rows.clear()
            known, items = self._files[file], list(self._feeds.read_file(file, max_bytes))
            finished_s = known.changed_s + self._patience.partial_s
            held = (
                items[-1].source if items and time.monotonic() < finished_s and file.ends_mid_row() else None
            )
            if self._stop.is_set() or stamp_of(str(file.path)) != known.stamp:
                continue
            everything: list[Item | Caveat] = [*items, *self._feeds.warnings]
            found = {_digest(one, self._feeds.rows): one for one in everything if one.source != held}
            for one in (one for digest, one in found.items() if digest not in known.sent):
                if isinstance(one, Caveat):
                    log.warning("%r: %s", one.source, one.warning)
                else:
                    yield one
            # A lock or a permission can be lifted without the file changing.
            unread = bool(items) and all(isinstance(item, Rejection) for item in items)
            due_s = time.monotonic() + self._patience.partial_s if unread else math.inf
            read[file] = _Known(
                known.stamp, known.changed_s, finished_s if held else due_s, known.sent | found.keys()
            )


def _digest(one: Item | Caveat, rows: dict[str, GasRow]) -> bytes:
    """A gas row is known by what it holds, since rows above it can move it down the table."""
    essence: object = one
    if isinstance(one, Sample):
        essence = replace(one, source="")
    elif not isinstance(one, Measurement) and (row := rows.get(one.source)):
        essence = replace(one, source=""), replace(row, line=0)
    return blake2b(msgspec.msgpack.encode(essence), digest_size=16).digest()
