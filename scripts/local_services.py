"""A one-node Kafka, a durable Redis and an Alertmanager on loopback, without Docker."""

import base64
import random
import socket
import struct
import subprocess
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from scripts.prerequisites import ServiceError, java, kafka_jars, program

HOST = "127.0.0.1"
_START_TIMEOUT_S = 240
_STOP_TIMEOUT_S = 60
_handed_out: set[int] = set()


def free_port() -> int:
    """Below the range of outgoing connections, one of which could take it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        if port not in _handed_out and _is_free(port):
            _handed_out.add(port)
            return port


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


class Service(ABC):
    """Keeps its data and log in `folder`, and can start again on the same port and data.

    `options` are the server's own settings, and override those chosen here.
    """

    def __init__(
        self, folder: Path | str, port: int | None = None, options: Mapping[str, object] | None = None
    ) -> None:
        self.name = type(self).__name__
        self.folder = Path(folder).resolve()
        self.port = port or free_port()
        self.options = dict(options or {})
        self.log = self.folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> Self:
        """Returns once the server answers requests."""
        if self.running:
            return self
        self.folder.mkdir(parents=True, exist_ok=True)
        command = self._prepare()
        if not _is_free(self.port):
            raise ServiceError(f"cannot start {self.name}: {self.address} is in use")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_TIMEOUT_S)
        self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.running and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, self.port), timeout=5) as connection:
                if self._answers(connection):
                    return
            time.sleep(0.1)
        raise ServiceError(f"{self.name} did not start: see {self.log}")

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Makes the folder ready, and returns the server's command."""

    @abstractmethod
    def _answers(self, connection: socket.socket) -> bool: ...


class Kafka(Service):
    """Broker and controller in one process.

    `listeners` maps further security protocols, such as SASL_SSL, to their ports.
    `java_options` override the defaults, which favour a quick start over peak throughput.
    """

    def __init__(
        self,
        folder: Path | str,
        port: int | None = None,
        options: Mapping[str, object] | None = None,
        listeners: Mapping[str, int] | None = None,
        java_options: tuple[str, ...] = (),
    ) -> None:
        super().__init__(folder, port, options)
        self._listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self._java_options = java_options
        self._controller = f"{HOST}:{free_port()}"

    def _properties(self) -> dict[str, object]:
        listeners = ",".join(f"{protocol}://{HOST}:{port}" for protocol, port in self._listeners.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in self._listeners)
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            # A static quorum is not written into the data, so the controller's port may differ next time.
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 2,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.min.session.timeout.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "num.network.threads": 2,
            "num.io.threads": 4,
            "metric.reporters": "",
            **self.options,
        }

    def _prepare(self) -> list[str]:
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        jvm = [
            java(),
            *("-cp", f"{kafka_jars()}/*"),
            *("-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
            "-Djava.net.preferIPv4Stack=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss.SSS",
            *self._java_options,
        ]
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", f"--config={settings}"]
            with self.log.open("ab") as log:
                if subprocess.run([*jvm, *tool], cwd=self.folder, stdout=log, stderr=log).returncode:
                    raise ServiceError(f"cannot format Kafka's storage: see {self.log}")
        return [*jvm, "kafka.Kafka", str(settings)]

    def _answers(self, connection: socket.socket) -> bool:
        """The port opens early. The broker is ready when it lists itself in a Metadata response."""
        # Metadata version 4: correlation id 0, no client id, no topics, no topic creation.
        request = struct.pack(">hhihi?", 3, 4, 0, -1, 0, False)
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as response:
            head = response.read(16)  # Size, correlation id, throttle time, number of brokers.
        return len(head) == 16 and int.from_bytes(head[12:]) > 0


class Redis(Service):
    """Every write is on disk before it is acknowledged, and no key is evicted."""

    def _prepare(self) -> list[str]:
        options = {
            "bind": HOST,
            "port": self.port,
            "appendonly": "yes",
            "appendfsync": "always",
            "maxmemory-policy": "noeviction",
            "save": "",
            **self.options,
        }
        words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
        return [program("redis-server"), *words]

    def _answers(self, connection: socket.socket) -> bool:
        """While it reads its data back, Redis answers -LOADING."""
        connection.sendall(b"PING\r\n")
        return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))


class Alertmanager(Service):
    """Alone, with clustering off. `options` are its flags, and must name a `config.file`."""

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def _prepare(self) -> list[str]:
        options = {
            "web.listen-address": self.address,
            "cluster.listen-address": "",
            "storage.path": "data",
            **self.options,
        }
        return [program("prometheus-alertmanager"), *(f"--{key}={value}" for key, value in options.items())]

    def _answers(self, connection: socket.socket) -> bool:
        """Whatever the status, since it may want TLS or a password. It listens once it is ready."""
        connection.sendall(b"GET /-/ready HTTP/1.0\r\n\r\n")
        return connection.recv(64).startswith(b"HTTP/")
