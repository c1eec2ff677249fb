"""What earlier releases stored still opens. tests/fixtures/README.md says what the files hold."""

import json
import shutil
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gridsieve.config.settings import load_settings
from gridsieve.formats.corrections import Corrections
from gridsieve.formats.pd import read_pattern
from gridsieve.formats.sources import in_archive
from gridsieve.gases import GasSample
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.pd.model import PdModel
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.streams.live import watch, wire
from gridsieve.streams.live.annotation import AnnotatorStage, DiagnoserStage
from gridsieve.streams.live.broker import Record
from gridsieve.streams.live.journal import Journal, Sent
from gridsieve.streams.live.stages import CleanerStage, EncoderStage
from gridsieve.streams.live.store import connect
from gridsieve.streams.results import Result
from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis, Sample
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Event, Verdict
from scripts.local_services import Redis
from tests.scenes import GRID, MODEL, NOON_S, Scene, upload
from tests.transformers import ARCING, sample

V1 = Path(__file__).parent / "fixtures" / "v1"
DIAGNOSIS = V1.with_name("v1-diagnosis")
ALARM, FIRST_RECORDING = "ev-291aaec998ba", "291aaec998bae1f35c9b"
NOW_US = round((NOON_S + 3) * 1e6)


def stored_record(topic, folder=V1):
    message = json.loads((folder / "messages.json").read_bytes())[topic]
    headers = {name: b64decode(value) for name, value in message["headers"].items()}
    return Record(
        0, 0, NOW_US, message["key"] and b64decode(message["key"]), b64decode(message["value"]), headers
    )


def record_of(letter, offset):
    return Record(0, offset, NOW_US + 60 * 10**6, letter.key, letter.value, dict(letter.headers))


def kept(stored, opened):
    """Whether everything that was stored is still there. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(kept(value, opened[name]) for name, value in stored.items())
    return stored == opened


def assert_whole(lines, messages):
    for line, message in zip(lines.splitlines(), messages, strict=True):
        assert kept(json.loads(line), json.loads(msgspec.json.encode(message))), message


@pytest.fixture(scope="module")
def redis_port(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.port


def restored(port, folder):
    """Settings for a Redis that holds the folder's state and nothing else."""
    environ = {"GRIDSIEVE_REDIS__PORT": str(port), "GRIDSIEVE_LIVE__TOPOLOGY": str(V1 / "topology.csv")}
    settings = load_settings(None, environ)
    with connect(settings.redis) as client:
        client.flushdb()
        for name, fields in json.loads((folder / "redis.json").read_bytes()).items():
            client.hset(name, mapping={field: b64decode(value) for field, value in fields.items()})
    return settings


def test_a_cleaner_model_gives_the_same_codes_and_judges():
    model = CleanerModel.load(V1 / "cleaner")
    codes = model.encoder(np.linspace(0, 1, 353, dtype=np.float32)[None])
    assert_allclose(codes, [[0.3110237, -0.5898389, -0.391132, -0.2777137]], atol=1e-5)
    assert (model.card["data"], model.atlas.dc) == ("42 textbook waveforms", 0.2)
    assert np.bincount(model.atlas.labels).tolist() == [20, 0, 10, 12]
    assert (model.atlas.place(model.atlas.points).label == model.atlas.labels).all()

    spiked = Scene(20)
    spiked.volts[2, 620:626] += 2
    found = Encoder(model, GRID, {}).step([upload(Scene(50).earth(beyond=True)), upload(spiked)])
    assert [one.finding.standing for one in found] == ["proven", "junk"]


def test_a_recording_message_keeps_its_id_and_its_features():
    [now] = Encoder(MODEL, GRID, {}).step([wire.upload_of(stored_record("recordings"), 1 << 20)])
    batch = wire.features_of(stored_record("features"))
    [then] = batch.features
    assert (batch.arrived_us, then.id, then.source) == (NOW_US, FIRST_RECORDING, "a1-0.0.cfg")
    assert (then.origin.pool, then.time_us, then.finding.standing) == (
        "north/i",
        NOON_S * 1e6 + 80_000,
        "proven",
    )
    assert (now.id, now.digest, now.origin, now.received_us) == (
        then.id,
        then.digest,
        then.origin,
        then.received_us,
    )
    # Remembered recordings are compared with new ones, so these must go on meaning the same.
    old, new = then.finding.description, now.finding.description
    assert (new.kind, new.phases, new.persistence, new.direction) == (
        old.kind,
        old.phases,
        old.persistence,
        1,
    )
    assert_allclose(*(np.frombuffer(one.signature, np.float16) for one in (new, old)), atol=0.02)


def test_published_messages_open_whole():
    event, verdict, dead = map(stored_record, ("events", "verdicts", "dead-letters"))
    assert_whole(event.value, [wire.message_of(event, Event)])
    assert_whole(verdict.value, [msgspec.json.decode(verdict.value, type=Verdict)])
    assert wire.about_dead(dead) == {
        "cause": "not a COMTRADE .cff: it has no '--- file type: CFG ---' line",
        **{"topic": "recordings", "partition": "0", "offset": "2", "source": "broken.cff"},
    }
    assert wire.revived(dead, 4)[:3] == ("recordings", b"b2", b"not a recording")


def test_a_replay_opens_whole():
    result = Result.read(V1 / "replay")
    assert_whole((V1 / "replay" / "events.jsonl").read_bytes(), result.events)
    assert_whole((V1 / "replay" / "verdicts.jsonl").read_bytes(), result.verdicts)
    assert kept(json.loads((V1 / "replay" / "summary.json").read_bytes()), result.summary())
    assert (result.events[0].dga.state, result.diagnoses, result.run.paths) == ("missing", [], [])


def test_a_journal_still_knows_what_was_sent(tmp_path):
    with closing(Journal(Path(shutil.copy(V1 / "journal.sqlite", tmp_path)), "gridsieve.")) as journal:
        assert dict(journal.settled()) == {
            "a1/X.CFG": 11,
            "a1/x.dat": 12,
            "北/half.cff": None,
            "watched.zip": 15,
        }
        assert journal.family("a1/x.cfg") == {"a1/X.CFG": Sent(11, True), "a1/x.dat": Sent(12, True)}
        assert journal.family("gone.cff") == {"gone.cff": Sent(14, True)}
        [member] = in_archive(str(V1 / "watched.zip"), "watched.zip/", "watched.zip")
        assert journal.family("watched.zip")["watched.zip"].members == watch._digest(member)


def test_a_restored_cleaner_sends_what_was_unsent_and_takes_a_late_recording_into_its_alarm(redis_port):
    settings, sent, features = restored(redis_port, V1), [], []
    cleaner = CleanerStage(settings, sent.extend)
    assert cleaner.resume(0) == 2
    unsent = [json.loads(letter.value) for letter in sent[:2]]
    assert (unsent[0]["id"], unsent[0]["revision"], unsent[1]["source"]) == (ALARM, 2, "b1-0.2.cfg")

    late = wire.recording_letter(upload(Scene(3).earth(), "b2", 0.4), "b2", 1 << 20)
    again = stored_record("recordings")
    EncoderStage(settings, features.extend, 1).process({0: [record_of(late, 2), again]})
    cleaner.process({0: [record_of(features[0], 2)]})
    [event] = {letter.key: json.loads(letter.value) for letter in sent if letter.topic == "events"}.values()
    assert (event["id"], event["devices"], event["recordings"]) == (ALARM, ["a1", "b1", "b2"], 3)
    assert (event["revision"], event["strikes"], event["status"]) == (3, 1, "active")


def test_dga_and_pd_models_diagnose():
    [arcing] = DgaModel.load(DIAGNOSIS / "models").diagnose([GasSample(ppm=ARCING)])
    assert {arcing.label, *(arcing.methods[name] for name in ("hec", "mmp-svm", "smote-bagging"))} == {"D2"}
    measured = wire.measurement_of(stored_record("pd.measurements", DIAGNOSIS), 1 << 20)
    assert (measured.source, measured.transformer, measured.time) == ("t1.csv", "T1", "2026-06-02")
    [verdict] = PdModel.load(DIAGNOSIS / "models").diagnose([read_pattern(measured.content, "t1.csv").counts])
    assert (verdict.label, verdict.dangerous) == ("internal", True)


@pytest.mark.parametrize(
    ("topic", "kind"),
    [("dga.samples", Sample), ("diagnoses", Diagnosis), ("events.annotated", AnnotatedEvent)],
)
def test_diagnosis_messages_open_whole(topic, kind):
    record = stored_record(topic, DIAGNOSIS)
    assert_whole(record.value, [wire.message_of(record, kind)])


def test_a_replay_with_diagnoses_opens_whole():
    folder = DIAGNOSIS / "replay"
    result = Result.read(folder)
    for part in ("events", "verdicts", "diagnoses", "rejected", "warnings"):
        assert_whole((folder / f"{part}.jsonl").read_bytes(), getattr(result, part))
    assert_whole((folder / "run.json").read_bytes(), [result.run])
    [event] = result.events
    assert (event.transformer, event.dga.latest.label, event.pd.latest.label) == ("T1", "D2", "internal")


def test_a_correction_opens_whole_with_its_recording():
    corrections = Corrections(DIAGNOSIS / "corrections")
    [correction] = corrections.standing()
    [path] = (corrections.folder / "records").iterdir()
    assert kept(json.loads(path.read_bytes()), msgspec.to_builtins(corrections.get(correction.id)))
    assert (correction.label, correction.rescued) == ("fault", True)
    assert corrections.upload(correction).recording().device == "c1"


def test_a_restored_diagnoser_and_annotator_follow_up_the_stored_alarm(redis_port):
    settings, diagnoses, annotated = restored(redis_port, DIAGNOSIS), [], []
    diagnoser, annotator = (
        DiagnoserStage(settings, diagnoses.extend),
        AnnotatorStage(settings, annotated.extend),
    )
    assert [stage.resume(lane) for stage in (diagnoser, annotator) for lane in (0, 1)] == [1, 1, 1, 2]
    after = wire.feed_letter(sample("2026-06-20", ARCING, "T1"))
    diagnoser.process({0: [stored_record("dga.samples", DIAGNOSIS), record_of(after, 2)]})
    [diagnosis] = diagnoses  # The first sample is known already.
    annotator.process({1: [record_of(diagnosis, 2)]})
    [event] = [json.loads(letter.value) for letter in annotated]
    assert (event["id"], event["dga"]["latest"]["label"], event["pd"]["latest"]["label"]) == (
        ALARM,
        "Normal",
        "internal",
    )
    assert event["dga"]["follow_up"]["dangerous"]
