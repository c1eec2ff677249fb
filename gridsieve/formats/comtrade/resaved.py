"""Puts text that went through a spreadsheet or an editor back into the standard's form."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from gridsieve.errors import InputError

_WITH_COMMA = re.compile(r"\s*[-+]?\d*,\d+(?:[eE][-+]?\d+)?\s*")
_LIKE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


@lru_cache(maxsize=4096)
def detect_encoding(words: bytes) -> str:
    import chardet  # slow to import, and most names are ASCII

    return chardet.detect(words)["encoding"] or "utf-8"


def without_byte_order_mark(text: bytes) -> bytes:
    """As UTF-8, if the mark says UTF-16."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return text.decode("utf-16", "replace").encode()
    return text.removeprefix(codecs.BOM_UTF8)


def with_commas(lines: Iterable[str], separator: str) -> Iterator[str]:
    """The lines with commas between their fields, with decimal points, and without quotes."""
    doubtful, decimal = "", False
    try:
        for fields in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            for at, field in enumerate(fields):
                if "," in field and _WITH_COMMA.fullmatch(field):
                    if _LIKE_THOUSANDS.fullmatch(field):
                        doubtful = doubtful or field
                    else:
                        decimal = True
                    fields[at] = field.replace(",", ".")
            yield ",".join(fields)
    except csv.Error:
        raise InputError("a field is too long, or its quotation mark is never closed") from None
    if doubtful and not decimal:
        raise InputError(
            f"the comma in {doubtful!r} may mark decimals or thousands; "
            "save the file with decimal points and no thousands separators"
        )
