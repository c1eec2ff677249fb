"""What is published about transformers, alone and joined to an alarm."""

from typing import Literal

import msgspec

from gridsieve.workers.messages import FORMAT_VERSION, Event


class Diagnosis(msgspec.Struct, frozen=True, kw_only=True):
    """What one gas sample or PD measurement says of a transformer."""

    id: str
    revision: int = 1
    transformer: str
    kind: Literal["dga", "pd"]
    time: str
    """When it was sampled or measured."""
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

    kind: Literal["dga", "pd"]
    source: str
    cause: str
    format_version: int = FORMAT_VERSION
