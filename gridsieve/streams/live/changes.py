"""Tells which files of a folder tree may have changed, whether or not the system sends notifications.

Paths are plain strings here, since `pathlib` would cost more than looking at a file does.
"""

# ruff: noqa: PTH112, PTH116

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Full, Queue

import watchfiles

from gridsieve.formats.sources import suffix_of
from gridsieve.streams.live.logs import log

_BATCH = 500
_COARSEST_CLOCK_S = 2.5
"""For this long, some file systems give a second change of a folder the same time as the first."""


def stamp_of(path: str) -> int | None:
    """A number that changes when the file does; None if it is gone. Copies that keep its time keep it."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return -1
    return (status.st_mtime_ns + status.st_size * 0x9E3779B97F4A7C15) % 2**63


@dataclass(slots=True)
class _Folder:
    stamps: dict[str, int | None] = field(default_factory=dict)
    subfolders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    modified_ns: int | None = None
    list_until_s: float = 0.0
    """When the folder's time can be trusted to show any further change; 0 once it was listed after that."""
    unreadable: bool = False


class Changes:
    """Three threads name files, relative to `root`, and may name one needlessly.

    Notifications are quick, but can be dropped and do not come from network shares. So a sweep also lists
    each folder whose time has changed, and a slower audit looks at every file for changes in place.
    """

    def __init__(self, root: str, known: Iterable[tuple[str, int | None]], *, notified: bool = True) -> None:
        self._root, self._notified = root.rstrip("/") + "/", notified
        self._folders: dict[str, _Folder] = {}
        for name, stamp in known:
            folder, slash, file = name.rpartition("/")
            if folder + slash not in self._folders:
                self._folders[folder + slash] = _Folder()
            self._folders[folder + slash].stamps[file] = stamp
        self._heard: Queue[str] = Queue(200 * _BATCH)
        self._found: Queue[str] = Queue(2 * _BATCH)
        self._stop = threading.Event()
        self._failure: Exception | None = None
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> "Changes":
        if self._notified:
            self._listener.start()
        for job in ((self._sweep, 0.2, 0.05), (self._audit, 2.0, 0.01)):
            threading.Thread(target=self._repeat, args=job, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._notified:
            self._listener.join(5)

    def take(self) -> list[str]:
        """Some of the names, without waiting. An archive's worth of old files does not hold up new ones."""
        if self._failure:
            raise self._failure
        return [
            queue.get() for queue in (self._heard, self._found) for _ in range(min(_BATCH, queue.qsize()))
        ]

    def _listen(self) -> None:
        """A name that is not UTF-8 is enough to end watchfiles' watch, so it is set up again."""
        pause_s = 1.0
        while not self._stop.is_set():
            try:
                for changes in watchfiles.watch(
                    self._root,
                    watch_filter=None,
                    debounce=100,
                    step=20,
                    stop_event=self._stop,
                    force_polling=False,
                    ignore_permission_denied=True,
                ):
                    pause_s = 1.0
                    for change, path in changes:
                        self._hear(path, added=change == watchfiles.Change.added)
            except (OSError, RuntimeError, ValueError) as error:
                if pause_s == 1.0:
                    log.warning("notifications have stopped, and the folder is polled meanwhile: %r", error)
                self._stop.wait(pause_s)
                pause_s = min(2 * pause_s, 600.0)

    def _hear(self, path: str, *, added: bool) -> None:
        folder = path.rpartition("/")[0] or "/"
        if not path.startswith(self._root) or os.path.realpath(folder) != folder:
            return  # Behind a link, a file can have several names, and the sweep chooses one.
        paths: Iterable[str] = [path]
        if os.path.isdir(path):
            # Files in a new folder can be there before the system watches it.
            walk = os.walk(path) if added and os.path.realpath(path) == path else ()
            paths = (
                f"{under}/{file}" for under, _, files in walk for file in sorted(files, key=str.casefold)
            )
        with suppress(Full):  # The sweep will find them.
            for one in filter(suffix_of, paths):
                self._heard.put_nowait(one.removeprefix(self._root))

    def _repeat(self, job: Callable[[], None], least_pause_s: float, share_of_core: float) -> None:
        try:
            while not self._stop.is_set():
                started_s = time.thread_time()
                job()
                self._stop.wait(max(least_pause_s, (time.thread_time() - started_s) / share_of_core))
        except Exception as error:
            self._failure = error

    def _report(self, name: str) -> None:
        while not self._stop.is_set():
            with suppress(Full):
                return self._found.put(name, timeout=0.5)
        return None

    def _sweep(self) -> None:
        """As in a replay, links to folders are followed last and no folder is entered twice."""
        pending, entered, present = deque([("", self._root)]), set(), set()
        while pending and not self._stop.is_set():
            prefix, real = pending.popleft()
            if real in entered:
                continue
            entered.add(real)
            present.add(prefix)
            folder = self._folders.get(prefix) or self._folders.setdefault(prefix, _Folder())
            self._refresh(prefix, folder)
            pending.extendleft((f"{prefix}{name}/", f"{real}{name}/") for name in folder.subfolders)
            pending.extend((f"{prefix}{name}/", os.path.realpath(real + name) + "/") for name in folder.links)
        for prefix in self._folders.keys() - present:
            for file in list(self._folders.pop(prefix).stamps):
                self._report(prefix + file)

    def _refresh(self, prefix: str, folder: _Folder) -> None:
        try:
            modified_ns, now_s = os.stat(self._root + prefix).st_mtime_ns, time.monotonic()
            if modified_ns != folder.modified_ns:
                folder.modified_ns, folder.list_until_s = modified_ns, now_s + _COARSEST_CLOCK_S
            if folder.list_until_s:
                self._list(prefix, folder)
                if now_s > folder.list_until_s:
                    folder.list_until_s = 0.0
            folder.unreadable = False
        except OSError as error:
            if not folder.unreadable and not (prefix and isinstance(error, FileNotFoundError)):
                log.warning("cannot read the folder %r: %s", self._root + prefix, error.strerror)
            folder.unreadable, folder.modified_ns = True, None

    def _list(self, prefix: str, folder: _Folder) -> None:
        gone, new, subfolders, links = set(folder.stamps), [], [], []
        with os.scandir(self._root + prefix) as listing:
            for entry in listing:
                name = entry.name
                if name in gone:
                    gone.remove(name)
                elif entry.is_dir(follow_symlinks=False):
                    subfolders.append(name)
                elif entry.is_symlink() and os.path.isdir(entry.path):
                    links.append(name)
                elif suffix_of(name):
                    new.append(name)
        folder.subfolders, folder.links = sorted(subfolders), sorted(links)
        for name in sorted(new, key=str.casefold):  # The halves of a pair come together.
            folder.stamps[name] = stamp_of(self._root + prefix + name)
            self._report(prefix + name)
        for name in gone:
            folder.stamps.pop(name, None)
            self._report(prefix + name)

    def _audit(self) -> None:
        for prefix, folder in self._folders.copy().items():
            for name, known in folder.stamps.copy().items():
                if self._stop.is_set():
                    return
                if (stamp := stamp_of(self._root + prefix + name)) != known:
                    folder.stamps[name] = stamp
                    self._report(prefix + name)
            # Some shares do not keep a folder's time at all.
            folder.list_until_s = folder.list_until_s or time.monotonic()
