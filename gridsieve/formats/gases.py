"""Tables of gas samples, as labs keep them."""

import re
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from pathlib import Path

from gridsieve.config.dates import parse_times
from gridsieve.config.numbers import decimal_marks, is_ambiguous, parse_number
from gridsieve.config.tables import Header, cell_of, find_table, plain
from gridsieve.errors import InputError
from gridsieve.formats.gases_names import fold, is_unit, name_columns, unit_in, without_unit
from gridsieve.gases import FAULT_GASES, GASES, GasSample, flaw_in

_NOT_DETECTED = {
    *("nd", "notdetected", "nondetect", "bdl", "lod", "loq", "dl", "mdl", "nil", "trace", "tr"),
    *("未检出", "未检测到", "痕量", "微量"),
}
_NOT_MEASURED = {
    "",
    "-",
    "--",
    "---",
    "–",
    "—",
    "——",
    "/",
    "n/a",
    "na",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "未测",
}
_NO_SAMPLE = {"total", "sum", "average", "mean", "limit", "limits", "合计", "总计", "平均", "注意值"}
_BOUND = re.compile(r"(<|≤|>|≥)=? *")
_SHARES_PPM = 900_000
"""Fault gases that add up to more are shares of their sum: oil cannot hold so much."""


class GasRow(GasSample, frozen=True, kw_only=True, gc=False):
    line: int
    """As an editor or a spreadsheet numbers it."""
    error: str | None = None
    """Why the row cannot be diagnosed."""
    warning: str | None = None
    """What was left out of a row that can."""
    label: str = ""
    """The class that the table gives it, as written."""


@dataclass(frozen=True, slots=True)
class GasTable:
    rows: list[GasRow]

    @property
    def samples(self) -> list[GasRow]:
        """The rows that can be diagnosed."""
        return [row for row in self.rows if row.error is None]


def read_gas_table(path: Path, *, decimal: str | None = None, date_order: str | None = None) -> GasTable:
    """Every row under the header, in order. A row that cannot be used carries its error.

    `decimal` (`.` or `,`) and `date_order` (`dmy` or `mdy`) are needed only where the table leaves doubt.
    """
    header = find_table(path, name_columns, FAULT_GASES)
    places = {name: place for place, name in enumerate(header.names) if name}
    gases = [gas for gas in GASES if gas in places]
    lines, records, errors, units = _body(header, places)

    def column(name: str) -> list[str]:
        if name not in places:
            return [""] * len(lines)
        return list(map(cell_of, map(itemgetter(list(places).index(name)), records)))

    cells = {gas: column(gas) for gas in gases}
    reader = _Numbers(header, set(chain(*cells.values())), decimal)
    unit_cells = column("unit")
    values = [reader.concentrations(cells[gas], units[gas], unit_cells) for gas in gases]
    # Without a column for the asset, a "unit" that is no unit of measure is a transformer.
    assets = column("asset") if "asset" in places else ["" if is_unit(cell) else cell for cell in unit_cells]
    stamps = [_stamp(date, time) for date, time in zip(column("date"), column("time"), strict=True)]
    try:
        times = parse_times(stamps, date_order)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    rows = []
    others = (lines, errors, assets, column("site"), stamps, column("age"), column("label"))
    for found, line, excess, asset, site, stamp, age, label in zip(
        zip(*values, strict=True), *others, strict=True
    ):
        ppm = {gas: value for gas, value in zip(gases, found, strict=True) if type(value) is float}
        undated = stamp and times[stamp] is None
        rows.append(
            GasRow(
                line=line,
                asset=asset,
                site=site,
                time_us=times[stamp],
                age_years=parse_number(age, ".") if age else None,
                ppm=ppm,
                label=label,
                error=excess or _error(gases, found, ppm),
                warning=f"{stamp[:40]!r} is not a date, so the row is in no trend" if undated else None,
            )
        )
    return GasTable(rows)


class _Numbers:
    """Reads a table's concentrations, all by the one decimal mark that it uses."""

    def __init__(self, header: Header, texts: set[str], decimal: str | None) -> None:
        marks = decimal_marks(_BOUND.sub("", text) for text in texts)
        if not marks and header.separator == ",":
            marks = {"."}
        self.decimal = decimal or (marks.pop() if len(marks) == 1 else None)
        # A workbook's own numbers come with a point. Only a semicolon hints that a point may be a group's.
        self.point_is_decimal = not header.separator or (
            not self.decimal and not marks and header.separator != ";"
        )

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
        if text in _NOT_MEASURED:
            return None
        bound = _BOUND.match(text)
        number = text[bound.end() :] if bound else text
        decimal = "." if self.point_is_decimal and "," not in number else self.decimal
        if (value := parse_number(number, decimal or ".")) is None:
            return 0.0 if plain(text) in _NOT_DETECTED else f"is {cell!r}, which is not a number"
        if bound and bound[1] in "<≤":
            return 0.0
        if decimal is None and is_ambiguous(number):
            return f"is {cell!r}, where the mark may be a decimal or a thousands mark; give --decimal"
        return round(value * (unit_in(cell) or unit), 9) + 0.0


def _body(
    header: Header, places: dict[str, int]
) -> tuple[list[int], list[tuple[str, ...]], list[str | None], dict[str, float | None]]:
    """The samples' lines, named cells and faults of shape, and the unit that each gas is given."""
    gases = {gas: place for gas, place in places.items() if gas in GASES}
    units = {gas: unit_in(header.titles[place]) or _unit_above(header, place) for gas, place in gases.items()}
    lines: list[int] = []
    records, errors = [], []
    used = itemgetter(*places.values())
    for line, record in header.body:
        excess = header.excess_in(record)
        if record == header.titles or not "".join(used(record)).strip():
            continue
        if record[0].strip(" :：").casefold() in _NO_SAMPLE:
            continue
        if not lines and all(cell.strip() in ("", "-") for cell in used(record)):
            continue
        if not lines and _is_row_of_units([record[gases[gas]].strip() for gas in FAULT_GASES]):
            units |= {gas: unit_in(record[place]) or units[gas] for gas, place in gases.items()}
            continue
        lines.append(line)
        records.append(used(record))
        errors.append(excess)
    return lines, records, errors, units


def _is_row_of_units(cells: list[str]) -> bool:
    return any(map(is_unit, cells)) and all(is_unit(cell) or cell in _NOT_MEASURED for cell in cells)


def _unit_above(header: Header, place: int) -> float | None:
    """From the title that spans this column, such as "Dissolved gases (% vol)"."""
    spanning = next((cell for cell in reversed(header.above[: place + 1]) if cell.strip()), "")
    bracketed = re.findall(r"[(\[]([^()\[\]]*)[)\]]|[:,/] ?([^:,]{1,12})$", fold(spanning[:200]))
    return next((unit_in(text) for text in (fold(spanning), *chain(*bracketed)) if is_unit(text)), None)


def _stamp(date: str, time: str) -> str:
    """A sample's date and time of day, from one column or two."""
    if not time and date[:1].isdigit():
        return date
    if fold(date) in _NOT_MEASURED:
        return "" if fold(time) in _NOT_MEASURED else time
    return f"{date} {time}" if ":" in time[:3] and ":" not in date else date


def _error(gases: list[str], found: tuple[float | str | None, ...], ppm: dict[str, float]) -> str | None:
    if len(ppm) < len(gases):
        for gas, value in zip(gases, found, strict=True):
            if isinstance(value, str):
                return f"{gas} {value}"
    if flaw := flaw_in(ppm):
        return flaw
    if sum(map(ppm.__getitem__, FAULT_GASES)) > _SHARES_PPM:
        return "the fault gases add up to about 100%, so they are shares; give concentrations"
    return None
