"""A file's block of numbers, and the rows of text above it."""

import csv
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsieve.config.numbers import decimal_marks, parse_number
from gridsieve.config.tables import MAX_ROWS_ABOVE_HEADER, MAX_SHEET_CELLS, decode_text, is_workbook, sheets
from gridsieve.errors import InputError

MAX_FILE_BYTES = 64 << 20
MAX_LINES = 4_000_000

Numbers = NDArray[np.float64]
Text = dict[int, tuple[int, str]]

PHASE_TITLE = re.compile(
    r"^\W*(?:phi|ph|deg(?:rees?)?|theta)(?![a-z])|phase|angle|φ|ϕ|相位|相角|위상", re.IGNORECASE
)
AMPLITUDE_TITLE = re.compile(
    r"^\W*(?:q|amp|mag|peak|pd|value|level)(?![a-z])|amplitud|magnitude|charge|幅|放电量|电荷|크기|진폭"
    r"|(?<![a-z])(?:[pn]c|mv|db(?:m|mv|[uµμ]v)?)(?![a-z])",
    re.IGNORECASE,
)

_NUMBER = re.compile(r"[-+−]?(?:\d[\d.,'\u00a0\u202f ]*|[.,]\d+)(?:[eE][-+]?\d+)?")
_SEPARATORS = "\t;|，, "
_SAMPLED_LINES = 9
_LARGEST = 1e30


class Grid(NamedTuple):
    name: str
    above: list[list[str]]
    """The rows before the numbers, without the empty ones."""
    values: Numbers
    """NaN where a cell is empty or is text."""
    lines: list[int]
    """Each row's number in the file."""
    text: Text
    """For each column that holds text, the first row that does, and the text."""

    @property
    def header(self) -> list[str]:
        return self.above[-1] if self.above else []

    def error(self, cause: str, row: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if row is None else f', row {self.lines[row]}'}: {cause}")


def read_grid(data: bytes, name: str) -> Grid:
    if len(data) > MAX_FILE_BYTES or (len(data) > MAX_LINES and data.count(b"\n") > MAX_LINES):
        raise InputError(f"{name}: a PD file may be at most {MAX_FILE_BYTES >> 20} MB and {MAX_LINES:,} rows")
    filled = [(n, line) for n, line in enumerate(_lines(data, name), 1) if line.strip(_SEPARATORS + '"\x1a')]
    if not filled:
        raise InputError(f"{name}: the file is empty")
    numbers, lines = [n for n, _ in filled], [line for _, line in filled]
    try:
        separator = _separator(lines)
        above = _rows_above(lines, separator, name)
        values, text = _values(lines[len(above) :], separator, name)
    except csv.Error:
        raise InputError(f"{name}: not a table of numbers") from None
    used = np.flatnonzero(~np.isnan(values).all(axis=0))
    return Grid(
        name,
        _with_units(above, name, numbers),
        values[:, : used[-1] + 1 if len(used) else 0],
        numbers[len(above) :],
        text,
    )


def _with_units(above: list[list[str]], name: str, lines: list[int]) -> list[list[str]]:
    """A row of units joins the header over it. A row with a number under a header is spoilt data."""
    if len(above) < 2 or not any(map(PHASE_TITLE.search, above[-2])) or len(above[-2]) != len(above[-1]):
        return above
    *rest, titles, under = above
    if not any(map(AMPLITUDE_TITLE.search, titles)):
        return above
    if any(map(_NUMBER.fullmatch, under)):
        shown = ", ".join(map(repr, under))[:100]
        raise InputError(f"{name}, row {lines[len(above) - 1]}: a number is missing in {shown}")
    return [*rest, [f"{title} {unit}" for title, unit in zip(titles, under, strict=True)]]


def _lines(data: bytes, name: str) -> list[str]:
    if not is_workbook(data):
        plain = data.isascii() and b"\0" not in data
        return (data.decode() if plain else decode_text(data, Path(name))).splitlines()
    every = [[cells for _, cells in records] for _, records in sheets(data, Path(name))]
    tables = [rows for rows in every if sum(map(_is_numbers, rows)) > 1] or every[:1]
    if len(tables) > 1:
        raise InputError(f"{name}: several sheets hold numbers; keep one, or hide the others")
    return ["\t".join(" ".join(cell.split()) for cell in cells) for rows in tables for cells in rows]


def _separator(lines: list[str]) -> str:
    """The first of the separators that most lines have. A comma may be a decimal one, so it comes late."""
    sample = lines[:: -max(1, len(lines) // _SAMPLED_LINES)]
    if all(
        re.fullmatch(r"\s*[-+\d,]+(?: +[-+]?\d[\d,]*)+\s*", line) and ", " not in line for line in sample[:2]
    ):
        return " "
    return next(
        (mark for mark in _SEPARATORS if 2 * sum(mark in line for line in sample) >= len(sample)), ","
    )


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _is_numbers(cells: list[str], usual_words: int = 0) -> bool:
    """Two or more cells are numbers, with hardly more text than the table's other rows have."""
    words = _count_words(cells)
    numbers = len(cells) - cells.count("") - words
    return numbers > 1 and words <= max(usual_words + 1, numbers / 4)


def _count_words(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isdecimal() and not _NUMBER.fullmatch(cell))


def _rows_above(lines: list[str], separator: str, name: str) -> list[list[str]]:
    above: list[list[str]] = []
    usual_words = _count_words(_cells(lines[-1], separator))
    for line in lines[: MAX_ROWS_ABOVE_HEADER + 1]:
        cells = _cells(line, separator)
        if not line.startswith("# ") and _is_numbers(cells, usual_words):
            return above
        above.append([line.strip()] if separator == " " and re.search("[:=]", line) else cells)
    if len(above) == len(lines):
        return above
    raise InputError(f"{name}: not a PD pattern: none of its first {len(above)} rows has two numbers")


def _values(lines: list[str], separator: str, name: str) -> tuple[Numbers, Text]:
    if not lines:
        return np.empty((0, 0)), {}
    if len(lines) * max(line.count(separator) for line in lines) > MAX_SHEET_CELLS:
        raise InputError(f"{name}: a PD file may span at most {MAX_SHEET_CELLS:,} cells")
    points_group = _points_group(lines, separator)
    if not points_group:
        with suppress(ValueError):
            return _plain_values([line.rstrip(separator) for line in lines], separator)
    return _values_by_cell([_cells(line, separator) for line in lines], points_group)


def _plain_values(lines: list[str], separator: str) -> tuple[Numbers, Text]:
    """The quick way, for plain numbers and whole columns of text, such as times."""
    delimiter = separator.strip(" ") or None
    if not any("." in line or "e" in line or "E" in line for line in lines):
        with suppress(ValueError):  # Whole numbers parse twice as fast.
            return np.loadtxt(lines, np.int64, comments=None, delimiter=delimiter, ndmin=2).astype(float), {}
    first = _cells(lines[0], separator)
    worded = len(first) < 12 and any(map(_NUMBER.fullmatch, first))
    text = {k: (0, cell) for k, cell in enumerate(first) if worded and cell and not _NUMBER.fullmatch(cell)}
    columns = [k for k in range(len(first)) if k not in text] if text else None
    values = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2, usecols=columns)
    if not np.abs(values).max() < _LARGEST:
        raise ValueError("a number is not finite")
    if columns:
        values, numbers = np.full((len(lines), len(first)), np.nan), values
        values[:, columns] = numbers
    return values, text


def _points_group(lines: list[str], separator: str) -> bool:
    """Whether 1.234 is a whole number: every point parts off three digits, and others have no point."""
    text = separator.join(lines)
    if "." not in text or separator == "," or re.search(r"\.(?!\d{3}(?!\d))|(?<!\d)0\.|\d{4}\.", text):
        return False
    return "," in text or (
        lines[0].count(separator) > 7 and bool(re.search(r"(?<![\d.])[1-9]\d*(?![\d.])", text))
    )


def _values_by_cell(rows: list[list[str]], points_group: bool) -> tuple[Numbers, Text]:
    """The slow way, for empty cells, quotes, text and numbers as other countries write them."""
    spellings = {cell for cells in rows for cell in cells}
    numeric = {cell for cell in spellings if _NUMBER.fullmatch(cell)}
    decimal = "," if points_group else _decimal_mark(numeric)
    parsed = ((cell, parse_number(cell.replace("−", "-"), decimal)) for cell in numeric)
    known = {cell: value for cell, value in parsed if value is not None and abs(value) < _LARGEST}
    values = np.full((len(rows), max(map(len, rows))), np.nan)
    text: Text = {}
    for row, cells in enumerate(rows):
        values[row, : len(cells)] = [known.get(cell, np.nan) for cell in cells]
        for column, cell in enumerate(cells):
            if cell and cell not in known:
                text.setdefault(column, (row, cell))
    return values, text


def _decimal_mark(cells: set[str]) -> str:
    """Where no cell proves it, 1,234 beside whole numbers is a whole number too."""
    if proved := decimal_marks(cells):
        return max(proved)
    return "." if any(cell.strip("0") and "," not in cell for cell in cells) else ","
