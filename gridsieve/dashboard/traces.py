"""A recording as the page draws it: panels of traces, thinned without losing a spike."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridsieve.formats.comtrade import Recording, roles

_MOST_PANELS = 24
_QUANTITIES = {
    **dict.fromkeys(("Ua", "Ub", "Uc"), "voltage"),
    **dict.fromkeys(("Uab", "Ubc", "Uca"), "line_voltage"),
    **dict.fromkeys(("Ia", "Ib", "Ic"), "current"),
    "U0": "residual_voltage",
    "I0": "residual_current",
}
_SUMS = {"voltage": "3U0", "current": "3I0"}


@dataclass(slots=True)
class _Panel:
    quantity: str
    unit: str
    names: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    values: list[NDArray[np.float32]] = field(default_factory=list)


def traces(
    recording: Recording,
    channels: Mapping[str, str],
    *,
    points: int,
    bits: int = 16,
    window_ms: tuple[float, float] = (-np.inf, np.inf),
    most_panels: int = _MOST_PANELS,
) -> dict[str, Any]:
    """At most `points` of each trace inside the window, whose times count from the first sample.

    A trace is base64 of little-endian integers from `low` to `high`; the largest integer marks a gap.
    """
    times_ms = _times_ms(recording)
    start, stop = np.searchsorted(times_ms, window_ms).tolist()
    shown = slice(max(0, min(start, len(times_ms)) - 1), stop + 1)
    step = -(-2 * len(times_ms[shown]) // points) if len(times_ms[shown]) > points else 1
    panels = _panels(recording, channels, shown)
    drawn_ms = _thin(times_ms[None, shown], step)[0]
    return {
        "span_ms": [float(times_ms[0]), float(times_ms[-1])],
        "trigger_ms": (recording.trigger_us - recording.start_us) / 1000 if recording.trigger_us else None,
        "rate_hz": recording.rate_hz,
        "thinned": step > 1,
        "bits": bits,
        "count": len(drawn_ms),
        # Two times stand for all of them where the samples are evenly spaced.
        "times_ms": (drawn_ms[[0, -1]] if recording.times_s is None else drawn_ms.round(4)).tolist(),
        "panels": [_pack(panel, step, bits) for panel in panels[:most_panels]],
        "omitted": sum(len(panel.names) for panel in panels[most_panels:]),
    }


def _times_ms(recording: Recording) -> NDArray[np.float64]:
    if recording.times_s is not None:
        return (recording.times_s - float(recording.times_s[0])) * 1000
    return np.arange(recording.samples, dtype=np.float64) * (1000 / (recording.rate_hz or 1000))


def _panels(recording: Recording, channels: Mapping[str, str], shown: slice) -> list[_Panel]:
    """Three phases share a panel. Their sum, which shows earth faults, follows unless it was measured."""
    known: list[_Panel] = []
    others: list[_Panel] = []
    for channel, role, values in zip(
        recording.channels, roles(recording, channels), recording.values[:, shown], strict=True
    ):
        if role is None:
            others.append(_Panel("other", channel.unit, [channel.name], [""], [values]))
            continue
        kind = _QUANTITIES[role], channel.unit
        panel = next(
            (one for one in known if (one.quantity, one.unit) == kind and role not in one.roles), None
        )
        if panel is None:
            known.append(panel := _Panel(*kind))
        panel.names.append(channel.name)
        panel.roles.append(role)
        panel.values.append(values)
    known.sort(key=lambda panel: list(_QUANTITIES.values()).index(panel.quantity))
    measured = {panel.quantity for panel in known}
    sums = [
        _Panel(
            f"residual_{one.quantity}", one.unit, [_SUMS[one.quantity]], [""], [np.sum(one.values, axis=0)]
        )
        for one in known
        if one.quantity in _SUMS and len(one.values) == 3 and f"residual_{one.quantity}" not in measured
    ]
    return known + sums + others


def _thin(values: NDArray[Any], step: int) -> NDArray[Any]:
    """The least and the greatest of each `step` samples, in the order of their slope."""
    if step == 1:
        return values
    starts = np.arange(0, values.shape[1], step)
    low, high = np.fmin.reduceat(values, starts, axis=1), np.fmax.reduceat(values, starts, axis=1)
    rising = values[:, starts] <= values[:, np.minimum(starts + step, values.shape[1]) - 1]
    return np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=2).reshape(len(low), -1)


def _pack(panel: _Panel, step: int, bits: int) -> dict[str, Any]:
    values = _thin(np.array(panel.values, np.float64), step)
    present, gap = np.isfinite(values), 2**bits - 1
    low, high = (values[present].min(), values[present].max()) if present.any() else (0.0, 0.0)
    levels = np.where(present, np.rint((values - low) * ((gap - 1) / (high - low or 1))), gap)
    return {
        "quantity": panel.quantity,
        "unit": panel.unit,
        "low": float(low),
        "high": float(high),
        "traces": [
            {"name": name, "role": role, "levels": b64encode(row.tobytes()).decode()}
            for name, role, row in zip(panel.names, panel.roles, levels.astype(f"<u{bits // 8}"), strict=True)
        ],
    }
