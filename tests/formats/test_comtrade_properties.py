"""Round trips through the writer, and files damaged at random."""

import re
from contextlib import suppress

import comtrade
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import read_cff, read_pair, to_cff, waveforms, write_pair
from gridsieve.waveform import Waveform

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ENCODINGS = ["ASCII", "BINARY", "BINARY32", "FLOAT32"]
FIELDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"1e-300",
    b"1e38",
    b"9" * 30,
    b"x",
    b"\xff",
    b"\n",
    b"[",
    b"1,1",
]


@given(
    seed=st.integers(0, 2**32),
    encoding=st.sampled_from(ENCODINGS),
    rows=st.sampled_from([slice(0, 6), slice(0, 3), slice(3, 6)]),
    count=st.integers(2, 300),
    rate_hz=st.floats(500, 1e5),
    peak=st.floats(1e-4, 1e6),
    start_us=st.integers(1, 4 * 10**15),
)
def test_what_is_written_is_read_back(seed, encoding, rows, count, rate_hz, peak, start_us):
    random = np.random.default_rng(seed)
    samples = np.full((6, count), np.nan, np.float32)
    samples[rows] = random.uniform(-peak, peak, samples[rows].shape)
    samples[:, 1:][random.random((6, count - 1)) < 0.05] = np.nan
    cfg, dat = write_pair(
        Waveform(samples, rate_hz, 60),
        station="East,\n1",
        device="FI 7",
        start_us=start_us,
        trigger_us=start_us + 5,
        encoding=encoding,
    )
    recording = read_pair(cfg, dat)
    [waveform] = waveforms(recording)
    assert_allclose(waveform.samples, samples, atol=peak / 60_000)
    assert (waveform.rate_hz, waveform.frequency_hz) == (pytest.approx(rate_hz), 60)
    assert (recording.start_us, recording.trigger_us) == (start_us, start_us + 5)
    assert (recording.station, recording.device, recording.notes) == ("East  1", "FI 7", ())
    assert len(recording.channels) == rows.stop - rows.start
    assert read_cff(to_cff(cfg, dat)) == recording


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_comtrade_package_reads_our_cff(sines, tmp_path, encoding):
    samples = np.tile(sines(np.arange(80) / 4000), (2, 1)).astype(np.float32)
    names = {"station": "S", "device": "D", "start_us": 10**15, "trigger_us": 10**15}
    path = tmp_path / "written.cff"
    path.write_bytes(to_cff(*write_pair(Waveform(samples, 4000, 50), encoding=encoding, **names)))
    assert_allclose(comtrade.load(str(path)).analog, samples, atol=0.2)


def damage(content, edits):
    """Replaces fields, which reaches further into a parser than replacing bytes does."""
    parts = re.split(rb"([,\n])", content)
    for position, field in edits:
        parts[position % len(parts)] = field
    return b"".join(parts)


edits = st.lists(st.tuples(st.integers(0, 2000), st.sampled_from(FIELDS) | st.binary(max_size=6)), max_size=3)


@settings(max_examples=600)
@given(
    encoding=st.sampled_from(ENCODINGS),
    rates=st.sampled_from([None, ["0", "0,100"], ["2", "1000,50", "500,100"]]),
    channels=st.sampled_from([("Ua,A,,V", "Ub,B,,V", "Uc,C,,V"), ("Uab,,,V", "Ubc,,,V", "U0,,,V")]),
    frequency=st.sampled_from(["50", "0"]),
    cfg_edits=edits,
    dat_edits=edits,
    cut=st.none() | st.integers(0, 3000),
)
def test_a_damaged_file_opens_or_raises_input_error(
    pair, encoding, rates, channels, frequency, cfg_edits, dat_edits, cut
):
    cfg, dat = pair(encoding=encoding, rates=rates, channels=channels, frequency=frequency)
    with suppress(InputError):
        for waveform in waveforms(read_cff(to_cff(damage(cfg, cfg_edits), damage(dat, dat_edits))[:cut])):
            assert waveform.samples.dtype == np.float32
            assert not np.isinf(waveform.samples).any()
            assert 7 < waveform.samples_per_cycle < np.inf
