"""From a gas table's cells to its samples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from gridsieve.config.dates import parse_times
from gridsieve.config.numbers import decimal_marks, is_ambiguous, parse_number
from gridsieve.config.tables import plain
from gridsieve.config.topology import name_key
from gridsieve.errors import InputError
from gridsieve.formats.gases.blocks import Block, read_blocks
from gridsieve.formats.gases.names import NOT_DETECTED, NOT_MEASURED, fold, is_unit, unit_in, without_unit
from gridsieve.formats.gases.owners import owners_of
from gridsieve.gases import FAULT_GASES, GASES, MAX_PPM, GasSample, flaw_in, flaw_of

_SAMPLING = re.compile("sampl|collect|取样|采样", re.IGNORECASE)
_CLOCK = re.compile(r"(?:[上下]午 ?)?\d\d?[:：时]")
_AGE = re.compile(r"(\d\d?(?:[.,]\d+)?) ?(?:y|yrs?|years?|年)?", re.IGNORECASE)
_PERIOD = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|^(?:sheet ?\d+|q[1-4]|\d+月)$", re.IGNORECASE)
_BOUND = re.compile(r"(<|≤|>|≥)=? *")
_DATE_ADVICE = (
    "write dates as 2024-03-15, or set diagnosis.dga_date_order to dmy, mdy or ymd "
    "(`diagnose dga` and `train dga` also take --date-order)"
)
_DECIMAL_ADVICE = "set diagnosis.dga_decimal (`diagnose dga` and `train dga` also take --decimal)"
_SHARES_PPM = 900_000
"""Fault gases that add up to more are shares of their sum: oil cannot hold so much."""


class GasRow(GasSample, frozen=True, kw_only=True, gc=False):
    line: int
    """As an editor or a spreadsheet numbers it."""
    sheet: str = ""
    """Only where several sheets hold samples."""
    error: str | None = None
    """Why the row cannot be diagnosed."""
    warning: str | None = None
    """What was left out of a row that can."""
    label: str = ""
    """The class that the table gives it, as written."""

    @property
    def place(self) -> str:
        return f"sheet {self.sheet!r}, row {self.line}" if self.sheet else f"row {self.line}"


@dataclass(frozen=True, slots=True)
class GasTable:
    rows: list[GasRow]

    @property
    def samples(self) -> list[GasRow]:
        """The rows that can be diagnosed."""
        return [row for row in self.rows if row.error is None]


def read_gas_table(path: Path, *, decimal: str | None = None, date_order: str | None = None) -> GasTable:
    """Every row under the header, in order. A row that cannot be used carries its error.

    `decimal` (`.` or `,`) and `date_order` (`dmy`, `mdy` or `ymd`) settle what the table leaves in doubt.
    """
    blocks, lacking = read_blocks(path)
    stamps = [_stamps(block) for block in blocks]
    try:
        times = parse_times(list(chain(*stamps)), date_order)
    except InputError as error:
        raise InputError(f"{path}: {error}; {_DATE_ADVICE}") from None
    cells = [{gas: block.column(gas) for gas in GASES if gas in block.units} for block in blocks]
    texts = set(chain.from_iterable(column for columns in cells for column in columns.values()))
    several_sheets = len({block.header.sheet for block in blocks}) > 1
    numbers = _Numbers(blocks[0].header.separator if blocks else "", texts, decimal)
    rows: list[GasRow] = []
    for block, columns, dates in zip(blocks, cells, stamps, strict=True):
        units = [cell if is_unit(cell) else block.stated.get("unit", "") for cell in block.column("unit")]
        values = {gas: numbers.concentrations(columns[gas], block.units[gas], units) for gas in columns}
        rows += _rows(block, values, dates, times, block.header.sheet if several_sheets else "")
    for header in lacking:
        [gas] = set(FAULT_GASES) - header.found
        cause = f"the sheet has no column {gas}, so it is left out"
        rows.append(GasRow(line=header.line, sheet=header.sheet, ppm={}, error=cause))
    return GasTable(_told_apart(rows) if several_sheets else rows)


def _rows(
    block: Block,
    values: dict[str, list[float | str | None]],
    stamps: list[str],
    times: dict[str, int | None],
    sheet: str,
) -> Iterator[GasRow]:
    gases = list(values)
    assets, sites, doubt = owners_of(block, sheet)
    others = (block.lines, block.errors, assets, sites, stamps, block.column("age"), block.column("label"))
    for found, line, excess, asset, site, stamp, age, label in zip(
        zip(*values.values(), strict=True), *others, strict=True
    ):
        ppm = {gas: value for gas, value in zip(gases, found, strict=True) if type(value) is float}
        error, warnings = _sift(gases, found, ppm)
        if stamp and times[stamp] is None:
            warnings.append(f"{stamp[:40]!r} is not a date, so the row is in no trend")
        elif stamp and doubt and not asset:
            warnings.append(f"{doubt}, so the row is in no trend")
        yield GasRow(
            line=line,
            sheet=sheet,
            asset=asset,
            site=site,
            time_us=times[stamp],
            age_years=parse_number(years[1], ".") if age and (years := _AGE.fullmatch(age)) else None,
            ppm=ppm,
            label=label,
            in_trend=bool(asset) or not doubt,
            error=excess or error,
            warning="; ".join(warnings) or None,
        )


def _told_apart(rows: list[GasRow]) -> list[GasRow]:
    """A `T1` on the sheet `North` is not the one on `South`, but that of `2023` is the one of `2024`."""
    sheets = defaultdict(set)
    for row in rows:
        if row.asset and not row.site and not _PERIOD.search(row.sheet):
            sheets[name_key(row.asset)].add(row.sheet)
    return [
        replace(row, site=row.sheet) if not row.site and len(sheets[name_key(row.asset)]) > 1 else row
        for row in rows
    ]


class _Numbers:
    """Reads a table's concentrations, all by the one decimal mark that it uses."""

    def __init__(self, separator: str, texts: set[str], decimal: str | None) -> None:
        marks = decimal_marks(_BOUND.sub("", text) for text in texts)
        if not marks and not decimal and separator == ",":
            marks = {"."}
        self.decimal = marks.pop() if len(marks) == 1 else decimal
        # A workbook's own numbers come with a point. Only a semicolon hints that a point may be a group's.
        self.point_is_decimal = not separator or (not self.decimal and not marks and separator != ";")

    def concentrations(
        self, cells: list[str], unit: float | None, units: list[str]
    ) -> list[float | str | None]:
        """In ppm. None where it was not measured, and the fault as text where it cannot be read."""
        by_row = {text: unit or (unit_in(text) if is_unit(text) else None) or 1.0 for text in set(units)}
        if len(by_row) == 1:
            values = {cell: self._read(cell, by_row[units[0]]) for cell in set(cells)}
            return list(map(values.__getitem__, cells))
        return [self._read(cell, by_row[text]) for cell, text in zip(cells, units, strict=True)]

    def _read(self, cell: str, unit: float) -> float | str | None:
        if len(cell) > 40:
            return f"is {cell[:40]!r}..., which is not a number"
        if cell.isascii() and cell.replace(".", "", 1).isdigit() and (self.decimal == "." or "." not in cell):
            return round(float(cell) * unit, 9)
        text = without_unit(cell)
        if text in NOT_MEASURED:
            return None
        bound = _BOUND.match(text)
        number = text[bound.end() :] if bound else text
        decimal = "." if self.point_is_decimal and "," not in number else self.decimal
        if (value := parse_number(number, decimal or ".")) is None:
            return 0.0 if plain(text) in NOT_DETECTED else f"is {cell!r}, which is not a number"
        if bound and bound[1] in "<≤":
            return 0.0
        if decimal is None and is_ambiguous(number):
            return f"is {cell!r}, where the mark may be a decimal or a thousands mark; {_DECIMAL_ADVICE}"
        return round(value * (unit_in(cell) or unit), 9) + 0.0


def _stamps(block: Block) -> list[str]:
    """When each sample was taken. A column that says so goes before one that may say when it was tested."""
    time_first = bool(_SAMPLING.search(block.title("time"))) and not _SAMPLING.search(block.title("date"))
    return [
        _stamp(*pair, time_first) for pair in zip(block.column("date"), block.column("time"), strict=True)
    ]


def _stamp(date: str, time: str, time_first: bool) -> str:
    """A sample's date and time of day, from one column or two."""
    if not time and date[:1].isdigit():
        return date
    if fold(date) in NOT_MEASURED:
        return "" if fold(time) in NOT_MEASURED else time
    if _CLOCK.match(time):
        day = date.removesuffix(" 00:00:00")
        return date if ":" in day else f"{day} {time}"
    return time if time_first and len(re.findall(r"\d+|[a-zA-Z]{3,}", time)) > 2 else date


def _sift(
    gases: list[str], found: tuple[float | str | None, ...], ppm: dict[str, float]
) -> tuple[str | None, list[str]]:
    """The row's error and its warnings. An optional gas that is flawed is only taken out of `ppm`."""
    flaws = {
        gas: f"{gas} {value}" if isinstance(value, str) else flaw_of(gas, value)
        for gas, value in zip(gases, found, strict=True)
        if isinstance(value, str) or (value is not None and not 0 <= value <= MAX_PPM)
    }
    warnings = []
    for gas, flaw in flaws.items():
        if gas in FAULT_GASES:
            return flaw, []
        ppm.pop(gas, None)
        warnings.append(f"{flaw}; the row is diagnosed without it")
    if missing := flaw_in(ppm):
        return missing, []
    if sum(map(ppm.__getitem__, FAULT_GASES)) > _SHARES_PPM:
        return "the fault gases add up to about 100%, so they are shares; give concentrations", []
    return None, warnings
