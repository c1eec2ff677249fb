"""Finds the transformer and the time of a PD file."""

import re
from pathlib import PurePosixPath

from gridsieve.config.dates import parse_times
from gridsieve.errors import InputError
from gridsieve.formats.pd import Pattern
from gridsieve.workers.diagnoses import Measurement
from gridsieve.workers.transformers import Transformers

_YEAR = r"(?:19|20)\d\d"
_CLOCK = r"(?:[-_T/ ]*(?P<hour>[012]\d)[-_.:h时]?(?P<minute>[0-5]\d)(?:[-_.:m分]?(?P<second>[0-5]\d))?)?"
_DATED = [
    re.compile(rf"(?<!\d)(?P<date>{date}){_CLOCK}(?!\d)")
    for date in (
        rf"{_YEAR}[-_./年]\d\d?[-_./月]\d\d?(?!\d)日?",
        rf"{_YEAR}[01]\d[0-3]\d",
        rf"\d\d?(?P<mark>[-.])\d\d?(?P=mark){_YEAR}",
    )
]
_SEPARATORS = "-_. "


def time_of(measurement: Measurement, pattern: Pattern) -> int:
    """The sender's, or else the file's own, or else that in its name or, failing that, its folders."""
    text = measurement.time or pattern.time or _time_in(PurePosixPath(measurement.source))
    try:
        moment_us = parse_times([text])[text]
    except InputError:
        raise InputError(f"the date {text!r} can be read in two ways; write it as 2026-06-15") from None
    if moment_us is None:
        raise InputError(f"there is no such time as {text[:40]!r}")
    return moment_us


def transformer_of(measurement: Measurement, pattern: Pattern, transformers: Transformers) -> str:
    """The sender's, or else the file's own, or else that of the nearest folder or of its name."""
    path = PurePosixPath(measurement.source)
    *folders, name = _undated(str(path.parent / path.stem))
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


def _time_in(path: PurePosixPath) -> str:
    match = _dated(path.stem) or _dated(str(path.parent / path.stem))
    if match is None:
        raise InputError("no time: state it in the file, or put one such as 2026-06-15_0930 in its name")
    clock = ":".join(filter(None, match.group("hour", "minute", "second")))
    return f"{match['date']} {clock}".strip()
