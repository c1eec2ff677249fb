import random

import numpy as np
import pytest
from msgspec.structs import replace

from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Indicator, Topology
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder
from tests.scenes import MODEL, Scene, clean, upload

# a1 - a2 - a3 - a4, with a branch a2 - a5, and two more feeders.
PARENTS = {"a1": None, "a2": "a1", "a3": "a2", "a4": "a3", "a5": "a2", "b1": None, "b2": "b1", "c1": None}
TREE = Topology(Indicator(device, "north", "I", device[0], parent) for device, parent in PARENTS.items())


def fault(after, kind="earth", silent=(), at_s=0, backwards=(), lying=(), **shape):
    uploads = []
    for seed, device in enumerate(PARENTS):
        beyond = (device in TREE.path(after)) != (device in lying)
        scene = getattr(Scene(seed), kind)(beyond=beyond, **shape)
        scene.amps *= -1 if device in backwards else 1
        if device not in silent:
            uploads.append(upload(scene, device, at_s))
    return uploads


def section(uploads):
    [event] = clean(uploads, TREE).events
    return event.section


@pytest.mark.parametrize("kind", ["earth", "short"])
@pytest.mark.parametrize("after", PARENTS)
def test_the_section_runs_from_the_last_device_on_the_path_to_the_next_ones(after, kind):
    found = section(fault(after, kind))
    following = tuple(device for device, parent in PARENTS.items() if parent == after)
    assert (found.after, found.before, found.feeder) == (after, following, after[0])
    assert set(found.on_path) == set(TREE.path(after)) == PARENTS.keys() - set(found.off_path)
    assert found.confidence > 0.9


@pytest.mark.parametrize("after", ["a2", "a3"])
def test_a_silent_device_widens_the_section(after):
    found = section(fault(after, silent={"a3"}))
    assert (found.after, found.before) == ("a2", ("a4", "a5"))


@pytest.mark.parametrize("kind", ["earth", "short"])
@pytest.mark.parametrize("device", ["a2", "a3", "b1"])
def test_a_device_that_is_mounted_backwards_changes_nothing(device, kind):
    found = section(fault("a2", kind, backwards={device}))
    assert (found.after, found.before) == ("a2", ("a3", "a5"))


@pytest.mark.parametrize("kind", ["earth", "short"])
@pytest.mark.parametrize("after", ["a2", "b2"])
def test_a_generator_that_sends_power_to_the_bus_misleads_no_device(after, kind):
    scenes = {device: Scene(seed) for seed, device in enumerate(PARENTS)}
    for device in TREE.path("a4"):
        scenes[device].amps *= -1
    struck = {name: getattr(scene, kind)(beyond=name in TREE.path(after)) for name, scene in scenes.items()}
    assert section([upload(scene, device) for device, scene in struck.items()]).after == after


def without_voltages(scene, device, growth):
    scene.amps *= np.where(scene.cycles >= 4, np.array(growth)[:, None], 1)
    scene.volts[:] = np.nan
    return upload(scene, device)


def test_with_no_voltages_a_three_phase_short_is_not_the_load_step_that_the_others_see():
    growth = {device: [30 if device in TREE.path("a2") else 0.5] * 3 for device in PARENTS}
    uploads = [without_voltages(Scene(seed), device, growth[device]) for seed, device in enumerate(PARENTS)]
    [event] = clean(uploads, TREE).events
    assert (event.kind, event.section.after) == ("three_phase", "a2")


@pytest.mark.parametrize(("other", "alarms"), [("a2", 1), ("b1", 0)])
def test_with_no_voltages_one_current_that_steps_is_a_fault_if_it_does_so_along_a_path(other, alarms):
    uploads = [
        without_voltages(Scene(seed), device, [1, 1, 1.7]) for seed, device in enumerate(["a1", other])
    ]
    assert len(clean(uploads, TREE).events) == alarms


@pytest.mark.parametrize("liar", ["a1", "a2", "b2", "c1"])
def test_one_wrong_vote_gives_one_alarm_and_no_wrong_section(liar):
    found = section(fault("a4", lying={liar}))
    assert found.after in TREE.path("a4")
    assert set(found.before).isdisjoint(TREE.path("a4"))


def test_no_feeder_is_named_on_the_word_of_one_device_off_the_path():
    assert section(fault("a2", silent=PARENTS.keys() - {"b1"})) is None


def test_the_only_feeder_that_has_not_denied_the_fault_is_named_with_less_confidence():
    found = section(fault("a2", silent={"a1", "a2", "a3", "a4", "a5"}))
    assert (found.after, found.before, found.on_path) == ("a1", (), ())
    assert found.confidence < 0.9


def test_a_device_that_the_topology_lacks_gets_its_alarm_with_no_section():
    assert section([upload(Scene().earth(beyond=True), "stranger")]) is None


def relabelled(features, leans):
    """As if each had begun with the arc already burning."""
    for one in features:
        seen = replace(
            one.finding.description, underway=True, direction=0, lean=leans.get(one.origin.device, -4)
        )
        yield replace(one, finding=replace(one.finding, description=seen))


def test_many_recordings_of_a_burning_arc_do_not_outvote_the_one_of_its_start():
    encode = Encoder(MODEL, TREE, {}).step
    burning = [one for at_s in (15, 30, 45) for one in encode(fault("a3", at_s=at_s))]
    features = [*encode(fault("a3")), *relabelled(burning, {"a1": 3, "a2": 3, "a3": -3})]
    [event] = Cleaner(CleanerSettings(), TREE).step(features).events
    assert event.section.after in TREE.path("a3")
    assert "a3" not in event.section.before


def test_a_fresh_strike_is_not_taken_for_an_arc_that_burns_on_another_feeder():
    encode = Encoder(MODEL, TREE, {}).step
    features = [*relabelled(encode(fault("a2")), {"a1": 3, "a2": 3}), *encode(fault("b2", at_s=4))]
    events = Cleaner(CleanerSettings(), TREE).step(features).events
    assert sorted(event.section.feeder for event in events) == ["a", "b"]


def test_a_late_upload_narrows_the_section():
    cleaner, encoder = Cleaner(CleanerSettings(), TREE), Encoder(MODEL, TREE, {})
    [first] = cleaner.step(encoder.step(fault("a3", silent={"a3"}))).events
    [later] = cleaner.step(encoder.step(fault("a3"))).events
    assert (first.id, first.section.after, later.section.after) == (later.id, "a2", "a3")


def test_whichever_devices_are_silent_the_section_is_never_wrong():
    rng = random.Random(5)
    for _ in range(30):
        after = rng.choice(list(PARENTS))
        silent = set(rng.sample(sorted(PARENTS.keys() - {after}), 4))
        found = section(fault(after, rng.choice(["earth", "short"]), silent))
        assert found.after in TREE.path(after)
        assert set(found.before).isdisjoint(TREE.path(after))


def test_a_short_circuit_is_not_taken_for_an_unlocated_earth_fault_growing_worse():
    earthed = fault("b2", silent={"a1", "a2", "b1", "b2", "c1"})
    scenes = {device: Scene().short(0, device == "a1").earth(0, depth=0.4) for device in PARENTS}
    shorted = [upload(scene, device, 12) for device, scene in scenes.items()]
    kinds = [event.kind for event in clean(earthed + shorted, TREE).events]
    assert kinds == ["phase_to_ground", "two_phase_to_ground"]
