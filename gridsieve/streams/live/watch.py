"""Publishes each recording that is written into a folder tree, once it is complete."""

import heapq
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from threading import Event

from kafka.errors import KafkaError

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.sources import Member, Source, in_archive, named_uniquely, paired, read_sources
from gridsieve.streams.live.broker import Broker
from gridsieve.streams.live.changes import Changes, stamp_of
from gridsieve.streams.live.completeness import Completeness, completeness
from gridsieve.streams.live.ingest import Publisher
from gridsieve.streams.live.journal import Journal, Sent, family_of
from gridsieve.streams.live.logs import log

_TICK_S = 0.05
_REPORT_EVERY_S = 60.0
_DIGEST_BYTES = 8


@dataclass(frozen=True, slots=True)
class Patience:
    """How long files must stay unchanged before they are sent, by how complete they look."""

    whole_s: float = 0.15
    doubtful_s: float = 5.0
    partial_s: float = 60.0
    gone_s: float = 86_400.0
    """How long the journal keeps a file that is gone. An unmounted share looks like an emptied one."""


@dataclass(slots=True)
class _Family:
    """Files that may make a recording together, while any of them is unsent or was sent incomplete."""

    names: set[str] = field(default_factory=set)
    stamps: dict[str, int] = field(default_factory=dict)
    changed_s: float = 0.0
    read_after_s: float = 0.0
    """How long after the change they are next worth reading."""
    due_s: float = math.inf


def watch(
    folder: Path,
    journal_path: Path,
    settings: Settings,
    topology: Topology,
    stop: Event,
    patience: Patience | None = None,
    *,
    notified: bool = True,
) -> Counter[str]:
    """Runs until `stop` is set, and returns the counts of what Kafka acknowledged."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder, which --watch needs")
    root = folder.resolve()
    if journal_path.resolve().is_relative_to(root):
        raise InputError(f"the journal {journal_path} is in the watched folder; name another with --journal")
    try:
        with closing(Journal(journal_path, settings.kafka.prefix)) as journal:
            watcher = _Watcher(root, journal, settings, topology, stop, patience or Patience())
            with closing(watcher), Changes(str(root), journal.settled(), notified=notified) as changes:
                log.info("watching %s, with the journal %s", root, journal_path)
                watcher.follow(changes)
            return watcher.counts
    except sqlite3.Error as error:
        cause = "another gridsieve has it open" if "locked" in str(error) else error
        raise InputError(f"cannot use the journal {journal_path}: {cause}") from None


class _Watcher:
    def __init__(
        self,
        root: Path,
        journal: Journal,
        settings: Settings,
        topology: Topology,
        stop: Event,
        patience: Patience,
    ) -> None:
        self._root, self._journal, self._stop, self._patience = f"{root}/", journal, stop, patience
        self._settings, self._topology = settings, topology
        with Broker(settings.kafka).explained():
            self._publisher = Publisher(settings, topology, stop)
        self._families: dict[str, _Family] = {}
        self._agenda: list[tuple[float, str]] = []
        self._unacknowledged: list[tuple[str, Sent]] = []
        self.counts: Counter[str] = Counter()

    def close(self) -> None:
        self._publisher.close()

    def follow(self, changes: Changes) -> None:
        report_s, reported = time.monotonic(), 0
        while not self._stop.is_set():
            names = changes.take()
            for name in names:
                self._notice(name)
            self._send_due()
            if time.monotonic() >= report_s:
                self._journal.prune(self._patience.gone_s)
                if self.counts["recordings"] > reported:
                    log.info("published %d more recordings", self.counts["recordings"] - reported)
                report_s, reported = time.monotonic() + _REPORT_EVERY_S, self.counts["recordings"]
            self._journal.commit()
            if not names:
                time.sleep(_TICK_S)

    def _notice(self, name: str) -> None:
        key = family_of(name)
        self._families.setdefault(key, _Family()).names.add(name)
        self._schedule(key, 0.0)

    def _schedule(self, key: str, after_s: float) -> None:
        family, due_s = self._families[key], time.monotonic() + after_s
        if due_s < family.due_s:
            family.due_s = due_s
            heapq.heappush(self._agenda, (due_s, key))

    def _send_due(self) -> None:
        now_s, taken = time.monotonic(), set()
        try:
            while self._agenda and self._agenda[0][0] <= now_s and not self._stop.is_set():
                due_s, key = heapq.heappop(self._agenda)
                if (family := self._families.get(key)) and family.due_s == due_s:
                    family.due_s = math.inf
                    taken.add(key)
                    if (again_s := self._examine(key, family)) is not None:
                        self._schedule(key, again_s)
            self._publisher.flush()
        except KafkaError as error:
            self._reconnect(error)
            for key in taken:
                self._families[key].read_after_s = 0.0
                self._schedule(key, 0.0)
        else:
            self._journal.note(self._unacknowledged)
            self.counts.update(self._publisher.counts)
            self._publisher.counts.clear()
            for key in taken:
                if self._families[key].due_s == math.inf:
                    del self._families[key]
        self._unacknowledged.clear()

    def _reconnect(self, error: KafkaError) -> None:
        self._publisher.close()
        if not self._stop.is_set():
            log.warning(
                "cannot use Kafka at %s, and will keep trying: %s", self._settings.kafka.brokers, error
            )
        while not self._stop.is_set():
            if self._stop.wait(1.0):
                return
            try:
                self._publisher = Publisher(self._settings, self._topology, self._stop)
            except KafkaError:
                continue
            log.info("Kafka answers again")
            return

    def _stamps(self, names: set[str]) -> dict[str, int]:
        return {name: stamp for name in names if (stamp := stamp_of(self._root + name)) is not None}

    def _examine(self, key: str, family: _Family) -> float | None:
        """Sends what is ready. Returns how soon to look again, or None if nothing is left to wait for."""
        sent = self._journal.family(key)
        family.names.update(sent)
        stamps = self._stamps(family.names)
        for name in sent:
            self._journal.mark(name, gone=name not in stamps)
        changed = {name for name, stamp in stamps.items() if name not in sent or sent[name].stamp != stamp}
        if not changed and all(sent[name].whole for name in stamps):
            return None
        if stamps != family.stamps:
            family.stamps, family.changed_s = stamps, time.monotonic()
            family.read_after_s = self._patience.whole_s
        quiet_s = time.monotonic() - family.changed_s
        if quiet_s >= family.read_after_s:
            if key.lower().endswith(".zip"):
                family.read_after_s = self._offer_archive(key, stamps[key], sent.get(key), quiet_s)
            else:
                family.read_after_s = min(self._offer_files(family, sent, changed, quiet_s), default=math.inf)
            if family.read_after_s == math.inf:
                return None
        # The longer nothing happens, the less often it is looked at.
        return max(_TICK_S, min(family.read_after_s - quiet_s, max(0.2, quiet_s / 10)))

    def _offer_files(
        self, family: _Family, sent: dict[str, Sent], changed: set[str], quiet_s: float
    ) -> Iterator[float]:
        """For each source that is not done with, yields the quiet time after which to read it again."""
        found = paired([(name, self._root + name) for name in sorted(family.stamps)], None)
        for source in named_uniquely([(Path(), one) for one in found]):
            names = {str(file).removeprefix(self._root) for file in source.files}
            stale = {name for name in names - changed if sent[name].whole}
            if stale == names:
                continue
            (upload,) = read_sources([source])
            state = completeness(upload)
            if stale and state is Completeness.WHOLE:
                state = Completeness.DOUBTFUL  # A name is being used again, and the other half may follow.
            whole = state is not Completeness.PARTIAL
            if self._stamps(family.names) != family.stamps:
                yield 0.0
            elif quiet_s < self._wait_s(state):
                yield self._wait_s(state)
            else:
                if whole or names & changed:
                    self._publisher.send(upload)
                    self._unacknowledged += [(name, Sent(family.stamps[name], whole)) for name in names]
                if not whole:
                    yield 2 * quiet_s  # A lock or a permission can be lifted without the file changing.

    def _offer_archive(self, name: str, stamp: int, sent: Sent | None, quiet_s: float) -> float:
        """A zip archive's index is written last. Of one that grows, only the new recordings are sent."""
        sources = named_uniquely([(Path(), one) for one in in_archive(self._root + name, name + "/", name)])
        before = sent.members if sent else b""
        if sources and sources[0].archive is None:  # It has no index, and this source says so.
            if quiet_s < self._patience.partial_s:
                return self._patience.partial_s
            if sent is None or sent.stamp != stamp:
                self._publisher.send(*read_sources(sources))
                self._unacknowledged.append((name, Sent(stamp, False, before)))
            return 2 * quiet_s
        done = {before[at : at + _DIGEST_BYTES] for at in range(0, len(before), _DIGEST_BYTES)}
        digests = {source: _digest(source) for source in sources}
        new = [source for source in sources if digests[source] not in done]
        for source, upload in zip(new, read_sources(new), strict=True):
            if self._stop.is_set():
                return 0.0
            self._publisher.send(upload)
            if upload.problem != source.problem:
                del digests[source]  # It could not be read, and may be when the archive next changes.
        self._unacknowledged.append((name, Sent(stamp, True, b"".join(digests.values()))))
        return math.inf if stamp_of(self._root + name) == stamp else 0.0

    def _wait_s(self, state: Completeness) -> float:
        return {
            Completeness.WHOLE: self._patience.whole_s,
            Completeness.DOUBTFUL: self._patience.doubtful_s,
            Completeness.PARTIAL: self._patience.partial_s,
        }[state]


def _digest(source: Source) -> bytes:
    contents = [(file.crc, file.size_bytes) for file in source.files if isinstance(file, Member)]
    return blake2b(f"{source.name}\0{contents}".encode(), digest_size=_DIGEST_BYTES).digest()
