"""What the stages pass to each other, and what they publish."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

import msgspec

from gridsieve.models.waveform.faults import Kind, Persistence
from gridsieve.models.waveform.judge import Finding

FORMAT_VERSION = 1

Severity = Literal["low", "medium", "high", "critical"]
Outcome = Literal["representative", "duplicate", "junk", "disturbance", "unreadable"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")
OUTCOMES: tuple[Outcome, ...] = ("representative", "duplicate", "disturbance", "junk", "unreadable")

_EPOCH = datetime(1970, 1, 1)


def iso_time(time_us: int) -> str:
    """A device's clock reading. It has no zone, because most recordings state none."""
    return (_EPOCH + timedelta(0, 0, time_us)).isoformat("T", "milliseconds")


class Origin(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Who made a recording, and whose recordings may be duplicates of it."""

    device: str
    station: str
    bus: str | None
    """As the topology names it."""
    pool: str
    """The bus, or the station when the bus is not known."""
    nameplate: str
    """The device as the header names it. A whole fleet may share one."""


class Features(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The encoder's account of one recording: all that the cleaner needs."""

    id: str
    source: str
    origin: Origin
    received_us: int
    time_us: int | None
    """The onset, on the device's clock. None if the recording could not be read."""
    digest: bytes
    finding: Finding | None
    """None if the recording cannot be judged; `notes` then says why."""
    notes: tuple[str, ...] = ()
    stored_at: tuple[int, int] | None = None


def by_partition(features: Iterable[Features], partitions: int) -> dict[int, list[Features]]:
    """All of a pool's features go to one partition, and so to one cleaner."""
    parts = defaultdict(list)
    for one in features:
        parts[zlib.crc32(one.origin.pool.encode()) % partitions].append(one)
    return parts


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """What became of one recording. A later revision of the same id replaces an earlier one."""

    id: str
    revision: int
    source: str
    verdict: Outcome
    reason: str
    event: str | None
    device: str
    station: str
    time: str | None
    bus: str | None = None
    place: tuple[float, ...] = ()
    """In the atlas: the first two principal components, the density, and the distance to a denser point."""
    stored_at: tuple[int, int] | None = None
    """Live, the partition and offset of its message on the topic `recordings`."""
    format_version: int = FORMAT_VERSION


class Section(msgspec.Struct, frozen=True):
    """The stretch of line that holds a fault."""

    after: str
    before: tuple[str, ...]
    """The next indicators downstream that the fault is not beyond. Empty at the end of a line."""
    feeder: str = ""
    confidence: float = 0.0
    on_path: tuple[str, ...] = ()
    """The devices that saw the fault beyond them."""
    off_path: tuple[str, ...] = ()
    """The devices that saw it elsewhere."""


class Event(msgspec.Struct, frozen=True):
    """One alarm. A later revision of the same id replaces an earlier one."""

    id: str
    revision: int
    time: str
    last_time: str
    kind: Kind
    phases: str
    persistence: Persistence
    severity: Severity
    uncertain: bool
    """No recording shows plainly that this is a fault. It is raised because none shows that it is not."""
    clock_unset: bool
    """No device that heard it had its clock set, so `time` is when the recording was received."""
    station: str
    bus: str | None
    representative: str
    """The source of the recording to look at first."""
    devices: tuple[str, ...]
    recordings: int
    strikes: int
    section: Section | None = None
    escalated: bool = False
    """The severity has risen since the fault first struck."""
    status: Literal["active", "merged", "withdrawn"] = "active"
    """Later recordings can show that an alarm was part of another, or was a disturbance."""
    merged_into: str | None = None
    format_version: int = FORMAT_VERSION
