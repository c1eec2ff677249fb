"""The views that sum up a whole day. Each is of bounded size, however large the day."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from gridsieve.dashboard.day import Day
from gridsieve.dashboard.load import FLOOD_ABOVE, alarm_load, maintenance
from gridsieve.dashboard.table import Flags, Rows, VerdictTable, times_of
from gridsieve.streams.results import reason_head
from gridsieve.workers.messages import OUTCOMES

_MOST_REASONS = 12
_POINTS_OF_A_VERDICT = 1000
_MOST_TRANSFORMERS = 5000
_MOST_REMARKS = 200


def funnel(day: Day) -> dict[str, Any]:
    table = day.table
    stages = {}
    for outcome in OUTCOMES:
        heads: Counter[str] = Counter()
        counts = np.bincount(table["reason"][table.having(outcome)])
        for code in np.flatnonzero(counts).tolist():
            heads[reason_head(table.reasons.values[code])] += int(counts[code])
        stages[outcome] = {"count": heads.total(), "reasons": heads.most_common(_MOST_REASONS)}
    return {"recordings": len(table), "alarms": len(day.active()), "verdicts": stages}


def places(day: Day) -> dict[str, Any]:
    """A sample of each verdict for the PCA map and the decision graph: id, x, y, density and delta."""
    table = day.table
    placed, points = ~np.isnan(table["place"][:, 0]), {}
    for outcome in OUTCOMES:
        rows = _sample(table, placed & table.having(outcome), _POINTS_OF_A_VERDICT)
        coordinates = table["place"][rows].astype(np.float64).round(3).tolist()
        points[outcome] = [[table.ids[row], *at] for row, at in zip(rows.tolist(), coordinates, strict=True)]
    return {"points": points, "placed": int(placed.sum())}


def _sample(table: VerdictTable, among: Flags, most: int) -> Rows:
    """By a hash of the time, so that a live day's sample changes little from one moment to the next."""
    rows = np.flatnonzero(among)
    if len(rows) <= most:
        return rows
    shuffled = table["time"][rows].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.sort(rows[np.argpartition(shuffled, most)[:most]])


def load(day: Day) -> dict[str, Any]:
    alarms = times_of([event.time for event in day.active()])
    return {
        "flood_above": FLOOD_ABOVE,
        "load": alarm_load(day.table["time"], alarms),
        "maintenance": maintenance(day.table),
    }


def transformers(day: Day) -> dict[str, Any]:
    """Each one's latest diagnosis of each kind, the dangerous ones first; and what was not read cleanly."""
    found: dict[str, dict[str, Any]] = {}
    for one in day.latest_diagnoses():
        row = found.setdefault(one.transformer, {"name": one.transformer, "dangerous": False})
        row[one.kind] = {"id": one.id, "label": one.label, "time": one.time, "dangerous": one.dangerous}
        row["dangerous"] |= one.dangerous
    rows = sorted(found.values(), key=lambda row: (not row["dangerous"], row["name"]))
    return {
        "total": len(rows),
        "rows": rows[:_MOST_TRANSFORMERS],
        "rejected": _remarks([(one.source, one.cause) for one in day.rejected]),
        "warnings": _remarks([(one.source, one.warning) for one in day.warnings]),
    }


def _remarks(rows: list[tuple[str, str]]) -> dict[str, Any]:
    return {"total": len(rows), "rows": rows[:_MOST_REMARKS]}


VIEWS: dict[str, Callable[[Day], dict[str, Any]]] = {
    view.__name__: view for view in (funnel, places, load, transformers)
}
