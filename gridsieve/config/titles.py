"""What the title rows above a table state."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

_MARK = re.compile("[:：=]")


class Statement(NamedTuple):
    key: str
    value: str
    marked: bool
    """A colon or an equals sign shows that it is a key, and not just one cell beside another."""


def statements(rows: Iterable[list[str]]) -> Iterator[Statement]:
    """From cells such as `# Transformer: T1`, and from neighbours such as `Unit:,ppb` or `time,10:00`."""
    for row in rows:
        cells = [cell.strip() for cell in row if cell.strip()]
        for cell, following in zip_longest(cells, cells[1:], fillvalue=""):
            key, *rest = _MARK.split(cell, maxsplit=1)
            value = "".join(rest).strip() or following
            if value and not value.endswith((":", "：")):
                yield Statement(key[:200].lstrip("# \t").rstrip(), value[:200], bool(rest))
