import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridsieve.errors import InputError
from gridsieve.formats.pd import Pattern, find_pattern_files, load_pattern, pattern_bytes, read_pattern
from gridsieve.models.pd.model import PdModel
from gridsieve.simulation.discharges import NOISE, TYPES, simulate_pattern, simulate_pulses

MATRIX = simulate_pattern("surface", 1)
PHASES, SIZES = simulate_pulses("surface", np.random.default_rng(1))
DEGREES, SIZES = (PHASES * 360).round(1), (SIZES * 900).round(2) + 1
AXIS = (np.arange(64) * 5.625).tolist()


def table(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pulses(header, *columns, separator=","):
    return header + table(zip(*columns, strict=True), separator)


def read(text, name="a.csv", **options):
    return read_pattern(text.encode() if isinstance(text, str) else text, name, **options)


def prps(kind, seed):
    """The largest pulse in each of 64 phase windows of 50 cycles."""
    rng = np.random.default_rng(seed)
    phases, sizes = simulate_pulses(kind, rng)
    matrix = np.zeros((50, 64))
    np.maximum.at(matrix, (rng.integers(50, size=len(sizes)), (phases * 64).astype(int)), sizes * 100)
    return np.maximum(matrix, seed % 2 * rng.uniform(1, 3, matrix.shape)).round(2)


ROWS = MATRIX.astype(int).tolist()
MATRIX_FORMS = {
    "plain": table(ROWS),
    "trailing separators and empty rows": table([*row, ""] for row in ROWS).replace("\n", "\r\n")
    + "\r\n,,\r\n",
    "spaces": table(ROWS, "  "),
    "titles": "Site report\nfrequency,50,voltage,10\n\n" + table(ROWS),
    "UTF-16 with tabs": table(ROWS, "\t").encode("utf-16"),
    "GBK": ("局部放电图谱，某变电站一号主变压器\n" + table(ROWS)).encode("gbk"),
    "empty cells for zeros": table(
        [["pC", *AXIS], *([k, *(n or "" for n in row)] for k, row in enumerate(ROWS))]
    ),
    "axes, highest first": table([["pC", *AXIS], *([500 - 2 * k, *row] for k, row in enumerate(ROWS[::-1]))]),
    "phase down the side": table([["phase", *range(128)], *zip(AXIS, *ROWS, strict=True)]),
    "only the phase labelled, down the side": table(zip(AXIS, *ROWS, strict=True)),
    "decimal commas": table(MATRIX, ";").replace(".", ","),
}


@pytest.mark.parametrize("form", MATRIX_FORMS)
def test_a_count_matrix_reads_the_same_however_it_is_saved(form):
    pattern = read(MATRIX_FORMS[form])
    assert pattern.layout == "prpd"
    np.testing.assert_array_equal(pattern.counts, MATRIX)


PULSE_FORMS = {
    "no header": pulses("", DEGREES, SIZES),
    "other order, with times": pulses("Time,Q (pC),Phase [°]\n", ["10:00:01"] * len(SIZES), SIZES, DEGREES),
    "Chinese": pulses("相位(°),放电量(pC)\n", DEGREES, SIZES),
    "a row of units": pulses("phase,amplitude\nrad,nC\n", np.radians(DEGREES), SIZES / 1000),
    "coulombs with polarity": pulses("phase,charge\n", DEGREES, SIZES * np.sign(180.01 - DEGREES) * 1e-12),
    "decibels": pulses("phase,amplitude (dBm)\n", DEGREES, 20 * np.log10(SIZES) - 90),
    "decibels, unstated": pulses("phase,amplitude\n", DEGREES, 20 * np.log10(SIZES) - 90),
    "one polarity": pulses("phase,amplitude (mV)\n", DEGREES, -SIZES / 16),
    "stated bins": pulses(
        "Phase bins: 128\nphase,amplitude\n", (DEGREES % 360 / 360 * 128 + 1e-9) // 1, SIZES
    ),
    "from -180 degrees": pulses("phi,q\n", (DEGREES + 180) % 360 - 180, SIZES),
    "decimal commas": pulses("phase;amplitude\n", DEGREES, SIZES, separator=";").replace(".", ","),
}


@pytest.mark.parametrize("form", PULSE_FORMS)
def test_a_pulse_list_reads_the_same_in_any_unit_and_spelling(form):
    counts = read(PULSE_FORMS[form]).counts
    assert counts.sum() == len(SIZES)
    np.testing.assert_array_equal(counts, read(pulses("phase,amplitude\n", DEGREES, SIZES)).counts)


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Transformer", "T7"], *ROWS]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    pattern = load_pattern(tmp_path / "a.xlsx")
    assert pattern.transformer == "T7"
    np.testing.assert_array_equal(pattern.counts, MATRIX)


@given(st.sampled_from(TYPES), st.integers(0, 999))
def test_prps_and_prpd_matrices_are_told_apart_by_their_content(kind, seed):
    matrix = prps(kind, seed)
    pattern = read(table(matrix))
    assert (pattern.layout, pattern.counts.sum()) == ("prps", np.count_nonzero(matrix))
    for counts in (simulate_pattern(kind, seed), simulate_pattern(NOISE, seed)):
        assert read(table(counts.astype(int))).layout == "prpd"


def test_each_layout_of_one_defect_gets_its_label():
    phases, sizes = simulate_pulses("floating", np.random.default_rng(3))
    in_dbm = 20 * np.log10(prps("floating", 3)) - 90
    files = [pulses("phase,amplitude\n", phases * 360, sizes), table(prps("floating", 3)), table(in_dbm)]
    assert {found.label for found in PdModel.load().diagnose([read(f).counts for f in files])} == {"floating"}


def test_the_name_or_an_option_settles_the_layout():
    assert read(table(ROWS), "run_PRPS.csv").layout == "prps"
    assert read(table(ROWS), "run_PRPS.csv", layout="prpd").layout == "prpd"


@pytest.mark.parametrize(
    "above",
    [
        "Transformer,T 7\nTime,2024-05-01 10:00\n",
        "# transformer: T 7\n# time: 2024-05-01 10:00\n",
        "Asset ID:,T 7\nTime,10:00\nDate,2024-05-01\n",
        "变压器：T 7\n检测时间：2024-05-01 10:00\n",
    ],
)
def test_rows_above_the_table_state_the_transformer_and_time(above):
    for body in (table(ROWS), pulses("time,phase,amplitude\n", range(len(SIZES)), DEGREES, SIZES)):
        pattern = read(above + body)
        assert (pattern.transformer, pattern.time) == ("T 7", "2024-05-01 10:00")


@pytest.mark.parametrize("transformer", [None, "T1", '=North, "2"; 5', "主变1", "PRPS bay"])
def test_what_is_written_is_read_back(transformer):
    pattern = read(pattern_bytes(Pattern(MATRIX, transformer, "2024-05-01T10:00:00+00:00")), "prps.csv")
    assert (pattern.transformer, pattern.time) == (transformer, "2024-05-01T10:00:00+00:00")
    np.testing.assert_array_equal(pattern.counts, MATRIX)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("some notes\n", "not a PD pattern"),
        ("H2,CH4,C2H2\n1,2,3\n", "the header has: H2, CH4, C2H2"),
        ("phase,amplitude\n10,n/a\n20,3\n", "row 2: a number is missing"),
        ("phase,amplitude\n10,1\n20,nan\n", "row 3: the amplitude 'nan'"),
        ("phase,amplitude\n10,1\n2000,3\n", "row 3: the phase is not in degrees"),
        (pulses("phase,amplitude\n", np.radians(DEGREES), SIZES), r"phase \(rad\)"),
        (table(ROWS)[:-40], "row 128: 4. numbers"),
        (table([["#DIV/0!", *ROWS[0][1:]], *ROWS[1:]]), "row 1: '#DIV/0!' is not a number"),
        (pulses("phase,amplitude\n", DEGREES, -SIZES / SIZES.max() * 80), "as dBm or as a polarity"),
        (pulses("phase,amplitude\n", DEGREES // 8 + 3, SIZES), "may be bins"),
        (table(prps("corona", 1).T), "phases seem to run down the rows"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.filterwarnings("error")
@given(st.data())
def test_a_damaged_file_is_diagnosed_or_refused_and_never_crashes(data):
    text = data.draw(
        st.sampled_from([table(ROWS[:8]), PULSE_FORMS["Chinese"][:300], table(prps("corona", 1)[:5])])
    )
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        junk = data.draw(st.sampled_from([*',;\t\n"-. \0x', "1e308", "1e-320", "\n\n5\n"]))
        text = text[:start] + junk + text[start + data.draw(st.integers(0, 200)) :]
    try:
        counts = read(text).counts
    except InputError:
        return
    assert np.isfinite(PdModel.load().diagnose([counts])[0].score)


def test_folders_are_searched_in_order_of_name_without_hidden_files(tmp_path):
    for name in ("b/2.CSV", "b/1.txt", "a.xlsx", ".hidden/3.csv", "b/~$a.xlsx", "photo.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_pattern_files([tmp_path / "photo.png", tmp_path])
    assert [path.name for path in found] == ["photo.png", "a.xlsx", "1.txt", "2.CSV"]


def test_two_untitled_columns_are_refused_if_the_second_looks_more_like_the_phase():
    with pytest.raises(InputError, match="either column may be the phase"):
        read(pulses("", SIZES / SIZES.max() * 80, DEGREES))


def test_decibels_may_be_stated_above_a_pulse_list():
    stated = read(pulses("unit: dBm\nphase,amplitude\n", DEGREES, 20 * np.log10(SIZES) - 90))
    np.testing.assert_array_equal(stated.counts, read(PULSE_FORMS["decibels"]).counts)


def test_an_amplifiers_gain_does_not_make_the_amplitudes_decibels():
    matrix = table(prps("floating", 3))
    np.testing.assert_array_equal(read(f"Gain: 40 dB\n{matrix}").counts, read(matrix).counts)


@pytest.mark.parametrize("bins, first", [(64, 0), (100, 1), (256, 0), (512, 1)])
def test_phases_that_fill_a_usual_number_of_bins_span_the_cycle(bins, first):
    numbers = np.arange(3 * bins) % bins + first
    counts = read(pulses("phase,amplitude\n", numbers, numbers % 7 + 1)).counts
    assert counts.sum(axis=0).tolist() == [3] * bins


def test_a_noise_floor_down_the_left_shows_a_matrix_on_its_side():
    counts = np.vstack([np.random.default_rng(0).poisson(8, (4, 64)), MATRIX])
    np.testing.assert_array_equal(read(table(counts.T)).counts, counts)


def floorless(kind, seed):
    phases, sizes = simulate_pulses(kind, np.random.default_rng(seed))
    return np.histogram2d(sizes, phases, (64, 64), [(0, 1.2 * sizes.max()), (0, 1)])[0].astype(int)


@pytest.mark.parametrize("kind", [*TYPES, NOISE])
def test_a_matrix_without_labels_is_read_as_it_stands_and_never_transposed_in_silence(kind):
    matrices = [simulate_pattern(kind, seed).astype(int) for seed in range(4)]
    for counts in matrices + [floorless(kind, seed) for seed in range(4) if kind != NOISE]:
        upright, transposed = read(table(counts)), read(table(counts.T))
        np.testing.assert_array_equal(upright.counts, counts)
        assert "transposed" in transposed.warning
        assert kind == "corona" or upright.warning is None


@pytest.mark.parametrize("kind", ["floating", "internal", "surface"])
def test_discharge_in_both_half_cycles_shows_a_matrix_on_its_side(kind):
    np.testing.assert_array_equal(read(table(floorless(kind, 0).T)).counts, floorless(kind, 0))


def test_a_row_above_settles_which_way_a_lone_cluster_lies():
    counts = np.pad(np.arange(1, 25).reshape(4, 6) ** 2, ((8, 20), (30, 12)))
    assert "nothing shows" in read(table(counts)).warning
    for text in ("rows: amplitude\n" + table(counts), "Rows,Phase\n" + table(counts.T)):
        assert read(text).warning is None
        np.testing.assert_array_equal(read(text).counts, counts)
