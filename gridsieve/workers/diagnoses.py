"""What is published about transformers, alone and joined to an alarm."""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec

from gridsieve.errors import InputError
from gridsieve.workers.messages import FORMAT_VERSION, Event, iso_time

Kind = Literal["dga", "pd"]
KINDS: tuple[Kind, ...] = ("dga", "pd")
DAY_US = 86_400_000_000


class Sample(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """The gases in a transformer's oil at one time."""

    transformer: str = ""
    """Needed, unless the message's key names it."""
    time: str
    """ISO 8601: a date, or a date and time."""
    gases: dict[str, float]
    """In ppm, by formula. H2, CH4, C2H6, C2H4 and C2H2 are needed; CO, CO2, O2 and N2 are used if given."""
    substation: str = ""
    """Tells apart transformers of one name."""
    age_years: float | None = None
    source: str = ""
    """The name to quote in its diagnosis."""
    format_version: int = FORMAT_VERSION


class Measurement(NamedTuple):
    """A PD file as it arrived, with its transformer and time if the sender named them."""

    source: str
    content: bytes
    transformer: str = ""
    time: str = ""


class Diagnosis(msgspec.Struct, frozen=True, kw_only=True):
    """What one gas sample or PD measurement says of a transformer."""

    id: str
    revision: int = 1
    transformer: str
    kind: Kind
    time: str
    """When it was sampled or measured. Only a date, if the time of day is not known."""
    source: str
    label: str
    dangerous: bool
    """It needs attention whether or not a line fault comes with it."""
    summary: str
    confidence: float | None = None
    methods: dict[str, str | None] = {}
    """DGA: each method's answer."""
    gases: dict[str, float] = {}
    """DGA: in ppm, by formula, such as `C2H2`."""
    score: float | None = None
    """PD: higher is stranger."""
    pattern: list[list[int]] = []
    """PD: a small picture from 0 to 255. Rows are amplitude, lowest first; columns are phase."""
    runner_up: str | None = None
    """DGA: the second label, if it is close."""
    status: int | None = None
    """DGA: 1, 2 or 3, by IEEE C57.104."""
    rates_ppm_per_year: dict[str, float] = {}
    """DGA: by formula, where the earlier samples tell."""
    age_years: float | None = None
    """DGA: the transformer's age, if the sample states it."""
    format_version: int = FORMAT_VERSION


class Reading(msgspec.Struct, frozen=True):
    """One kind of diagnosis, before and after a fault."""

    state: Literal["current", "stale", "missing"] = "missing"
    latest: Diagnosis | None = None
    """The last one taken no later than the fault."""
    age_s: float | None = None
    follow_up: Diagnosis | None = None
    """One taken in the days after the fault."""
    change: str | None = None
    """What the follow-up shows that `latest` did not."""


class AnnotatedEvent(Event, frozen=True):
    """An alarm with the state of the transformer that fed the fault."""

    transformer: str | None = None
    dga: Reading = Reading()
    pd: Reading = Reading()

    @classmethod
    def of(cls, event: Event) -> "AnnotatedEvent":
        """With nothing known of its transformer, unless it is annotated already."""
        return event if isinstance(event, AnnotatedEvent) else cls(**msgspec.structs.asdict(event))


class Rejection(msgspec.Struct, frozen=True):
    """A gas sample or PD measurement that could not be read, or placed at a transformer and a time."""

    kind: Kind
    source: str
    cause: str
    format_version: int = FORMAT_VERSION


@lru_cache(1 << 14)
def time_us(text: str) -> int:
    """Of an ISO 8601 date or time. One that states its zone is moved to UTC, as a recording's is."""
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(f"the time {text[:40]!r} is not ISO 8601, such as 2026-06-15T09:30") from None
    return (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1)


@lru_cache(1 << 14)
def time_text(moment_us: int) -> str:
    """Midnight stands for the whole day, since that is how a spreadsheet keeps a bare date."""
    return iso_time(moment_us).removesuffix("T00:00:00.000")


def span_us(text: str) -> tuple[int, int]:
    """Between which times a sample of that date or time was taken."""
    start_us = time_us(text)
    return start_us, start_us if start_us % DAY_US else start_us + DAY_US


def recency(diagnosis: Diagnosis) -> tuple[float, bool, str]:
    """Sorts a transformer's latest diagnosis last. Of several at one time, that is a dangerous one."""
    try:
        end_us: float = span_us(diagnosis.time)[1]
    except InputError:
        end_us = -math.inf
    return end_us, diagnosis.dangerous, diagnosis.id
