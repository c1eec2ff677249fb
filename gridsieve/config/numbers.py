"""Numbers as people write them, with either decimal mark and with or without groups of thousands."""

import re
from collections.abc import Iterable

_SPACES = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d{1,3})?"
    )
    for mark, group in (".,", ",.")
}


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some text proves to be in use. `1,234` proves nothing."""
    marks: set[str] = set()
    for text in texts:
        if ("," in text and "," not in marks) or ("." in text and "." not in marks):
            fitting = _fitting_marks(_SPACES.sub("", text))
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def is_ambiguous(text: str) -> bool:
    """Whether its one mark could be a decimal mark or a thousands separator."""
    return _EITHER.fullmatch(text) is not None


def parse_number(text: str, decimal: str) -> float | None:
    """None if it is no number. `decimal` only settles a text that could be read both ways."""
    text = _SPACES.sub("", text)
    if not (fitting := _fitting_marks(text)):
        return None
    mark = decimal if decimal in fitting else fitting[0]
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def _fitting_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
