"""Remembers which files of a watched folder Kafka has acknowledged."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from gridsieve.config.settings import KafkaSettings
from gridsieve.errors import InputError

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE feed (prefix TEXT NOT NULL);
CREATE TABLE sent (
    family BLOB NOT NULL, name BLOB NOT NULL, stamp INTEGER NOT NULL, whole INTEGER NOT NULL,
    members BLOB NOT NULL, gone_s REAL, PRIMARY KEY (family, name)
) WITHOUT ROWID;
CREATE INDEX gone ON sent (gone_s) WHERE gone_s IS NOT NULL;
"""


class Sent(NamedTuple):
    """A file as it was when it was sent."""

    stamp: int
    whole: bool
    members: bytes = b""
    """Of a zip archive, the digests of the recordings that were sent from it."""


def family_of(name: str) -> str:
    """What a .cfg and a .dat that may belong together have in common. Any other file is on its own."""
    folder, slash, file = name.rpartition("/")
    return f"{folder}{slash}{file[:-4].casefold()}.cfg" if file[-4:].lower() in (".cfg", ".dat") else name


def default_path(folder: Path, kafka: KafkaSettings) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    feed = os.fsencode(f"{folder.resolve()}\0{kafka.brokers}\0{kafka.prefix}")
    return state / "gridsieve" / f"watch-{blake2b(feed, digest_size=8).hexdigest()}.sqlite"


class Journal:
    """Names are relative to the folder, and stored as bytes since they need not be text.

    Changes last only once they are committed. One process at a time can have a journal open.
    """

    def __init__(self, path: Path, prefix: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=0)
        try:
            self._open(path, prefix)
        except BaseException:
            self._db.close()
            raise

    def _open(self, path: Path, prefix: str) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if self._db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
            self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
            self._db.execute("INSERT INTO feed VALUES (?)", (prefix,))
            self._db.commit()
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            raise InputError(
                f"the journal {path} has format {version}; this gridsieve reads {FORMAT_VERSION}"
            )
        (its_prefix,) = self._db.execute("SELECT prefix FROM feed").fetchone()
        if its_prefix != prefix:
            raise InputError(f"the journal {path} is of what was sent to {its_prefix}*, not to {prefix}*")
        # A power cut may undo the last commits, which costs no more than sending those files again.
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; END")

    def settled(self) -> Iterator[tuple[str, int | None]]:
        """Every file with its stamp, or with None if it needs another look whether it has changed or not."""
        rows = self._db.execute("SELECT name, stamp, whole FROM sent WHERE gone_s IS NULL")
        return ((os.fsdecode(name), stamp if whole else None) for name, stamp, whole in rows)

    def family(self, family: str) -> dict[str, Sent]:
        rows = self._db.execute(
            "SELECT name, stamp, whole, members FROM sent WHERE family = ?", (os.fsencode(family),)
        )
        return {os.fsdecode(name): Sent(stamp, bool(whole), members) for name, stamp, whole, members in rows}

    def note(self, files: Iterable[tuple[str, Sent]]) -> None:
        rows = ((*_key(name), *sent) for name, sent in files)
        self._db.executemany("REPLACE INTO sent VALUES (?, ?, ?, ?, ?, NULL)", rows)

    def mark(self, name: str, *, gone: bool) -> None:
        self._db.execute(
            "UPDATE sent SET gone_s = ? WHERE family = ? AND name = ? AND (gone_s IS NULL) = ?",
            (time.time() if gone else None, *_key(name), gone),
        )

    def prune(self, gone_for_s: float) -> None:
        self._db.execute("DELETE FROM sent WHERE gone_s <= ?", (time.time() - gone_for_s,))

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()


def _key(name: str) -> tuple[bytes, bytes]:
    return os.fsencode(family_of(name)), os.fsencode(name)
