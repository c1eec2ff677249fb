"""Two workers to a stage, under seeded faults. `--faults 100` runs the full test."""

import json
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

from kafka.errors import KafkaError

from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.streams.live.broker import ANNOTATED, DIAGNOSES, EVENTS, STAGES, VERDICTS
from tests.live.harness import CLEANING, Pipeline, day_letters, eventually, feed_letters, outcome, replayed

KINDS = ("kill", "freeze", "leave", "broker", "redis", "join", "kill", "kill", "freeze", "redis")
PAUSE_S = 3
JOINING = ("diagnoser", "annotator")


class Trouble:
    def __init__(self, pipeline, kafka, redis_server, topology):
        self.pipeline, self.kafka, self.redis_server, self.topology = pipeline, kafka, redis_server, topology
        self.rng = random.Random(0)
        self.workers = [(stage, self.start(stage)) for stage in (*CLEANING, JOINING) for _ in range(2)]

    def start(self, stage):
        stages = JOINING if stage == JOINING else [stage]
        return self.pipeline.start(
            *stages, "--topology", self.topology, LIVE__HTTP_PORT=0, LIVE__STUCK_AFTER_S=20
        )

    def victims(self):
        """An encoder or cleaner, and a diagnoser with its annotator."""
        return [
            self.rng.choice([one for one in self.workers if (one[0] == JOINING) == joining])
            for joining in (False, True)
        ]

    def replace(self, end):
        for stage, process in self.victims():
            self.workers.remove((stage, process))
            end(process)
            self.workers.append((stage, self.start(stage)))

    def kill(self):
        self.replace(lambda process: self.pipeline.signal(process, signal.SIGKILL))

    def leave(self):
        self.replace(lambda process: process.terminate())

    def join(self):
        extra = self.start(self.rng.choice(list(STAGES)))
        time.sleep(2 * PAUSE_S)
        extra.terminate()

    def freeze(self):
        frozen = [process for _, process in self.victims()]
        for process in frozen:
            self.pipeline.signal(process, signal.SIGSTOP)
        time.sleep(self.pipeline.settings.kafka.session_timeout_s + self.rng.uniform(1, 3))
        for process in frozen:
            self.pipeline.signal(process, signal.SIGCONT)

    def broker(self):
        self.kafka.stop()
        self.kafka.start()

    def redis(self):
        self.redis_server.kill()
        time.sleep(self.rng.uniform(0, 1.5))
        self.redis_server.start()

    def revive(self):
        """A `run` that was starting while a service was away has exited, as a service manager would find."""
        self.workers = [
            (stage, one if one.poll() is None else self.start(stage)) for stage, one in self.workers
        ]


def trickle(pipeline, letters):
    for at in range(0, len(letters), 3):
        while True:
            try:
                pipeline.send(letters[at : at + 3])
                break
            except KafkaError:
                with suppress(KafkaError):  # On a busy machine the broker is slow to come back.
                    pipeline.producer = pipeline.broker.producer()
        time.sleep(0.1)


def test_faults_lose_nothing_and_repeat_only_identical_messages(
    live_env, kafka, redis_server, tmp_path, request
):
    count, day = request.config.getoption("faults"), tmp_path / "day"
    write_day(DayPlan(seed=12, faults=6 * count), day)
    letters, rng = day_letters(day), random.Random(1)
    recordings = len(letters)
    for one in feed_letters(day):
        letters.insert(rng.randrange(len(letters)), one)
    with Pipeline(live_env, tmp_path, STAGES) as pipeline:
        trouble = Trouble(pipeline, kafka, redis_server, day / "topology.csv")
        pipeline.send(letters[:20])
        eventually(lambda: not pipeline.lag())
        for number in range(count):
            share = letters[number * len(letters) // count : (number + 1) * len(letters) // count]
            feed = threading.Thread(target=trickle, args=(pipeline, share))
            feed.start()
            time.sleep(trouble.rng.uniform(0.5, PAUSE_S))
            getattr(trouble, KINDS[number % len(KINDS)])()
            feed.join()
            trouble.revive()
        result = pipeline.settled(recordings, timeout_s=300)
        events, *others = map(pipeline.published, (EVENTS, VERDICTS, DIAGNOSES, ANNOTATED))

    assert outcome(result) == outcome(replayed(day))
    assert any(event.dga.follow_up and event.pd.latest for event in result.events)
    sent = [values for topic in (events, *others) for values in topic.values()]
    assert all(len(set(values)) == 1 for values in sent)
    repeats = sum(map(len, sent)) - len(sent)
    statuses = Counter({key: json.loads(values[0])["status"] for (key, _), values in events.items()}.values())
    print(f"{count} faults, {recordings} recordings, {repeats} repeats, alarms {statuses}")
