"""Finding, reading and writing PD files."""

import csv
import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gridsieve.config.titles import statements
from gridsieve.errors import InputError
from gridsieve.formats.pd.grid import MAX_FILE_BYTES, Numbers, read_grid
from gridsieve.formats.pd.layouts import counts_of

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
_STATED = {
    "transformer": r"(?:transformer|asset|equipment)(?:[ _]?(?:id|name))?|(?:变压器|设备)(?:名称|编号)?",
    "time": r"(?:measure(?:d|ment)[ _]?)?(?:date[ _/]?time|time(?:stamp)?|date)"
    r"|(?:测量|检测|采集)?(?:时间|日期)",
}


@dataclass(frozen=True, slots=True)
class Pattern:
    counts: Numbers
    """Pulses by amplitude (rows, lowest first) and phase (columns, one whole cycle)."""
    transformer: str | None = None
    time: str | None = None
    """As the file spells it."""
    layout: str = "prpd"
    """What the file held: one of LAYOUTS."""
    warning: str | None = None
    """Why it may have been read the wrong way round."""


def find_pattern_files(paths: Iterable[Path]) -> list[Path]:
    """Each path that is no folder, and the tables under each folder by name. Hidden ones are left out."""
    found = []
    for path in paths:
        found += sorted(_tables_under(path)) if path.is_dir() else [path]
    return found


def _tables_under(top: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}")

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for name in names:
            if name.lower().endswith(SUFFIXES) and not name.startswith((".", "~$")):
                yield Path(folder, name)


def load_pattern(path: Path, layout: str | None = None) -> Pattern:
    try:
        with path.open("rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
    return read_pattern(data, str(path), layout)


def read_pattern(data: bytes, name: str, layout: str | None = None) -> Pattern:
    """The pattern in a file's bytes. Its layout is told from its content and name, unless it is given."""
    grid = read_grid(data, name)
    layout, counts, warning = counts_of(grid, layout)
    notes = [cells for cells in grid.above if layout != "pulses" or cells is not grid.header]
    return Pattern(counts, _stated(notes, "transformer"), _stated(notes, "time"), layout, warning)


def _stated(rows: list[list[str]], what: str) -> str | None:
    """The value in rows such as `transformer,T1` or `# Time: 2024-05-01 10:00`. Date and time are joined."""
    values: dict[str, str] = {}
    for key, value, _ in statements(rows):
        if re.fullmatch(_STATED[what], key, re.IGNORECASE):
            values.setdefault(key.lower(), value)
    if what == "time" and len(values) == 2:
        clock, day = sorted(values.values(), key=lambda value: not re.match(r"\d\d?:\d\d", value))
        if re.match(r"\d\d?:\d\d", clock) and ":" not in day:
            return f"{day} {clock}"
    return next(iter(values.values()), None)


def pattern_bytes(pattern: Pattern) -> bytes:
    """A PRPD count matrix as CSV, under rows that state its layout, axes, transformer and time."""
    text = io.StringIO()
    stated = {"layout": "PRPD", "rows": "amplitude", "transformer": pattern.transformer, "time": pattern.time}
    csv.writer(text, lineterminator="\n").writerows(
        [f"{key}: {value}"] for key, value in stated.items() if value
    )
    np.savetxt(text, pattern.counts, fmt="%.10g", delimiter=",")
    return text.getvalue().encode()


def write_pattern(path: Path, pattern: Pattern) -> None:
    path.write_bytes(pattern_bytes(pattern))
