"""Which transformer each sample of a block is from."""

import re
from typing import NamedTuple

from gridsieve.config.tables import plain
from gridsieve.config.topology import name_key
from gridsieve.formats.gases.blocks import Block
from gridsieve.formats.gases.names import (
    NOT_DETECTED,
    NOT_MEASURED,
    column_named,
    fold,
    is_unit,
    without_unit,
)

_MOST_COLUMNS = 100
_NAME_TITLES = {"name", "tag", "tagno", "tagname", "designation", "名称"}
_NUMBER_TITLE = re.compile(r"(?<![a-z])(?:id|no|nr|sn|s/n)(?![a-z])|number|code|serial|name|tag|#|号|^$")
_OF_THE_SAMPLE = re.compile(
    r"remark|comment|note|^lab|(?<![a-z])by$|operator|technician|analyst|sampler|reason|status|result|colou?r"
    r"|weather|date|(?:sample|report|test|order|bottle|syringe)[ _]?(?:id|no|num|#|point)"
    r"|备注|结论|原因|天气|日期|人$|人员|(?:样品|报告)编号"
)
_QUANTITY = re.compile(r"[<>≤≥=]* ?[-+]?[\d.,' ]+(?:e[-+]?\d+)? ?(?:°[cf]?|kv|mva|mg/\w+)?")
_DITTO = {'"', "''", "〃", "″", "”", "ditto", "同上"}


class Owners(NamedTuple):
    assets: list[str]
    sites: list[str]
    doubt: str | None = None
    """Why the rows that have no asset cannot be taken for one transformer's."""


def owners_of(block: Block, sheet: str) -> Owners:
    """From each row's cells, or else from the title rows, or else the sheet's name."""
    assets = block.column("asset")
    if "asset" not in block.header.names:  # Then a "unit" that is no unit of measure is a transformer.
        assets = ["" if is_unit(cell) else cell for cell in block.column("unit")]
    doubt: str | None = "it names no transformer"
    if not any(assets):
        stated = block.stated.get("asset")
        assets, doubt = ([stated] * len(assets), None) if stated else _without_asset_column(block, sheet)
    assets, sites = _filled_down(assets, block.column("site"))
    return Owners(assets, [site or block.stated.get("site", "") for site in sites], doubt)


def _without_asset_column(block: Block, sheet: str) -> tuple[list[str], str | None]:
    """The rows are of one transformer only if no column that we do not know could tell several apart."""
    header = block.header
    unknown = [
        (title.strip(), block.cells(place))
        for place, title in enumerate(header.titles[:_MOST_COLUMNS])
        if not any(header.names[place : place + 1]) and not column_named(title)
    ]
    for title, cells in unknown:
        if plain(title) in _NAME_TITLES and len(set(cells) - {""}) > bool(sheet):
            return cells, "it names no transformer"
    for title, cells in unknown:
        if _may_name_several(fold(title), cells):
            column = f"the column {title[:40]!r}" if title else "a column with no title"
            return [""] * len(cells), f"{column} may name several transformers (if so, title it `Asset`)"
    return [sheet] * len(block.lines), None


def _may_name_several(title: str, cells: list[str]) -> bool:
    """It holds different words, or is titled as numbers that identify are, and does not count the rows."""
    texts = {fold(cell[:40]) for cell in set(cells)} - NOT_MEASURED
    if len(texts) < 2 or _OF_THE_SAMPLE.search(title):
        return False
    if _NUMBER_TITLE.search(title):
        return not any(cells == list(map(str, range(first, first + len(cells)))) for first in (0, 1))
    return any(not _QUANTITY.fullmatch(without_unit(t)) and plain(t) not in NOT_DETECTED for t in texts)


def _filled_down(assets: list[str], sites: list[str]) -> tuple[list[str], list[str]]:
    """Rows kept in groups name their transformer, and their site, only in the first of each."""
    if all(assets) and (all(sites) or not any(sites)) and _DITTO.isdisjoint([*assets, *sites]):
        return assets, sites
    sites_grouped = _is_grouped(sites)
    places = _repeated(sites, [sites_grouped] * len(sites))
    pairs = zip(places, assets, strict=True)
    grouped = _is_grouped([asset and f"{place}/{asset}" for place, asset in pairs])
    follows, last = [], ""
    for asset, place in zip(assets, places, strict=True):
        last = place if asset else last
        follows.append(grouped and not asset and name_key(place) in ("", name_key(last)))
    return _repeated(assets, follows), _repeated(places, follows)


def _is_grouped(cells: list[str]) -> bool:
    """Where names are written row after row, the odd blank is an omission and not a repeat."""
    filled = list(filter(None, cells))
    return len(set(filled)) == len(filled) or 3 * len(filled) <= 2 * len(cells)


def _repeated(cells: list[str], blank_repeats: list[bool]) -> list[str]:
    filled = [""]
    for cell, repeats in zip(cells, blank_repeats, strict=True):
        filled.append(filled[-1] if cell in _DITTO or (repeats and not cell) else cell)
    return filled[1:]
