"""A cleaned day, and the files that it is written to."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from gridsieve.config.tables import write_table
from gridsieve.errors import InputError
from gridsieve.workers.messages import FORMAT_VERSION, OUTCOMES, SEVERITIES, Event, Verdict

# In the order that they appear: a folder that has the last one is complete.
FILES = ("verdicts.jsonl", "events.csv", "summary.json", "events.jsonl")
_CSV_COLUMNS = (
    *("id", "time", "last_time", "station", "bus", "kind", "phases", "persistence", "severity", "uncertain"),
    *("strikes", "recordings", "devices", "representative", "revision"),
)


@dataclass(frozen=True, slots=True)
class Result:
    events: list[Event]
    """The last revision of each alarm, in time order."""
    verdicts: list[Verdict]
    """The last revision of each recording's verdict, in the order of their sources."""

    @classmethod
    def of(cls, events: Iterable[Event], verdicts: Iterable[Verdict]) -> Self:
        """From all that was published, in the order of its revisions."""
        standing = (
            event for event in {event.id: event for event in events}.values() if event.status == "active"
        )
        return cls(
            sorted(standing, key=lambda event: (event.time, event.id)),
            sorted(
                {verdict.id: verdict for verdict in verdicts}.values(), key=lambda verdict: verdict.source
            ),
        )

    def summary(self) -> dict[str, Any]:
        """What came in, what went, and why."""
        reasons: dict[str, Counter[str]] = {outcome: Counter() for outcome in OUTCOMES}
        for (outcome, reason), count in Counter((v.verdict, v.reason) for v in self.verdicts).items():
            reasons[outcome][re.split(r"[:;(]", reason, maxsplit=1)[0].strip()] += count
        severities = Counter(event.severity for event in self.events)
        return {
            "format_version": FORMAT_VERSION,
            "recordings": len(self.verdicts),
            "alarms": len(self.events),
            "uncertain": sum(event.uncertain for event in self.events),
            "severities": {severity: severities[severity] for severity in reversed(SEVERITIES)},
            "verdicts": {outcome: counts.total() for outcome, counts in reasons.items()},
            "reasons": {outcome: dict(counts.most_common()) for outcome, counts in reasons.items()},
        }


def clear(folder: Path) -> None:
    """Removes an earlier run's files, which would pass for this run's if it were interrupted."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the output needs a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in reversed(FILES):
        (folder / name).unlink(missing_ok=True)


def write(result: Result, folder: Path) -> None:
    verdicts, table, summary, events = partial = [folder / f".{name}.partial" for name in FILES]
    encoder = msgspec.json.Encoder()
    try:
        verdicts.write_bytes(encoder.encode_lines(result.verdicts))
        events.write_bytes(encoder.encode_lines(result.events))
        summary.write_bytes(msgspec.json.format(encoder.encode(result.summary())) + b"\n")
        write_table(table, _CSV_COLUMNS, map(_csv_row, result.events))
        for path, name in zip(partial, FILES, strict=True):
            path.replace(folder / name)
    finally:
        for path in partial:
            path.unlink(missing_ok=True)


def _csv_row(event: Event) -> list[object]:
    cells = msgspec.structs.asdict(event) | {"devices": ", ".join(event.devices)}
    return [cells[column] for column in _CSV_COLUMNS]
