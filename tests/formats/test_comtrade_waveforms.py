"""From channels to roles, circuits and evenly sampled phase quantities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import read_pair, roles, waveforms

UNSCALED = "1,0,0,-32767,32767,1,1,P"
TIMES_S = np.arange(100) / 1000


@pytest.fixture
def numbered(pair):
    """Reads a recording whose channels, written `name,phase,unit`, hold their own position."""

    def read(text):
        fields = [f"{channel},,".split(",") for channel in text.split("|")]
        channels = [f"{name},{phase},,{unit}" for name, phase, unit, *_ in fields]
        counts = np.arange(len(channels))[:, None] * np.ones(40)
        return read_pair(*pair(counts, channels=channels, scaling=UNSCALED))

    return read


@pytest.mark.parametrize(
    ("channels", "wanted"),
    [
        ("Ic|Ua|Ib|Uc|Ia|Ub", "Ic Ua Ib Uc Ia Ub"),
        ("ch1,A,kV|ch2,B,kV|ch3,C,kV|ch4,N,kV|ch5,a,A", "Ua Ub Uc U0 Ia"),
        ("Ea,,V/m|Eb,,kV/m|Ec", "Ua Ub Uc"),
        ("A相电场|B相电压|C相电流|零序电流|零序电压", "Ua Ub Ic I0 U0"),
        ("Uа,,кВ|Uв,,В|Uс,,В|IА,,А|3Iо,,А", "Ua Ub Uc Ia I0"),
        ("Iва|Iвв|Iвс|Iна|Uвс", "Ia Ib Ic Ia Ubc"),
        ("Ток фазы A|Напряжение ф.В", "Ia Ub"),
        ("VR|VS|VT|IL1|IL2|IL3|IN", "Ua Ub Uc Ia Ib Ic I0"),
        ("IR|IY|IB|VRY|VYB", "Ia Ib Ic Uab Ubc"),
        ("x,U,A|y,V,A|z,W,A", "Ia Ib Ic"),
        ("I1|I2|I3|I4|U12|U23|U31", "Ia Ib Ic - Uab Ubc Uca"),
        ("UL1-L2|UL23|UL3-N", "Uab Ubc Uc"),
        ("Ia|Ib|Ic|I1|I2", "Ia Ib Ic - -"),
        ("x,1,V|y,2,V|z,3,V", "Ua Ub Uc"),
        ("VAN|VBN|VCN|VAB|VN", "Ua Ub Uc Uab U0"),
        ("Phase A Current|Voltage B|Corriente fase C|Spannung L1", "Ia Ub Ic Ua"),
        ("V1,B,V|V2,C,V|V3,A,V", "Ub Uc Ua"),
        ("Ia,A,A|Ib,A,A|Ic,A,A", "Ia Ib Ic"),
        ("Feeder B Ia,,A|BUS A VC,,kV", "Ia Uc"),
        ("Ia Mag,A,A|Ib,,A|Ib Angle,,deg|Idiff A,A,A|Fa,A,Hz|Pa,A,kW|Ua RMS,A,V", "- - - - - - -"),
    ],
)
def test_roles_come_from_phase_unit_and_name(numbered, channels, wanted):
    assert " ".join(role or "-" for role in roles(numbered(channels))) == wanted


@pytest.mark.parametrize(
    ("channels", "wanted"),
    [
        ("Ic|Ua|Ib|Uc|Ia|Ub", [[1, 5, 3, 4, 2, 0]]),
        ("Ua|Ub|Uc", [[0, 1, 2, -1, -1, -1]]),
        ("Ia|Ib|Ic|U0", [[-1, -1, -1, 0, 1, 2]]),
        ("Ua|Uc|Ia|Ib|Ic", [[0, -1, 1, 2, 3, 4]]),
        ("Uab|Ubc|Uca|Ua|Ub|Uc", [[3, 4, 5, -1, -1, -1]]),
        ("Ia1|Ia2|Ib1|Ib2|Ic1|Ic2", [[-1, -1, -1, 0, 2, 4], [-1, -1, -1, 1, 3, 5]]),
        ("Ua|Ub|Uc|Ia|Ib|Ic|Ua|Ub|Uc|Ia|Ib|Ic", [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11]]),
        ("Ia|Ib|Ic|Ua|Ub|Uc|Ia|Ib|Ic|Ua|Ub|Uc", [[3, 4, 5, 0, 1, 2], [9, 10, 11, 6, 7, 8]]),
        (
            "East Ua|East Ub|East Uc|North Ua|North Ub|North Uc|North 7 Ia|North 7 Ib|North 7 Ic",
            [[3, 4, 5, 6, 7, 8], [0, 1, 2, -1, -1, -1]],
        ),
    ],
)
def test_each_circuit_gets_its_own_channels(numbered, channels, wanted):
    found = waveforms(numbered(channels))
    assert [np.nan_to_num(each.samples[:, 0], nan=-1).tolist() for each in found] == wanted


def test_without_a_three_phase_set_the_error_lists_the_channels(numbered):
    with pytest.raises(InputError, match=r"no three-phase set .*\(Ua, Ia\)"):
        waveforms(numbered("Ua|Ia"))


def test_overrides_give_and_take_roles_in_any_letter_case(numbered):
    recording = numbered("Ia|Ib|Ic|red|Green|blue")
    overrides = {"RED": "Uc", "green": "ub", "Blue": "Ua", "ia": "none", "ib": "none"}
    assert roles(recording, overrides) == [None, None, "Ic", "Uc", "Ub", "Ua"]
    assert_array_equal(waveforms(recording, overrides)[0].samples[:, 0], [5, 4, 3, *[np.nan] * 3])
    with pytest.raises(InputError, match="unknown role 'Ux'"):
        waveforms(recording, {"red": "Ux"})


def test_overriding_two_channels_swaps_them_within_their_set(numbered):
    [waveform] = waveforms(numbered("F1 Ia|F1 Ib|F1 Ic"), {"f1 ia": "Ib", "f1 ib": "Ia"})
    assert waveform.samples[3:, 0].tolist() == [1, 0, 2]


@pytest.mark.parametrize(("zero_name", "times"), [("3U0", 3), ("U0", 1), ("Vo", 3)])
def test_line_voltages_and_u0_give_back_an_earth_fault(pair, sines, zero_name, times):
    healthy = sines(TIMES_S, peak=5000)
    a, b, c = faulted = healthy - healthy[0]
    channels = ["Uab,,,V", "Ucb,,,V", f"{zero_name},,,V"]
    recording = read_pair(*pair([a - b, c - b, -times * healthy[0]], channels=channels, scaling=UNSCALED))
    assert_allclose(waveforms(recording)[0].samples[:3], faulted, atol=2)


def test_two_current_transformers_give_the_third_phase(pair, sines):
    a, _, c = currents = sines(TIMES_S)
    recording = read_pair(*pair([a, c], channels=["Ia,,,A", "Ic,,,A"], scaling=UNSCALED))
    assert_allclose(waveforms(recording)[0].samples[3:], currents, atol=2)


def test_the_residual_current_is_brought_to_the_phases_ratio(pair, sines):
    a, _, c = currents = sines(TIMES_S, peak=1000) * [[1], [2], [1]]
    channels = ["Ia,,,A", "Ic,,,A", "3I0,,,A"]
    scaling = [f"1,0,0,-32767,32767,{primary},1,S" for primary in (500, 500, 50)]
    recording = read_pair(*pair([a, c, currents.sum(axis=0) * 10], channels=channels, scaling=scaling))
    assert_allclose(waveforms(recording)[0].samples[3:], currents, atol=2)


@pytest.mark.parametrize("ends", [(200, 300), (200, 100)])
def test_several_rates_accumulate_time_and_are_made_even(pair, sines, ends):
    times_s = np.concatenate([np.arange(200) / 4000, 199 / 4000 + np.arange(1, 101) / 2000])
    rates = ["2", f"4000,{ends[0]}", f"2000,{ends[1]}"]
    [waveform] = waveforms(read_pair(*pair(sines(times_s), rates=rates, scaling=UNSCALED)))
    assert waveform.rate_hz == 4000
    assert_allclose(waveform.samples[:3], sines(np.arange(400) / 4000), atol=40)


@pytest.mark.parametrize("encoding", ["ASCII", "BINARY"])
@pytest.mark.parametrize("rates", [["0", "0,100"], ["1", "0,100"], ["0"]])
def test_without_a_rate_time_comes_from_timestamps_even_if_they_wrap(pair, expected, encoding, rates):
    stamps = np.arange(100) * 250 % 20_000
    [waveform] = waveforms(read_pair(*pair(rates=rates, stamps=stamps, ending=["4"], encoding=encoding)))
    assert waveform.rate_hz == 1000
    assert_allclose(waveform.samples[:3], expected, atol=0.01)


def test_nine_digit_clocks_mean_timestamps_in_nanoseconds(pair):
    clock = "03/02/2024,10:00:00.000000000"
    recording = read_pair(*pair(rates=["0", "0,100"], stamps=np.arange(100) * 10**6, start=clock))
    assert waveforms(recording)[0].rate_hz == 1000


def test_a_slow_segment_is_cut_off_and_noted(pair, expected):
    recording = read_pair(*pair(rates=["2", "1000,60", "50,100"]))
    assert_allclose(waveforms(recording)[0].samples[:3], expected[:, :60], atol=0.01)
    assert recording.notes[0].startswith("only samples 1 to 60 are judged")


def test_of_two_fast_stretches_the_one_with_the_trigger_is_judged(pair, expected):
    rates = ["3", "1000,45", "10,55", "1000,100"]
    recording = read_pair(*pair(rates=rates, trigger="03/02/2024,10:00:01.060000"))
    assert_allclose(waveforms(recording)[0].samples[:3], expected[:, 54:], atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rates": ["1", "200,100"]}, "too slowly"),
        ({"rates": ["2", "200,50", "50,100"]}, "too slowly"),
        ({"rates": ["0", "0,100"], "stamps": [0] * 100}, "neither a sampling rate nor usable timestamps"),
    ],
)
def test_data_that_holds_no_waveform_says_so(pair, options, cause):
    with pytest.raises(InputError, match=cause):
        waveforms(read_pair(*pair(**options)))
