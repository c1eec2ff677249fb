import numpy as np
import pytest

SAMPLE_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}


def _sines(times_s, frequency_hz=50, peak=10_000):
    return peak * np.sin(2 * np.pi * (frequency_hz * np.asarray(times_s) - np.arange(3)[:, None] / 3))


def _pair(
    counts=None,
    *,
    channels=("Ua,A,,V", "Ub,B,,V", "Uc,C,,V"),
    first_line="Station,Device,1999",
    scaling="0.5,1,0,-32767,32767,1,1,P",
    status=(),
    frequency="50",
    rates=None,
    start="03/02/2024,10:00:00.000000",
    trigger="03/02/2024,10:00:00.020000",
    encoding="ASCII",
    ending=("1",),
    stamps=None,
    codec="utf-8",
):
    counts = np.rint(_sines(np.arange(100) / 1000) if counts is None else counts).astype(np.int64)
    rows = counts.shape[1]
    stamps = np.arange(rows) * 1000 if stamps is None else stamps
    scalings = [scaling] * len(channels) if isinstance(scaling, str) else scaling
    lines = [
        first_line,
        f"{len(channels) + len(status)},{len(channels)}A,{len(status)}D",
        *(f"{n + 1},{channel},{scalings[n]}" for n, channel in enumerate(channels)),
        *(f"{n + 1},{line}" for n, line in enumerate(status)),
        frequency,
        *(rates or ["1", f"1000,{rows}"]),
        start,
        trigger,
        encoding,
        *ending,
    ]
    cfg = "".join(line + "\r\n" for line in lines).encode(codec)
    if encoding == "ASCII":
        table = [[n + 1, stamps[n], *counts[:, n], *[0] * len(status)] for n in range(rows)]
        return cfg, "".join(",".join(map(str, row)) + "\r\n" for row in table).encode()
    return cfg, b"".join(
        np.array([n + 1, stamps[n]], "<u4").tobytes()
        + counts[:, n].astype(SAMPLE_TYPES[encoding]).tobytes()
        + bytes(2 * ((len(status) + 15) // 16))
        for n in range(rows)
    )


@pytest.fixture(scope="session")
def sines():
    """Makes three balanced phases at the given times."""
    return _sines


@pytest.fixture(scope="session")
def pair():
    """Makes a .cfg and a .dat without the product's writer. By default a value is 0.5 * count + 1."""
    return _pair


@pytest.fixture(scope="session")
def expected():
    """The values of the default pair."""
    return np.rint(_sines(np.arange(100) / 1000)) * 0.5 + 1
