"""A column of dates as people write them."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from gridsieve.errors import InputError

_EPOCH, _EXCEL_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)
_YEARS = range(1930, 2200)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|at)\b")
_CLOCK = re.compile(
    r"(?:(?<=\d)t)?(?P<noon>[上下]午)? ?(?P<hour>(?<!\d)\d{1,2})[:时](?P<minute>\d{1,2})分?"
    r"(?::?(?P<second>\d\d(?:[.,]\d+)?)秒?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?$"
)
_PARTS = re.compile(r"\d+|[a-z]+")
_SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")


class _Readings(NamedTuple):
    day_first: int | None
    month_first: int | None


def parse_times(texts: Collection[str], order: str | None = None) -> dict[str, int | None]:
    """Microseconds since 1970 of each text, in UTC if it states an offset, or None if it is no date.

    `order` is `dmy` or `mdy`. Without it, one date such as 25/02/2024 must settle it for the rest.
    """
    readings = {text: _readings(text) for text in dict.fromkeys(texts)}
    doubtful = next((text for text, (a, b) in readings.items() if None not in (a, b) and a != b), None)
    if order is None and doubtful:
        proven = {"mdy" if a is None else "dmy" for a, b in readings.values() if (a is None) != (b is None)}
        if not proven and "." in doubtful[:3]:  # Only those who put the day first write dots.
            proven = {"dmy"}
        if len(proven) != 1:
            raise InputError(
                f"the date {doubtful!r} may be day/month or month/day; write dates as year-month-day, "
                "or give `diagnose dga` the option --date-order dmy or mdy"
            )
        order = proven.pop()
    if order is None:
        return {text: b if a is None else a for text, (a, b) in readings.items()}
    return {text: both[order == "mdy"] for text, both in readings.items()}


def _readings(text: str) -> _Readings:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    except (ValueError, OverflowError):
        return _spelt_readings(_WEEKDAY.sub("", unicodedata.normalize("NFKC", text).casefold()).strip())
    time_us = _microseconds(moment)
    return _Readings(time_us, time_us)


def _spelt_readings(text: str) -> _Readings:
    if len(text) > 60:
        return _Readings(None, None)
    if _SERIAL.fullmatch(text):  # A workbook's date that has lost its format.
        since = timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        return _Readings(*[_microseconds(_EXCEL_EPOCH + since)] * 2)
    clock = _CLOCK.search(text)
    parts = _PARTS.findall(text[: clock.start()] if clock else text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) == 2 and (len(parts[0]) == 4 or len(parts[1]) == 4):  # A month stands for its first day.
        parts = [*sorted(parts, key=lambda part: not (part.isdigit() and len(part) == 4)), "1"]
    if len(parts) != 3:
        return _Readings(None, None)
    first, second, third = parts
    if (first.isdigit() and len(first) == 4) or "年" in text:
        orders = [(first, second, third)] * 2
    elif first.isalpha() or second.isalpha():
        orders = [(third, first, second) if first.isalpha() else (third, second, first)] * 2
    else:
        orders = [(third, second, first), (third, first, second)]
    return _Readings(*(_time_us(*order, clock) for order in orders))


def _time_us(year: str, month: str, day: str, clock: re.Match[str] | None) -> int | None:
    try:
        century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        moment = datetime(century + int(year), number, int(day))
        return _microseconds(_at(moment, clock) if clock else moment)
    except (ValueError, OverflowError):
        return None


def _at(day: datetime, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    if half := clock["half"] or clock["noon"]:
        hour = hour % 12 + 12 * (half in ("p", "下午"))
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    seconds = timedelta(seconds=float((clock["second"] or "0").replace(",", ".")))
    moment = day.replace(hour=hour, minute=int(clock["minute"])) + seconds
    return moment + offset if clock["sign"] == "-" else moment - offset


def _microseconds(moment: datetime) -> int | None:
    return (moment - _EPOCH) // timedelta(microseconds=1) if moment.year in _YEARS else None
