"""Finds the recordings in files, folders and zip archives, and fetches their bytes.

Paths are plain strings here, since `pathlib` would cost more than reading a recording does.
"""

import os
import stat
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gridsieve.errors import InputError
from gridsieve.formats.archives import Member as Member
from gridsieve.formats.archives import list_members, read_member
from gridsieve.formats.comtrade import Recording, read_cff, read_pair, to_cff
from gridsieve.formats.comtrade.limits import check_file_size

_SUFFIXES = (".cfg", ".dat", ".cff", ".zip")
# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_NAME = attrgetter("name")
_AHEAD = 64
_AHEAD_BYTES = 2**20


class Source(NamedTuple):
    """One input: a .cff, a .cfg with its .dat, or something that should have been and has a `problem`."""

    name: str
    files: tuple[str | Member, ...]
    archive: str | None = None
    problem: str | None = None


class Upload(NamedTuple):
    """A source's bytes: one item for a .cff, two for a pair."""

    name: str
    received_us: int
    contents: tuple[bytes, ...]
    problem: str | None = None
    key: str = ""
    """The device, for an upload that came as a message. Files have none."""

    def recording(self) -> Recording:
        """Raises InputError with the cause if the source cannot be read."""
        if self.problem:
            raise InputError(self.problem)
        return read_pair(*self.contents) if len(self.contents) == 2 else read_cff(*self.contents)

    def cff(self) -> bytes:
        """The source as one .cff. Raises InputError with the cause if its bytes could not be had."""
        if self.problem:
            raise InputError(self.problem)
        return to_cff(*self.contents) if len(self.contents) == 2 else self.contents[0]


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """Every recording under the paths, once each, sorted by name."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    beside = cache(_sources_by_file)
    found: dict[object, tuple[Path, Source]] = {}
    for path in sorted(set(paths), key=lambda path: (path.resolve(), path)):
        if path.is_dir():
            sources, origin = _walk(str(path.resolve())), path
        elif path.suffix.lower() == ".zip":
            sources, origin = in_archive(str(path.resolve()), "", path.name), path
        else:
            sources, origin = iter(beside(path.parent).get(path.name, [])), path.parent
        for source in sources:
            found.setdefault((source.archive, source.files), (origin, source))
    return named_uniquely(list(found.values()))


def read_sources(sources: Iterable[Source]) -> Iterator[Upload]:
    """The bytes of each source, in order. One that cannot be read still gives an Upload."""
    with ExitStack() as stack:
        archive: BinaryIO | None = None
        for source in sources:
            contents, received_us, problem = [], 0, source.problem
            try:
                for file in source.files:
                    if isinstance(file, str):
                        content, modified_us = _read_file(file, wanted=not problem)
                    elif problem or not source.archive:
                        content, modified_us = b"", file.modified_us
                    else:
                        if archive is None or archive.name != source.archive:
                            stack.close()
                            archive = None
                            archive = stack.enter_context(Path(source.archive).open("rb"))
                        content, modified_us = read_member(archive, file), file.modified_us
                    contents.append(content)
                    received_us = max(received_us, modified_us)
            except InputError as error:
                problem = problem or str(error)
            except OSError as error:
                problem = problem or f"it cannot be read: {error.strerror}"
            yield Upload(source.name, received_us, () if problem else tuple(contents), problem)


def fetched_ahead(sources: Sequence[Source]) -> Iterator[Source]:
    """The same sources. The system fetches the next ones meanwhile, as a past day is seldom in its cache."""
    for at in range(-_AHEAD, len(sources), _AHEAD):
        for source in sources[at + _AHEAD : at + 2 * _AHEAD] if sys.platform == "linux" else ():
            for file in () if source.archive else source.files:
                with suppress(OSError):
                    descriptor = os.open(str(file), _OPEN_FLAGS)
                    try:
                        os.posix_fadvise(descriptor, 0, _AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
                    finally:
                        os.close(descriptor)
        yield from sources[max(at, 0) : at + _AHEAD]


def _walk(root: str) -> Iterator[Source]:
    """Links to folders are followed last, and no folder is entered twice."""
    pending, seen = deque([(root, "")]), set()
    while pending:
        folder, prefix = pending.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=_NAME)
        except OSError as error:
            yield Source(prefix or ".", (folder,), problem=f"the folder cannot be read: {error.strerror}")
            continue
        files: list[tuple[str, str | Member]] = []
        for entry in entries:
            name = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                pending.appendleft((entry.path, name + "/"))
            elif entry.is_symlink() and os.path.isdir(entry.path):  # noqa: PTH112
                pending.append((os.path.realpath(entry.path), name + "/"))
            elif name[-1] in "pP" and suffix_of(name) == ".zip":
                yield from in_archive(entry.path, name + "/", name)
            else:
                files.append((name, entry.path))
        yield from paired(files, None)


def _sources_by_file(folder: Path) -> dict[str, list[Source]]:
    """The sources that each file of a folder is part of, for files that are given one by one."""
    by_file: dict[str, list[Source]] = {}
    with os.scandir(folder.resolve()) as listing:
        files = sorted((entry.name, entry.path) for entry in listing)
    for source in paired(files, None):
        for file in source.files:
            by_file.setdefault(Path(str(file)).name, []).append(source)
    return by_file


def in_archive(path: str, prefix: str, name: str) -> Iterator[Source]:
    try:
        members = list_members(path)
    except InputError as error:
        yield Source(name, (path,), problem=str(error))
    else:
        yield from paired([(prefix + inner, member) for inner, member in members], path)


def suffix_of(name: str) -> str | None:
    suffix = name[-4:].lower()
    if "._" in name and name.rpartition("/")[2].startswith("._"):  # macOS's notes on a file
        return None
    return suffix if suffix in _SUFFIXES else None


def paired(files: Sequence[tuple[str, str | Member]], archive: str | None) -> Iterator[Source]:
    """A .cfg takes the .dat of exactly its name, or else one that differs in letter case."""
    by_suffix: dict[str | None, list[tuple[str, str | Member]]] = {key: [] for key in (*_SUFFIXES, None)}
    for named in files:
        by_suffix[suffix_of(named[0])].append(named)
    exact = {name[:-4]: file for name, file in by_suffix[".dat"]}
    claimed = {name[:-4] for name, _ in by_suffix[".cfg"]}
    loose = {stem.casefold(): file for stem, file in exact.items() if stem not in claimed}
    used = set()
    for name, file in by_suffix[".cfg"]:
        if dat := exact.get(name[:-4]) or loose.get(name[:-4].casefold()):
            used.add(dat)
            yield Source(name, (file, dat), archive)
        else:
            yield Source(name, (file,), archive, "unpaired: the .cfg has no .dat beside it")
    for name, file in by_suffix[".dat"]:
        if file not in used:
            yield Source(name, (file,), archive, "unpaired: the .dat has no .cfg beside it")
    for name, file in by_suffix[".cff"]:
        yield Source(name, (file,), archive)
    for name, file in by_suffix[".zip"]:
        yield Source(name, (file,), archive, "it is a zip archive inside another; unpack the outer one")


def named_uniquely(found: list[tuple[Path, Source]]) -> list[Source]:
    """A name that two PATHs share gets its PATH in front; one that is still shared gets a number."""
    first_origin: dict[str, Path] = {}
    shared = {each.name for origin, each in found if first_origin.setdefault(each.name, origin) != origin}
    taken: dict[str, int] = {}
    sources = []
    for origin, source in found:
        name = (origin / source.name.lstrip("/")).as_posix() if source.name in shared else source.name
        if not name.isascii():
            name = name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
        taken[name] = count = taken.get(name, 0) + 1
        if count > 1:
            name = f"{name}#{count}"
        sources.append(source if name == source.name else source._replace(name=name))
    return sorted(sources, key=_NAME)


def _read_file(path: str, wanted: bool) -> tuple[bytes, int]:
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise InputError("it is not a regular file")
        check_file_size(status.st_size)
        content, left = b"", status.st_size if wanted else 0
        while left and (part := os.read(descriptor, left)):
            content += part
            left -= len(part)
        return content, status.st_mtime_ns // 1000
    finally:
        os.close(descriptor)
