import json

import msgspec
import pytest
from kafka.errors import KafkaError

from gridsieve.config.settings import load_settings
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import Record
from gridsieve.streams.live.stages import CleanerStage, EncoderStage
from gridsieve.streams.live.store import Overtaken
from tests.live.harness import letter
from tests.scenes import Scene, upload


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
