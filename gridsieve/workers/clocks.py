"""Places in time the recordings of devices whose clocks were never set."""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from gridsieve.workers.strikes import ALIKE, Heard

UPLOAD_SPREAD_US = 60_000_000
"""How far apart the prompt uploads of one strike are received."""
_PLAUSIBLE_DELAY_US = 24 * 3_600_000_000


def _year_us(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000


_SET_SPANS_US = ((_year_us(1985), _year_us(2000)), (_year_us(2001), _year_us(2069)))


def is_set(time_us: int) -> bool:
    """Clocks that were never set count from 1900, 1970, 1980 or 2000, or sit at the end of their range."""
    return any(start <= time_us < end for start, end in _SET_SPANS_US)


def can_lend_time(heard: Heard) -> bool:
    """Files that were copied long after they were recorded all seem to have arrived together, so cannot."""
    prompt = abs(heard.features.received_us - heard.time_us) <= _PLAUSIBLE_DELAY_US
    return prompt and heard.standing in ("fault", "proven", "disturbance")


def borrow_time(unset: Heard, received_with: Iterable[Heard], window_us: int) -> int | None:
    """The time of the one strike that was received along with this recording and has its waveform.

    Shape alone never makes a duplicate, so the arrival times must agree too.
    """
    times_us = sorted(other.time_us for other in received_with if _matches(unset, other))
    if not times_us or times_us[-1] - times_us[0] > window_us:
        return None
    return times_us[len(times_us) // 2]


def _matches(unset: Heard, other: Heard) -> bool:
    """A recording with no waveform to compare must show the same fault, and arrive within seconds."""
    if unset.seen.signature and other.seen.signature and not unset.seen.underway:
        return bool(np.linalg.norm(other.signature - unset.signature) <= 0.7 * ALIKE)
    return (unset.seen.kind, unset.phases, unset.seen.underway) == (
        other.seen.kind,
        other.phases,
        other.seen.underway,
    ) and abs(unset.features.received_us - other.features.received_us) <= UPLOAD_SPREAD_US // 6
