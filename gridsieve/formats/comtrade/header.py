"""Parses the .cfg: what was recorded, when, and how the data is laid out."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import limits
from gridsieve.formats.comtrade.clock import counts_nanoseconds, parse_clock, parse_offset
from gridsieve.formats.comtrade.resaved import detect_encoding, with_commas

ENCODINGS = ("ASCII", "BINARY", "BINARY32", "FLOAT32")
_COUNTS = re.compile(r"\d{1,12}\s*,\s*(\d{1,12})\s*+A?\s*(?:,\s*(\d{1,12})\s*D?)?", re.I)
_RESAVED_COUNTS = re.compile(
    r'"?\d{1,12}"? {0,9}([,;\t])[" ]{0,9}\d{1,12}A"? {0,9}\1[" ]{0,9}\d{1,12}D', re.I
)
_MOST_TITLE_LINES = 100
_LARGEST_SCALE = 1e25


class Channel(NamedTuple):
    """An analog channel. Its values times `to_primary` are on the primary side, in `unit`."""

    name: str
    phase: str
    circuit: str
    unit: str
    to_primary: float = 1.0


class Segment(NamedTuple):
    """A stretch at one sampling rate, up to sample number `end`. A rate of 0 defers to the timestamps."""

    rate_hz: float
    end: int


@dataclass(slots=True)
class Header:
    station: str
    device: str
    revision: int
    channels: tuple[Channel, ...]
    gains: list[float]
    offsets: list[float]
    status_count: int
    frequency_hz: float  # 0 when not stated
    segments: tuple[Segment, ...]
    start_us: int
    trigger_us: int
    utc_offset_s: int | None
    encoding: str
    tick_s: float  # of the data's timestamps; 0 when they are not needed
    notes: list[str]


def parse_header(cfg: bytes) -> Header:
    lines = _lines(cfg)
    if len(lines) < 2:
        raise InputError("the header is truncated after its first line" if lines else "the header is empty")
    if not _COUNTS.fullmatch(lines[1]):
        lines = _from_line_one(lines)
    station, device, revision = _identity(lines[0])
    analog_count, status_count = _channel_counts(lines[1][: limits.MAX_LINE_CHARACTERS])
    tail = lines[2 + analog_count + status_count :]
    if not tail:
        raise InputError(f"the header is truncated: it declares {analog_count + status_count} channels")
    if len(cfg) > limits.MAX_LINE_CHARACTERS:
        _check_lengths(lines[: 2 + analog_count])
        tail = [line[: limits.MAX_LINE_CHARACTERS] for line in tail]  # vendors append notes of any length
    channels, gains, offsets = _analog_channels(lines[2 : 2 + analog_count])

    at = _find_encoding(tail)
    frequency_hz, segments, clocks = _sampling(tail[:at])
    start, trigger, *_ = *clocks, "", ""  # an unset clock may leave its lines blank
    check_size(segments[-1].end, analog_count, "the header claims")
    multiplier, offset, *_ = *tail[at + 1 : at + 3], "", ""

    notes: list[str] = []
    utc_offset_s = parse_offset(offset) if revision == 2013 else None
    start_us = _instant(start, "start", revision, utc_offset_s, notes)
    trigger_us = _instant(trigger, "trigger", revision, utc_offset_s, notes)
    tick_s = 0.0
    if not min(segments).rate_hz:
        tick_s = _positive(multiplier, 1.0) * (1e-9 if counts_nanoseconds(start) else 1e-6)
    return Header(
        station,
        device,
        revision,
        channels,
        gains,
        offsets,
        status_count,
        frequency_hz,
        segments,
        start_us,
        trigger_us,
        utc_offset_s,
        tail[at].upper(),
        tick_s,
        notes,
    )


def check_size(samples: int, analog_count: int, claim: str) -> None:
    most = min(limits.MAX_SAMPLES, limits.MAX_VALUES // max(analog_count, 1))
    if samples > most:
        raise InputError(f"{claim} {samples:,} samples; the limit for {analog_count} channels is {most:,}")


def _from_line_one(lines: list[str]) -> list[str]:
    """The header in the standard's form, where its second line does not count the channels."""
    for at, (line, following) in enumerate(pairwise(lines[:_MOST_TITLE_LINES])):
        if (counts := _RESAVED_COUNTS.match(line)) and counts[1] in following:
            lines = [lines[at - 1] if at else "", *lines[at:]]
            if counts[1] != "," or '"' in line:
                lines = [each.rstrip(" ,") for each in with_commas(lines, counts[1])]
            return [*lines[:1], *filter(None, lines[1:])] if any(lines[1:]) else ["", line]
    return ["", *lines] if _COUNTS.fullmatch(lines[0]) else lines  # station and device may both be blank


def _check_lengths(lines: list[str]) -> None:
    longest = max(map(len, lines))
    if longest > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"a line of the header has {longest:,} characters; the limit is {limits.MAX_LINE_CHARACTERS:,}"
        )


def _lines(cfg: bytes) -> list[str]:
    """The lines that hold anything, without padding or empty last fields."""
    if len(cfg) > limits.MAX_HEADER_BYTES:
        raise InputError(f"the header has {len(cfg):,} bytes; the limit is {limits.MAX_HEADER_BYTES:,}")
    encoding = "ascii"
    if not cfg.isascii():
        # Numbers say nothing of the encoding, and without them a fleet's headers repeat.
        words = [field for field in cfg.replace(b"\n", b",").split(b",") if not field.isascii()]
        encoding = detect_encoding(b" ".join(words)[:4096])
    lines = cfg.decode(encoding, "replace").replace("\r", "\n").split("\n")
    return [kept for line in lines if line and (kept := line.rstrip(" \t,\x1a\0").lstrip())]


def _identity(line: str) -> tuple[str, str, int]:
    fields = line.split(",")
    year = fields[-1].strip()
    revision = 1991
    if len(fields) > 2 and len(year) == 4 and year.isdecimal():
        revision = 2013 if int(year) >= 2013 else 1999 if int(year) > 1991 else 1991
        fields.pop()
    device = fields.pop() if len(fields) > 1 else ""
    return ",".join(fields).strip(), device.strip(), revision


@lru_cache(maxsize=64)
def _channel_counts(line: str) -> tuple[int, int]:
    match = _COUNTS.fullmatch(line)
    if match is None:
        raise InputError(f"not a COMTRADE header: line 2 should read like '8,6A,2D', not {line[:40]!r}")
    analog, status = int(match[1]), int(match[2] or 0)
    if analog > limits.MAX_ANALOG_CHANNELS or status > limits.MAX_STATUS_CHANNELS:
        raise InputError(
            f"the header claims {analog:,} analog and {status:,} status channels; "
            f"the limits are {limits.MAX_ANALOG_CHANNELS:,} and {limits.MAX_STATUS_CHANNELS:,}"
        )
    return analog, status


def _analog_channels(lines: list[str]) -> tuple[tuple[Channel, ...], list[float], list[float]]:
    channels: list[Channel] = []
    gains, offsets = [], []
    for line in lines:
        try:
            _, name, phase, circuit, unit, a, b, rest = (
                line.split(",", 7) if line.count(",") in (9, 12) else _mend(line.split(","))
            )
            gain, offset = float(a), 0.0 if b == "0" else float(b.strip() or 0)
            if not abs(gain) + abs(offset) < _LARGEST_SCALE:
                raise ValueError
        except ValueError:
            raise InputError(
                f"analog channel {len(channels) + 1} should read 'n,name,phase,circuit,unit,a,b,...' "
                f"with numbers for a and b, written with decimal points, not {line[:80]!r}"
            ) from None
        channels.append(_channel(name, phase, circuit, unit, rest))
        gains.append(gain)
        offsets.append(offset)
    return tuple(channels), gains, offsets


def _mend(fields: list[str]) -> list[str]:
    """Seven fields and the rest, of a line that was cut short or has commas in its name.

    Decimal commas are refused.
    """
    extra = len(fields) - 13
    if extra > 0 and not any(map(str.isdecimal, fields[4 + extra])):
        fields = [fields[0], ",".join(fields[1 : 2 + extra]), *fields[2 + extra :]]
    elif extra > 0 or len(fields) < 6 or (len(fields) > 10 and float(fields[5]) == 0):
        raise ValueError
    return [*[*fields, ""][:7], ",".join(fields[7:])]


@lru_cache(maxsize=8192)
def _channel(name: str, phase: str, circuit: str, unit: str, rest: str) -> Channel:
    primary, secondary, side, *_ = *rest.split(",")[3:], "", "", ""
    ratio = _positive(primary, 1.0) / _positive(secondary, 1.0) if side.strip() in ("S", "s") else 1.0
    return Channel(name.strip(), phase.strip(), circuit.strip(), unit.strip(), ratio)


def _find_encoding(tail: list[str]) -> int:
    for at, line in enumerate(tail):
        if line.upper() in ENCODINGS:
            return at
    raise InputError(f"the header is truncated or names no known data type ({', '.join(ENCODINGS)})")


def _sampling(lines: list[str]) -> tuple[float, tuple[Segment, ...], list[str]]:
    """The line frequency, the segments and the clock lines, which come between channels and data type."""
    try:
        first = 1 if "," in lines[1] else 2  # a blank frequency has no line
        count = int(float(lines[first - 1]))
        if not count and ":" not in lines[first]:
            count = 1  # without a rate, a line still gives the last sample
        if not 0 <= count <= limits.MAX_RATES or not 0 <= len(lines) - first - count <= 2:
            raise ValueError
        segments = _segments(*lines[first : first + count])
    except (ValueError, OverflowError, IndexError):
        raise InputError(
            "after its channels the header should give the line frequency, the number of sampling rates "
            f"and a 'rate,last sample' line for each, not {' / '.join(lines[:4])[:80]!r}"
        ) from None
    frequency_hz = _positive(lines[0], 0.0) if first == 2 else 0.0
    return frequency_hz if 10 <= frequency_hz <= 1000 else 0.0, segments, lines[first + count :]


@lru_cache(maxsize=256)
def _segments(*lines: str) -> tuple[Segment, ...]:
    fields = [line.split(",") for line in lines or ["0,0"]]
    rates = [float(rate.strip() or 0) for rate, _ in fields]
    ends = [int(float(end)) for _, end in fields]
    if min(ends) < 0 or not all(rate == 0 or 1e-6 < rate < 1e9 for rate in rates):
        raise ValueError
    if ends != sorted(ends):  # each segment's length was written in place of its end
        ends = list(accumulate(ends))
    return tuple(map(Segment, rates, ends))


def _instant(line: str, what: str, revision: int, utc_offset_s: int | None, notes: list[str]) -> int:
    time_us = parse_clock(line, month_first=revision == 1991)
    if not time_us:
        notes.append(f"the {what} time is not set or cannot be read ({line[:40]!r})")
        return 0
    return time_us - (utc_offset_s or 0) * 10**6


def _positive(text: str, default: float) -> float:
    try:
        number = float(text)
    except ValueError:
        return default
    return number if math.isfinite(number) and 1e-12 < number < 1e12 else default
