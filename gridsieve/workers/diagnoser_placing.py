"""Finds the transformer and the time of a PD file."""

import re
from datetime import datetime
from pathlib import PurePosixPath

from gridsieve.errors import InputError
from gridsieve.formats.pd import Pattern
from gridsieve.workers.diagnoses import Measurement, time_us
from gridsieve.workers.transformers import Transformers

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_CLOCK = (
    r"(?:[-_T/ ]*(?P<hour>[012]\d|\d(?=[:时]))[-_.:h时]?(?P<minute>[0-5]\d)(?:[-_.:m分]?(?P<second>[0-5]\d))?"
    r"(?: ?(?P<half>[AP]M)(?![a-z]))?)?(?!\d)"
)
_DATED = [
    re.compile(rf"(?<!\d){date}{_CLOCK}", re.IGNORECASE)
    for date in (
        rf"{_YEAR}[-_./年](?P<month>\d\d?)[-_./月](?P<day>\d\d?)(?!\d)日?",
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)",
        rf"(?P<first>\d\d?)(?P<mark>[-./])(?P<other>\d\d?)(?P=mark){_YEAR}",
    )
]
_SEPARATORS = "-_. "


def time_of(measurement: Measurement, pattern: Pattern) -> int:
    """The sender's, or else the file's own, or else that in its name or, failing that, its folders."""
    if stated := measurement.time or pattern.time:
        try:
            return time_us(stated)
        except InputError:
            if (match := _dated(stated)) is None:
                raise
            return _moment_us(match)
    path = PurePosixPath(measurement.source)
    if match := _dated(path.stem) or _dated(str(path.parent / path.stem)):
        return _moment_us(match)
    raise InputError("no time: state it in the file, or put one such as 2026-06-15_0930 in its name")


def transformer_of(measurement: Measurement, pattern: Pattern, transformers: Transformers) -> str:
    """The sender's, or else the file's own, or else that of the nearest folder or of its name."""
    *folders, name = _undated(str(PurePosixPath(measurement.source or "_").with_suffix("")))
    folders = list(filter(None, folders))
    stated = measurement.transformer.strip() or pattern.transformer
    heads = [name[: mark.start()] for mark in re.finditer(r"[_ .]|$", name)]
    for candidate in [stated] if stated else [*reversed(folders), *reversed(heads)]:
        for substation in (*reversed(folders), ""):
            if found := transformers.find(candidate, substation):
                return found
    if unlisted := stated or "/".join(folders) or name:
        return unlisted
    raise InputError("no transformer: state it in the file, or name the file or its folder after it")


def _dated(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in _DATED)), None)


def _undated(path: str) -> list[str]:
    while match := _dated(path):
        before, after = path[: match.start()].rstrip(_SEPARATORS), path[match.end() :].lstrip(_SEPARATORS)
        path = before + ("/" if "/" in match[0] else "_") + after
    return [part.strip(_SEPARATORS) for part in path.split("/")]


def _moment_us(match: re.Match[str]) -> int:
    found = match.groupdict()
    if "first" in found:
        first, other = int(found["first"]), int(found["other"])
        if found["mark"] != "." and first != other and max(first, other) <= 12:
            raise InputError(f"the date {match[0]!r} can be read in two ways; write it as 2026-06-15")
        found |= {"month": first, "day": other} if other > 12 else {"month": other, "day": first}
    parts = [int(found[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")]
    if found["half"]:
        parts[3] = parts[3] % 12 + 12 * (found["half"].upper() == "PM")
    try:
        return time_us(datetime(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]).isoformat())
    except ValueError:
        raise InputError(f"there is no such time as {match[0]!r}") from None
