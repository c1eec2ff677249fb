import csv
from collections import Counter, defaultdict
from itertools import combinations, pairwise

import comtrade
import numpy as np
import pytest

from gridsieve.errors import InputError
from gridsieve.simulation.day import DayPlan, bus_recordings, simulate_day, write_day

SMALL = DayPlan(seed=5, faults=3, disturbances=1, junk=20, buses=2)


@pytest.fixture(scope="module")
def day():
    return simulate_day(DayPlan(seed=3, faults=48, disturbances=8, junk=600))


@pytest.fixture(scope="module")
def recordings(day):
    return list(day.recordings())


@pytest.fixture(scope="module")
def faults(recordings):
    events = defaultdict(list)
    for recording in recordings:
        if recording.label == "fault":
            events[recording.event].append(recording)
    return list(events.values())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_day_holds_what_was_planned(recordings, faults):
    assert len(faults) == 48
    assert len({one.event for one in recordings if one.label == "disturbance"}) == 8
    assert [one.event for one in recordings if one.label == "junk"] == [""] * 600


def test_names_are_unique_and_say_only_who_and_when(day, recordings):
    assert len({row.device for row in day.topology}) == len(day.topology)
    assert len({one.source for one in recordings}) == len(recordings)
    for one in recordings:
        device, *rest = one.source[:-4].removeprefix(one.station + "/").split("_")
        assert (device, [len(part) for part in rest]) == (one.device, [8, 6, 8])


def test_the_recordings_of_a_fault_agree_on_the_truth_and_with_the_topology(day, faults):
    rows = {row.device: row for row in day.topology}
    for event in faults:
        assert len({(one.kind, one.phases, one.persistence, one.section_after) for one in event}) == 1
        assert len({rows[one.device].bus for one in event}) == 1
        path, device = set(), event[0].section_after
        while device:
            path.add(device)
            device = rows[device].parent
        assert [one.on_path for one in event] == [one.device in path for one in event]
        assert len(event[0].phases) == {"phase_to_ground": 1, "three_phase": 3, "supply_lost": 3}.get(
            event[0].kind, 2
        )


def test_the_faulted_phase_of_a_solid_earth_fault_is_the_one_that_sags(recordings):
    checked = 0
    for one in recordings:
        lasting = (one.subtype, one.kind, one.persistence) == ("earth_solid", "phase_to_ground", "permanent")
        cycle, voltages = round(one.waveform.samples_per_cycle), one.waveform.samples[:3]
        if lasting and not one.flaw and np.isfinite(voltages).all():
            left = voltages[:, 4 * cycle : 5 * cycle].std(axis=1) / voltages[:, :cycle].std(axis=1)
            assert "ABC"[left.argmin()] == one.phases
            checked += 1
    assert checked >= 10


def test_the_day_has_the_hard_cases(recordings, faults):
    strikes = [sorted({one.occurred_us / 1e6 for one in event}) for event in faults]
    gaps_s = [later - earlier for times in strikes for earlier, later in pairwise(times)]
    assert len(gaps_s) >= 5
    assert 1.5 <= min(gaps_s) <= max(gaps_s) <= 180
    assert any(len({one.device for one in event}) == 1 for event in faults)
    assert any(len({one.subtype for one in event}) == 2 for event in faults)
    starts = [
        (event[0].event.rsplit("-", 1)[0], times[0]) for event, times in zip(faults, strikes, strict=True)
    ]
    pairs = [(a[0] == b[0], abs(a[1] - b[1])) for a, b in combinations(starts, 2)]
    assert any(not same_bus and gap_s < 0.05 for same_bus, gap_s in pairs)
    assert any(same_bus and gap_s < 300 for same_bus, gap_s in pairs)
    assert max(Counter((one.device, one.subtype) for one in recordings if not one.event).values()) >= 12
    assert np.mean([bool(one.flaw) for one in recordings if one.event]) == pytest.approx(0.05, abs=0.03)
    delays_s = [(one.received_us - one.occurred_us) / 1e6 for one in recordings]
    assert 0 < min(delays_s) < np.median(delays_s) < 5 < 3600 < max(delays_s)


def test_a_repeated_upload_has_the_same_bytes_and_comes_later(recordings):
    by_source = {one.source: one for one in recordings}
    repeats = [one for one in recordings if one.repeat_of]
    assert len(repeats) >= 10
    for repeat in repeats:
        first = by_source[repeat.repeat_of]
        assert list(repeat.files().values()) == list(first.files().values())
        assert repeat.received_us > first.received_us


def test_a_bus_can_be_simulated_alone(day, recordings):
    alone = list(bus_recordings(day.buses[-1]))
    assert [one.files() for one in alone] == [one.files() for one in recordings[-len(alone) :]]


def test_another_seed_is_another_network():
    assert simulate_day(DayPlan(seed=1)).topology != simulate_day(DayPlan(seed=2)).topology


def test_a_kind_of_junk_left_out_appears_neither_as_junk_nor_as_a_flaw():
    day = simulate_day(DayPlan(faults=4, disturbances=0, junk_kinds=("hum",)))
    assert {one.flaw if one.event else one.subtype for one in day.recordings()} == {"", "hum"}


def test_a_written_day_matches_its_labels_and_opens_in_another_reader(tmp_path):
    steps = []
    counts = write_day(SMALL, tmp_path, steps.append)
    with (tmp_path / "labels.csv").open() as file:
        labels = {row["file"]: row for row in csv.DictReader(file)}
    assert (counts.faults, counts.junk, counts.recordings) == (3, 20, len(labels))
    assert sum(steps) == len(labels) == len(list(tmp_path.rglob("*.cf[gf]")))
    assert (
        (tmp_path / "topology.csv")
        .read_text()
        .startswith("device,substation,bus,feeder,parent,transformer\n")
    )
    for one in simulate_day(SMALL).recordings():
        path = tmp_path / "recordings" / one.source
        assert path.stat().st_mtime_ns == one.received_us * 1000
        assert (labels[one.source]["label"], labels[one.source]["event"]) == (one.label, one.event)
        if one.label == "fault" and path.suffix == ".cfg" and np.isfinite(one.waveform.samples).all():
            read = comtrade.load(str(path))
            assert read.rec_dev_id == one.device
            np.testing.assert_allclose(read.analog, one.waveform.samples, atol=2)


def test_a_pool_of_processes_writes_the_same_files(tmp_path):
    write_day(SMALL, tmp_path / "one", workers=1)
    write_day(SMALL, tmp_path / "two", workers=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_an_interrupted_day_has_no_labels_and_is_not_written_over(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_day(SMALL, tmp_path, interrupt)
    assert [path.name for path in tmp_path.iterdir()] == ["recordings"]
    with pytest.raises(InputError, match="not an empty folder"):
        write_day(SMALL, tmp_path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"faults": -1}, "faults cannot be negative"),
        ({"buses": 0}, "at least one bus"),
        ({"junk_kinds": ("gremlins",)}, "gremlins"),
        ({"junk_kinds": ()}, "at least one kind"),
        ({"ascii_share": 2}, "between 0 and 1"),
    ],
)
def test_an_impossible_plan_is_refused_with_its_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        DayPlan(**settings)
