import math
import random
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from gridsieve.config.settings import CleanerSettings
from gridsieve.workers import episode, linking
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.memory import Memory
from gridsieve.workers.pool import Pool
from gridsieve.workers.strikes import Heard, runs
from tests.scenes import GRID, MODEL, Scene, upload

BUS = ("a1", "a2", "b1", "b2")
S = 1_000_000


def dead(scene, phases):
    scene.volts[phases, 520:] = scene.amps[phases, 520:] = 0
    return scene


@pytest.fixture(scope="module")
def strikes():
    """What the bus's devices record of each of several faults, all at noon."""
    kinds = [
        lambda scene, feeder: scene.earth(0, feeder == "a"),
        lambda scene, feeder: scene.earth(0, feeder == "a", cycles=0.5),
        lambda scene, feeder: scene.earth(0, feeder == "b"),
        lambda scene, feeder: scene.earth(0, feeder == "a", start=-4),
        lambda scene, feeder: scene.short(0, feeder == "a"),
        lambda scene, feeder: dead(scene, [0]),
        lambda scene, feeder: dead(scene, [0, 1, 2]),
    ]
    encode = Encoder(MODEL, GRID, {}).step
    return [encode(upload(kind(Scene(n), name[0]), name) for n, name in enumerate(BUS)) for kind in kinds]


def later(features, by_us):
    name = f"{by_us:x}{features.origin.device}"[::-1]
    times = {"time_us": features.time_us + by_us, "received_us": features.received_us + by_us}
    return replace(features, id=name, source=name, digest=name.encode(), **times)


def storm(strikes, rng):
    """In the order received. Some are lost, late or sent twice, and one clock was never set."""
    uploads, at_us = [], 0
    for _ in range(40):
        at_us += rng.choice([2, 8, 20, 20, 20, 60, 200, 290]) * S
        for one in rng.sample(rng.choice(strikes), rng.randint(1, 4)):
            one = later(one, at_us + rng.randrange(S // 5))
            if one.origin.device == "b2":
                one = replace(one, time_us=at_us)
            for name in [one.id, "copy" + one.id][: rng.choice([1, 1, 1, 2])]:
                delay_us = rng.choice([0, 0, 0, 30, 900]) * rng.randrange(S)
                uploads.append(replace(one, id=name, source=name, received_us=one.received_us + delay_us))
    return sorted(uploads, key=lambda one: one.received_us)


@pytest.mark.parametrize("seed", range(8))
def test_keeping_an_episodes_workings_changes_nothing_that_is_published_or_stored(strikes, seed, monkeypatch):
    def feed(worth_keeping):
        monkeypatch.setattr(episode, "_WORTH_KEEPING", worth_keeping)
        rng, hold_s, remember_us = random.Random(seed), 10 * (seed & 1), (300 if seed & 2 else 90_000) * S
        uploads, stored, steps = storm(strikes, rng), {}, []
        times_us = [one.received_us for one in uploads]
        if seed & 4:
            rng.shuffle(uploads)
        cleaner = Cleaner(CleanerSettings(), GRID, hold_s=hold_s)
        while uploads:
            batch = [uploads.pop(0) for _ in uploads[: rng.randint(1, 5)]]
            now_us = times_us[-len(uploads) - 1]
            output = cleaner.step(batch, now_us)
            cleaner.expire(now_us - remember_us)
            changes = cleaner.memory.take_changes()
            steps.append((set(output.events), set(output.verdicts), changes))
            stored = {key: value for key, value in (stored | changes).items() if value}
            if rng.random() < 0.03:
                cleaner = Cleaner(CleanerSettings(), GRID, Memory.restore(stored), hold_s)
        return steps

    assert feed(0) == feed(math.inf)


def test_episodes_join_and_part_as_recordings_come_and_go(strikes):
    rng, pool, present = random.Random(1), Pool(10 * S, 300 * S), []
    for _ in range(200):
        one = later(strikes[0][0], rng.randrange(6000 * S))
        present.append(Heard(one, "fault", one.finding.description, frozenset(), (), one.time_us, True))
        pool.add(present[-1])
        if len(present) > 30:
            pool.forget(present.pop(rng.randrange(30)))
        for heard in present:
            pool.revisit(heard)
        expected = runs(sorted(present, key=lambda heard: heard.time_us), 300 * S)
        assert [changed.timeline.heard for changed in pool.changed_episodes()] == list(expected)


@pytest.mark.parametrize(("late_strike", "ties"), [(99, 1), (5, 13)])
def test_a_recording_costs_one_strikes_work_however_long_its_episode(strikes, late_strike, ties, monkeypatch):
    arc = [later(one, 20 * S * number) for number in range(100) for one in strikes[0]]
    late, cleaner = arc.pop(4 * late_strike), Cleaner(CleanerSettings(), GRID)
    cleaner.step(arc)
    monkeypatch.setattr(episode, "find_strikes", clustered := Mock(wraps=episode.find_strikes))
    monkeypatch.setattr(linking, "_tie", tried := Mock(wraps=linking._tie))
    monkeypatch.setattr(cleaner, "_rule", ruled := Mock(wraps=cleaner._rule))
    assert [event.recordings for event in cleaner.step([late]).events] == [400]
    assert [len(call.args[0]) for call in clustered.call_args_list] == [4]
    assert (tried.call_count, ruled.call_count) == (ties, 4)
