"""Reads a header and its data into a recording."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import limits, timing
from gridsieve.formats.comtrade.ascii_data import decode_ascii
from gridsieve.formats.comtrade.binary_data import decode_binary
from gridsieve.formats.comtrade.header import Channel, Header, parse_header


@dataclass(slots=True, eq=False)
class Recording:
    """One COMTRADE recording, with its analog channels as the file has them.

    `start_us` and `trigger_us` count from 1970 on the device's clock, or in UTC if the header gave
    `utc_offset_s`; 0 means not set. `values` has a row of a*x+b for each channel, with NaN for gaps.
    Evenly sampled data has a `rate_hz`; other data has 0 there, and `times_s` if its times are known.
    `digest` is equal for two uploads of the same data with the same start.
    """

    station: str
    device: str
    revision: int
    encoding: str
    frequency_hz: float
    start_us: int
    trigger_us: int
    utc_offset_s: int | None
    channels: tuple[Channel, ...]
    status_count: int
    values: NDArray[np.float32]
    rate_hz: float
    times_s: NDArray[np.float64] | None
    declared_samples: int
    notes: tuple[str, ...]
    digest: bytes

    @property
    def samples(self) -> int:
        """The number of whole rows in the data."""
        return int(self.values.shape[1])

    def __eq__(self, other: object) -> bool:
        # The digest stands for the data, but not for the header's scaling of it.
        return (
            isinstance(other, Recording)
            and np.array_equal(self.values, other.values, equal_nan=True)
            and all(
                np.array_equal(getattr(self, field.name), getattr(other, field.name))
                for field in fields(self)
                if field.name != "values"
            )
        )


def read_pair(cfg: bytes, dat: bytes) -> Recording:
    """Read a .cfg and its .dat. Raises InputError, and nothing else, if they cannot be read."""
    header = parse_header(cfg)
    if not dat:
        raise InputError("the data is empty")
    if len(dat) > limits.MAX_FILE_BYTES:
        raise InputError(f"the data has {len(dat):,} bytes; the limit is {limits.MAX_FILE_BYTES:,}")
    notes: list[str] = []
    values, stamps = _decode(header, dat, notes)
    rows, declared = values.shape[1], header.segments[-1].end
    if rows != declared:
        notes.append(f"the header declares {declared:,} samples but the data holds {rows:,}")

    rate_hz, times_s = timing.sample_times(header, stamps, rows)
    frequency_hz = header.frequency_hz
    if not frequency_hz:
        known_s = np.arange(rows) / (rate_hz or 1) if times_s is None else times_s
        frequency_hz = timing.line_frequency(values, known_s)
        notes.append(f"the header states no usable line frequency; {frequency_hz:.0f} Hz fits the data best")
    if times_s is not None:
        judged = timing.fast_stretch(times_s, frequency_hz, (header.trigger_us - header.start_us) / 1e6)
        if 0 < judged.stop - judged.start < rows:
            notes.append(
                f"only samples {judged.start + 1:,} to {judged.stop:,} are judged: "
                "beyond them the recorder paused or slowed down"
            )
    return Recording(
        header.station,
        header.device,
        header.revision,
        header.encoding,
        frequency_hz,
        header.start_us,
        header.trigger_us,
        header.utc_offset_s,
        header.channels,
        header.status_count,
        values,
        rate_hz,
        times_s,
        declared,
        (*header.notes, *notes),
        xxh3_128_digest(dat, seed=header.start_us % 2**64),
    )


def _decode(
    header: Header, dat: bytes, notes: list[str]
) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
    """The values and the timestamps."""
    if header.encoding in ("BINARY", "BINARY32"):  # integers cannot overflow when scaled
        counts, stamps = decode_binary(header, dat, notes)
        return _scale(counts, header), stamps
    with np.errstate(over="ignore", invalid="ignore"):
        counts, stamps = (decode_ascii if header.encoding == "ASCII" else decode_binary)(header, dat, notes)
        values = _scale(counts, header)
    values[np.isinf(values)] = np.nan
    return values, stamps


def _scale(counts: NDArray[np.float32], header: Header) -> NDArray[np.float32]:
    counts *= np.array(header.gains, np.float32)[:, None]
    if any(header.offsets):
        counts += np.array(header.offsets, np.float32)[:, None]
    return counts
