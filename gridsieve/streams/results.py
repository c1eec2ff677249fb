"""A cleaned day, and the files that it is written to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec.structs import replace

from gridsieve.config.tables import write_table
from gridsieve.config.topology import Indicator, Topology
from gridsieve.errors import InputError
from gridsieve.workers.diagnoses import KINDS, AnnotatedEvent, Diagnosis, Kind, Reading, Rejection, recency
from gridsieve.workers.messages import FORMAT_VERSION, OUTCOMES, SEVERITIES, Event, Verdict
from gridsieve.workers.transformers import Transformers

# In the order that they appear: a folder that has the last one is complete.
FILES = (
    *("verdicts.jsonl", "diagnoses.jsonl", "rejected.jsonl", "warnings.jsonl", "run.json"),
    *("events.csv", "summary.json", "events.jsonl"),
)
REPORT = "report.html"
_EVENT_COLUMNS = (
    *("id", "time", "last_time", "station", "bus", "kind", "phases", "persistence", "severity", "uncertain"),
    *("strikes", "recordings", "devices", "representative", "revision"),
)
_READING_COLUMNS = ("state", "label", "age_days", "dangerous", "follow_up", "change")
_CSV_COLUMNS = (
    *(*_EVENT_COLUMNS, "section_after", "section_before", "transformer"),
    *(f"{kind}_{column}" for kind in KINDS for column in _READING_COLUMNS),
)
_BATCH_BYTES, _BATCH_LINES = 4 << 20, 10_000
_T = TypeVar("_T")


class Run(msgspec.Struct, frozen=True):
    """What a replay was given, so that its recordings can be opened again."""

    format_version: int = FORMAT_VERSION
    paths: list[str] = []
    """Absolute."""
    topology: list[Indicator] = []
    channels: dict[str, str] = {}


class Caveat(msgspec.Struct, frozen=True):
    """What was left out of a gas sample, or guessed about a PD file, that was read all the same."""

    kind: Kind
    source: str
    warning: str
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True, slots=True)
class Result:
    events: list[AnnotatedEvent]
    """The last revision of each alarm, in time order."""
    verdicts: list[Verdict]
    """The last revision of each recording's verdict, in the order of their sources."""
    diagnoses: list[Diagnosis] = field(default_factory=list)
    """The last revision of each, in time order."""
    rejected: list[Rejection] = field(default_factory=list)
    run: Run = field(default_factory=Run, compare=False)
    warnings: list[Caveat] = field(default_factory=list, kw_only=True)

    @classmethod
    def of(
        cls, events: Iterable[Event], verdicts: Iterable[Verdict], diagnoses: Iterable[Diagnosis] = ()
    ) -> Self:
        """From all that was published, in the order of its revisions."""
        standing = (
            event for event in {event.id: event for event in events}.values() if event.status == "active"
        )
        return cls(
            sorted(map(AnnotatedEvent.of, standing), key=lambda event: (event.time, event.id)),
            sorted(
                {verdict.id: verdict for verdict in verdicts}.values(), key=lambda verdict: verdict.source
            ),
            sorted({one.id: one for one in diagnoses}.values(), key=recency),
        )

    @classmethod
    def read(cls, folder: Path, *, verdicts: bool = True) -> Self:
        """What `replay` wrote into the folder. Raises InputError if it holds no finished replay."""
        for name in ("events.jsonl", "verdicts.jsonl"):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}; name a folder that `gridsieve replay` wrote")
        return cls(
            _read_events(folder / "events.jsonl"),
            _read(folder / "verdicts.jsonl", Verdict) if verdicts else [],
            _read(folder / "diagnoses.jsonl", Diagnosis),
            _read(folder / "rejected.jsonl", Rejection),
            *_read(folder / "run.json", Run)[:1],
            warnings=_read(folder / "warnings.jsonl", Caveat),
        )

    def summary(self) -> dict[str, Any]:
        """What came in, what went, and why."""
        reasons: dict[str, Counter[str]] = {outcome: Counter() for outcome in OUTCOMES}
        for (outcome, reason), count in Counter((v.verdict, v.reason) for v in self.verdicts).items():
            reasons[outcome][reason_head(reason)] += count
        severities = Counter(event.severity for event in self.events)
        return {
            "format_version": FORMAT_VERSION,
            "recordings": len(self.verdicts),
            "alarms": len(self.events),
            "uncertain": sum(event.uncertain for event in self.events),
            "severities": {severity: severities[severity] for severity in reversed(SEVERITIES)},
            "verdicts": {outcome: counts.total() for outcome, counts in reasons.items()},
            "reasons": {outcome: dict(counts.most_common()) for outcome, counts in reasons.items()},
            "diagnoses": {kind: self._diagnosed(kind) for kind in KINDS},
            "unlisted_transformers": self._unlisted(),
        }

    def _unlisted(self) -> list[str]:
        """Those that were diagnosed, but that no alarm can be joined to."""
        names = sorted({one.transformer for one in self.diagnoses})
        listed = Transformers(Topology(self.run.topology if names else ()))
        return [name for name in names if not listed.find(name)]

    def _diagnosed(self, kind: str) -> dict[str, Any]:
        diagnoses = [one for one in self.diagnoses if one.kind == kind]
        readings: list[Reading] = [getattr(event, kind) for event in self.events]
        states = Counter(reading.state for reading in readings)
        return {
            "diagnosed": len(diagnoses),
            "dangerous": sum(one.dangerous for one in diagnoses),
            "rejected": sum(one.kind == kind for one in self.rejected),
            "warnings": sum(one.kind == kind for one in self.warnings),
            "labels": dict(Counter(one.label for one in diagnoses).most_common()),
            "alarms": {state: states[state] for state in ("current", "stale", "missing")},
            "follow_ups": sum(reading.follow_up is not None for reading in readings),
        }


@lru_cache(4096)
def reason_head(reason: str) -> str:
    """A verdict's reason without its particulars, for counting."""
    return re.split(r"[:;(]", reason, maxsplit=1)[0].strip()


def read_verdicts(folder: Path) -> Iterator[list[Verdict]]:
    """In batches, for a day too large to hold whole."""
    return _batches(folder / "verdicts.jsonl", Verdict)


def clear(folder: Path) -> None:
    """Removes an earlier run's files, which would pass for this run's if it were interrupted."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the output needs a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*reversed(FILES), REPORT):
        (folder / name).unlink(missing_ok=True)


def write(result: Result, folder: Path) -> None:
    partial = [folder / f".{name}.partial" for name in FILES]
    verdicts, diagnoses, rejected, warnings, run, table, summary, events = partial
    encoder = msgspec.json.Encoder()
    try:
        with verdicts.open("wb") as file:
            for at in range(0, len(result.verdicts), _BATCH_LINES):
                file.write(encoder.encode_lines(result.verdicts[at : at + _BATCH_LINES]))
        diagnoses.write_bytes(encoder.encode_lines(result.diagnoses))
        rejected.write_bytes(encoder.encode_lines(result.rejected))
        warnings.write_bytes(encoder.encode_lines(result.warnings))
        run.write_bytes(encoder.encode_lines([result.run]))
        events.write_bytes(encoder.encode_lines(result.events))
        summary.write_bytes(msgspec.json.format(encoder.encode(result.summary())) + b"\n")
        write_table(table, _CSV_COLUMNS, map(_csv_row, result.events))
        for path, name in zip(partial, FILES, strict=True):
            path.replace(folder / name)
    finally:
        for path in partial:
            path.unlink(missing_ok=True)


def _read(path: Path, kind: type[_T]) -> list[_T]:
    """Nothing if there is no such file: earlier releases wrote fewer."""
    return list(chain.from_iterable(_batches(path, kind))) if path.exists() else []


def _read_events(path: Path) -> list[AnnotatedEvent]:
    """The alarms of a transformer share its diagnoses, whose patterns are most of their size."""
    known: dict[tuple[str, int], Diagnosis] = {}

    def shared(reading: Reading) -> Reading:
        latest, follow_up = (
            one and known.setdefault((one.id, one.revision), one)
            for one in (reading.latest, reading.follow_up)
        )
        return replace(reading, latest=latest, follow_up=follow_up)

    events = chain.from_iterable(_batches(path, AnnotatedEvent))
    return [replace(event, dga=shared(event.dga), pd=shared(event.pd)) for event in events]


def _batches(path: Path, kind: type[_T]) -> Iterator[list[_T]]:
    with path.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES):
            try:
                found: list[Any] = msgspec.json.Decoder(kind).decode_lines(b"".join(lines))
            except (msgspec.DecodeError, UnicodeError) as error:
                raise InputError(f"{path} is not as `gridsieve replay` writes it: {error}") from None
            if found and (version := found[0].format_version) != FORMAT_VERSION:
                raise InputError(f"{path} has format {version}; this gridsieve reads {FORMAT_VERSION}")
            yield found


def _csv_row(event: AnnotatedEvent) -> list[object]:
    cells = msgspec.structs.asdict(event) | {"devices": ", ".join(event.devices)}
    section = (event.section.after, ", ".join(event.section.before)) if event.section else (None, None)
    return [
        *(cells[column] for column in _EVENT_COLUMNS),
        *(*section, event.transformer),
        *(*_reading_cells(event.dga), *_reading_cells(event.pd)),
    ]


def _reading_cells(reading: Reading) -> list[object]:
    latest, follow_up = reading.latest, reading.follow_up
    return [
        reading.state,
        latest and latest.label,
        None if reading.age_s is None else round(reading.age_s / 86_400, 1),
        any(one.dangerous for one in (latest, follow_up) if one) if latest or follow_up else None,
        follow_up and follow_up.label,
        reading.change,
    ]
