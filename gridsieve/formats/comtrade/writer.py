"""Writes a waveform as a COMTRADE 2013 pair, with its clock in UTC."""

from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gridsieve.waveform import ROLES, Waveform

Encoding = Literal["ASCII", "BINARY", "BINARY32", "FLOAT32"]

# For each encoding: the type of a sample, the count that a channel's peak becomes, and the gap marker.
_LAYOUTS: dict[Encoding, tuple[str, int, float]] = {
    "ASCII": ("<i4", 32767, 99999),
    "BINARY": ("<i2", 32767, -(2**15)),
    "BINARY32": ("<i4", 2**30, -(2**31)),
    "FLOAT32": ("<f4", 1, float(np.finfo(np.float32).min)),
}
_NO_SEPARATORS = str.maketrans(",\r\n", "   ")


def write_pair(
    waveform: Waveform,
    *,
    station: str,
    device: str,
    start_us: int,
    trigger_us: int,
    encoding: Encoding = "BINARY",
) -> tuple[bytes, bytes]:
    """The .cfg and the .dat. NaN becomes the missing-value marker; a row of nothing else is left out."""
    sample_type, full_scale, marker = _LAYOUTS[encoding]
    gaps = ~np.isfinite(waveform.samples)
    kept = np.flatnonzero(~gaps.all(axis=1))
    gaps = gaps[kept]
    values = waveform.samples[kept].astype(np.float64)
    values[gaps] = 0

    peaks = np.abs(values).max(axis=1, initial=0)
    if encoding == "FLOAT32":
        gains, limits = np.ones(len(kept)), peaks
    else:
        gains, limits = np.where(peaks > 0, peaks / full_scale, 1), np.full(len(kept), full_scale)
        values = np.rint(values / gains[:, None])
    values[gaps] = marker

    count = values.shape[1]
    rows = np.empty(count, [("number", "<u4"), ("time", "<u4"), ("analog", sample_type, (len(kept),))])
    rows["number"] = np.arange(1, count + 1)
    rows["time"] = np.rint(np.arange(count) * (1e6 / waveform.rate_hz)) % 2**32
    rows["analog"] = values.T

    channels = zip([ROLES[row] for row in kept], gains.tolist(), limits.tolist(), strict=True)
    lines = [
        f"{station.translate(_NO_SEPARATORS)},{device.translate(_NO_SEPARATORS)},2013",
        f"{len(kept)},{len(kept)}A,0D",
        *(_channel_line(number, *channel) for number, channel in enumerate(channels, 1)),
        f"{waveform.frequency_hz:.10g}",
        "1",
        f"{waveform.rate_hz:.15g},{count}",
        _clock_line(start_us),
        _clock_line(trigger_us),
        encoding,
        "1",
        "0,0",
        "0,0",
        "",
    ]
    return "\r\n".join(lines).encode(), _as_text(rows) if encoding == "ASCII" else rows.tobytes()


def _channel_line(number: int, role: str, gain: float, limit: float) -> str:
    unit = "V" if role[0] == "U" else "A"
    return f"{number},{role},{role[1].upper()},,{unit},{gain:.12g},0,0,{-limit:.10g},{limit:.10g},1,1,P"


def _clock_line(time_us: int) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=int(time_us)):%d/%m/%Y,%H:%M:%S.%f}"


def _as_text(rows: NDArray[np.void]) -> bytes:
    table = np.column_stack([rows["number"], rows["time"], rows["analog"]])
    line = b",".join([b"%d"] * table.shape[1]) + b"\r\n"
    return line * len(table) % tuple(table.ravel().tolist())
