"""The forms in which vendors write COMTRADE, and what is refused."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import ascii_data, read_cff, read_pair, to_cff, waveforms

ENCODINGS = ["ASCII", "BINARY", "BINARY32", "FLOAT32"]


def microseconds(*moment):
    return round(datetime(*moment, tzinfo=UTC).timestamp() * 1e6)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_data_type_gives_the_scaled_values_as_a_pair_and_as_a_cff(pair, expected, encoding):
    cfg, dat = pair(encoding=encoding, status=["Trip,,,0"] * 17)
    recording = read_pair(cfg, dat)
    assert_array_equal(recording.values, expected)
    assert (recording.station, recording.device, recording.notes) == ("Station", "Device", ())
    assert recording.start_us == microseconds(2024, 2, 3, 10)
    assert recording.trigger_us - recording.start_us == 20_000
    assert read_cff(to_cff(cfg, dat)) == recording


@pytest.mark.parametrize(
    ("codec", "station"),
    [
        ("gbk", "城东变电站十千伏线路"),
        ("cp1251", "Подстанция Северная"),
        ("cp866", "Подстанция Северная"),
        ("latin-1", "Estação de Medição"),
        ("utf-8-sig", "Süd"),
        ("utf-16", "Süd"),
    ],
)
def test_a_header_in_a_national_encoding_opens_with_binary_data(pair, expected, codec, station):
    cfg, dat = pair(first_line=f"{station},7,1999", codec=codec, encoding="BINARY")
    recording = read_pair(cfg, dat)
    assert recording.station == station
    assert_array_equal(recording.values, expected)
    assert read_cff(to_cff(cfg, dat)) == recording


def test_a_header_without_a_year_is_1991_and_puts_the_month_first(pair, expected):
    old = {"first_line": "S,D", "scaling": "0.5,1,0,-32767,32767", "ending": (), "status": ["Trip,0"]}
    recording = read_pair(*pair(start="03/02/97,10:00:00.5", **old))
    assert (recording.revision, recording.start_us) == (1991, microseconds(1997, 3, 2, 10, 0, 0, 500_000))
    assert_array_equal(recording.values, expected)


@pytest.mark.parametrize("year", [1997, 2000, 2001])
def test_unofficial_revisions_are_read_as_1999(pair, year):
    recording = read_pair(*pair(first_line=f"S,D,{year}"))
    assert (recording.revision, recording.start_us) == (1999, microseconds(2024, 2, 3, 10))


@pytest.mark.parametrize(
    "start", ["02/23/2024,22:05:00", "2024-02-23,22:05:00.000000000", "23.02.24, 10:05:00 PM"]
)
def test_unambiguous_date_spellings_are_understood(pair, start):
    assert read_pair(*pair(start=start)).start_us == microseconds(2024, 2, 23, 22, 5)


@pytest.mark.parametrize(("code", "moment"), [("-5h30", (15, 30)), ("+8", (2, 0)), ("x", (10, 0))])
def test_a_2013_time_code_moves_the_clock_to_utc(pair, code, moment):
    recording = read_pair(*pair(first_line="S,D,2013", ending=("1", f"{code},x", "0,0")))
    assert recording.start_us == microseconds(2024, 2, 3, *moment)


@pytest.mark.parametrize("clock", ["", ",", "0,0", "00/00/0000,00:00:00.0", "31/02/2024,10:00:00", "unset"])
def test_an_unset_clock_gives_zero_and_a_note(pair, expected, clock):
    recording = read_pair(*pair(start=clock, trigger=clock))
    assert (recording.start_us, recording.trigger_us) == (0, 0)
    assert "start time is not set" in recording.notes[0]
    assert_array_equal(waveforms(recording)[0].samples[:3], expected)


def test_padded_empty_and_decimal_fields_open(pair, expected):
    recording = read_pair(
        *pair(
            first_line=" North , Bay 1  , 1999 ",
            channels=[f" U{phase}  , {phase} ,, V " for phase in "ABC"],
            scaling=" 0.500 , 1.0E0 ,,-32767.5,32767.5, 1.0, 1.0, p",
            status=["Trip,,,"],
            frequency="60.000000",
            rates=[" 1", "1000.000, 000100 "],
        )
    )
    assert (recording.station, recording.device, recording.frequency_hz) == ("North", "Bay 1", 60)
    assert recording.channels[0][:4] == ("UA", "A", "", "V")
    assert_array_equal(recording.values, expected)


def test_commas_inside_names_do_not_shift_the_fields(pair, expected):
    channels = [f"Bus 1, U{phase},{phase},,V" for phase in "ABC"]
    recording = read_pair(*pair(first_line="Leeds, East,D,1999", channels=channels))
    assert (recording.station, recording.channels[2].name) == ("Leeds, East", "Bus 1, UC")
    assert_array_equal(recording.values, expected)


@pytest.mark.parametrize(
    ("old", "new", "end"),
    [
        (b"\r\n", b"\r\n\r\n", b""),
        (b"\r\n", b"\r\r\n", b""),
        (b"\r\n", b"\r", b""),
        (b"\r\n", b",\n", b""),
        (b"\r\n", b".0\r\n", b""),
        (b",", b" ,  ", b""),
        (b"", b"", b"\x1a"),
    ],
)
def test_untidy_ascii_data_gives_the_same_values(pair, expected, old, new, end):
    cfg, dat = pair()
    recording = read_pair(cfg + end, dat.replace(old, new) + end)
    assert_array_equal(recording.values, expected)
    assert recording.notes == ()


def test_a_title_above_ascii_data_is_not_a_sample(pair, expected):
    cfg, dat = pair()
    recording = read_pair(cfg, b"Exported data\nsep=,\n" + dat)
    assert_array_equal(recording.values, expected)
    assert recording.notes == ("2 lines before the first whole row were ignored",)


def test_ascii_data_reads_the_same_without_simdjson(pair, expected, monkeypatch):
    monkeypatch.setattr(ascii_data, "Parser", None)
    assert_array_equal(read_pair(*pair()).values, expected)


@pytest.mark.parametrize("stamps", [[""] * 100, np.arange(100) * 1000 % 65536])
def test_time_comes_from_the_rate_when_timestamps_are_empty_or_wrap(pair, expected, stamps):
    [waveform] = waveforms(read_pair(*pair(stamps=stamps)))
    assert waveform.rate_hz == 1000
    assert_array_equal(waveform.samples[:3], expected)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("declared", [90, 110])
def test_all_whole_rows_are_used_and_a_mismatch_is_reported(pair, expected, encoding, declared):
    recording = read_pair(*pair(encoding=encoding, rates=["1", f"1000,{declared}"]))
    assert_array_equal(recording.values, expected)
    assert recording.notes == (f"the header declares {declared} samples but the data holds 100",)


@pytest.mark.parametrize("spare", [b"\x01\x02\x03", b"\x1a" * 136, bytes(136)])
def test_spare_bytes_are_reported_and_never_become_samples(pair, expected, spare):
    cfg, dat = pair(encoding="BINARY")
    recording = read_pair(cfg, dat + spare)
    assert_array_equal(recording.values, expected)
    assert recording.notes == (f"{len(spare)} spare bytes at the end of the data were ignored",)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_data_cut_at_any_byte_keeps_only_true_values(pair, expected, encoding):
    cfg, dat = pair(encoding=encoding)
    for cut in range(len(dat) * 3 // 4, len(dat) * 3 // 4 + 40):
        recording = read_pair(cfg, dat[:cut])
        assert 73 <= recording.samples <= 79
        assert_array_equal(recording.values, expected[:, : recording.samples])


def test_half_the_declared_rows_open_but_are_too_truncated_to_judge(pair):
    recording = read_pair(*pair(rates=["1", "1000,200"]))
    with pytest.raises(InputError, match="truncated: it holds 100 of the 200"):
        waveforms(recording)


@pytest.mark.parametrize(
    ("encoding", "first_line", "marker"),
    [
        ("ASCII", "S,D,1999", 99999),
        ("ASCII", "S,D", 999999),
        ("BINARY", "S,D,1999", -(2**15)),
        ("BINARY", "S,D", -1),
        ("BINARY32", "S,D,2013", -(2**31)),
    ],
)
def test_a_missing_value_marker_is_a_gap(pair, expected, encoding, first_line, marker):
    counts = (expected - 1) * 2
    counts[0, 5] = marker
    values = read_pair(*pair(counts, encoding=encoding, first_line=first_line)).values
    assert np.argwhere(np.isnan(values)).tolist() == [[0, 5]]


def test_an_empty_field_and_a_damaged_row_are_gaps(pair):
    cfg, _ = pair(rates=["1", "1000,4"])
    recording = read_pair(cfg, b"1,0,2,,6\n2,0,2\n3,0,2,4,6\n4,0,2,4,6\n")
    assert_array_equal(recording.values.T, [[2, np.nan, 4], [np.nan] * 3, [2, 3, 4], [2, 3, 4]])
    assert recording.notes == ("1 damaged rows were read as gaps; the first is row 2",)


def test_a_count_that_only_looks_like_a_marker_is_kept(pair):
    crossing = read_pair(*pair([[900, -1, -900]] * 3, encoding="BINARY", first_line="S,D"))
    assert crossing.values[0].tolist() == [451, 0.5, -449]
    assert read_pair(*pair([[0, 99999, 200_000]] * 3)).values[0].tolist() == [1, 50000.5, 100_001]


@pytest.mark.parametrize("encoding", ["ASCII", "BINARY"])
def test_status_channels_alone_open_and_say_why_they_cannot_be_judged(pair, encoding):
    recording = read_pair(*pair(np.empty((0, 9)), channels=(), status=["Trip,,,0"], encoding=encoding))
    assert recording.samples == 9
    with pytest.raises(InputError, match="status channels only"):
        waveforms(recording)


@pytest.mark.parametrize("stated", ["0", ""])
@pytest.mark.parametrize("frequency_hz", [50, 60])
def test_an_unstated_frequency_is_worked_out_from_the_data(pair, sines, stated, frequency_hz):
    recording = read_pair(*pair(sines(np.arange(100) / 1000, frequency_hz), frequency=stated))
    assert waveforms(recording)[0].frequency_hz == frequency_hz


def test_the_digest_follows_the_data_and_the_start_but_not_the_names(pair, expected):
    digest = read_pair(*pair()).digest
    assert read_pair(*pair(first_line="Other,Name,1999")).digest == digest
    assert read_pair(*pair(start="03/02/2024,10:00:01")).digest != digest
    assert read_pair(*pair(expected)).digest != digest


def test_a_cff_with_loose_markers_and_bytes_after_its_data_opens(pair, expected):
    cfg, dat = pair(encoding="BINARY")
    data = b"-- File Type  cfg ---\n%b--- file type: DAT BINARY: %d ---\n%b\r\n" % (cfg, len(dat), dat)
    assert_allclose(read_cff(data).values, expected)
    assert read_cff(data).digest == read_pair(cfg, dat).digest


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"1000,100", b"1000,1000000000", "claims 1,000,000,000 samples"),
        (b"3,3A,0D", b"900000,900000A,0D", "claims 900,000 analog"),
        (b"3,3A,0D", b"3;3A;0D", "line 2"),
        (b"3,3A,0D", b"30,30A,0D", "truncated"),
        (b"0.5,1", b"0,5,1", "decimal points"),
        (b"0.5,1", b"nan,1", "numbers for a and b"),
        (b"1000,100", b"-5,100", "rate,last sample"),
        (b"ASCII", b"EBCDIC", "no known data type"),
        (b"ASCII", b"BINARY", "does not fit the header"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(pair, old, new, cause):
    cfg, dat = pair()
    with pytest.raises(InputError, match=cause):
        read_pair(cfg.replace(old, new), dat)


@pytest.mark.parametrize(
    ("dat", "cause"),
    [
        (b"", "data is empty"),
        (b"1,0,5", "truncated"),
        (b"1,0,1,2,x\n", "row 1 .* more than numbers"),
        (b"1,0,1,5,2,5,3,5\n" * 3, "8 comma-separated fields"),
    ],
)
def test_bad_data_is_refused_with_its_cause(pair, dat, cause):
    with pytest.raises(InputError, match=cause):
        read_pair(pair()[0], dat)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"hello", "not a COMTRADE"), (b"--- file type: CFG ---\nS,D", "truncated")],
)
def test_a_bad_cff_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_cff(data)
