"""`report.html`: the page with a day's data inside it, cut to a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from gridsieve.dashboard.day import Day, diagnoses_named
from gridsieve.dashboard.originals import Files
from gridsieve.dashboard.page import page
from gridsieve.dashboard.table import Rows
from gridsieve.dashboard.traces import traces
from gridsieve.dashboard.views import VIEWS
from gridsieve.errors import InputError
from gridsieve.streams.results import REPORT, Result
from gridsieve.workers.messages import SEVERITIES

BUDGET_BYTES = {
    "alarm": 8_000_000,
    "recordings-of": 700_000,
    "bus": 600_000,
    "diagnosis": 1_000_000,
    "recording": 700_000,
    "waveform": 2_000_000,
}
"""How much of the file each kind of item may take. The page says so wherever one is left out."""
_DROPPED = ("junk", "disturbance", "unreadable")
_MOST_DROPPED = 1500
_MOST_WAVEFORMS = 160
_T = TypeVar("_T")


def write_report(result: Result, folder: Path) -> Path:
    path, partial = folder / REPORT, folder / f".{REPORT}.partial"
    try:
        partial.write_text(page(_contents(result)).html, "utf-8")
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _contents(result: Result) -> dict[str, Any]:
    """The worst alarms come first, so they keep their details when a budget runs out."""
    day = Day.of(result)
    views = {name: view(day) for name, view in VIEWS.items()}
    newest = sorted(day.active(), key=lambda event: event.time, reverse=True)
    worst = sorted(newest, key=lambda event: -SEVERITIES.index(event.severity))
    alarms = _within("alarm", (event.id for event in worst), day.alarm)
    members = _within("recordings-of", alarms, day.recordings_of)
    dropped = {row["id"]: row for row in day.recordings(_dropped(day))}
    listed = _within("recording", dropped, dropped.get)
    diagnosed = chain(
        (one for alarm in alarms.values() for one in diagnoses_named(alarm)),
        (row[kind]["id"] for row in views["transformers"]["rows"] for kind in ("dga", "pd") if kind in row),
    )
    witnesses = _in_turn([row["id"] for row in found["rows"]] for found in members.values())
    files = Files(result.run.paths)

    def waveform(recording_id: str) -> dict[str, Any]:
        (verdict,) = day.table.verdicts(day.table.rows_of([recording_id]))
        try:
            return traces(files(verdict).recording(), result.run.channels, points=1000, bits=8, most_panels=6)
        except InputError as error:
            return {"problem": str(error)}

    return {
        "alarms_total": len(worst),
        "views": views,
        "alarm": alarms,
        "recordings-of": members,
        "recording": listed,
        "bus": _within("bus", filter(None, (alarm["bus_key"] for alarm in alarms.values())), day.bus),
        "diagnosis": _within("diagnosis", diagnosed, day.diagnoses.get),
        "waveform": _within("waveform", islice(_in_turn([witnesses, listed]), _MOST_WAVEFORMS), waveform),
    }


def _within(kind: str, keys: Iterable[str], look_up: Callable[[str], _T]) -> dict[str, _T]:
    """The items of the first keys, as many as fit the kind's budget."""
    found: dict[str, _T] = {}
    left = BUDGET_BYTES[kind]
    for key in keys:
        if key not in found:
            item = look_up(key)
            encoded = msgspec.json.encode([key, item])
            left -= len(encoded) + 5 * encoded.count(b"<")  # The page escapes these.
            if left < 0:
                break
            found[key] = item
    return found


def _dropped(day: Day) -> Rows:
    """A sample of the recordings in no alarm. The reasons take turns, so a rare one is not crowded out."""
    table = day.table
    rows = table.newest_first(np.flatnonzero(table.having(*_DROPPED)))
    reasons = np.where(table.having("unreadable"), -1, table["reason"])  # Each may have a cause of its own.
    rows = rows[np.argsort(reasons[rows], kind="stable")]
    reasons = reasons[rows]
    turn = np.arange(len(rows)) - np.searchsorted(reasons, reasons)
    return rows[np.argsort(turn, kind="stable")[:_MOST_DROPPED]]


def _in_turn(groups: Iterable[Iterable[str]]) -> Iterator[str]:
    return filter(None, chain.from_iterable(zip_longest(*groups)))
