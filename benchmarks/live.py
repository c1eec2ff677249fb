"""Measures the live path on local Kafka and Redis: `python -m benchmarks.live [RECORDINGS]`.

Everything shares this machine: the broker, Redis, the sender and the workers. Linux only, as memory is read
from /proc. Each line of output is JSON.
"""

import json
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.streams.live.broker import EVENTS, RECORDINGS, VERDICTS
from scripts.local_services import Kafka, Redis
from tests.live.harness import Pipeline, day_letters, eventually

PACE = 200


def started(env, folder, day, prefix, workers):
    pipeline = Pipeline(env | {"GRIDSIEVE_KAFKA__PREFIX": prefix}, folder)
    pipeline.log.unlink(missing_ok=True)
    for stage, count in (("encoder", workers), ("cleaner", 1)):
        pipeline.start(stage, "--workers", count, "--topology", day / "topology.csv", LIVE__HTTP_PORT=0)
    eventually(lambda: pipeline.log.read_text().count("consuming") > workers)
    time.sleep(5)
    return pipeline


def peak_memory_mb(pipeline):
    workers = re.findall(r"started (\S+) as process (\d+)", pipeline.log.read_text())
    peaks = {
        name: re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()) for name, pid in workers
    }
    return {name: int(peak[1]) // 1024 for name, peak in peaks.items()}


def ingest(env, day):
    command = ["-m", "gridsieve", "ingest", day / "recordings", "--topology", day / "topology.csv"]
    subprocess.run([sys.executable, *command], env=env, check=True, capture_output=True)


def throughput(pipeline, day, send=True):
    """From the first verdict to the last. Either `ingest` runs flat out meanwhile, or it ran before."""
    if send:
        ingest(pipeline.env, day)
    while pipeline.lag():
        time.sleep(2)
    memory_mb, first_us = peak_memory_mb(pipeline), {}
    for record in pipeline.read(VERDICTS):
        first_us.setdefault(record.key, record.appended_us)
    per_second = len(first_us) * 1e6 / (max(first_us.values()) - min(first_us.values()))
    return {"recordings": len(first_us), "per_second": round(per_second), "peak_memory_mb": memory_mb}


def latency(pipeline, day):
    """From when Kafka took an alarm's first recording to when it took the alarm, by Kafka's clock."""
    letters, began = day_letters(day), time.monotonic()
    for at in range(0, len(letters), 4):
        time.sleep(max(0, began + at / PACE - time.monotonic()))
        pipeline.send(letters[at : at + 4])
    pace = len(letters) / (time.monotonic() - began)
    result = pipeline.settled(len(letters))
    arrived = {record.headers["source"].decode(): record.appended_us for record in pipeline.read(RECORDINGS)}
    alarmed, heard = {}, {}
    for record in pipeline.read(EVENTS):
        alarmed.setdefault(record.key.decode(), record.appended_us)
    for verdict in (json.loads(record.value) for record in pipeline.read(VERDICTS)):
        if verdict["event"] and verdict["revision"] == 1:
            heard[verdict["event"]] = min(heard.get(verdict["event"], np.inf), arrived[verdict["source"]])
    delays_s = np.array([alarmed[event] - first for event, first in heard.items()]) / 1e6
    figures = dict(
        zip(("p50_s", "p99_s", "max_s"), np.percentile(delays_s, [50, 99, 100]).round(2), strict=True)
    )
    return {
        "sent_per_second": round(pace),
        "alarms": len(delays_s),
        **figures,
        "cleared_again": len(alarmed) - len(result.events),
        "over_2_s": int((delays_s > 2).sum()),
    }


def main(recordings):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_day(DayPlan(seed=21, faults=recordings // 150, junk=recordings * 9 // 10), folder / "large")
        write_day(DayPlan(seed=22, faults=300), folder / "small")
        with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
            env = os.environ | {
                "GRIDSIEVE_KAFKA__BROKERS": kafka.address,
                "GRIDSIEVE_REDIS__PORT": str(redis.port),
            }
            ingest(env | {"GRIDSIEVE_KAFKA__PREFIX": "backlog."}, folder / "large")
            for name, measure, day, workers, hold_s in (
                ("backlog", partial(throughput, send=False), "large", 2, 10),
                ("with-sender", throughput, "large", 2, 10),
                ("latency", latency, "small", 1, 10),
                ("latency-no-hold", latency, "small", 1, 0),
            ):
                held = env | {"GRIDSIEVE_LIVE__HOLD_S": str(hold_s)}
                with started(held, folder, folder / day, f"{name}.", workers) as pipeline:
                    print(json.dumps({"run": name, **measure(pipeline, folder / day)}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 45_000)
