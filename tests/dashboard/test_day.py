"""The day's index, and the figures that are worked out from it."""

from base64 import b64decode

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from gridsieve.config.topology import Topology
from gridsieve.dashboard.day import Day
from gridsieve.dashboard.load import alarm_load, maintenance
from gridsieve.dashboard.table import VerdictTable, times_of
from gridsieve.dashboard.traces import traces
from gridsieve.dashboard.views import VIEWS
from gridsieve.workers.diagnoses import AnnotatedEvent
from gridsieve.workers.history import History
from gridsieve.workers.messages import OUTCOMES, Verdict, iso_time
from tests.scenes import NOON_S, Scene, clean, upload
from tests.transformers import diagnosis


def at(seconds):
    return iso_time(round((NOON_S + seconds) * 1e6))


def verdict(number, revision=1, outcome="junk", device="d", seconds=0):
    return Verdict(
        f"v{number}", revision, f"{number}.cff", outcome, f"why {revision}", None, device, "s", at(seconds)
    )


@given(st.lists(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)))), st.sets(st.integers(0, 8)))
def test_the_table_holds_each_verdicts_highest_revision_however_they_arrive(batches, forgotten):
    table, expected = VerdictTable(), {}
    for batch in batches:
        verdicts = [verdict(number, revision, OUTCOMES[revision], f"d{number}") for number, revision in batch]
        table.upsert(verdicts)
        for one in verdicts:
            expected[one.id] = max(expected.get(one.id, one), one, key=lambda found: found.revision)
    table.keep_only(np.array([int(key[1:]) not in forgotten for key in table.ids], bool))
    expected = {key: one for key, one in expected.items() if int(key[1:]) not in forgotten}
    assert {one.id: one for one in table.verdicts(table.search(OUTCOMES))} == expected
    assert len(table.search(OUTCOMES, text="WHY D3 .cff")) == ("v3" in expected)
    assert len(table.origins.values) == len(expected)


def test_the_table_gives_back_a_real_day_unchanged(replayed):
    table = VerdictTable()
    odd = [replace(verdict(1), time=None, stored_at=(3, 2**40)), replace(verdict(2), time="soon")]
    table.upsert([*replayed[0].verdicts, *odd])
    assert table.verdicts(np.arange(len(table))) == [
        *replayed[0].verdicts,
        odd[0],
        replace(odd[1], time=None),
    ]


def test_load_counts_floods_above_ten_and_leaves_out_wild_clocks():
    recordings = [at(1)] * 10 + [at(601)] * 11 + [at(3599)] * 3 + [at(-4e7), None] + ["1970-01-01T00:00"] * 9
    load = alarm_load(times_of(recordings), times_of([at(1), at(601), at(700)]))
    assert load["before"] == {
        "alarms": 24,
        "untimed": 11,
        "mean": 4,
        "peak": 11,
        "flood_periods": 1,
        "bars": [10, 11, 0, 0, 0, 3],
    }
    assert (load["after"]["mean"], load["after"]["peak"], load["after"]["flood_periods"]) == (0.5, 2, 0)


def test_chatter_is_three_junk_recordings_of_one_device_within_a_minute():
    sent = {"chatters": [0, 30, 60, 500], "fails": [0, 40, 80, 120, 160], "once": [61]}
    table = VerdictTable()
    table.upsert(
        [verdict(f"{name}{one}", device=name, seconds=one) for name, times in sent.items() for one in times]
    )
    table.upsert([verdict(number, outcome="duplicate", device="sound") for number in range(9)])
    found = [(row["device"], row["junk"], row["chatter"]) for row in maintenance(table)["devices"]]
    assert found == [("fails", 5, 0), ("chatters", 4, 3), ("once", 1, 0)]


def test_an_annotator_that_is_behind_cannot_hide_a_rise_in_severity():
    [annotated] = clean([upload(Scene().earth())]).events
    annotated = replace(AnnotatedEvent.of(annotated), revision=7, severity="low", transformer="T1")
    worse = replace(annotated, revision=2, severity="critical")
    for steps in (
        [("add_annotated", annotated), ("add_event", worse)],
        [("add_event", worse), ("add_annotated", annotated)],
    ):
        day = Day(Topology())
        for step, event in [*steps, ("add_event", replace(annotated, revision=1))]:
            getattr(day, step)(event)
        [alarm] = day.changes_since(0)
        assert (alarm["severity"], alarm["transformer"]) == ("critical", "T1")
        assert day.changes_since(day.position) == []


def test_a_live_day_forgets_what_is_old_and_caps_its_recordings(replayed):
    day, event = Day(Topology()), next(one for one in replayed[0].events if one.dga.latest)
    for hour in range(50):
        day.table.upsert([verdict(f"{hour}-{one}", device=f"d{hour}") for one in range(10)], hour)
        reading = replace(event.dga, latest=replace(event.dga.latest, id=f"g{hour}"), follow_up=None)
        day.add_annotated(replace(event, id=f"e{hour}", dga=reading), hour)
        day.expire(hour - 4, most_recordings=30)
    assert [alarm["id"] for alarm in day.changes_since(0)] == [f"e{hour}" for hour in range(49, 44, -1)]
    assert (len(day.table), len(day.table.origins.values), day.oldest_position) == (30, 3, 46)
    assert sum(one.kind == "dga" for one in day.diagnoses.values()) <= 6
    day.expire(99, 30)
    changed = [name for name, view in VIEWS.items() if view(day) != view(Day(Topology()))]
    assert changed == ["transformers"]


def test_thinning_keeps_a_one_sample_spike_and_a_gap():
    scene = Scene(cycles=400)
    scene.amps[1, 12_345], scene.amps[2, 30_000:31_000] = 50, np.nan
    recording = upload(scene).recording()
    drawn = traces(recording, {}, points=500)
    assert [panel["quantity"] for panel in drawn["panels"]] == [
        "voltage",
        "current",
        "residual_voltage",
        "residual_current",
    ]
    levels = [np.frombuffer(b64decode(trace["levels"]), "<u2") for trace in drawn["panels"][1]["traces"]]
    assert drawn["thinned"] and len(levels[1]) == drawn["count"] <= 500
    assert (
        drawn["panels"][1]["high"] > 4990
        and abs(levels[1].argmax() / drawn["count"] - 12_345 / 51_200) < 0.005
    )
    assert (levels[2] == 65_535).any() and not (levels[1] == 65_535).any()
    close = traces(recording, {}, points=500, window_ms=(1920, 1940))
    assert not close["thinned"] and close["times_ms"][0] <= 1920 < 1940 <= close["times_ms"][1] < 1941


def test_of_two_samples_of_one_date_the_page_and_the_alarms_take_the_dangerous_one():
    for arcing_id in "az":
        day, history = Day(Topology([])), History({})
        arcing = diagnosis("2026-06-18", id=arcing_id, label="D1", dangerous=True)
        for one in (arcing, diagnosis("2026-06-18", id="m"), diagnosis("2026-06-18T09:00:00.000")):
            day.add_diagnosis(one)
            history.put(one, 0)
        day.add_diagnosis(diagnosis("soon"))
        assert day.latest_diagnoses() == [arcing] == [history.of("dga", "Main 1")[-1].diagnosis]
