"""A column of dates as people write them."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime, timedelta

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


_ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}

_Readings = dict[str, int | None]
"""The time in each order that a text fits. 31/02/24 fits day/month/year, as a slip: its time is None."""


def parse_times(texts: Collection[str], order: str | None = None) -> dict[str, int | None]:
    """Microseconds since 1970 of each text, in UTC if it states an offset, or None if it is no date.

    `order` is `dmy`, `mdy` or `ymd`. Without it, dates such as 25/02/2024 must settle it for the rest.
    """
    readings = {text: _readings(text, order) for text in dict.fromkeys(texts)}
    dates = {text: found for text, found in readings.items() if any(t is not None for t in found.values())}
    if all(len(set(found.values())) == 1 for found in dates.values()):
        return {text: next(iter(found.values()), None) for text, found in readings.items()}
    order = _order_of(dates, order)
    return {text: found.get(order) for text, found in readings.items()}


def _order_of(dates: dict[str, _Readings], given: str | None) -> str:
    """The given order unless the dates prove another, or else the only one that they all fit."""
    fitting = [order for order in _ORDERS if all(order in found for found in dates.values())]
    if given and fitting and given not in fitting:
        misfit = next(text for text, found in dates.items() if given not in found)
        raise InputError(f"the date {misfit!r} is not {_ORDERS[given]}, which is the order that was given")
    if given:
        return given
    for text, found in dates.items():
        orders = fitting or list(found)
        if fitting and "dmy" in fitting and "." in text[:3]:  # Nobody who puts the month first writes dots.
            orders = [order for order in orders if order != "mdy"]
        if len({found[order] for order in orders}) > 1:
            raise InputError(f"the date {text!r} may be {' or '.join(_ORDERS[order] for order in orders)}")
    return fitting[0]


def _readings(text: str, given: str | None) -> _Readings:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    except (ValueError, OverflowError):
        return _spelt_readings(
            _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).casefold()).strip(), given
        )
    return dict.fromkeys(_ORDERS, _microseconds(moment))


def _spelt_readings(text: str, given: str | None) -> _Readings:
    if len(text) > 60:
        return {}
    if _SERIAL.fullmatch(text):  # A workbook's date that has lost its format.
        since = timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        return dict.fromkeys(_ORDERS, _microseconds(_EXCEL_EPOCH + since))
    clock = _CLOCK.search(text)
    parts = _PARTS.findall(text[: clock.start()] if clock else text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) == 2 and (len(parts[0]) == 4 or len(parts[1]) == 4):  # A month stands for its first day.
        parts = [*sorted(parts, key=lambda part: not (part.isdigit() and len(part) == 4)), "1"]
    if len(parts) != 3:
        return {}
    first, second, third = parts
    year_first = "年" in text or (given == "ymd" and second.isalpha() and len(first) == 2 >= len(third))
    orders = _arrangements(first, second, third, year_first)
    return {order: _time_us(*date, clock) for order, date in orders.items() if _is_in_range(*date[1:])}


def _arrangements(first: str, second: str, third: str, year_first: bool) -> dict[str, tuple[str, str, str]]:
    """The year, month and day in each order. Unless told, 15-Mar-24 is as spreadsheets mean it."""
    if year_first or (first.isdigit() and len(first) == 4):
        return dict.fromkeys(_ORDERS, (first, second, third))
    if first.isalpha() or second.isalpha():
        return dict.fromkeys(_ORDERS, (third, first, second) if first.isalpha() else (third, second, first))
    orders = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    return {order: date for order, date in orders.items() if len(date[0]) > 1}


def _is_in_range(month: str, day: str) -> bool:
    return day.isdecimal() and 1 <= int(day) <= 31 and (not month.isdecimal() or 1 <= int(month) <= 12)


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
