"""The dates, times and UTC offsets of a header."""

import re
from datetime import date
from functools import lru_cache

_DATE = re.compile(r"(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})")
_TIME = re.compile(r"\s*(\d{1,2}): ?(\d{1,2})(?:: ?(\d{1,2})(?:[.,:](\d*))?)?\s*(?:([AP])M)?", re.I)
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+]?)(\d{1,2})(?:[h:]?(\d\d)?)", re.I)
_EPOCH = date(1970, 1, 1)


def parse_clock(line: str, month_first: bool) -> int:
    """Microseconds since 1970 of a `date,time` line, or 0 if it holds no time after 1970."""
    day, _, time = line.partition(",")
    days, match = _parse_date(day, month_first), _TIME.fullmatch(time)
    if days is None or match is None:
        return 0
    hour, minute, second, fraction, half = match.groups("0")
    hours, minutes, seconds = int(hour), int(minute), int(second)
    if hours > 23 or minutes > 59 or seconds > 60:
        return 0
    if half != "0":
        hours = hours % 12 + 12 * (half in "Pp")
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**6 + int(fraction[:6].ljust(6, "0"))


def counts_nanoseconds(line: str) -> bool:
    """Whether a `date,time` line is so precise that the data's timestamps are in nanoseconds."""
    return len(line.rpartition(":")[2].partition(".")[2]) > 6


@lru_cache(maxsize=64)
def parse_offset(line: str) -> int | None:
    """Seconds by which the clock is ahead of UTC, from a line such as `-5h30,-5h30`."""
    match = _OFFSET.fullmatch(line.partition(",")[0].strip())
    if match is None:
        return None
    seconds = int(match[2]) * 3600 + int(match[3] or 0) * 60
    if seconds > 14 * 3600:
        return None
    return -seconds if match[1] == "-" else seconds


@lru_cache(maxsize=256)
def _parse_date(text: str, month_first: bool) -> int | None:
    match = _DATE.fullmatch(text.strip())
    if match is None:
        return None
    day, month, year = map(int, match.groups())
    if len(match[1]) == 4:
        year, day = day, year
    else:
        if month_first:
            day, month = month, day
        if month > 12:
            day, month = month, day
        if len(match[3]) <= 2:
            year += 2000 if year < 70 else 1900
    try:
        return (date(year, month, day) - _EPOCH).days if 1970 <= year < 9999 else None
    except ValueError:
        return None
