import os
import socket
import zipfile
from contextlib import closing

import pytest

from gridsieve.cli import main
from gridsieve.config.settings import load_settings
from gridsieve.config.topology import Topology
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.live import ingest, wire
from gridsieve.streams.live.broker import RECORDINGS, Broker, read_range
from gridsieve.workers.encoder import Encoder
from tests.scenes import GRID, MODEL, NOON_S, YEAR_2099_S, Scene, upload, write_uploads

FAULT = Scene().earth()


@pytest.fixture
def broker(live_env, monkeypatch):
    monkeypatch.setattr(os, "environ", live_env | {"GRIDSIEVE_KAFKA__PARTITIONS": "1"})
    return Broker(load_settings(None, os.environ).kafka)


def published(broker):
    with closing(broker.reader()) as reader:
        ends = reader.end_offsets(broker.partitions(reader, RECORDINGS))
        batches = [batch for one, end in ends.items() for batch in read_range(reader, one, 0, end)]
    return [wire.upload_of(record, 2**30) for batch in batches for record in batch]


@pytest.mark.parametrize("topology", [GRID, Topology()], ids=["listed", "unlisted"])
def test_published_recordings_encode_exactly_as_their_files_do(broker, tmp_path, topology):
    names = {"a1/2026-06-15/1.cfg": "FI", "pole 7/2.cfg": "FI", "3.cfg": "b1", "Северная/4.cfg": "b2"}
    write_uploads([upload(FAULT, device, name=name) for name, device in names.items()], tmp_path)
    with zipfile.ZipFile(tmp_path / "a2.zip", "w") as archive:
        archive.writestr("5.cff", upload(FAULT, "FI").cff())

    counts = ingest.ingest(tmp_path, load_settings(None, os.environ), topology)

    encoder, uploads = Encoder(MODEL, topology, {}), published(broker)
    assert encoder.step(uploads) == encoder.step(read_sources(find_sources([tmp_path])))
    listed, unlisted = ["b1", "a1", "a2", "pole 7/FI", "b2"], ["b1", "a1/FI", "a2.zip/FI", "pole 7/FI"]
    assert [one.key for one in uploads] == (listed if topology is GRID else [*unlisted, "Северная/b2"])
    assert counts["recordings"] == 5


def test_files_that_cannot_be_read_or_sent_still_go_and_are_counted(broker, tmp_path, capsys):
    os.environ["GRIDSIEVE_LIVE__MAX_RECORDING_MB"] = "0.5"
    (tmp_path / "alone.cfg").write_bytes(upload(FAULT).contents[0])
    (tmp_path / "garbage.cff").write_bytes(b"\xff\x00 no header")
    (tmp_path / "huge.cff").write_bytes(b"x" * 2**20)

    assert main(["ingest", str(tmp_path)]) == 0

    alone, garbage, huge = published(broker)
    assert alone.problem == "unpaired: the .cfg has no .dat beside it"
    assert (garbage.key, garbage.contents, garbage.problem) == ("", (b"\xff\x00 no header",), None)
    assert huge.problem.startswith("it is too large: 1,048,576 bytes")
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith(f"Published 3 recordings (0.0 MB) to {broker.name(RECORDINGS)} in ")
    assert second.startswith("2 of them were")


def test_a_recording_that_a_smaller_topic_refuses_goes_as_its_cause_and_stops_nothing(broker, tmp_path):
    with closing(broker.admin()) as admin:
        options = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "1000000"}}
        admin.create_topics({broker.name(RECORDINGS): options}, wait_for_metadata=True)
    write_uploads([upload(FAULT, name="1.cfg"), upload(FAULT, name="3.cfg")], tmp_path)
    (tmp_path / "2.cff").write_bytes(b"x" * 2_000_000)

    counts = ingest.ingest(tmp_path, load_settings(None, os.environ), GRID)

    assert sorted((one.name, one.problem) for one in published(broker)) == [
        ("1.cfg", None),
        ("2.cff", "it is too large: 2,000,000 bytes, where the limit is 996,000 (live.max_recording_mb)"),
        ("3.cfg", None),
    ]
    assert (counts["recordings"], counts["problems"]) == (3, 1)


def test_more_than_the_window_of_unacknowledged_bytes_all_arrives(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "_WINDOW_BYTES", 100_000)
    write_uploads([upload(FAULT, name=f"{number:02}.cfg") for number in range(40)], tmp_path)
    assert main(["ingest", str(tmp_path)]) == 0
    assert [one.name for one in published(broker)] == [f"{number:02}.cfg" for number in range(40)]


@pytest.fixture
def odd_day(tmp_path):
    uploads = [
        upload(FAULT, at_s=100, name="a-last.cfg"),
        upload(FAULT, clock_s=YEAR_2099_S, name="b-2099.cfg"),
        upload(FAULT, clock_s=5, name="c-1970.cfg"),
        upload(FAULT, at_s=0, name="d-first.cfg"),
        upload(FAULT, at_s=-3e8, name="e-wrong-year.cfg"),
    ]
    write_uploads(uploads, tmp_path)
    (tmp_path / "f-garbage.cff").write_bytes(b"?")
    for pattern, after_s in {"b-*": 60, "c-*": 30, "f-*": 1e8}.items():
        for path in tmp_path.glob(pattern):
            os.utime(path, (NOON_S + after_s, NOON_S + after_s))
    return tmp_path


def test_the_timetable_goes_by_headers_then_file_times_and_skips_years_of_silence(odd_day):
    assert [(after_s, source.name) for after_s, source in ingest.timetable(find_sources([odd_day]))] == [
        (0, "e-wrong-year.cfg"),
        (0, "d-first.cfg"),
        (30, "c-1970.cfg"),
        (60, "b-2099.cfg"),
        (100, "a-last.cfg"),
        (100, "f-garbage.cff"),
    ]


def test_a_paced_day_is_published_in_the_order_in_which_it_happened(broker, odd_day):
    assert main(["ingest", str(odd_day), "--speed", "500"]) == 0
    assert [one.name[0] for one in published(broker)] == list("edcbaf")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--speed", "0"], "--speed must be above 0"),
        (["--speed", "nan"], "--speed must be above 0"),
        (["--journal", "journal"], "--journal is only for --watch"),
        ([], "holds no recordings"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(broker, tmp_path, capsys, options, message):
    assert main(["ingest", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err


def test_an_unreachable_broker_is_one_line(broker, odd_day, capfd):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = os.environ["GRIDSIEVE_KAFKA__BROKERS"] = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["ingest", str(odd_day)]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"gridsieve: cannot use Kafka at {address}: ")
