"""A Kafka and a Redis of the benchmark's own, on loopback."""

import os
import re
import time
from contextlib import contextmanager

from benchmarks.measure import gridsieve
from scripts.local_services import Kafka, Redis

_PATIENCE_S = 600


@contextmanager
def services(folder):
    """Yields the environment that points gridsieve at them, and the Redis."""
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
        ours = {
            "GRIDSIEVE_KAFKA__BROKERS": kafka.address,
            "GRIDSIEVE_REDIS__PORT": str(redis.port),
            "GRIDSIEVE_LIVE__HTTP_PORT": "0",
        }
        yield {name: value for name, value in os.environ.items() if "GRIDSIEVE" not in name} | ours, redis


def ingest(day):
    return gridsieve("ingest", day / "recordings", "--topology", day / "topology.csv")


def wait_for(pipeline, condition):
    """Gives up as soon as one of the pipeline's processes has ended."""
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        if time.monotonic() > deadline or any(one.poll() is not None for one in pipeline.processes):
            raise RuntimeError("the pipeline has stopped or is stuck")
        time.sleep(1)


def workers(pipeline):
    """The process of each worker, by its name."""
    started = re.findall(r"started (\S+) as process (\d+)", pipeline.log.read_text())
    return {name: int(pid) for name, pid in started}
