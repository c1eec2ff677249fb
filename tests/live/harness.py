"""Starts real `gridsieve run` processes, feeds them, and reads what they publish."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import closing, suppress

import msgspec
from msgspec.structs import replace

import gridsieve
from gridsieve.config.settings import load_settings
from gridsieve.config.topology import Topology
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.feeds import Feeds
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import ANNOTATED, DIAGNOSES, EVENTS, STAGES, VERDICTS, Broker, read_range
from gridsieve.streams.live.status import positions
from gridsieve.streams.results import Result
from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis
from gridsieve.workers.encoder import identify
from gridsieve.workers.messages import Event, Verdict
from tests.scenes import grouping
from tests.transformers import unrevised

CLEANING = ("encoder", "cleaner")


def eventually(condition, timeout_s=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


def letter(upload, topology=None):
    recording = upload.recording()
    origin = identify(topology or Topology(), upload.name, recording.station, recording.device)
    return wire.recording_letter(upload, origin.device, 1 << 30)


def day_letters(day):
    """In the order that the master station received them."""
    topology = Topology.load(day / "topology.csv")
    uploads = sorted(read_sources(find_sources([day / "recordings"])), key=lambda upload: upload.received_us)
    return [letter(upload, topology) for upload in uploads]


def feed_letters(day):
    return [wire.feed_letter(item) for item in Feeds(day / "dga.csv", day / "pd", Topology()).read(1 << 30)]


def replayed(day):
    feeds = {"dga": day / "dga.csv", "pd": day / "pd"}
    return gridsieve.replay(day / "recordings", topology=day / "topology.csv", **feeds)


def outcome(result):
    """All of a result but the ids and revisions, which depend on the order of arrival."""
    events = sorted(unrevised(replace(event, id="")) for event in result.events)
    verdicts = [(one.source, one.verdict, one.reason) for one in result.verdicts]
    return grouping(result), events, verdicts, list(map(unrevised, result.diagnoses))


class Pipeline:
    def __init__(self, env, folder, stages=CLEANING):
        """Each stage costs a process, so only the `stages` that a test needs are started and awaited."""
        self.stages = tuple(stages)
        self.env, self.log, self.processes = env, folder / "run.log", []
        self.settings = load_settings(None, env)
        self.broker = Broker(self.settings.kafka)
        self.broker.create_topics()
        self.producer = self.broker.producer()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self.processes:
            self.signal(process, signal.SIGKILL)
            process.wait()
        with suppress(Exception):
            self.producer.close(1)
        if failure and self.log.exists():
            print(self.log.read_text()[-6000:])

    def start(self, *words, **variables):
        """`gridsieve run WORDS...`, with its workers, in a process group of their own."""
        env = self.env | {f"GRIDSIEVE_{name}": str(value) for name, value in variables.items()}
        if not words or words[0] not in STAGES:
            words = (*self.stages, *words)
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "gridsieve", "run", *map(str, words)]
            self.processes.append(
                subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            )
        return self.processes[-1]

    def signal(self, process, number):
        if process.poll() is None:
            os.killpg(process.pid, number)

    def send(self, letters):
        self.broker.deliver(self.producer, letters)

    def read(self, topic):
        with closing(self.broker.reader()) as reader:
            ends = reader.end_offsets(self.broker.partitions(reader, topic))
            return [
                one
                for where, end in ends.items()
                for part in read_range(reader, where, 0, end)
                for one in part
            ]

    def lag(self):
        with closing(self.broker.admin()) as admin, closing(self.broker.reader()) as reader:
            found = [positions(self.broker, admin, reader, stage) for stage in self.stages]
        return sum(max(0, end - committed) for one in found for committed, end in one.values())

    def published(self, topic):
        """The values sent under each id and revision."""
        values = defaultdict(list)
        for record in self.read(topic):
            message = json.loads(record.value)
            assert record.key.decode() == message["id"]
            values[message["id"], message["revision"]].append(record.value)
        return dict(sorted(values.items()))

    def result(self):
        """What a consumer holds that upserts by id and revision."""
        topics = [(EVENTS, Event), (VERDICTS, Verdict)]
        if "annotator" in self.stages:
            topics = [(ANNOTATED, AnnotatedEvent), (VERDICTS, Verdict), (DIAGNOSES, Diagnosis)]
        return Result.of(
            *(
                [msgspec.json.decode(values[0], type=kind) for values in self.published(topic).values()]
                for topic, kind in topics
            )
        )

    def settled(self, recordings, timeout_s=120):
        """The result, once nothing waits and this many recordings have their verdicts."""
        eventually(lambda: not self.lag() and len(self.result().verdicts) >= recordings, timeout_s)
        if "annotator" in self.stages:  # The cleaner may have released an alarm since it was asked.
            eventually(lambda: not self.lag(), timeout_s)
        return self.result()

    def get(self, path):
        try:
            with urllib.request.urlopen(
                f"http://127.0.0.1:{self.settings.live.http_port}{path}", timeout=5
            ) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""
