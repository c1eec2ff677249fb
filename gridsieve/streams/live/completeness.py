"""Judges from its bytes whether a recording has been written to its end."""

from enum import Enum

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.cff import split_cff
from gridsieve.formats.comtrade.header import parse_header
from gridsieve.formats.sources import Upload


class Completeness(Enum):
    WHOLE = "whole"
    DOUBTFUL = "doubtful"
    """It may be all that its writer means to write."""
    PARTIAL = "partial"


def completeness(upload: Upload) -> Completeness:
    """Whole when the data has as many rows as the header declares. The rows are counted, not parsed."""
    if upload.problem:
        return Completeness.PARTIAL
    try:
        cfg, dat = upload.contents if len(upload.contents) == 2 else split_cff(*upload.contents)
        header = parse_header(cfg)
    except InputError:
        return Completeness.PARTIAL
    declared = header.segments[-1].end
    if header.encoding == "ASCII":
        rows = dat.count(b"\n") or dat.count(b"\r")
    else:
        width = 2 if header.encoding == "BINARY" else 4
        row_bytes = 8 + width * len(header.channels) + 2 * ((header.status_count + 15) // 16)
        # A copy to a share first gives the file its full size, in zeros. No real row is all zeros.
        rows = min(len(dat) // row_bytes, -(-len(dat.rstrip(b"\0")) // row_bytes))
    if not rows or rows < declared - 1:
        return Completeness.PARTIAL
    # Some writers count one row too many, leave the last line open, or declare no number at all.
    return Completeness.WHOLE if rows >= declared > 0 else Completeness.DOUBTFUL
