import random

import pytest
from msgspec.structs import replace

from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Topology
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.results import Result
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder, identify
from gridsieve.workers.memory import Memory
from tests.scenes import GRID, MODEL, YEAR_2099_S, Scene, clean, grouping, upload

BUS = ("a1", "a2", "b1", "b2")


def earth_fault(at_s=0, phase=0, feeder="a", devices=BUS, **shape):
    scenes = (Scene(seed).earth(phase, device[0] == feeder, **shape) for seed, device in enumerate(devices))
    return [upload(scene, device, at_s) for scene, device in zip(scenes, devices, strict=True)]


def steps(*batches):
    cleaner, encoder = Cleaner(CleanerSettings(), GRID), Encoder(MODEL, GRID, {})
    return [cleaner.step(encoder.step(batch)) for batch in batches]


def test_one_fault_heard_by_four_devices_is_one_alarm():
    result = clean(earth_fault(phase=2))
    [event] = result.events
    assert (event.kind, event.phases, event.severity, event.devices) == ("phase_to_ground", "C", "high", BUS)
    assert event.time == "2026-06-15T12:00:00.093"
    assert sorted(verdict.verdict for verdict in result.verdicts) == ["duplicate"] * 3 + ["representative"]


@pytest.mark.parametrize("topology", [GRID, Topology()])
def test_clocks_seven_seconds_apart_still_give_one_alarm(topology):
    assert len(clean(earth_fault(0, devices=("a1",)) + earth_fault(7, devices=("b1",)), topology).events) == 1


@pytest.mark.parametrize("topology", [GRID, Topology()])
@pytest.mark.parametrize("later_s", [3, 60, 280])
@pytest.mark.parametrize("other", [{"phase": 1}, {"feeder": "b"}])
def test_a_different_fault_on_the_same_bus_is_a_new_alarm(other, later_s, topology):
    first, second = earth_fault(), earth_fault(later_s, **other)
    expected = sorted(sorted(one.name for one in fault) for fault in (first, second))
    assert grouping(clean(first + second, topology)) == expected


def test_a_different_fault_that_one_device_hears_at_the_same_moment_is_not_swallowed():
    lone = upload(Scene().short(beyond=True), "b2", 0.1)
    assert len(clean([*earth_fault(devices=BUS[:3]), lone]).events) == 2


def test_the_same_waveform_on_two_buses_is_two_alarms():
    assert len(clean(earth_fault(devices=("a1", "c1"), feeder="z")).events) == 2


def test_a_restrike_revises_the_alarm_and_a_much_later_one_does_not():
    first, again, later = steps(earth_fault(cycles=0.5), earth_fault(200, cycles=0.5), earth_fault(900))
    assert [(event.id, event.strikes) for event in again.events] == [(first.events[0].id, 2)]
    assert again.events[0].revision > first.events[0].revision
    assert later.events[0].id != first.events[0].id


def test_a_fault_that_grows_worse_keeps_its_alarm_and_says_so():
    spread = [upload(Scene().short(0, device[0] == "a"), device, 30) for device in BUS]
    [before], [after] = (output.events for output in steps(earth_fault(cycles=0.5), spread))
    assert (before.severity, before.escalated) == ("low", False)
    assert (after.id, after.phases, after.severity, after.escalated) == (before.id, "AB", "critical", True)


def test_a_late_upload_that_bridges_two_alarms_merges_them():
    first, second, late = steps(earth_fault(0), earth_fault(500), earth_fault(250))
    assert [(event.id, event.status, event.merged_into) for event in late.events] == [
        (first.events[0].id, "active", None),
        (second.events[0].id, "merged", first.events[0].id),
    ]


def test_a_recording_given_twice_changes_nothing_and_a_renamed_copy_is_a_duplicate():
    [original] = earth_fault(devices=("a1",))
    _, again, renamed = steps([original], [original], [original._replace(name="copy.cfg")])
    assert (again.events, again.verdicts) == ([], [])
    assert [event.strikes for event in renamed.events] == [1]
    assert [verdict.reason for verdict in renamed.verdicts if verdict.verdict == "duplicate"] == [
        "the same recording, uploaded again"
    ]


@pytest.mark.parametrize("clock_s", [5000, YEAR_2099_S])
def test_an_unset_clock_joins_the_strike_that_it_arrived_with_and_no_other(clock_s):
    with_it = upload(Scene().earth(), "b2", 1, clock_s=clock_s)
    hours_later = upload(Scene().earth(), "b2", 9000, clock_s=clock_s + 8999)
    joined, alone = clean([*earth_fault(devices=BUS[:3]), with_it, hours_later]).events
    assert (joined.devices, joined.clock_unset) == (BUS, False)
    assert (alone.time, alone.clock_unset) == ("2026-06-15T14:30:02.000", True)


def test_a_stopped_clock_does_not_make_two_faults_one():
    uploads = [upload(Scene(seed).earth(), "a1", seed, clock_s=0) for seed in (1, 2)]
    assert len(clean(uploads).events) == 2


def test_a_fleet_with_one_nameplate_is_told_apart_by_folder():
    uploads = [
        upload(Scene(seed).earth(), "X-100", 60 * seed, station="X-100", name=f"{folder}/1.cfg")
        for seed, folder in enumerate(["pole-7", "pole-9"])
    ]
    assert [event.devices for event in clean(uploads, Topology()).events] == [
        ("pole-7/X-100",),
        ("pole-9/X-100",),
    ]


@pytest.mark.parametrize(
    ("source", "nameplate", "device", "bus"),
    [
        ("A2/2026-06-15/x.cfg", "X-100", "a2", "I"),
        ("x.cfg", "c1", "c1", "II"),
        ("north/2026-06-15/x.cfg", "new", "new", None),
        ("pole-7/x.cfg", "X-100", "pole-7/X-100", None),
    ],
)
def test_the_folder_then_the_header_names_the_device(source, nameplate, device, bus):
    origin = identify(GRID, source, "north", nameplate)
    assert (origin.device, origin.bus) == (device, bus)


@pytest.mark.parametrize("seed", range(3))
def test_order_batching_and_repeats_do_not_change_the_final_result(day, seed):
    topology, rng = Topology.load(day / "topology.csv"), random.Random(seed)
    features = Encoder(MODEL, topology, {}).step(read_sources(find_sources([day / "recordings"])))
    whole = Cleaner(CleanerSettings(), topology).step(features)
    features += rng.sample(features, 200)
    rng.shuffle(features)
    cleaner, size = Cleaner(CleanerSettings(), topology), 10**seed
    outputs = [cleaner.step(features[at : at + size]) for at in range(0, len(features), size)]

    def settled(outputs):
        result = Result.of(
            [e for one in outputs for e in one.events], [v for one in outputs for v in one.verdicts]
        )
        events = sorted(repr(replace(event, id="", revision=0)) for event in result.events)
        return events, grouping(result), [(one.source, one.verdict, one.reason) for one in result.verdicts]

    assert settled(outputs) == settled([whole])


def encoded(uploads):
    return Encoder(MODEL, GRID, {}).step(uploads)


def test_the_first_recording_of_a_restrike_waits_for_its_neighbours():
    cleaner = Cleaner(CleanerSettings(), GRID, hold_s=10)
    [first] = cleaner.step(encoded(earth_fault()), 0).events
    *others, bystander = encoded(earth_fault(60))
    assert cleaner.step([bystander], 60_000_000).events == []
    assert [(event.id, event.recordings) for event in cleaner.step(others, 62_000_000).events] == [
        (first.id, 8)
    ]


def test_an_alarm_that_was_held_back_is_raised_when_none_come_even_after_a_restart():
    cleaner = Cleaner(CleanerSettings(), GRID, hold_s=10)
    [first] = cleaner.step(encoded(earth_fault()), 0).events
    cleaner.step(encoded(earth_fault(60))[-1:], 60_000_000)
    heir = Cleaner(CleanerSettings(), GRID, Memory.restore(cleaner.memory.take_changes()), hold_s=10)
    assert (heir.is_due(69_000_000), heir.is_due(70_000_000)) == (False, True)
    assert [(event.id != first.id, event.devices) for event in heir.step([], 70_000_000).events] == [
        (True, ("b2",))
    ]


@pytest.mark.parametrize("scene", [Scene().earth(1), Scene().short(0)])
def test_a_different_or_a_worse_fault_is_never_held_back(scene):
    cleaner = Cleaner(CleanerSettings(), GRID, hold_s=10)
    cleaner.step(encoded(earth_fault()), 0)
    assert len(cleaner.step(encoded([upload(scene, "b2", 60)]), 60_000_000).events) == 1


def test_an_upload_a_day_late_joins_its_event_and_then_all_is_forgotten():
    hour_us, cleaner = 3_600_000_000, Cleaner(CleanerSettings(), GRID)
    *prompt, late = encoded(earth_fault())
    [first] = cleaner.step(prompt, 0).events
    cleaner.expire(-hour_us)
    assert [(event.id, event.recordings) for event in cleaner.step([late], 24 * hour_us).events] == [
        (first.id, 4)
    ]
    cleaner.expire(hour_us)
    assert None not in cleaner.memory.take_changes().values()
    cleaner.expire(25 * hour_us)
    assert list(cleaner.memory.take_changes().values()) == [None] * 5


def test_a_phase_that_dies_is_a_failed_sensor_alone_and_a_fault_with_neighbours():
    scenes = [Scene(seed) for seed in range(2)]
    for scene in scenes:
        scene.volts[0, 520:] = scene.amps[0, 520:] = 0
    uploads = [upload(scene, device) for scene, device in zip(scenes, BUS, strict=False)]
    assert clean(uploads[:1]).events == []
    assert [event.devices for event in clean(uploads).events] == [("a1", "a2")]


@pytest.mark.parametrize(
    ("neighbour", "phase", "alarms"), [("a2", 0, 1), ("a2", 1, 0), ("b2", 0, 0), ("c1", 0, 0)]
)
def test_what_looks_like_a_wrong_gain_is_a_fault_if_it_flows_along_the_line(neighbour, phase, alarms):
    first, second = Scene(1).leak(lag=0.3), Scene(2).leak(phase, lag=0.3)
    events = clean([upload(first, "a1"), upload(second, neighbour, 7)]).events
    assert [(one.kind, one.phases, one.section.feeder) for one in events] == alarms * [
        ("phase_to_ground", "A", "a")
    ]


@pytest.mark.parametrize("scene", [lambda seed: Scene(seed).leak(), lambda seed: Scene(seed).broken(0.6)])
def test_like_faults_on_two_feeders_seconds_apart_are_two_alarms(scene):
    moments_s = {"a1": 0, "a2": 0, "b1": 3, "b2": 3}
    result = clean([upload(scene(seed), *heard) for seed, heard in enumerate(moments_s.items())])
    assert [(one.devices, one.section.after) for one in result.events] == [
        (("a1", "a2"), "a2"),
        (("b1", "b2"), "b2"),
    ]


@pytest.mark.parametrize("topology", [GRID, Topology()])
@pytest.mark.parametrize("witnesses", [["b2"], ["a1", "b1", "b2"]])
@pytest.mark.parametrize("other", [Scene(2).earth(1), Scene(2).leak(1, answer=0.04)])
@pytest.mark.parametrize("scene", [Scene(1).leak(answer=0.04), Scene(1).broken(0.6)])
def test_a_leak_or_a_break_is_not_swallowed_by_an_unlike_fault_seconds_later(
    scene, other, witnesses, topology
):
    uploads = [upload(scene, "a2"), *(upload(other, device, 3) for device in witnesses)]
    assert ["a2-0.0.cfg"] in grouping(clean(uploads, topology))


def test_a_broken_conductor_lies_between_the_last_device_that_has_its_voltage_and_the_next():
    [event] = clean([upload(Scene(1).broken(0.5), "a1"), upload(Scene(2).broken(past=True), "a2")]).events
    assert (event.kind, event.severity) == ("unknown", "high")
    assert (event.section.after, event.section.before) == ("a1", ("a2",))


def test_an_outage_after_a_slight_fault_is_critical():
    dead = Scene()
    dead.volts[:, 520:] = dead.amps[:, 520:] = 0
    events = clean([*earth_fault(devices=("a1",), cycles=0.5), upload(dead, "a1", 120)]).events
    assert [(event.kind, event.severity) for event in events] == [
        ("phase_to_ground", "low"),
        ("supply_lost", "critical"),
    ]


def test_a_fault_that_never_stops_striking_keeps_its_alarm_and_a_bounded_memory():
    cleaner, ids = Cleaner(CleanerSettings(), GRID), set()
    for step, features in enumerate(encoded([earth_fault(200 * n, devices=("a1",))[0] for n in range(30)])):
        [event] = cleaner.step([features], step).events
        cleaner.expire(step - 5)
        ids.add(event.id)
    assert (len(ids), len(list(cleaner.memory.features()))) == (1, 11)
