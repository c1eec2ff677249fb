import os
import signal
import sqlite3
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from threading import Event

import pytest

from gridsieve.config.settings import load_settings
from gridsieve.errors import InputError
from gridsieve.formats.comtrade import write_pair
from gridsieve.formats.sources import Upload, find_sources
from gridsieve.streams.feeds import FeedFile, Feeds
from gridsieve.streams.live import ingest, watch_feeds, wire
from gridsieve.streams.live.broker import GAS_SAMPLES, PD_MEASUREMENTS, RECORDINGS, Broker, read_range
from gridsieve.streams.live.completeness import Completeness, completeness
from gridsieve.streams.live.journal import Journal
from gridsieve.streams.live.watch import Patience, watch
from gridsieve.streams.live.watch_feeds import FeedWatcher
from tests.live.harness import Pipeline
from tests.scenes import GRID, Scene, upload

ONE, OTHER = upload(Scene().earth()), upload(Scene().short(), at_s=60)
CFG, DAT = ONE.contents
ENDLESS = Patience(doubtful_s=3600, partial_s=3600)
both_ways = pytest.mark.parametrize("notified", [True, False], ids=["local", "share"])


class Station:
    """A folder, its watcher, and what has reached Kafka from it."""

    def __init__(self, env, tmp_path):
        self.env = env | {"GRIDSIEVE_KAFKA__PARTITIONS": "1", "XDG_STATE_HOME": str(tmp_path / "state")}
        self.settings = load_settings(None, self.env)
        self.folder, self.journal = tmp_path / "uploads", tmp_path / "journal.sqlite"
        self.folder.mkdir()
        self._broker, self._markers = Broker(self.settings.kafka), 0
        self._broker.create_topics()

    def write(self, name, content, mode="wb"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open(mode) as file:
            file.write(content)

    @contextmanager
    def watched(self, patience=ENDLESS, notified=True):
        stop = Event()
        with ThreadPoolExecutor(1) as pool:
            arguments = (self.folder, self.journal, self.settings, GRID, stop, patience)
            running = pool.submit(watch, *arguments, notified=notified)
            try:
                yield
            finally:
                stop.set()
                running.result()

    def published(self, count=0, including=None):
        """Waits for that many, or for that name. Markers are left out."""
        found, position, deadline = [], 0, time.monotonic() + 120
        with closing(self._broker.reader()) as reader:
            (partition,) = self._broker.partitions(reader, RECORDINGS)
            while time.monotonic() < deadline:
                start, position = position, reader.end_offsets([partition])[partition]
                for batch in read_range(reader, partition, start, position):
                    found += [wire.upload_of(record, 2**30) for record in batch]
                real = [one for one in found if not one.name.startswith("marker")]
                if len(real) >= count and including in (None, *(one.name for one in found)):
                    return real
                time.sleep(0.05)
        raise TimeoutError([one.name for one in found])

    def settled(self):
        """What has been published once the watcher has dealt with a file written after all the others."""
        self._markers += 1
        self.write(name := f"marker{self._markers}.cff", ONE.cff())
        return self.published(including=name)

    def journalled(self):
        with closing(sqlite3.connect(self.journal)) as db:
            return {name.decode() for (name,) in db.execute("SELECT name FROM sent") if b"marker" not in name}


@pytest.fixture
def station(live_env, tmp_path):
    return Station(live_env, tmp_path)


def names(uploads):
    return sorted(one.name for one in uploads)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@both_ways
def test_half_written_recordings_wait_and_then_go_whole_under_their_replay_names(station, notified):
    with station.watched(notified=notified):
        station.write("a.cfg", CFG)
        station.write("new/deep/B.DAT", DAT)
        station.write("c.cfg", CFG)
        station.write("c.dat", DAT[:5000])
        station.write("d.cff", ONE.cff()[:-500])
        station.write("e.cff.part", ONE.cff())
        assert station.settled() == []

        station.write("a.dat", DAT)
        station.write("new/deep/b.cfg", CFG)
        station.write("c.dat", DAT[5000:], "ab")
        station.write("d.cff", ONE.cff()[-500:], "ab")
        (station.folder / "e.cff.part").rename(station.folder / "e.cff")
        station.write("../outside/f.cff", ONE.cff())
        (station.folder.parent / "outside").rename(station.folder / "moved")
        station.write(os.fsdecode(b"\xe9.cff"), ONE.cff())
        (station.folder / "loop").symlink_to(station.folder)
        station.published(7)
        uploads = station.settled()
    assert names(uploads) == [one.name for one in find_sources([station.folder]) if "marker" not in one.name]
    assert {(one.key, one.contents) for one in uploads} == {("a1", (ONE.cff(),))}


@both_ways
def test_what_stays_incomplete_goes_as_it_is_and_again_once_completed(station, notified):
    station.write("alone.cfg", CFG)
    station.write("cut.cff", ONE.cff()[:900])
    station.write("torn.zip", b"PK\3\4")
    with station.watched(Patience(partial_s=0.3), notified):
        alone, cut, torn = sorted(station.published(3))
        assert alone.problem == "unpaired: the .cfg has no .dat beside it"
        assert cut.contents == (ONE.cff()[:900],)
        assert torn.problem.startswith("the zip archive is corrupt or truncated")
        station.write("alone.dat", DAT)
        station.write("cut.cff", ONE.cff()[900:], "ab")
        station.published(5)
        later = sorted(station.settled()[3:])
    assert [(one.name, *one.contents) for one in later] == [("alone.cfg", ONE.cff()), ("cut.cff", ONE.cff())]


@both_ways
def test_a_name_that_is_used_again_never_pairs_a_new_header_with_old_data(station, notified):
    station.write("1.cfg", CFG)
    station.write("1.dat", DAT)
    with station.watched(notified=notified):
        station.published(1)
        station.write("1.cfg", OTHER.contents[0])
        assert len(station.settled()) == 1
        station.write("1.dat", OTHER.contents[1])
        assert [one.contents[0] for one in station.published(2)] == [ONE.cff(), OTHER.cff()]


def test_a_zip_goes_once_it_is_closed_and_only_its_new_recordings_when_it_grows(station):
    with station.watched():
        with zipfile.ZipFile(station.folder / "day.zip", "w") as archive:
            archive.writestr("1.cfg", CFG)
            archive.writestr("1.dat", DAT)
            archive.fp.flush()
            assert station.settled() == []
        station.published(1)
        with zipfile.ZipFile(station.folder / "day.zip", "a") as archive:
            archive.writestr("2.cff", OTHER.cff())
        station.published(2)
        assert names(station.settled()) == ["day.zip/1.cfg", "day.zip/2.cff"]


def test_a_restart_sends_only_what_changed_meanwhile_and_forgets_what_is_gone(station):
    for name in ("kept.cff", "rewritten.cff", "old/deleted.cff"):
        station.write(name, ONE.cff())
    station.write("alone.cfg", CFG)
    with station.watched(Patience(partial_s=0.2)):
        station.published(4)
    station.write("rewritten.cff", OTHER.cff())
    station.write("new.cff", ONE.cff())
    (station.folder / "old/deleted.cff").unlink()
    (station.folder / "old").rmdir()
    with station.watched(Patience(partial_s=0.2)):
        station.published(6)
        assert names(station.settled()[4:]) == ["new.cff", "rewritten.cff"]
    with station.watched(Patience(gone_s=0)):
        station.settled()
    assert station.journalled() == {"alone.cfg", "kept.cff", "new.cff", "rewritten.cff"}


def test_a_share_that_is_away_for_a_while_is_not_sent_again(station):
    station.write("share/1.cff", ONE.cff())
    with station.watched(notified=False):
        station.published(1)
        (station.folder / "share").rename(station.folder.parent / "away")
        station.settled()
        (station.folder.parent / "away").rename(station.folder / "share")
        station.settled()
        assert names(station.settled()) == ["share/1.cff"]


@contextmanager
def frozen(kafka):
    """With a short wait for acknowledgements, so that the watcher soon gives up on its connection."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ingest, "_RECEIPT_TIMEOUT_S", 0)
        kafka.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            kafka.process.send_signal(signal.SIGCONT)


def test_what_is_written_during_an_outage_is_sent_after_it(station, kafka, caplog):
    with station.watched():
        station.settled()
        with frozen(kafka):
            station.write("first.cff", ONE.cff())
            eventually(lambda: "will keep trying" in caplog.text)
            station.write("second.cff", ONE.cff())
        assert set(names(station.settled())) == {"first.cff", "second.cff"}
    assert station.journalled() == {"first.cff", "second.cff"}


def test_what_kafka_has_not_acknowledged_is_not_journalled(station, kafka, caplog):
    with ExitStack() as outage, station.watched():
        station.settled()
        outage.enter_context(frozen(kafka))
        station.write("1.cff", ONE.cff())
        eventually(lambda: "will keep trying" in caplog.text)
    assert station.journalled() == set()


def test_the_command_stops_cleanly_on_sigterm_and_writes_nothing_into_the_folder(station, tmp_path):
    station.write("1.cff", ONE.cff())
    command = [sys.executable, "-m", "gridsieve", "ingest", station.folder, "--watch"]
    with subprocess.Popen(command, env=station.env, stdout=subprocess.PIPE, text=True) as process:
        try:
            station.published(1)
        finally:
            process.terminate()
        assert process.communicate(timeout=120)[0].startswith("Published 1 recordings")
    assert process.returncode == 0
    assert [path.name for path in station.folder.iterdir()] == ["1.cff"]
    (station.journal,) = (tmp_path / "state/gridsieve").iterdir()
    assert station.journalled() == {"1.cff"}


def test_a_journal_that_cannot_be_trusted_is_refused(station, tmp_path):
    def refused(journal, cause):
        with pytest.raises(InputError, match=cause):
            watch(station.folder, journal, station.settings, GRID, Event())

    refused(station.folder / "journal", "is in the watched folder")
    (tmp_path / "text").write_text("not a database, and long enough to tell")
    refused(tmp_path / "text", "file is not a database")
    Journal(tmp_path / "other", "other.").close()
    refused(tmp_path / "other", r"is of what was sent to other\.\*")
    Journal(station.journal, station.settings.kafka.prefix).close()
    with closing(Journal(station.journal, station.settings.kafka.prefix)):
        refused(station.journal, "another gridsieve has it open")
    with closing(sqlite3.connect(station.journal)) as db:
        db.execute("PRAGMA user_version = 2")
    refused(station.journal, "has format 2")


@pytest.mark.parametrize("encoding", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
def test_data_is_whole_only_with_all_its_rows_written(encoding):
    cfg, dat = write_pair(
        Scene().waveform(),
        station="north",
        device="a1",
        start_us=10**15,
        trigger_us=10**15,
        encoding=encoding,
    )
    half = dat[: len(dat) // 2]
    states = [
        completeness(Upload("1.cfg", 0, (cfg, data)))
        for data in (dat, dat[:-3], half, half.ljust(len(dat), b"\0"), b"")
    ]
    assert states == [Completeness.WHOLE, Completeness.DOUBTFUL, *[Completeness.PARTIAL] * 3]


def test_new_gas_rows_and_pd_files_are_sent_once_each_as_they_appear(station, tmp_path):
    header, row = "Transformer,Date,H2,CH4,C2H6,C2H4,C2H2\n", "T1,2026-01-0{},12,5,3,2,0\n".format
    table, stop = tmp_path / "lab.csv", Event()
    table.write_text(header + row(1))
    feeds = Feeds(table, station.folder, GRID)
    watcher = FeedWatcher(feeds, station.settings, GRID, stop, Patience(doubtful_s=0))
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(watcher.follow)
        try:
            (tmp_path / "saved").write_text(header + row(2) + row(1))
            (tmp_path / "saved").replace(table)
            station.write("T1/2026-01-02.part", b"phase,amplitude\n300,1\n")
            (station.folder / "T1/2026-01-02.part").replace(station.folder / "T1/2026-01-02.csv")
            eventually(lambda: watcher.counts[PD_MEASUREMENTS] and watcher.counts[GAS_SAMPLES] > 1)
        finally:
            stop.set()
            following.result()
    with Pipeline(station.env, tmp_path) as pipeline:
        assert [wire.sample_of(one).time for one in pipeline.read(GAS_SAMPLES)] == [
            "2026-01-01",
            "2026-01-02",
        ]
        assert [one.headers["source"] for one in pipeline.read(PD_MEASUREMENTS)] == [b"T1/2026-01-02.csv"]


def test_a_table_that_is_half_written_reordered_or_removed(station, tmp_path, monkeypatch, caplog):
    header, table = "Transformer,Date,H2,CH4,C2H6,C2H4,C2H2,CO\n", tmp_path / "lab.csv"
    rows = ",2026-01-01,1,1,1,1,0,\nT1,2026-01-02,1,1,1,1,0,lost\nT1,2026-01-03,10,3,4,4,1"
    table.write_text(header + rows)
    monkeypatch.setattr(watch_feeds, "_POLL_S", 0.01)
    feeds, stop = Feeds(table, None, GRID), Event()
    watcher = FeedWatcher(feeds, station.settings, GRID, stop, Patience(doubtful_s=0, partial_s=3600))
    assert watcher.counts[GAS_SAMPLES] == 1
    (tmp_path / "saved").write_text(f"{header},2026-01-04,2,2,2,2,0,\n{rows}50,100")
    (tmp_path / "saved").replace(table)
    watcher._patience = Patience(doubtful_s=0, partial_s=0.3)
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(watcher.follow)
        try:
            eventually(lambda: watcher.counts[GAS_SAMPLES] > 1)
            table.unlink()
            eventually(lambda: "is gone" in caplog.text)
        finally:
            stop.set()
            following.result()
    said = ("row 2': it names no", "it names no", "diagnosed without it", "is gone")
    assert [caplog.text.count(words) for words in said] == [2, 2, 1, 1]
    with Pipeline(station.env, tmp_path) as pipeline:
        assert [wire.sample_of(one).gases["C2H2"] for one in pipeline.read(GAS_SAMPLES) if one.value] == [
            0,
            150,
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_only_text_with_no_last_line_end_may_be_half_written(tmp_path, encoding):
    file = FeedFile("pd", "", tmp_path / "a.csv")
    for end in ("", "\n", "\r"):
        file.path.write_bytes(f"300,1{end}".encode(encoding))
        assert file.ends_mid_row() == (not end)
    file.path.write_bytes(b"PK\3\4 a workbook")
    assert not file.ends_mid_row()
