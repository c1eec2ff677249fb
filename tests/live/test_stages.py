import json

import msgspec
import pytest
from kafka.errors import KafkaError

from gridsieve.config.settings import LiveSettings, load_settings
from gridsieve.formats.pd import Pattern, pattern_bytes
from gridsieve.simulation.discharges import simulate_pattern
from gridsieve.streams.live import wire
from gridsieve.streams.live.annotation import AnnotatorStage, DiagnoserStage
from gridsieve.streams.live.broker import ANNOTATED, DEAD_LETTERS, DIAGNOSES, EVENTS, STAGES, Record
from gridsieve.streams.live.stages import CleanerStage, EncoderStage
from gridsieve.streams.live.store import Overtaken, connect
from tests.live.harness import letter
from tests.scenes import Scene, upload
from tests.transformers import ARCING, diagnosis, event


@pytest.fixture
def settings(live_env):
    return load_settings(None, live_env)


def features(settings, offset):
    """The features message of one recording of a fault."""
    sent, recording = [], letter(upload(Scene(offset).earth(beyond=True), at_s=30 * offset))
    record = Record(0, offset, 10**15, recording.key, recording.value, dict(recording.headers))
    EncoderStage(settings, sent.extend, 1).process({0: [record]})
    return {0: [Record(0, offset, 10**15, None, sent[0].value, {})]}


def test_what_a_dead_worker_committed_is_sent_by_the_next_once(settings):
    def refuse(letters):
        raise KafkaError("the broker is away")

    dying, sent = CleanerStage(settings, refuse), []
    dying.resume(0)
    with pytest.raises(KafkaError):
        dying.process(features(settings, 0))
    heir = CleanerStage(settings, sent.extend)
    assert heir.resume(0) == heir.resume(0) == 1
    heir.process(features(settings, 0))
    assert [one.topic for one in sent] == ["events", "verdicts"]


def test_a_worker_that_was_frozen_cannot_overwrite_its_successor(settings):
    late, sent = [], []
    frozen, successor = CleanerStage(settings, late.extend), CleanerStage(settings, sent.extend)
    frozen.resume(0)
    successor.resume(0)
    successor.process(features(settings, 0))
    with pytest.raises(Overtaken):
        frozen.process(features(settings, 1))
    assert (late, frozen.resume(0)) == ([], 1)
    frozen.process(features(settings, 1))
    assert late[0].key == sent[0].key


def test_features_that_trip_a_defect_cost_only_their_own_recording(settings):
    [record] = features(settings, 0)[0]
    batch = wire.features_of(record)
    batch.features.append(msgspec.structs.replace(batch.features[0], id="bad", time_us=2**62))
    stage = CleanerStage(settings, (sent := []).extend)
    stage.resume(0)
    stage.process({0: [record._replace(value=msgspec.msgpack.encode(batch))]})
    verdicts = [json.loads(one.value)["verdict"] for one in sent if one.topic == "verdicts"]
    assert sorted(verdicts) == ["representative", "unreadable"]


def test_features_of_another_release_wait_for_a_cleaner_that_reads_them(settings):
    stage = CleanerStage(settings, (sent := []).extend)
    stage.resume(0)
    with pytest.raises(wire.OtherFormat):
        stage.process({0: [Record(0, 0, 0, None, msgspec.msgpack.encode({"format_version": 2}), {})]})
    assert (sent, stage.resume(0)) == ([], None)


def test_two_bad_files_of_one_name_each_get_a_verdict(settings):
    records = [Record(0, at, 0, key, b"bad", {"source": b"f.cff"}) for at, key in enumerate([b"a", b"b"])]
    EncoderStage(settings, (sent := []).extend, 1).process({0: records})
    found = wire.features_of(Record(0, 0, 0, None, sent[0].value, {})).features
    assert sorted({one.id: one.origin.device for one in found}.values()) == ["a", "b"]


def records(*messages, start=0):
    values = (one if isinstance(one, bytes) else msgspec.json.encode(one) for one in messages)
    return [Record(0, at, 10**15, None, value, {}) for at, value in enumerate(values, start)]


def test_the_cleaners_keys_and_checkpoint_are_those_of_the_first_release(settings):
    stage, redis = CleanerStage(settings, [].extend), connect(settings.redis)
    stage.resume(3)
    stage.process({3: features(settings, 0)[0]})
    checkpoint = redis.hgetall(f"{settings.kafka.prefix}cleaner:3:checkpoint")
    assert checkpoint.pop(b"token")
    assert checkpoint == {b"format_version": b"1", b"next_offset": b"1"}


def test_the_next_annotator_sends_what_the_last_committed_and_resumes_every_lane(settings, day):
    def refuse(letters):
        raise KafkaError("the broker is away")

    settings = msgspec.structs.replace(settings, live=LiveSettings(topology=str(day / "topology.csv")))
    events, diagnoses = STAGES["annotator"].lane(EVENTS, 2), STAGES["annotator"].lane(DIAGNOSES, 0)
    dying = AnnotatorStage(settings, refuse)
    dying.resume(events)
    with pytest.raises(KafkaError):
        dying.process({events: records(event(station="S0001", bus="S0001-B1"), start=7)})
    heir = AnnotatorStage(settings, (sent := []).extend)
    assert (heir.resume(events), heir.resume(diagnoses)) == (8, 0)
    heir.process({diagnoses: records(diagnosis("2026-06-16", transformer="s0001-t1"))})
    annotated = [json.loads(one.value) for one in sent]
    assert [(one["revision"], bool(one["dga"]["follow_up"])) for one in annotated] == [(1, False), (2, True)]
    assert [dying.resume(lane) for lane in (events, diagnoses)] == [8, 1]


def test_an_alarm_that_cannot_be_annotated_still_goes_and_a_bad_diagnosis_stops_none(settings, day):
    settings = msgspec.structs.replace(settings, live=LiveSettings(topology=str(day / "topology.csv")))
    stage, where = AnnotatorStage(settings, (sent := []).extend), {"station": "S0001", "bus": "S0001-B1"}
    stage.resume(0)
    stage.process(
        {1: records(diagnosis("soon"), b"\xff"), 0: records(event("noon", **where), event(id="good"))}
    )
    assert [one.key for one in sent if one.topic == ANNOTATED] == [b"ev", b"good"]
    assert sum(one.topic == DEAD_LETTERS for one in sent) == 3


def test_a_key_and_headers_place_a_bare_sample_and_pattern_and_ingests_causes_become_dead_letters(settings):
    sample = json.dumps({"time": "2026-06-17", "gases": ARCING}).encode()
    pattern = pattern_bytes(Pattern(simulate_pattern("corona", 1)))
    stage = DiagnoserStage(settings, (sent := []).extend)
    stage.resume(0)
    stage.process(
        {
            0: [Record(0, 0, 0, b"T1", sample, {}), Record(0, 1, 0, None, b"", {"problem": b"H2 is blank"})],
            1: [Record(0, 0, 0, b"T1", pattern, {"time": b"2026-06-17T09:30"})],
        }
    )
    found = [json.loads(one.value) for one in sent if one.topic == DIAGNOSES]
    assert [(one["kind"], one["transformer"], one["time"]) for one in found] == [
        ("dga", "T1", "2026-06-17"),
        ("pd", "T1", "2026-06-17T09:30:00.000"),
    ]
    [dead] = [dict(one.headers) for one in sent if one.topic == DEAD_LETTERS]
    assert (dead["dead-letter-cause"], dead["dead-letter-topic"]) == (b"H2 is blank", b"dga.samples")
