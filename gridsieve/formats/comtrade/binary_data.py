"""Decodes a BINARY, BINARY32 or FLOAT32 data section."""

import numpy as np
from numpy.typing import NDArray

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.header import Header, check_size

# The type of a sample, and the value at or below which it marks a gap.
_LAYOUTS: dict[str, tuple[np.dtype[np.generic], float]] = {
    "BINARY": (np.dtype("<i2"), -(2**15)),
    "BINARY32": (np.dtype("<i4"), -(2**31)),
    "FLOAT32": (np.dtype("<f4"), -3.4e38),
}
_NO_TIMESTAMP = 0xFFFFFFFF


def decode_binary(
    header: Header, dat: bytes, notes: list[str]
) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
    """The counts, a row for each analog channel, and the timestamps if the header needs them."""
    sample_type, marker = _LAYOUTS[header.encoding]
    width = sample_type.itemsize
    row_bytes = 8 + width * len(header.channels) + 2 * ((header.status_count + 15) // 16)
    rows = header.segments[-1].end
    if len(dat) != rows * row_bytes:
        rows = _whole_rows(header, dat, row_bytes, notes)

    raw = np.ndarray((len(header.channels), rows), sample_type, dat, 8, (width, row_bytes))
    counts = raw.astype(np.float32, order="C")
    if header.revision == 1991 and header.encoding == "BINARY":
        _blank_1991_markers(counts)
    elif counts.size and not counts.item(counts.argmin()) > marker:  # argmin is quicker than min
        counts[~(counts > marker)] = np.nan

    if not header.tick_s:
        return counts, None
    stamps = np.ndarray(rows, "<u4", dat, 4, (row_bytes,))
    return counts, np.where(stamps == _NO_TIMESTAMP, np.nan, stamps)


def _whole_rows(header: Header, dat: bytes, row_bytes: int, notes: list[str]) -> int:
    """How many rows there are in data that is not of the declared size."""
    rows = len(dat) // row_bytes
    if not rows:
        raise InputError(f"the data is truncated: {len(dat)} bytes are less than one row of {row_bytes}")
    check_size(rows, len(header.channels), "the data holds")
    numbers = np.ndarray(rows, "<u4", dat, 0, (row_bytes,))
    declared = max(header.segments[-1].end, 1)
    if rows > declared:  # filler up to a block boundary would read as a loss of supply
        real = np.flatnonzero(~np.isin(numbers[declared:], (0, 0x1A1A1A1A, 0xFFFFFFFF)))
        rows = declared + (int(real[-1]) + 1 if len(real) else 0)
    if np.count_nonzero(np.diff(numbers[:rows]) > 1) > rows // 2:
        raise InputError(
            f"the data does not fit the header: read as {header.encoding} rows of {row_bytes} bytes, "
            "its sample numbers do not count up"
        )
    if spare := len(dat) - rows * row_bytes:
        notes.append(f"{spare} spare bytes at the end of the data were ignored")
    return rows


def _blank_1991_markers(counts: NDArray[np.float32]) -> None:
    """The 1991 marker 0xFFFF is also the count -1, so it is a gap only where it breaks the curve."""
    for channel in counts:
        suspect = (channel == -1) | (channel == -(2**15))
        at, sound = np.flatnonzero(suspect), np.flatnonzero(~suspect)
        if len(at) and len(sound):
            jump = np.abs(channel[at] - np.interp(at, sound, channel[sound]))
            channel[at[jump > max(16, 0.05 * np.abs(channel[sound]).max())]] = np.nan
