"""Decodes an ASCII data section."""

import math
import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.header import Header, check_size
from gridsieve.formats.comtrade.limits import MAX_ROW_BYTES
from gridsieve.formats.comtrade.resaved import with_commas, without_byte_order_mark

try:
    from simdjson import Parser
except ImportError:  # it has no wheels for the newest Python, where numpy does all the work
    Parser = None  # type: ignore[assignment, misc]

_MARKER, _MARKER_OF_1991 = 99999, 999999
_CUT_ROW = "an incomplete last row was ignored"
_RESAVED_ROW = re.compile(rb""" *(?:"\d+"([,;\t])|\d+ *([;\t])(?!\s*,))""")
_STARTS_AS_A_ROW = re.compile(rb"[-+.\deE\s]*(?:,[-+.\deE\s]*(?:,|\Z)|\Z)")
_MOST_TITLE_ROWS = 100
_LARGEST_TIDY_BYTES = 2**23  # simdjson needs many times its input in memory


def decode_ascii(
    header: Header, dat: bytes, notes: list[str]
) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
    """The counts, a row for each analog channel, and the timestamps if the header needs them."""
    dat = without_byte_order_mark(dat)
    text = dat.rstrip(b" \t\r\n\x1a\0")
    if not text.lstrip(b" \t\r\n,"):
        raise InputError("the data is empty")
    ends_with_newline = b"\n" in dat[len(text) :]
    columns = range(1 if header.tick_s else 2, 2 + len(header.channels))
    table = _tidy_table(text, 2 + len(header.channels) + header.status_count)
    if table is None:
        table = _untidy_table(_whole_lines(text, header, notes), columns)
    else:
        table = table[:, columns.start : columns.stop]
    if not ends_with_newline and 1 < len(table) < header.segments[-1].end and _CUT_ROW not in notes:
        table = table[:-1]  # the cut may have fallen inside its last number
    check_size(len(table), len(header.channels), "the data holds")

    stamps = table[:, 0].astype(np.float64) if header.tick_s else None
    counts = table[:, 2 - columns.start :].T.astype(np.float32, order="C")
    if counts.size and not counts.item(counts.argmax()) < _MARKER:
        for marker in (_MARKER_OF_1991, _MARKER) if header.revision == 1991 else (_MARKER,):
            # In a channel whose counts run higher than the marker, it is a count like any other.
            is_marker = ~(np.abs(counts) > marker).any(axis=1, keepdims=True)
            counts[(counts == marker) & is_marker] = np.nan
    return counts, stamps


def _tidy_table(text: bytes, width: int) -> NDArray[np.float64] | None:
    """Most data is a JSON array once its lines are joined, and simdjson reads that fastest."""
    if Parser is None or len(text) > _LARGEST_TIDY_BYTES:
        return None
    try:
        array: Any = Parser().parse(b"[%b]" % text.replace(b"\n", b","))
        table = np.frombuffer(array.as_buffer(of_type="d"), np.float64).reshape(-1, width)
    except (ValueError, TypeError, RuntimeError):
        return None
    # Sample numbers that count up show that no row was short or long.
    return table if len(table) > 1 and (table[1:, 0] - table[:-1, 0] == 1).all() else None


def _whole_lines(text: bytes, header: Header, notes: list[str]) -> list[bytes]:
    """The rows, each with the same number of fields. A damaged row is emptied, to keep the time."""
    check_size(max(text.count(b"\n"), text.count(b"\r")) // 2, len(header.channels), "the data holds over")
    lines = _comma_separated(text.splitlines())
    check_size(len(lines) - _MOST_TITLE_ROWS, len(header.channels), "the data holds over")
    commas = [line.count(b",") for line in lines]
    usual = Counter(commas).most_common(1)[0][0]
    rows = (at for at, line in enumerate(lines) if commas[at] == usual and _STARTS_AS_A_ROW.match(line))
    if title := next(rows, commas.index(usual)):
        del lines[:title], commas[:title]
        notes.append(f"{title} lines before the first whole row were ignored")
    least = 2 + len(header.channels)
    declared = least + header.status_count
    if usual + 1 < least or any(b"".join(lines[0].split(b",")[declared:]).split()):
        if len(lines) == 1 and usual + 1 < least:
            raise InputError("the data is truncated inside its first row")
        raise InputError(
            f"the data does not fit the header: its rows have {usual + 1} comma-separated fields "
            f"where the header declares {declared} of ASCII"
        )
    if commas[-1] + 1 < min(usual + 1, declared):
        del lines[-1], commas[-1]
        notes.append(_CUT_ROW)
    # A row may differ in empty fields after its last one, but not in its number of values.
    damaged = [
        at
        for at, count in enumerate(commas)
        if count != usual and lines[at].rstrip(b" \t,").count(b",") + 1 != declared
    ]
    gap = b"," * (least - 1)
    for at in damaged:
        lines[at] = gap
    if damaged:
        notes.append(f"{len(damaged)} damaged rows were read as gaps; the first is row {damaged[0] + 1}")
    return lines


def _comma_separated(lines: list[bytes]) -> list[bytes]:
    """The lines that hold anything, in the standard's form."""
    if (longest := max(map(len, lines))) > MAX_ROW_BYTES:
        raise InputError(f"a row of the data has {longest:,} bytes; the limit is {MAX_ROW_BYTES:,}")
    lines = [line for line in lines if line.strip(b" \t,;")]
    if not lines:
        raise InputError("the data is empty")
    # Several rows must agree, so that a damaged one decides nothing.
    spread = lines[:: len(lines) // 9 + 1]
    found = Counter((match := _RESAVED_ROW.match(line)) and (match[1] or match[2]) for line in spread)
    if separator := found.most_common(1)[0][0]:
        texts = (line.decode("latin-1") for line in lines)
        return [line.encode("latin-1") for line in with_commas(texts, separator.decode())]
    return lines


def _untidy_table(lines: list[bytes], columns: range) -> NDArray[np.float64]:
    if not columns:
        return np.empty((len(lines), 0))
    with suppress(ValueError):  # zero-padded integers: several times faster than the general case
        table = np.loadtxt(lines, np.int64, None, ",", usecols=columns, ndmin=2, encoding="latin-1")
        return table.astype(np.float64)
    values = np.empty((len(lines), len(columns)))
    for at, line in enumerate(lines):
        fields = line.split(b",")[columns.start : columns.stop]
        try:
            values[at] = [float(field) if field.strip() else math.nan for field in fields]
        except ValueError:
            shown = line[:60].decode("ascii", "replace")
            raise InputError(f"row {at + 1} of the data holds more than numbers: {shown!r}") from None
    return values
