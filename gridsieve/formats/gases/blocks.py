"""A gas table's blocks: runs of samples under one header, with what the title rows say of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from pathlib import Path

from gridsieve.config.tables import (
    MAX_ROWS_ABOVE_HEADER,
    Header,
    cell_of,
    find_tables,
    refuse_repeated_columns,
)
from gridsieve.formats.gases.names import NOT_MEASURED, fold, is_unit, name_columns, stated_in, unit_in
from gridsieve.gases import FAULT_GASES, GASES

_NO_SAMPLE = {
    *("total", "sum", "average", "mean", "max", "maximum", "min", "minimum", "合计", "总计", "平均"),
    *("limit", "limits", "ieee limit", "iec limit", "detection limit", "typical values", "注意值", "限值"),
}
_NUMBER_STARTS = frozenset("0123456789<")


@dataclass(slots=True)
class Block:
    header: Header
    stated: dict[str, str]
    """The `asset`, `site` and `unit` of rows such as `Transformer: T1` above the samples."""
    units: dict[str, float | None]
    """The ppm in the unit that each gas's own column is given."""
    lines: list[int] = field(default_factory=list)
    records: list[list[str]] = field(default_factory=list)
    errors: list[str | None] = field(default_factory=list)
    """Each record's fault of shape."""

    def column(self, name: str) -> list[str]:
        if name not in self.header.names:
            return [""] * len(self.lines)
        return list(map(cell_of, map(itemgetter(self.header.names.index(name)), self.records)))

    def cells(self, place: int) -> list[str]:
        """Of any column, named or not."""
        return [cell_of(record[place]) if place < len(record) else "" for record in self.records]

    def title(self, name: str) -> str:
        return self.header.titles[self.header.names.index(name)] if name in self.header.names else ""


def read_blocks(path: Path) -> tuple[list[Block], list[Header]]:
    """Those that hold samples, of every sheet; and the headers of sheets that lack just one gas."""
    headers, others = find_tables(path, name_columns, FAULT_GASES)
    blocks = [block for header in headers for block in _blocks(header, path) if block.lines]
    if len(blocks) == 1 and "asset" in blocks[0].header.names:
        blocks[0].stated.pop("site", None)  # It tells nothing apart, and may not be the topology's name.
    return blocks, [header for header in others if len(set(FAULT_GASES) - header.found) == 1]


def _blocks(header: Header, path: Path) -> Iterator[Block]:
    """Another header, or a row that names another transformer, starts a new block."""
    block, titles = Block(header, stated_in(header.above), _units(header)), list[list[str]]()
    used, fault_gases = _getters(header)
    for line, record in header.body:
        excess = header.excess_in(record)
        if record == header.titles or not "".join(record).strip():
            continue
        cells = fault_gases(record)
        if not _is_measured(cells):
            names = name_columns(record, [])
            if set(names).issuperset(FAULT_GASES):
                yield block
                titles = []
                header = header._replace(line=line, titles=record, names=names, above=[])
                refuse_repeated_columns(header, path)
                units = {gas: unit or block.units.get(gas) for gas, unit in _units(header).items()}
                block = Block(header, block.stated, units)
                used, fault_gases = _getters(header)
                continue
            if stated_in([record]):
                yield block
                titles = [record] if block.lines else [*titles[-MAX_ROWS_ABOVE_HEADER:], record]
                block = Block(header, block.stated | stated_in(titles), block.units)
                continue
            if not "".join(used(record)).strip():
                continue
            if not block.lines and all(cell.strip() in ("", "-") for cell in used(record)):
                continue
            if not block.lines and _is_row_of_units([cell.strip() for cell in cells]):
                given = {gas: unit_in(record[header.names.index(gas)]) for gas in block.units}
                block.units = {gas: given[gas] or unit for gas, unit in block.units.items()}
                continue
        if record[0].strip(" :：").casefold() not in _NO_SAMPLE:
            block.lines.append(line)
            block.records.append(record[: len(header.titles)])
            block.errors.append(excess)
    yield block


def _getters(header: Header) -> "tuple[itemgetter[tuple[int, ...]], itemgetter[tuple[int, ...]]]":
    """For a record's named cells, and for its fault gases."""
    named = (place for place, name in enumerate(header.names) if name)
    return itemgetter(*named), itemgetter(*map(header.names.index, FAULT_GASES))


def _is_measured(cells: tuple[str, ...]) -> bool:
    return sum([cell[:1] in _NUMBER_STARTS for cell in cells]) > 2


def _is_row_of_units(cells: list[str]) -> bool:
    return any(map(is_unit, cells)) and all(is_unit(cell) or cell in NOT_MEASURED for cell in cells)


def _units(header: Header) -> dict[str, float | None]:
    """From each gas's title, or else from the one that spans it. `Unit: ppb` is for the whole table."""
    spanning = header.above[-1] if header.above and "unit" not in stated_in(header.above[-1:]) else []
    return {
        gas: unit_in(header.titles[place]) or _unit_above(spanning, place)
        for place, gas in enumerate(header.names)
        if gas and gas in GASES
    }


def _unit_above(row: list[str], place: int) -> float | None:
    """From the title that spans this column, such as "Dissolved gases (% vol)"."""
    spanning = next((cell for cell in reversed(row[: place + 1]) if cell.strip()), "")
    bracketed = re.findall(r"[(\[]([^()\[\]]*)[)\]]|[:,/] ?([^:,]{1,12})$", fold(spanning[:200]))
    return next((unit_in(text) for text in (fold(spanning), *chain(*bracketed)) if is_unit(text)), None)
