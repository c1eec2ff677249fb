"""Runs what docker-compose.yml says, without containers: only hosts, ports and paths are substituted."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gridsieve.streams.live.broker import STAGES
from scripts.local_services import Kafka, Redis, free_port
from scripts.prerequisites import KAFKA_VERSION, compose
from tests.live.harness import Pipeline, eventually, outcome, replayed

ROOT = Path(__file__).parents[2]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="module")
def services():
    done = subprocess.run(
        [*compose(), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"],
        env=os.environ | {"FEED_FAULTS": "4", "FEED_SPEED": "50000", "WORKERS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


class Uncontained:
    """The services' commands and environments, moved to loopback, free ports and a folder."""

    def __init__(self, services, folder):
        self.services, self.folder = services, folder
        self.ports = {port: free_port() for port in (9092, 9093, 19092, 6379, 9464)}

    def local(self, text):
        text = re.sub(r"\bkafka(?=:)|^redis$|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\b\d{4,5}\b", lambda number: str(self.ports.get(int(number[0]), number[0])), text)
        return re.sub(r"(?<!\S)/(var/lib/kafka/)?data\b", lambda path: f"{self.folder}{path[0]}", text)

    def environment(self, name):
        return {key: self.local(value) for key, value in self.services[name].get("environment", {}).items()}

    def command(self, name):
        return [self.local(word) for word in self.services[name]["command"]]

    def env(self, name):
        return {"PATH": PATH, **self.environment(name)}

    def run(self, name):
        subprocess.run(self.command(name), env=self.env(name), cwd=self.folder, check=True, timeout=300)

    def healthy(self, name):
        form, *words = map(self.local, self.services[name]["healthcheck"]["test"])
        command = {"CMD": words, "CMD-SHELL": ["sh", "-c", *words]}[form]
        return subprocess.run(command, env=self.env(name), capture_output=True, timeout=60).returncode == 0

    def kafka(self):
        """The image turns KAFKA_NODE_ID into node.id, and so on."""
        options = {
            key.removeprefix("KAFKA_").lower().replace("_", "."): value
            for key, value in self.environment("kafka").items()
        }
        return Kafka(self.folder / "var/lib/kafka", self.ports[9092], options)

    def redis(self):
        _, *words = self.command("redis")
        options = {key.removeprefix("--"): value for key, value in zip(words[::2], words[1::2], strict=True)}
        return Redis(self.folder / "redis", self.ports[6379], options)


def test_ports_are_published_on_loopback_only(services):
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {
        ("kafka", "127.0.0.1", "9092"),
        ("redis", "127.0.0.1", "6379"),
        ("workers", "127.0.0.1", "9464"),
        ("dashboard", "127.0.0.1", "8470"),
        ("alertmanager", "127.0.0.1", "9093"),
    }


def test_the_servers_restart_have_health_checks_and_keep_their_data_in_volumes(services):
    for name in ("kafka", "redis", "workers", "dashboard"):
        assert services[name]["restart"] == "unless-stopped"
        assert services[name]["healthcheck"]["test"][0] in ("CMD", "CMD-SHELL")
    mounts = {
        name: [(one["source"], one["target"]) for one in service.get("volumes", [])]
        for name, service in services.items()
    }
    assert mounts == {
        "kafka": [("kafka", services["kafka"]["environment"]["KAFKA_LOG_DIRS"])],
        "redis": [("redis", "/data")],
        **{name: [("day", "/data")] for name in ("simulate", "workers", "feed")},
        "dashboard": [("day", "/data"), ("dashboard", "/dashboard")],
        "alertmanager": [
            (str(ROOT / "examples" / "alertmanager.yml"), "/etc/alertmanager/alertmanager.yml"),
            ("alertmanager", "/alertmanager"),
        ],
        "notify": [],
    }
    durable = "redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction"
    assert services["redis"]["command"] == durable.split()
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_the_image_runs_without_root_and_copies_only_what_the_build_context_holds():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^USER (.+)", dockerfile, re.MULTILINE) == ["10001"]
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)).split()
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == sorted(let_in)
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_simulation_replaces_an_unfinished_day_and_keeps_a_finished_one(services, tmp_path):
    stack, day = Uncontained(services, tmp_path), tmp_path / "data" / "day"
    (day / "recordings").mkdir(parents=True)
    stack.run("simulate")
    written = (day / "labels.csv").stat().st_mtime_ns
    stack.run("simulate")
    assert (day / "labels.csv").stat().st_mtime_ns == written


def test_the_services_turn_the_simulated_feed_into_the_alarms_of_its_replay(services, tmp_path):
    stack, day = Uncontained(services, tmp_path), tmp_path / "data" / "day"
    stack.run("simulate")
    expected = replayed(day)
    assert len(expected.events) >= 4
    assert not stack.healthy("redis")
    assert not stack.healthy("workers")

    from_the_host = stack.env("workers") | {"GRIDSIEVE_KAFKA__BROKERS": stack.local("127.0.0.1:9092")}
    with stack.redis(), stack.kafka():
        assert stack.healthy("redis")
        with subprocess.Popen(stack.command("workers"), env=stack.env("workers"), cwd=tmp_path) as workers:
            try:
                eventually(lambda: workers.poll() is not None or stack.healthy("workers"))
                assert workers.poll() is None
                stack.run("feed")
                with Pipeline(from_the_host, tmp_path, STAGES) as pipeline:
                    first = pipeline.settled(len(expected.verdicts))
                    assert outcome(first) == outcome(expected)
                    assert "gridsieve_healthy 1.0" in pipeline.get("/metrics")[1]

                    stack.run("feed")  # As a second `up` does.
                    assert pipeline.settled(len(expected.verdicts)).events == first.events
            finally:
                workers.terminate()
        assert workers.returncode == 0
