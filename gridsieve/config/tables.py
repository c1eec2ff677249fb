"""Tables as people save them: CSV in any separator and encoding, and Excel workbooks."""

import csv
import io
import re
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gridsieve.errors import InputError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_FILE_BYTES = 128 << 20
MAX_UNPACKED_BYTES = 512 << 20
MAX_ROWS = 1_048_576  # As many as a sheet of Excel holds.
MAX_COLUMNS = 16_384  # Likewise.
MAX_ROWS_ABOVE_HEADER = 100
MAX_SHEET_CELLS = 20_000_000

_SEPARATORS = ",;\t|，"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, RuntimeError, ValueError, EOFError, OSError)
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
# Text that a spreadsheet would run is written behind an apostrophe: at the start of a cell, and
# wherever an Excel that splits on semicolons or tabs would start one. So is text that only looks as
# if it had been, which lets the reader take exactly one apostrophe off again.
_CELL_START = r"(?<![^;\t\r\n])"
_FORMULA = r"""(?=(?:['"]|[^\S\t\r\n])*[=+\-@＝＋－＠])"""
_NEEDS_GUARD = re.compile(_CELL_START + _FORMULA)
_GUARD = re.compile(_CELL_START + "'" + _FORMULA)

_Records = Iterator[tuple[int, list[str]]]
_Namer = Callable[[list[str], list[str]], list[str | None]]


class Row(NamedTuple):
    """A row, by the line number that an editor or a spreadsheet shows for it.

    `cells` has every column that was asked for, without padding; an absent column's cell is "".
    """

    line: int
    cells: dict[str, str]


class Header(NamedTuple):
    """A row that may be the header, and the records that follow it."""

    sheet: str
    line: int
    titles: list[str]
    names: list[str | None]  # Our name for each title, as far as the last that has one.
    body: _Records
    above: list[list[str]]  # The filled rows before it.
    separator: str  # Empty in a workbook.

    @property
    def found(self) -> set[str]:
        return {name for name in self.names if name}

    def excess_in(self, record: list[str]) -> str | None:
        """Pads a short record to the last named column, and says what is wrong with a long one."""
        width = len(self.titles)
        if len(record) < len(self.names):
            record += [""] * (len(self.names) - len(record))
        elif len(record) > width and "".join(record[width:]).strip():
            advice = "put quotes around text that contains the separator"
            return f"{len(record)} cells under a header of {width}; {advice}"
        return None


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]) -> list[Row]:
    """Read the rows under a table's header, skipping those with nothing in the wanted columns.

    `columns` maps our name for a column to its other accepted spellings; letter case, spaces and
    punctuation never matter. The header is the first row that has every `required` column.
    """
    spellings = {plain(title): name for name, others in columns.items() for title in (*others, name)}
    (header, *more), _ = find_tables(
        path, lambda titles, _: [spellings.get(plain(t)) for t in titles], required
    )
    if more:
        sheets = " and ".join(repr(one.sheet) for one in (header, *more))
        raise InputError(f"{path}: the sheets {sheets} each hold such a table; keep one, or hide the others")
    places = [(name, place) for place, name in enumerate(header.names) if name]
    blank = dict.fromkeys(columns, "")
    rows: list[Row] = []
    for line, record in header.body:
        if excess := header.excess_in(record):
            raise InputError(f"{path}, row {line}: {excess}")
        cells = blank | {name: cell_of(record[place]) for name, place in places}
        if cells != blank and record != header.titles:  # Joined exports repeat their header.
            rows.append(Row(line, cells))
    return rows


def find_tables(
    path: Path, name_columns: _Namer, required: Collection[str]
) -> tuple[list[Header], list[Header]]:
    """The headers of the sheets that hold the table, and the nearest thing to one on each other sheet.

    `name_columns` is given a row and the one above, and names its cells.
    """
    data = _read_bytes(path)
    if is_workbook(data):
        readings = [(sheet, "", records) for sheet, records in sheets(data, path)]
    else:
        readings = [("", mark, records) for mark, records in _separated(decode_text(data, path), path)]
    headers = [_find_header(*reading, name_columns, required) for reading in readings]
    others = [header for header in headers if header.sheet and not header.found.issuperset(required)]
    return _choose_headers(headers, required, path), others


def refuse_repeated_columns(header: Header, path: Path) -> None:
    for name in sorted(header.found):
        if header.names.count(name) > 1:
            same = (title for title, ours in zip(header.titles, header.names, strict=False) if ours == name)
            titles = " and ".join(repr(title.strip()) for title in same)
            raise InputError(f"{path}, row {header.line}: the columns {titles} each mean {name!r}; keep one")


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def cell_of(text: str) -> str:
    """Without its padding, or the apostrophe that kept it from being a formula."""
    return _GUARD.sub("", text.strip()) if "'" in text else text.strip()


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, for_excel: bool = True
) -> None:
    """Write CSV that Excel opens as UTF-8 and in which no text is a formula. None is an empty cell.

    Pass numbers as numbers: the text "-1" is guarded like any other that starts with a sign.
    Unless `for_excel`, there is no byte order mark and lines end as on Unix.
    """
    encoding, line_end = ("utf-8-sig", "\r\n") if for_excel else ("utf-8", "\n")
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator=line_end)
        writer.writerow(map(_guarded, header))
        writer.writerows(map(_guarded, row) for row in rows)


def decode_text(data: bytes, path: Path) -> str:
    """The text of a user's file, in whatever encoding it was saved, without its byte order mark."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(f"{path}: not a text file")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{path}: cannot tell the text's encoding; save it as UTF-8") from None


def _guarded(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return _NEEDS_GUARD.sub("'", str(value))


def plain(title: str) -> str:
    """A title without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold()) or title


def _too_long(path: Path) -> InputError:
    return InputError(f"{path}: a table may have at most {MAX_ROWS:,} rows")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the table: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a table may be at most {MAX_FILE_BYTES >> 20} MB")
    if not data:
        raise InputError(f"{path}: the table is empty")
    return data


def _separated(text: str, path: Path) -> Iterator[tuple[str, _Records]]:
    """One reading of the text for each separator that it may use."""
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        raise _too_long(path)
    declared = _SEPARATOR_LINE.match(text)
    data = text.encode()  # Shared by the readings, where each StringIO would hold a wide copy.
    for separator in declared[1] if declared else _SEPARATORS:
        if separator == "," or separator in text:
            yield separator, _records(data, separator, path)


def _records(data: bytes, separator: str, path: Path) -> _Records:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
        ended = True

    # The strict dialect would also catch an open quote, but it refuses padding after a closed one.
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=separator != " ")
    line = 1
    try:
        for record in reader:
            if ended:
                raise InputError(f"{path}, row {line}: a quotation mark is never closed")
            if line > MAX_ROWS:
                raise _too_long(path)
            yield line, record
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, row {line}: a cell is too long, or its quotation mark is never closed"
        ) from None


def sheets(data: bytes, path: Path) -> Iterator[tuple[str, _Records]]:
    """One reading for each visible sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if data.startswith(_ZIP):
            _check_workbook_size(data, path)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                if sheet.start is not None:
                    yield about.name, _sheet_records(sheet)
    except InputError:
        raise
    except (CalamineError, *_DAMAGE) as error:
        raise InputError(f"{path}: not a workbook that can be read: {error}") from None


def _check_workbook_size(data: bytes, path: Path) -> None:
    """Refuse by what the workbook declares, since a sheet is loaded as one rectangle of cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: a workbook may unpack to at most {MAX_UNPACKED_BYTES >> 20} MB")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1]))
                if width * int(extent[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path}: a sheet may span at most {MAX_SHEET_CELLS:,} cells, "
                        f"but one reaches {(extent[1] + extent[2]).decode()}"
                    )


def _sheet_records(sheet: "CalamineSheet") -> _Records:
    """A sheet's rows as text. A cell merged down over several rows belongs to each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    for line, row in enumerate(rows, 1):
        yield line, [_cell_text(cell) for cell in row]


def _cell_text(cell: object) -> str:
    """A workbook's cell as it was typed: 1001 and not 1001.0, with dates in ISO order."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell)


def _find_header(
    sheet: str, separator: str, records: _Records, name_columns: _Namer, required: Collection[str]
) -> Header:
    """The first row with every required column, or failing that the row that comes nearest."""
    best = header = Header(sheet, 0, [], [], records, [], separator)
    filled = ((line, record) for line, record in records if "".join(record).strip())
    try:
        for line, titles in islice(filled, MAX_ROWS_ABOVE_HEADER + 1):
            above = [*header.above, header.titles[:MAX_COLUMNS]] if header.line else []
            names = name_columns(titles[:MAX_COLUMNS], header.titles)
            while names and names[-1] is None:
                names.pop()
            header = Header(sheet, line, titles, names, records, above, separator)
            if header.found and header.found.issuperset(required):
                return header
            if not best.line or len(header.found) > len(best.found):
                best = header
    except InputError:  # Quotes make no sense under the wrong separator.
        pass
    return best


def _choose_headers(headers: list[Header], required: Collection[str], path: Path) -> list[Header]:
    """The sheets that hold such a table, or the one reading among separators that does."""
    if not any(header.line for header in headers):
        raise InputError(f"{path}: the table is empty, or a quotation mark is never closed")
    complete = [header for header in headers if header.found and header.found.issuperset(required)]
    best = max(complete or headers, key=lambda header: (len(header.found), len(header.titles)))
    if len(best.titles) > MAX_COLUMNS:
        raise InputError(f"{path}, row {best.line}: a table may have at most {MAX_COLUMNS:,} columns")
    if not complete:
        missing = ", ".join(repr(name) for name in required if name not in best.found)
        seen = ", ".join(title.strip() for title in best.titles if title.strip())
        raise InputError(f"{path}: no column {missing or 'that is known'}; row {best.line} has: {seen[:200]}")
    chosen = complete if best.sheet else [best]
    for header in chosen:
        refuse_repeated_columns(header, path)
    return chosen
