import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridsieve.config.settings import DiagnosisSettings
from gridsieve.streams.results import Result
from gridsieve.workers.annotator import Annotator
from gridsieve.workers.diagnoses import DAY_US, Reading
from gridsieve.workers.transformers import Transformers
from tests.transformers import ARCING, GRID, HEALTHY, diagnosis, event, unrevised


def annotator(stored=None):
    return Annotator(DiagnosisSettings(), GRID, stored or {})


def save(worker, stored):
    return {key: value for key, value in (stored | worker.take_changes()).items() if value is not None}


@pytest.mark.parametrize(
    ("taken", "clock_unset", "state", "follows", "doubted"),
    [
        ("2025-06-01", False, "stale", False, False),
        ("2026-06-14", False, "current", False, False),
        ("2026-06-15T12:00:00.000", False, "current", False, False),
        ("2026-06-15T12:00:00.001", False, "missing", True, False),
        ("2026-06-15", False, "missing", True, True),
        ("2026-06-15T00:00:00", False, "missing", True, True),
        ("2026-06-29", False, "missing", True, False),
        ("2026-06-29T12:01:00", False, "missing", False, False),
        ("2026-06-15T11:00:00", True, "missing", True, True),
        ("2026-06-13", True, "current", False, False),
    ],
)
def test_only_what_was_surely_taken_before_the_fault_is_its_latest(
    taken, clock_unset, state, follows, doubted
):
    [annotated] = annotator().step([event(clock_unset=clock_unset)], [diagnosis(taken)])
    reading = annotated.dga
    assert (reading.state, bool(reading.latest), bool(reading.follow_up)) == (
        state,
        state != "missing",
        follows,
    )
    assert ("may have been taken before" in (reading.change or "")) == doubted
    assert annotated.pd == Reading()


def test_an_alarm_goes_at_once_and_a_late_sample_and_a_follow_up_each_revise_it():
    worker = annotator()
    [first] = worker.step([event()], [])
    assert (first.revision, first.transformer, first.dga.state) == (1, "Main 1", "missing")
    [second] = worker.step([], [diagnosis("2026-06-05", gases=HEALTHY, transformer=" MAIN  1")])
    assert (second.revision, second.dga.age_s) == (2, 10.5 * 86_400)
    assert worker.step([event()], [diagnosis("2026-01-01"), diagnosis("2026-06-16", transformer="T2")]) == []
    [third] = worker.step([], [diagnosis("2026-06-17", gases=ARCING, label="D2", dangerous=True)])
    assert (third.revision, third.dga.latest) == (3, second.dga.latest)
    assert third.dga.change.startswith("Normal → D2; now dangerous; C2H2 0 → 140 ppm, H2 10 → 320 ppm")
    assert worker.step([], [diagnosis("2026-06-18")]) == []


def test_a_merged_alarm_passes_through_after_its_successor_and_stays_merged():
    worker = annotator()
    worker.step([event()], [])
    both = worker.step([event(revision=2, status="merged", merged_into="other"), event(id="other")], [])
    assert [(one.id, one.merged_into) for one in both] == [("other", None), ("ev", "other")]
    assert [one.id for one in worker.step([event()], [diagnosis("2026-06-01")])] == ["other"]


@pytest.mark.parametrize(
    ("where", "transformer"),
    [
        ({"devices": ("a2",)}, "Main 1"),
        ({"devices": ("B1 ",), "bus": "II"}, "North/T2"),
        ({"devices": ("pole",), "bus": None, "station": "SOUTH"}, "South/T2"),
        ({"devices": ("pole",), "bus": None}, None),
    ],
)
def test_an_alarms_transformer_is_that_of_its_devices_or_bus_or_station(where, transformer):
    assert Transformers(GRID).of(event(**where)) == transformer


def test_a_name_that_two_substations_use_needs_its_substation():
    find = Transformers(GRID).find
    assert [find("t2"), find("Main 1", "South")] == [None, None]
    assert {find("T2", "south substation"), find("south/t2"), find("South T2")} == {"South/T2"}


def test_the_state_stays_bounded_and_keeps_what_is_still_needed():
    worker = annotator()
    worker.step([event()], [diagnosis("2026-06-01")])
    worker.step([], [diagnosis(f"{year}-01-01") for year in range(2030, 2130)])
    worker.expire(27 * DAY_US)
    stored = save(worker, {})
    assert len(stored) == 1 + 1 + 20
    worker = annotator(stored)
    [revised] = worker.step([], [diagnosis("2026-06-28")])
    assert (revised.revision, revised.dga.latest.time) == (2, "2026-06-01")
    worker.expire(29 * DAY_US)
    assert len(save(worker, stored)) == 20


MESSAGES = [
    event(),
    event("2026-06-14T23:00:00.000", revision=2),
    event("2026-06-20T08:00:00.000", id="later"),
    event(id="gone"),
    event(id="gone", revision=2, status="withdrawn"),
    *(diagnosis(f"2026-06-{day}") for day in (10, 14, 15, 17, 21)),
    diagnosis("2026-06-17", revision=2, label="T3", dangerous=True),
    diagnosis("2026-06-10", id="twin", label="T1"),
    diagnosis("2026-06-15T06:00:00.000", kind="pd", label="corona"),
]


def step(worker, messages):
    return worker.step(*([one for one in messages if hasattr(one, name)] for name in ("severity", "label")))


@given(st.permutations(2 * MESSAGES), st.integers(1, 5))
def test_order_repeats_and_restarts_change_nothing_but_the_revisions(messages, size):
    stored, published = {}, []
    for at in range(0, len(messages), size):
        worker = annotator(stored)
        published += step(worker, messages[at : at + size])
        stored = save(worker, stored)
    live, replayed = (Result.of(events, []).events for events in (published, step(annotator(), MESSAGES)))
    assert list(map(unrevised, live)) == list(map(unrevised, replayed))
    for key in ("ev", "later", "gone"):
        revisions = [one.revision for one in published if one.id == key]
        assert revisions == sorted(set(revisions))
