"""Partial discharge files: pulse lists, PRPD count matrices and PRPS matrices."""

from gridsieve.formats.pd.files import (
    Pattern,
    find_pattern_files,
    load_pattern,
    pattern_bytes,
    read_pattern,
    write_pattern,
)
from gridsieve.formats.pd.layouts import LAYOUTS

__all__ = [
    "LAYOUTS",
    "Pattern",
    "find_pattern_files",
    "load_pattern",
    "pattern_bytes",
    "read_pattern",
    "write_pattern",
]
