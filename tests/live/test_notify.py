"""`gridsieve notify` between a real Kafka and a real Alertmanager, which runs the shipped example."""

import json
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
import pytest

import gridsieve
from gridsieve.cli import main
from gridsieve.config.settings import AlertmanagerSettings, load_settings
from gridsieve.errors import InputError
from gridsieve.formats.corrections import Corrections
from gridsieve.streams.live import alertmanager as client
from gridsieve.streams.live.broker import DIAGNOSES, EVENTS, Broker, Letter
from gridsieve.streams.live.follow import fetch, follow
from gridsieve.streams.live.notify import Notifier
from gridsieve.streams.live.rescue import announce
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Event, Section
from scripts.local_services import Alertmanager
from tests.alarms import diagnosis, event
from tests.live.harness import Pipeline, eventually, letter
from tests.scenes import GRID, MODEL, Scene, clean, upload, write_uploads

EXAMPLE = Path(__file__).parents[2] / "examples" / "alertmanager.yml"


class Receiver(ThreadingHTTPServer):
    """Notes each alert of each webhook call."""

    def __init__(self):
        self.alerts, self.answer = [], (200, b"")
        super().__init__(("127.0.0.1", 0), Hook)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def told(self, status="firing", receiver="control-room"):
        alerts = [one for to, one in list(self.alerts) if (to, one["status"]) == (receiver, status)]
        return [(one["labels"].get("event"), one["labels"]["severity"]) for one in alerts]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if isinstance(body, dict):
            self.server.alerts += [(body["receiver"], alert) for alert in body["alerts"]]
        self.server.authorization = self.headers["Authorization"]
        self.send_response(self.server.answer[0])
        self.end_headers()
        self.wfile.write(self.server.answer[1])

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def alertmanager(tmp_path, receiver):
    config = tmp_path / "alertmanager.yml"
    text = EXAMPLE.read_text().replace("http://127.0.0.1:5001", receiver.url)
    config.write_text(text.replace("10s", "200ms").replace("1m", "500ms"))
    with Alertmanager(tmp_path / "alertmanager", options={"config.file": config}) as server:
        yield server


@pytest.fixture
def env(live_env, alertmanager):
    return live_env | {"GRIDSIEVE_ALERTMANAGER__URL": alertmanager.url}


@pytest.fixture
def broker(live_env):
    broker = Broker(load_settings(None, live_env).kafka)
    broker.create_topics()
    return broker


def publish(broker, *messages):
    letters = [
        Letter(EVENTS if isinstance(one, Event) else DIAGNOSES, one.id.encode(), msgspec.json.encode(one))
        for one in messages
    ]
    with closing(broker.producer()) as producer:
        broker.deliver(producer, letters)


@contextmanager
def notifying(env, **variables):
    settings = load_settings(None, env | {f"GRIDSIEVE_{name}": value for name, value in variables.items()})
    stop = threading.Event()
    thread = threading.Thread(target=Notifier(settings, resend_s=0.3).run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def held(alertmanager):
    with urllib.request.urlopen(f"{alertmanager.url}/api/v2/alerts", timeout=10) as answer:
        return {one["labels"].get("event", one["labels"]["alertname"]): one for one in json.load(answer)}


def test_a_fault_fires_once_a_rise_notifies_again_and_merged_alarms_resolve(
    env, broker, alertmanager, receiver
):
    process = subprocess.Popen([sys.executable, "-m", "gridsieve", "notify"], env=env)
    try:
        with closing(broker.producer()) as producer:
            broker.deliver(producer, [Letter(EVENTS, b"ev-1", b"\xff not an event")])
        publish(broker, event(station="<script>北"))
        eventually(receiver.told)
        located = {"section": Section("a1", ("a2",), "a"), "phases": "B", "station": "other"}
        publish(broker, event(revision=2, **located), event(), event("ev-2"))
        eventually(lambda: len(receiver.told()) >= 2)
        eventually(lambda: "between a1 and a2" in held(alertmanager)["ev-1"]["annotations"]["description"])
        assert receiver.told() == [("ev-1", "low"), ("ev-2", "low")]

        merged = event("ev-2", 2, status="merged", merged_into="ev-1")
        publish(broker, event(revision=3, severity="high", **located), merged, diagnosis())
        eventually(lambda: len(receiver.told("resolved")) == 2 and receiver.told(receiver="maintenance"))
        eventually(lambda: receiver.told(receiver="on-call") and len(receiver.told()) >= 3)
        assert receiver.told()[2:] == receiver.told(receiver="on-call") == [("ev-1", "high")]
        assert set(held(alertmanager)) == {"ev-1", "TransformerDanger"}
        assert held(alertmanager)["ev-1"]["labels"]["station"] == "<script>北"
        process.terminate()
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()


def test_restarts_and_outages_lose_no_fault_and_repeat_none(env, broker, alertmanager, receiver):
    publish(broker, event("before"))
    with notifying(env):
        eventually(receiver.told)
        alertmanager.stop()
        publish(broker, event("alertmanager-down"))
        time.sleep(1)
    publish(broker, event("both-down"))
    with notifying(env):
        alertmanager.start()
        eventually(lambda: len(held(alertmanager)) == 3 and len(receiver.told()) >= 3)
        alertmanager.stop()
        alertmanager.start()
        eventually(lambda: len(held(alertmanager)) == 3)
        publish(broker, event("last"))
        eventually(lambda: ("last", "low") in receiver.told())
    assert sorted(name for name, _ in receiver.told()) == ["alertmanager-down", "before", "both-down", "last"]


def test_only_what_was_never_delivered_fires_after_its_hours(env, broker, alertmanager, receiver):
    briefly = {"ALERTMANAGER__FIRING_HOURS": str(1.5 / 3600)}
    publish(broker, event("history"))
    time.sleep(1.6)
    with notifying(env, **briefly):
        time.sleep(0.5)
        eventually(
            lambda: publish(broker, event(f"sent-{time.time()}")) or time.sleep(0.5) or receiver.told()
        )
    eventually(lambda: not held(alertmanager))
    sent = [name for name, _ in receiver.told()]
    publish(broker, event("missed"))
    time.sleep(1.6)
    with notifying(env, **briefly):
        eventually(lambda: ("missed", "low") in receiver.told())
    names = [name for name, _ in receiver.told()]
    assert "history" not in names
    assert [names.count(name) for name in sent] == [1] * len(sent)


def test_kafkas_outage_is_paged_and_a_dead_member_of_the_cluster_holds_up_nothing(
    env, kafka, broker, alertmanager, receiver
):
    with Receiver() as hung:  # It listens, and never answers.
        cluster = f"{hung.url},{alertmanager.url}"
        with notifying(env, ALERTMANAGER__URL=cluster, LIVE__STUCK_AFTER_S="2"):
            publish(broker, event("before"))
            eventually(receiver.told)
            hung.server_close()
            kafka.stop()
            eventually(lambda: "GridsieveBlind" in held(alertmanager))
            kafka.start()
            publish(broker, event("after"))
            eventually(lambda: set(held(alertmanager)) == {"before", "after"})
    assert receiver.told().count(("before", "low")) == 1


def test_stopped_workers_are_paged_and_the_heartbeat_lasts_only_while_all_works(
    env, broker, alertmanager, receiver, tmp_path, caplog
):
    def firing():
        return {one["labels"]["alertname"] for one in held(alertmanager).values()}

    with Pipeline(env, tmp_path) as pipeline, caplog.at_level("INFO"):
        with notifying(env, LIVE__STUCK_AFTER_S="2"):
            pipeline.send([letter(upload(Scene().earth(beyond=True)))])
            blind = eventually(lambda: held(alertmanager).get("GridsieveBlind"))
            assert "no encoder worker" in blind["annotations"]["description"]
            assert firing() == {"GridsieveBlind"}
            pipeline.start("encoder", "cleaner")
            eventually(lambda: firing() == {"GridFault", "GridsieveHeartbeat"})
            eventually(lambda: len(receiver.told(receiver="gridsieve-heartbeat")) > 1)
        eventually(lambda: firing() == {"GridFault"})
        with notifying(env, ALERTMANAGER__HEARTBEAT_RECEIVER="absent"):
            eventually(lambda: "no receiver 'absent'" in caplog.text)
            assert firing() == {"GridFault"}
    assert {to for to, one in receiver.alerts if one["labels"]["severity"] == "none"} == {
        "gridsieve-heartbeat"
    }


def test_a_rescued_fault_is_paged_and_resolves_when_undone(env, broker, alertmanager, receiver, tmp_path):
    dropped, corrections, encoder = upload(Scene()), Corrections(tmp_path / "kept"), Encoder(MODEL, GRID, {})
    (verdict,) = clean([dropped]).verdicts
    corrections.add(verdict, "fault", dropped)
    with notifying(env):
        (rescued,) = announce(broker, corrections, encoder)
        assert announce(broker, corrections, encoder) == []
        eventually(lambda: rescued.id in held(alertmanager) and receiver.told())
        corrections.undo(verdict.id)
        announce(broker, corrections, encoder)
        eventually(lambda: receiver.told("resolved"))
    assert receiver.told() == receiver.told("resolved") == [(rescued.id, rescued.severity)]


def test_following_starts_at_a_time_and_one_message_can_be_fetched(broker):
    publish(broker, event(revision=1))
    time.sleep(0.05)
    since_us = time.time_ns() // 1000
    publish(broker, event(revision=2))
    records = []
    with closing(follow(broker, [EVENTS, "absent"], since_us)) as batches:
        for batch in batches:
            records += batch.records[EVENTS]
            if batch.caught_up:
                break
    assert batch.missing == ("absent",)
    assert [json.loads(record.value)["revision"] for record in records] == [2]
    assert fetch(broker, records[0][:2], EVENTS) == records[0]
    assert fetch(broker, (records[0].partition, 2), EVENTS) is fetch(broker, (99, 0), EVENTS) is None


def test_a_replays_alarms_are_sent_once_with_the_rescued_ones(alertmanager, receiver, tmp_path, capsys):
    dropped = upload(Scene(1), "quiet", 900)
    recordings = write_uploads([upload(Scene().earth()), dropped], tmp_path / "in")
    result = gridsieve.replay(recordings, tmp_path / "out")
    (verdict,) = (one for one in result.verdicts if not one.event)
    Corrections(tmp_path / "out/corrections").add(verdict, "fault", dropped)
    assert main(["notify", str(tmp_path / "out"), "--alertmanager", alertmanager.url]) == 0
    eventually(lambda: len(receiver.told()) >= 2)
    assert sorted(name for name, _ in receiver.told()) == sorted(
        [result.events[0].id, f"rescued-{verdict.id}"]
    )
    alertmanager.stop()
    assert main(["notify", str(tmp_path / "out"), "--alertmanager", alertmanager.url]) == 2
    assert "cannot use Alertmanager" in capsys.readouterr().err


@pytest.mark.parametrize("answer", [(200, b"<html>Log in"), (302, b""), (401, b"")])
def test_an_answer_that_is_not_alertmanagers_yes_is_no_delivery(receiver, answer):
    receiver.answer = answer
    (member,) = client.members(AlertmanagerSettings(receiver.url, "user", "sesame"))
    with pytest.raises(InputError, match=f"answers {answer[0]}"):
        member.post([])
    assert receiver.authorization == "Basic dXNlcjpzZXNhbWU="


@pytest.mark.parametrize("url", ["", "127.0.0.1:1", "http://127.0.0.1:x", "http://me:sesame@127.0.0.1:1"])
def test_a_wrong_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match=r"alertmanager\.url must") as refusal:
        client.members(AlertmanagerSettings(url))
    assert "sesame" not in str(refusal.value)
