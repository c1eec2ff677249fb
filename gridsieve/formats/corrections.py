"""A durable folder of what people said that recordings really were, with a copy of each recording.

    corrections.json     the format version
    records/KEY.json     the last word on one recording
    recordings/KEY.cff   the recording

Each file appears whole or not at all, and a recording is on disk before its record.
"""

import os
import tempfile
import threading
import time
from hashlib import blake2b
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from gridsieve.errors import InputError
from gridsieve.formats.sources import Upload

FORMAT_VERSION = 1
LONGEST_NOTE = 2000
Label = Literal["fault", "junk"]
_MARKER = "corrections.json"
_T = TypeVar("_T")


class Judged(Protocol):
    """The part of a `Verdict` that a correction keeps."""

    @property
    def id(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def verdict(self) -> str: ...
    @property
    def event(self) -> str | None: ...
    @property
    def device(self) -> str: ...
    @property
    def station(self) -> str: ...
    @property
    def bus(self) -> str | None: ...


class Correction(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    """Of the recording's verdict."""
    revision: int
    label: Label | None
    """None once it is undone."""
    note: str
    made_us: int
    source: str
    device: str
    station: str
    bus: str | None
    received_us: int
    verdict: str
    """What gridsieve had said."""
    event: str | None
    """The alarm that gridsieve had put it in."""
    rescued: bool
    """This revision or an earlier one called it a fault while it was in no alarm."""
    announced: int = 0
    """The last revision whose alarm has been published."""
    format_version: int = FORMAT_VERSION


class _Versioned(msgspec.Struct):
    format_version: int


def holds_corrections(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


class Corrections:
    """The folder is made by the first correction. Threads may share this; one process should write."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, and corrections need a folder")
        self.folder, self._lock = folder, threading.Lock()
        if holds_corrections(folder):
            _read(folder / _MARKER, _Versioned)

    def get(self, verdict_id: str) -> Correction | None:
        path = self._record_path(verdict_id)
        return _read(path, Correction) if path.exists() else None

    def all(self) -> list[Correction]:
        """The last revision of each, undone ones too, oldest first."""
        found = (_read(path, Correction) for path in (self.folder / "records").glob("[!.]*.json"))
        return sorted(found, key=lambda correction: (correction.made_us, correction.id))

    def standing(self) -> list[Correction]:
        return [correction for correction in self.all() if correction.label]

    def upload(self, correction: Correction) -> Upload:
        """The copy of its recording. That has a `problem` if none could be kept."""
        try:
            contents, problem = self._recording_path(correction.id).read_bytes(), None
        except FileNotFoundError:
            contents, problem = b"", "no copy of the recording was kept"
        return Upload(correction.source, correction.received_us, (contents,), problem, correction.device)

    def add(self, verdict: Judged, label: Label, upload: Upload | None, note: str = "") -> Correction:
        """Replaces any earlier correction of that recording, and returns once it is on disk.

        Without `upload`, as when Kafka no longer has it, an earlier copy stays. If there is none the
        correction stands, but teaches nothing.
        """
        if label not in ("fault", "junk"):
            raise InputError("a correction must say fault or junk")
        if len(note) > LONGEST_NOTE:
            raise InputError(f"a note may have at most {LONGEST_NOTE:,} characters")
        with self._lock:
            earlier, now_us = self.get(verdict.id), time.time_ns() // 1000
            if not holds_corrections(self.folder):
                _write(self.folder / _MARKER, msgspec.json.encode(_Versioned(FORMAT_VERSION)))
            if upload and not upload.problem:
                _write(self._recording_path(verdict.id), upload.cff())
            correction = Correction(
                id=verdict.id,
                revision=earlier.revision + 1 if earlier else 1,
                label=label,
                note=note.encode(errors="replace").decode(),
                made_us=now_us,
                source=verdict.source,
                device=verdict.device,
                station=verdict.station,
                bus=verdict.bus,
                received_us=earlier.received_us if earlier else upload.received_us if upload else now_us,
                verdict=verdict.verdict,
                event=verdict.event,
                rescued=(label == "fault" and not verdict.event) or bool(earlier and earlier.rescued),
                announced=earlier.announced if earlier else 0,
            )
            return self._keep(correction)

    def undo(self, verdict_id: str) -> Correction | None:
        """The correction with no label, or None if there never was one."""
        with self._lock:
            earlier = self.get(verdict_id)
            if earlier is None or earlier.label is None:
                return earlier
            now_us = time.time_ns() // 1000
            return self._keep(replace(earlier, revision=earlier.revision + 1, label=None, made_us=now_us))

    def keep_up_with(self, verdict: Judged) -> Correction | None:
        """Revises "this was a fault" if gridsieve has since moved the recording into or out of an alarm.

        So the fault keeps exactly one alarm. Returns the last word on the recording, if there is one.
        """
        with self._lock:
            earlier = self.get(verdict.id)
            if earlier is None or earlier.label != "fault" or earlier.event == verdict.event:
                return earlier
            revision, rescued = earlier.revision + 1, earlier.rescued or not verdict.event
            return self._keep(replace(earlier, revision=revision, event=verdict.event, rescued=rescued))

    def mark_announced(self, correction: Correction) -> None:
        with self._lock:
            if (latest := self.get(correction.id)) and latest.announced < correction.revision:
                self._keep(replace(latest, announced=correction.revision))

    def _keep(self, correction: Correction) -> Correction:
        _write(self._record_path(correction.id), msgspec.json.format(msgspec.json.encode(correction)) + b"\n")
        return correction

    def _record_path(self, verdict_id: str) -> Path:
        return self.folder / "records" / f"{_key(verdict_id)}.json"

    def _recording_path(self, verdict_id: str) -> Path:
        return self.folder / "recordings" / f"{_key(verdict_id)}.cff"


def _key(verdict_id: str) -> str:
    """An id comes from outside, so it is never a file's name."""
    return blake2b(verdict_id.encode(errors="replace"), digest_size=10).hexdigest()


def _read(path: Path, kind: type[_T]) -> _T:
    data = path.read_bytes()
    try:
        version = msgspec.json.decode(data, type=_Versioned).format_version
        if version == FORMAT_VERSION:
            return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged; restore or delete it: {error}") from None
    raise InputError(f"{path} has corrections format {version}; this gridsieve reads {FORMAT_VERSION}")


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        partial = Path(scratch, "partial")
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    for folder in path.parents[:2]:  # The second, in case the first is new.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
