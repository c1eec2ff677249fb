"""The single-file form, .cff: a header and its data, each under a marker line."""

import re

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.recording import Recording, read_pair
from gridsieve.formats.comtrade.resaved import without_byte_order_mark

# The standard's marker is `--- file type: DAT BINARY: 4214 ---`. Writers vary the dashes and colons.
_MARKER = re.compile(
    rb"-- {0,3}file type[: ]{1,4}(CFG|INF|HDR|DAT)(?: {1,3}([A-Z]{5,6}(?:32)?))?(?:[: ]{1,4}(\d{1,12}))?"
    rb" {0,3}-{2,9}[ \t]{0,80}(?:\r{0,2}\n|\r|\Z)",
    re.I,
)
_BINARY_TYPE = re.compile(rb"[\r\n][ \t]{0,80}(BINARY32|BINARY|FLOAT32)[ \t,\x1a]{0,80}(?:[\r\n]|\Z)", re.I)


def read_cff(data: bytes) -> Recording:
    """Read a .cff. Raises InputError, and nothing else, if it cannot be read."""
    return read_pair(*split_cff(data))


def split_cff(data: bytes) -> tuple[bytes, bytes]:
    """The header and the data, as a .cfg and a .dat would hold them."""
    if not data:
        raise InputError("the file is empty")
    data = without_byte_order_mark(data)
    cfg = cfg_start = None
    for marker in _MARKER.finditer(data):
        if cfg is None and cfg_start is not None:
            cfg = data[cfg_start : marker.start()].rstrip(b"-").removesuffix(b"\r\n")
        section = marker[1].upper()
        if section == b"CFG":
            cfg_start = marker.end()
        elif section == b"DAT" and cfg is not None:
            # Editors change the length of text, so only a binary section's size is believed.
            size = int(marker[3] or 0) if (marker[2] or b"").upper() != b"ASCII" else 0
            return cfg, data[marker.end() : marker.end() + size if size else None]
    if cfg_start is None:
        raise InputError("not a COMTRADE .cff: it has no '--- file type: CFG ---' line")
    raise InputError("the .cff is truncated: it has no '--- file type: DAT ---' section")


def to_cff(cfg: bytes, dat: bytes) -> bytes:
    """Wrap a pair as a standard .cff, without changing or checking a byte of either."""
    binary = _BINARY_TYPE.search(cfg)
    kind = b"%b: %d" % (binary[1].upper(), len(dat)) if binary else b"ASCII"
    return (
        b"--- file type: CFG ---\r\n%b\r\n--- file type: INF ---\r\n--- file type: HDR ---\r\n"
        b"--- file type: DAT %b ---\r\n%b"
    ) % (cfg, kind, dat)
