"""The live path in wall time: recordings a second, and the delay from a recording's arrival to its alarm.

Everything shares this machine: the broker, Redis, the sender and the workers.
"""

import json
import re
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import days
from benchmarks.measure import cost, show
from benchmarks.services import ingest, services, wait_for, workers
from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.streams.live.broker import EVENTS, RECORDINGS, VERDICTS
from tests.live.harness import Pipeline, day_letters

PACE = 200


def start(pipeline, day, encoders):
    pipeline.log.unlink(missing_ok=True)
    for stage, count in (("encoder", encoders), ("cleaner", 1)):
        pipeline.start(stage, "--workers", count, "--topology", day / "topology.csv")
    wait_for(pipeline, lambda: pipeline.log.read_text().count("consuming") > encoders)
    time.sleep(5)


def peak_memory_mb(pipeline):
    statuses = {name: Path(f"/proc/{pid}/status").read_text() for name, pid in workers(pipeline).items()}
    return {name: int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024 for name, status in statuses.items()}


def throughput(pipeline, day, send=True):
    """From the first verdict to the last. Either `ingest` runs flat out meanwhile, or it ran before."""
    if send:
        cost(ingest(day), pipeline.env)
    wait_for(pipeline, lambda: not pipeline.lag())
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


def main(bench):
    large, small = days.day(bench.cache, bench.size(30_000)), bench.scratch / "small"
    write_day(DayPlan(seed=22, faults=bench.size(300)), small)
    with services(bench.scratch) as (env, _):
        cost(ingest(large), env | {"GRIDSIEVE_KAFKA__PREFIX": "backlog."})
        for name, measure, day, encoders, hold_s in (
            ("backlog", partial(throughput, send=False), large, 2, 10),
            ("with-sender", throughput, large, 2, 10),
            ("latency", latency, small, 1, 10),
            ("latency-no-hold", latency, small, 1, 0),
        ):
            own = {"GRIDSIEVE_KAFKA__PREFIX": f"{name}.", "GRIDSIEVE_LIVE__HOLD_S": str(hold_s)}
            with Pipeline(env | own, bench.scratch) as pipeline:
                start(pipeline, day, encoders)
                show(name, json.dumps(measure(pipeline, day)))
