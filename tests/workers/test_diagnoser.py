import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridsieve.formats.pd import Pattern, pattern_bytes
from gridsieve.simulation.discharges import simulate_pattern
from gridsieve.streams.feeds import load_models
from gridsieve.streams.results import Result
from gridsieve.workers.diagnoser import Diagnoser
from gridsieve.workers.diagnoses import Measurement
from tests.transformers import ARCING, GRID, HEALTHY, sample, unrevised

MODELS = load_models(None)
COUNTS = simulate_pattern("internal", 1)
BARE = pattern_bytes(Pattern(COUNTS))


def diagnoser(stored=None):
    return Diagnoser(*MODELS, GRID, stored or {})


def test_a_sample_that_comes_late_revises_the_rates_of_those_after_it():
    worker = diagnoser()
    [first] = worker.step([sample("2026-06-01", HEALTHY | {"H2": 39}, " main 1")]).diagnoses
    assert (first.transformer, first.time, first.rates_ppm_per_year) == ("Main 1", "2026-06-01", {})
    late = [sample("2026-01-01"), sample("2026-03-15", HEALTHY | {"H2": 24})]
    [revised] = [one for one in worker.step(late).diagnoses if one.id == first.id]
    assert (revised.revision, revised.rates_ppm_per_year["H2"]) == (2, pytest.approx(70, abs=1))
    assert worker.step(late).diagnoses == []


def test_a_diagnosis_says_so_if_its_matrix_was_read_on_a_guess():
    turned = "\n".join(",".join(f"{count:.0f}" for count in row) for row in COUNTS.T).encode()
    plain, guessed = (
        diagnoser()
        .step([Measurement("T1/2026-06-01.csv", BARE), Measurement("T2/2026-06-01.csv", turned)])
        .diagnoses
    )
    assert guessed.summary == plain.summary[:-1] + "; its file's axes had to be guessed."


def test_each_bad_input_is_refused_with_its_cause_and_the_rest_are_diagnosed():
    bad = {
        "CH4": sample("2026-06-01", {"H2": 1}),
        "C2H2": sample("2026-06-01", HEALTHY | {"C2H2": -1}),
        "no transformer: state": Measurement("2026-06-01.csv", BARE),
        "names no transformer": sample("2026-06-01", transformer=" "),
        "not ISO 8601": sample("June"),
        "no time": Measurement("T9/x.csv", BARE),
        "two ways": Measurement("T9/01-02-2026.csv", BARE),
        "no such time": Measurement("T9/2026-02-30.csv", BARE),
        "empty": Measurement("T9/2026-06-01.csv", b""),
    }
    output = diagnoser().step([*bad.values(), sample("2026-06-01T10:00+08:00", ARCING, "unlisted")])
    assert [cause for place, cause in enumerate(bad) if cause not in output.refusals[place]] == []
    [good] = output.diagnoses
    assert (good.transformer, good.time, good.dangerous) == ("unlisted", "2026-06-01T02:00:00.000", True)


@pytest.mark.parametrize(
    ("source", "stated", "transformer", "time"),
    [
        ("main 1/2026-06-01_0930.csv", (), "Main 1", "2026-06-01T09:30:00.000"),
        ("Main 1/uhf/2026/06/01/run7.csv", (), "Main 1", "2026-06-01"),
        ("Main 1/2026-06-01/2026-06-01T09-30-15.csv", (), "Main 1", "2026-06-01T09:30:15.000"),
        ("survey/MAIN 1_20260601093015_uhf.csv", (), "Main 1", "2026-06-01T09:30:15.000"),
        ("South/T2/2026年6月1日.csv", (), "South/T2", "2026-06-01"),
        ("T2/1.6.2026.csv", (), "T2", "2026-06-01"),
        ("T9_20260601.csv", (), "T9", "2026-06-01"),
        ("Main 1/2026-01-01.csv", ("North T2", "6/15/2026 2:05 PM"), "North/T2", "2026-06-15T14:05:00.000"),
    ],
)
def test_a_pd_file_is_placed_by_its_content_folder_or_name(source, stated, transformer, time):
    [found] = diagnoser().step([Measurement(source, pattern_bytes(Pattern(COUNTS, *stated)))]).diagnoses
    assert (found.transformer, found.time, found.kind) == (transformer, time, "pd")


INPUTS = [
    *(sample(f"2026-{month:02}-01", HEALTHY | {"H2": 9.0 * month}, source="b") for month in (1, 3, 6, 9)),
    sample("2026-06-01", HEALTHY | {"H2": 54}, "MAIN 1", source="a"),
    sample("2026-06-01", ARCING),
    sample("2026-02-01", transformer="T2", substation="South"),
    *(Measurement(name, BARE, "Main 1", "2026-06-01") for name in ("x.csv", "y.csv")),
]


@settings(max_examples=15)
@given(st.permutations(2 * INPUTS), st.integers(1, 5))
def test_order_repeats_and_restarts_change_nothing_but_the_revisions(inputs, size):
    stored, published = {}, []
    for at in range(0, len(inputs), size):
        worker = diagnoser(stored)
        published += worker.step(inputs[at : at + size]).diagnoses
        stored |= worker.take_changes()
    live, whole = (
        Result.of([], [], one).diagnoses for one in (published, diagnoser().step(INPUTS).diagnoses)
    )
    assert list(map(unrevised, live)) == list(map(unrevised, whole))
    assert len(whole) == 7
    assert len({(one.id, one.revision) for one in published}) == len(published)
