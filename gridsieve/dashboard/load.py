"""Alarm load in the terms of ISA-18.2, and the indicators that cause most of it."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridsieve.dashboard.table import VerdictTable
from gridsieve.workers import clocks

FLOOD_ABOVE = 10
"""Alarms in 10 minutes."""
_PERIOD_MS = 600_000
_DAY_MS = 86_400_000
_CHATTER_REPEATS, _CHATTER_MS = 3, 60_000
_MOST_BARS = 432
_MOST_DEVICES = 100
_Times = NDArray[np.datetime64]


def alarm_load(recordings: _Times, alarms: _Times) -> dict[str, Any] | None:
    """Before cleaning, each recording is an alarm. A bar that covers several periods shows their worst."""
    periods = [_periods(times) for times in (recordings, alarms)]
    if not len(everything := np.concatenate(periods)):
        return None
    first, last = _span(everything)
    length = last - first + 1
    step = -(-length // _MOST_BARS)
    load: dict[str, Any] = {"start_ms": first * _PERIOD_MS, "bar_ms": step * _PERIOD_MS, "periods": length}
    for name, period, given in zip(("before", "after"), periods, (recordings, alarms), strict=True):
        busy, counts = np.unique(period[(period >= first) & (period <= last)] - first, return_counts=True)
        bars = np.zeros(-(-length // step), np.int64)
        np.maximum.at(bars, busy // step, counts)
        load[name] = {
            "alarms": int(counts.sum()),
            "untimed": len(given) - int(counts.sum()),
            "mean": float(counts.sum() / length),
            "peak": int(counts.max(initial=0)),
            "flood_periods": int((counts > FLOOD_ABOVE).sum()),
            "bars": bars.tolist(),
        }
    return load


def _periods(times: _Times) -> NDArray[np.int64]:
    """Of the times that a set clock gave."""
    periods = times[~np.isnat(times)].astype(np.int64) // _PERIOD_MS
    unset = [one for one in np.unique(periods).tolist() if not clocks.is_set(one * _PERIOD_MS * 1000)]
    return periods[~np.isin(periods, unset)]


def _span(periods: NDArray[np.int64]) -> tuple[int, int]:
    """The middle 80%, and all that adjoins it. A clock that is years out would dilute every rate."""
    low, high = np.quantile(periods, [0.1, 0.9], method="nearest")
    busy = np.unique(periods)
    stretches = np.split(busy, np.flatnonzero(np.diff(busy) > max(_DAY_MS // _PERIOD_MS, high - low)) + 1)
    kept = [stretch for stretch in stretches if stretch[-1] >= low and stretch[0] <= high]
    return int(kept[0][0]), int(kept[-1][-1])


def maintenance(table: VerdictTable) -> dict[str, Any]:
    """The indicators that sent most junk and unreadable files, worst first."""
    origin, size = table["origin"], len(table.origins.values)
    junk, unreadable = table.having("junk"), table.having("unreadable")
    failed = junk | unreadable
    counts = {
        "recordings": np.bincount(origin, minlength=size),
        "junk": np.bincount(origin[junk], minlength=size),
        "unreadable": np.bincount(origin[unreadable], minlength=size),
        "chatter": np.bincount(_chattering(origin[junk], table["time"][junk]), minlength=size),
    }
    failures = counts["junk"] + counts["unreadable"]
    failures[[code for code, (device, *_) in enumerate(table.origins.values) if not device]] = 0
    worst = np.lexsort((-counts["chatter"], -failures))[: min(_MOST_DEVICES, (failures > 0).sum())]
    listed = failed & np.isin(origin, worst)
    failing, reasons, devices = origin[listed], table["reason"][listed], []
    for code in worst:
        device, station, _ = table.origins.values[code]
        [(reason, _)] = Counter(reasons[failing == code].tolist()).most_common(1)
        figures = {name: int(column[code]) for name, column in counts.items()}
        devices.append(
            {"device": device, "station": station, "reason": table.reasons.values[reason]} | figures
        )
    return {"devices": devices, "failing": int((failures > 0).sum()), "failures": int(failed.sum())}


def _chattering(origins: NDArray[np.int32], times: _Times) -> NDArray[np.int32]:
    """The origin of each recording that is one of three or more from its device within a minute."""
    order = np.lexsort((times.astype(np.int64), origins))
    origins, times, back = origins[order], times[order], _CHATTER_REPEATS - 1
    burst = (origins[back:] == origins[:-back]) & (
        times[back:] - times[:-back] <= np.timedelta64(_CHATTER_MS, "ms")
    )
    chatters = np.zeros(len(origins), bool)
    chatters[np.flatnonzero(burst)[:, None] + np.arange(_CHATTER_REPEATS)] = True
    return origins[chatters]
