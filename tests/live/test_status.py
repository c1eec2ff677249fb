import json
import os
import time
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from gridsieve.cli import main, rewind
from gridsieve.config.settings import load_settings
from gridsieve.streams.live import status, wire
from gridsieve.streams.live.broker import EVENTS, FEATURES, RECORDINGS, Broker, Letter, Record, read_range


@pytest.fixture
def broker(live_env, monkeypatch):
    monkeypatch.setattr(os, "environ", live_env | {"GRIDSIEVE_KAFKA__PARTITIONS": "2"})
    made = Broker(load_settings(None, os.environ).kafka)
    made.create_topics()
    return made


@pytest.fixture
def admin(broker):
    with closing(broker.admin()) as client:
        yield client


def send(broker, letters):
    with closing(broker.producer()) as producer:
        broker.deliver(producer, letters)


def fill(broker, topic, *counts):
    send(broker, [Letter(topic, None, b"x", (), at) for at, count in enumerate(counts) for _ in range(count)])


def set_done(broker, admin, *offsets):
    done = {TopicPartition(broker.name(RECORDINGS), at): offset for at, offset in enumerate(offsets)}
    status.commit(broker, admin, "encoder", done)


def positions(broker, admin):
    with closing(broker.reader()) as reader:
        return status.positions(broker, admin, reader, "encoder")


def contents(broker, topic, number):
    with closing(broker.reader()) as reader:
        partition = TopicPartition(broker.name(topic), number)
        end = reader.end_offsets([partition])[partition]
        return [record for batch in read_range(reader, partition, 0, end) for record in batch]


def dead(cause, value=b"bytes", topic=RECORDINGS, **headers):
    return wire.dead_letter(topic, Record(1, 7, 0, b"a1", value, headers), cause)


def test_status_shows_lag_waiting_and_throughput(broker, admin, capsys):
    fill(broker, RECORDINGS, 5, 3)
    fill(broker, EVENTS, 0, 2)
    set_done(broker, admin, 4)

    assert main(["status", "--json"]) == 0

    found = json.loads(capsys.readouterr().out)
    for stage in ("encoder", "annotator"):
        assert found["stages"][stage].pop("oldest_waiting_s") is not None
    assert found == {
        "format_version": 1,
        "stages": {
            "encoder": {"lag": 4, "workers": 0},
            "cleaner": {"lag": 0, "workers": 0, "oldest_waiting_s": None},
            "diagnoser": {"lag": 0, "workers": 0, "oldest_waiting_s": None},
            "annotator": {"lag": 2, "workers": 0},
        },
        "last_minute": {"recordings": 8, "verdicts": 0, "events": 2}
        | dict.fromkeys(("dga.samples", "pd.measurements", "diagnoses", "events.annotated"), 0),
        "dead_letters": {"pending": 0, "causes": {}, "latest": []},
    }


def test_an_hour_later_the_backlog_has_waited_an_hour_and_nothing_is_recent(broker, monkeypatch):
    fill(broker, RECORDINGS, 2)
    arrived_s = contents(broker, RECORDINGS, 0)[0].appended_us / 1e6
    monkeypatch.setattr(status, "time", type("Clock", (), {"time": lambda: arrived_s + 3600}))
    found = status.status(broker)
    assert (found.stages["encoder"].oldest_waiting_s, found.last_minute["recordings"]) == (3600, 0)


def test_what_retention_removed_is_not_lag(broker, admin):
    fill(broker, RECORDINGS, 5, 3)
    set_done(broker, admin, 1)
    topic = broker.name(RECORDINGS)
    admin.delete_records({TopicPartition(topic, 0): 4, TopicPartition(topic, 1): 3})
    assert positions(broker, admin) == {0: (4, 5), 1: (3, 3)}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_dead_letters_are_counted_by_cause_and_cannot_drive_the_terminal(broker, capsys, options):
    send(
        broker,
        [dead("empty"), dead("empty"), dead("bad\x1b[2J\x9b", source="a\n\x07\x7f\u202e.cff".encode())],
    )
    assert main(["status", *options]) == 0
    out = capsys.readouterr().out
    assert all(line.isprintable() for line in out.split("\n"))
    if options:
        assert json.loads(out)["dead_letters"]["causes"] == {"empty": 2, "bad\x1b[2J\x9b": 1}
    else:
        assert "Dead letters: 3\n        2  empty\n" in out
        assert out.endswith("a\\n\\x07\\x7f\\u202e.cff: bad\\x1b[2J\\x9b\n")


def test_dead_letters_are_resent_once_except_those_that_hold_no_recording(broker, capsys):
    unpaired = dead("unpaired", b"", problem=b"unpaired")
    send(broker, [dead("roles", source=b"one.cff"), unpaired, dead("format", b"batch", FEATURES)])

    assert main(["status", "--resend"]) == 0
    assert "Sent 2 dead letters again\nSkipped 1 that hold no recording" in capsys.readouterr().out
    assert main(["status", "--resend", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"format_version": 1, "resent": 0, "skipped": 0}

    (again,) = contents(broker, RECORDINGS, 0) + contents(broker, RECORDINGS, 1)
    assert (again.key, again.value, again.headers) == (b"a1", b"bytes", {"source": b"one.cff"})
    assert [record.value for record in contents(broker, FEATURES, 1)] == [b"batch"]
    send(broker, [dead("later")])
    assert status.status(broker).dead_letters.causes == {"later": 1}


def test_a_dead_letter_from_a_partition_that_does_not_exist_holds_up_no_other(broker):
    stray = wire.dead_letter(FEATURES, Record(99, 7, 0, None, b"batch", {}), "format")
    send(broker, [stray, dead("roles")])

    assert status.resend(broker) == (2, 0)
    assert [record.value for at in (0, 1) for record in contents(broker, FEATURES, at)] == [b"batch"]


def test_rewind_goes_back_to_the_time_of_arrival_and_never_forwards(broker, admin, monkeypatch, capsys):
    fill(broker, RECORDINGS, 3, 3)
    time.sleep(0.01)
    fill(broker, RECORDINGS, 2, 2)
    set_done(broker, admin, 5, 1)
    second_s = min(contents(broker, RECORDINGS, number)[3].appended_us for number in (0, 1)) / 1e6
    monkeypatch.setattr(status, "time", type("Clock", (), {"time": lambda: second_s + 7200}))

    assert rewind.rewind(broker, 1) == 0
    assert main(["rewind", "--hours", "2"]) == 0
    assert capsys.readouterr().out == "The encoder will read 2 recordings again when it starts\n"
    assert positions(broker, admin) == {0: (3, 5), 1: (1, 5)}
    assert rewind.rewind(broker, float("inf")) == 4


def test_a_running_worker_is_counted_and_prevents_a_rewind(broker, admin, capsys):
    fill(broker, RECORDINGS, 2)
    set_done(broker, admin, 2)
    options = {"group_id": broker.name("encoder"), "enable_auto_commit": False}
    worker = KafkaConsumer(broker.name(RECORDINGS), bootstrap_servers=broker.settings.brokers, **options)
    with closing(worker):
        broker.partitions(worker, RECORDINGS)  # If it joins before it knows them, it is given none.
        deadline = time.monotonic() + 120
        while not worker.assignment() and time.monotonic() < deadline:
            worker.poll(timeout_ms=200)
        assert status.status(broker).stages["encoder"].workers == 1
        assert main(["rewind", "--hours", "1"]) == 2
    assert "the encoder has running workers; stop them first" in capsys.readouterr().err
    assert positions(broker, admin)[0] == (2, 2)


def test_a_prefix_without_topics_is_one_line(broker, capsys):
    assert main(["status", "--prefix", "unused."]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "there is no topic unused.recordings" in line


def test_rewinding_into_the_future_is_refused(broker, capsys):
    assert main(["rewind", "--hours", "-1"]) == 2
    assert capsys.readouterr().err == "gridsieve: --hours must be above 0\n"
