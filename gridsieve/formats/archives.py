"""Lists and reads the members of a zip archive."""

import os
import struct
import time
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.limits import check_file_size
from gridsieve.formats.comtrade.resaved import detect_encoding

# Sample numbers and timestamps keep even a silent recording far from this.
MAX_COMPRESSION_RATIO = 500
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800


class Member(NamedTuple):
    """Where a file lies in a zip archive, so that a worker need not read the archive's index again."""

    offset: int
    packed_bytes: int
    size_bytes: int
    crc: int
    method: int
    encrypted: bool
    modified_us: int


def list_members(path: str) -> list[tuple[str, Member]]:
    """Each member with its name, sorted. Raises InputError if the archive cannot be used."""
    try:
        if not Path(path).is_file():
            raise zipfile.BadZipFile("it is not a regular file")
        with zipfile.ZipFile(path) as archive:
            listing, size_bytes = archive.infolist(), Path(path).stat().st_size
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error) as error:
        raise InputError(f"the zip archive is corrupt or truncated: {error}") from None
    if sum(info.compress_size for info in listing if info.compress_size <= size_bytes) > 2 * size_bytes:
        raise InputError("refused as a zip bomb: its members share the same bytes")
    modified_us = cache(lambda moment: int(time.mktime(time.struct_time((*moment, 0, 0, -1)))) * 10**6)
    respelled = _legacy_names(listing)
    return sorted(
        (
            respelled.get(info.filename, info.filename).replace("\\", "/"),
            Member(
                info.header_offset,
                info.compress_size,
                info.file_size,
                info.CRC,
                info.compress_type,
                bool(info.flag_bits & _ENCRYPTED),
                modified_us(info.date_time),
            ),
        )
        for info in listing
    )


def _legacy_names(listing: Sequence[zipfile.ZipInfo]) -> dict[str, str]:
    """Windows writes names in the local code page, which `zipfile` takes for the American one."""
    raw = {
        info.filename: info.filename.encode("cp437")
        for info in listing
        if not (info.flag_bits & _NAMED_IN_UTF8 or info.filename.isascii())
        and info.filename == info.orig_filename
    }
    if not raw:
        return {}
    encoding = detect_encoding(b" ".join(raw.values())[:4096])
    with suppress(UnicodeError, LookupError):
        names = {name: spelling.decode(encoding) for name, spelling in raw.items()}
        # A wrong guess must not cost a recording its suffix, or give it another's name.
        same_ends = all(new[-4:] == old[-4:] for old, new in names.items() if old[-4:-3] == ".")
        if same_ends and len(set(names.values())) == len(names):
            return names
    return {}


def read_member(archive: BinaryIO, member: Member) -> bytes:
    check_file_size(max(member.size_bytes, member.packed_bytes))
    if member.size_bytes > max(2**20, MAX_COMPRESSION_RATIO * member.packed_bytes):
        raise InputError(
            f"refused as a zip bomb: {member.packed_bytes:,} bytes unpack to {member.size_bytes:,}"
        )
    if member.encrypted:
        raise InputError("it is encrypted in its zip archive")
    if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("its zip archive is packed with a method other than Deflate; unpack it first")
    try:
        archive.seek(member.offset)
        signature, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
        archive.seek(name_bytes + extra_bytes, os.SEEK_CUR)
        content = archive.read(member.packed_bytes)
        if member.method == zipfile.ZIP_DEFLATED:
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, member.size_bytes + 1)
    except (struct.error, zlib.error, ValueError, OverflowError) as error:
        raise InputError(f"it is corrupt in its zip archive: {error}") from None
    if signature != b"PK\3\4" or len(content) != member.size_bytes or zlib.crc32(content) != member.crc:
        raise InputError("it is corrupt in its zip archive: the checksum does not match")
    return content
