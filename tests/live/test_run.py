import json
import os
import random
import re
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from kafka import KafkaProducer, TopicPartition

from gridsieve.cli import main
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import (
    ANNOTATED,
    DEAD_LETTERS,
    DIAGNOSES,
    EVENTS,
    FEATURES,
    GAS_SAMPLES,
    PD_MEASUREMENTS,
    RECORDINGS,
    STAGES,
    VERDICTS,
    Letter,
)
from gridsieve.streams.live.store import connect
from tests.live.harness import Pipeline, day_letters, eventually, feed_letters, letter, outcome, replayed
from tests.scenes import YEAR_2099_S, Scene, upload

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


@pytest.fixture
def pipeline(live_env, tmp_path):
    with Pipeline(live_env | {"GRIDSIEVE_LIVE__HOLD_S": "1"}, tmp_path) as pipeline:
        yield pipeline


def fault(device="a1", at_s=0, **options):
    return letter(upload(Scene(at_s).earth(beyond=True), device, at_s, **options))


def test_a_day_that_arrives_shuffled_and_doubled_ends_as_its_replay_does(pipeline, day):
    letters = day_letters(day)
    doubled = 2 * (letters + feed_letters(day))
    random.Random(0).shuffle(doubled)
    pipeline.stages = tuple(STAGES)
    pipeline.start("--topology", day / "topology.csv")
    bad = [Letter(topic, None, b"{}") for topic in (GAS_SAMPLES, PD_MEASUREMENTS)]
    pipeline.send(bad)
    for at in range(0, len(doubled), 100):
        pipeline.send(doubled[at : at + 100])
    assert outcome(pipeline.settled(len(letters))) == outcome(replayed(day))
    dead = sorted(wire.revived(record, 4) for record in pipeline.read(DEAD_LETTERS) if record.value == b"{}")
    assert dead == bad
    schemas = {EVENTS: "event", VERDICTS: "verdict", DIAGNOSES: "diagnosis", ANNOTATED: "annotated-event"}
    for topic, name in schemas.items():
        schema = jsonschema.Draft202012Validator(json.loads((SCHEMAS / f"{name}.json").read_text()))
        for record in pipeline.read(topic):
            schema.validate(json.loads(record.value))


def test_a_backlog_from_ingest_ends_as_its_replay_does(pipeline, day, monkeypatch):
    monkeypatch.setattr(os, "environ", pipeline.env)
    feeds = ["--dga", str(day / "dga.csv"), "--pd", str(day / "pd")]
    assert main(["ingest", str(day / "recordings"), "--topology", str(day / "topology.csv"), *feeds]) == 0
    pipeline.stages = tuple(STAGES)
    pipeline.start("--topology", day / "topology.csv", "--workers", 2)
    expected = replayed(day)
    assert outcome(pipeline.settled(len(expected.verdicts))) == outcome(expected)


def test_one_recording_from_kcat_alarms_on_a_silent_feed_and_later_ones_revise_it(pipeline, tmp_path):
    run = pipeline.start()
    (tmp_path / "x.cff").write_bytes(fault().value)
    where = ["-b", pipeline.settings.kafka.brokers, "-t", pipeline.broker.name(RECORDINGS)]
    subprocess.run(["kcat", "-P", *where, "-k", "pole-7", tmp_path / "x.cff"], check=True)
    [first] = pipeline.settled(1).events
    assert (first.kind, first.devices) == ("phase_to_ground", ("pole-7",))

    run.terminate()
    assert run.wait(60) == 0
    pipeline.start()
    pipeline.send([fault(station="south", clock_s=YEAR_2099_S), fault(at_s=1, station="west", clock_s=5)])
    pipeline.settled(3)
    pipeline.send([fault(at_s=100)._replace(key=b"pole-7")])
    events = pipeline.settled(4).events
    assert sorted((one.station, one.recordings) for one in events) == [
        ("north", 2),
        ("south", 1),
        ("west", 1),
    ]
    assert [one.id for one in events if one.station == "north"] == [first.id]


def test_bad_messages_become_dead_letters_and_stop_nothing(pipeline):
    pipeline.start(LIVE__MAX_RECORDING_MB=0.1)
    bad = [Letter(RECORDINGS, b"\xff", b"not a recording"), Letter(RECORDINGS, None, b"x" * 200_000)]
    pipeline.send([*bad, Letter(FEATURES, None, b"\xc1", partition=0), fault()])
    result = pipeline.settled(3)
    assert sorted(one.verdict for one in result.verdicts) == ["representative", "unreadable", "unreadable"]
    dead = {record.value: wire.about_dead(record)["cause"] for record in pipeline.read(DEAD_LETTERS)}
    assert dead.keys() == {bad[0].value, bad[1].value, b"\xc1"}
    assert "too large: 200,000 bytes" in dead[bad[1].value]
    assert "restarting" not in pipeline.log.read_text()


def test_recordings_come_in_any_codec_and_a_huge_one_that_compresses_stops_nothing(pipeline):
    pipeline.start()
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec, value in [
        *((codec, fault(station=codec).value) for codec in codecs),
        ("gzip", bytes(45 << 20)),
    ]:
        options = {"compression_type": codec, "max_request_size": 64 << 20}
        with closing(KafkaProducer(bootstrap_servers=pipeline.settings.kafka.brokers, **options)) as producer:
            producer.send(pipeline.broker.name(RECORDINGS), value).get(60)
    assert sorted(event.station for event in pipeline.settled(5).events) == codecs
    assert [record.value for record in pipeline.read(DEAD_LETTERS)] == [b""]


def test_an_alarm_that_is_held_back_outlives_the_loss_of_redis(pipeline):
    pipeline.start(LIVE__HOLD_S=300)
    pipeline.send([fault("a1")])
    pipeline.settled(1)
    pipeline.send([letter(upload(Scene().earth(), "b2", 60))])
    eventually(lambda: len(pipeline.read(FEATURES)) > 1 and not pipeline.lag())
    pipeline.signal(pipeline.processes[0], signal.SIGKILL)
    redis = connect(pipeline.settings.redis)
    redis.delete(*redis.keys(pipeline.settings.kafka.prefix + "*"))
    pipeline.start(LIVE__HTTP_PORT=0)
    assert sorted(event.devices for event in pipeline.settled(2).events) == [("a1",), ("b2",)]


def test_holes_in_the_offsets_cause_no_restart_and_no_stall(pipeline):
    topic = pipeline.broker.name(RECORDINGS)
    pipeline.send([fault(at_s=1000 * n)._replace(partition=0) for n in range(3)])
    with closing(pipeline.broker.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 2})
    pipeline.start()
    with closing(
        KafkaProducer(bootstrap_servers=pipeline.settings.kafka.brokers, transactional_id=topic)
    ) as producer:
        producer.init_transactions()
        for n in range(3, 7):
            producer.begin_transaction()
            producer.send(topic, fault(at_s=1000 * n).value, partition=0)
            producer.commit_transaction()
    assert len(pipeline.settled(5).events) == 5
    assert "restarting" not in pipeline.log.read_text()


def test_state_expires_from_redis(pipeline):
    pipeline.start(LIVE__REMEMBER_HOURS=1e-9)
    redis = connect(pipeline.settings.redis)
    for n in range(5):
        pipeline.send([fault(at_s=1000 * n)])
        pipeline.settled(n + 1)
    # One recording and its event.
    assert [redis.hlen(key) for key in redis.keys(f"{pipeline.settings.kafka.prefix}*memory")] == [2]


def test_health_fails_while_a_worker_is_stuck_and_the_worker_is_replaced(pipeline):
    pipeline.start(LIVE__STUCK_AFTER_S=6)
    eventually(lambda: pipeline.get("/health")[0] == 200)
    os.kill(int(re.search(r"encoder-1 as process (\d+)", pipeline.log.read_text())[1]), signal.SIGSTOP)
    assert "encoder-1" in eventually(lambda: (answer := pipeline.get("/health"))[0] == 503 and answer[1])
    pipeline.send([fault()])
    assert len(pipeline.settled(1).events) == 1
    eventually(lambda: pipeline.get("/health")[0] == 200)
    assert 'gridsieve_restarts_total{worker="encoder-1"} 1.0' in pipeline.get("/metrics")[1]
    eventually(lambda: 'gridsieve_events_total{worker="cleaner-1"} 1.0' in pipeline.get("/metrics")[1])


def test_another_prefix_never_touches_these_alarms(pipeline, tmp_path):
    other_env = pipeline.env | {"GRIDSIEVE_KAFKA__PREFIX": pipeline.settings.kafka.prefix + "past."}
    pipeline.start()
    with Pipeline(other_env, tmp_path) as past:
        past.start(LIVE__HTTP_PORT=0)
        pipeline.send([fault()])
        past.send([fault(), fault(at_s=30)])
        assert [event.recordings for event in past.settled(2).events] == [2]
    assert [event.recordings for event in pipeline.settled(1).events] == [1]
