"""Finds or installs the programs that the local services and their tests need."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KAFKA_VERSION = "4.1.1"
_DEBIAN_PACKAGES = {
    "chromium": "chromium",
    "java": "default-jre-headless",
    "kcat": "kcat",
    "mvn": "maven",
    "openssl": "openssl",
    "prometheus-alertmanager": "prometheus-alertmanager",
    "redis-server": "redis-server",
}
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>gridsieve</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
  </dependencies>
</project>
"""


class ServiceError(Exception):
    """One line for the user."""


def program(name: str) -> str:
    """The program's path, after installing its Debian package if need be."""
    if not shutil.which(name):
        _apt_install(_DEBIAN_PACKAGES[name])
    if path := shutil.which(name):
        return path
    raise ServiceError(
        f"{name} is missing and cannot be installed from here: "
        f"run `sudo apt-get install {_DEBIAN_PACKAGES[name]}`, or your system's equivalent"
    )


def java() -> str:
    path = program("java")
    version = re.search(r'version "(\d+)', _run([path, "-version"]).stdout)
    if not version or int(version[1]) < 17:
        raise ServiceError(f"Kafka needs Java 17 or later, and {path} is not: put a newer one first on PATH")
    return path


def kafka_jars() -> Path:
    """The folder that holds Kafka. It appears whole or not at all."""
    with _cache() as cache:
        jars = cache / f"kafka-{KAFKA_VERSION}"
        if jars.is_dir():
            return jars
        maven = program("mvn")
        print(f"Fetching Kafka {KAFKA_VERSION} into {jars}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            Path(work, "pom.xml").write_text(_POM)
            done = _run([maven, "--batch-mode", "--quiet", "--file", work, _COPY_DEPENDENCIES])
            if done.returncode:
                (log := cache / "maven.log").write_text(done.stdout)
                raise ServiceError(f"Maven could not fetch Kafka {KAFKA_VERSION}: see {log}")
            Path(work, "target", "dependency").rename(jars)
        return jars


def compose() -> list[str]:
    """The command that runs Docker Compose 2 or later. Reading a file with it needs no Docker engine."""
    with _cache() as cache:
        prefix = cache / "compose"
        if not _find_compose(prefix) and (micromamba := shutil.which("micromamba")):
            print(f"Installing Docker Compose into {prefix}", file=sys.stderr)
            _run([micromamba, "create", "-y", "-p", str(prefix), "-c", "conda-forge", "docker-compose"])
    # Ubuntu's name, then Debian's. Debian 12 has only Compose 1, which is no use.
    for package in ("docker-compose-v2", "docker-compose=2.*"):
        if not _find_compose(prefix):
            _apt_install(package)
    if command := _find_compose(prefix):
        return command
    raise ServiceError(
        "Docker Compose 2 or later is missing and cannot be installed from here: "
        "install it, or micromamba, which can fetch it"
    )


def _find_compose(prefix: Path) -> list[str] | None:
    fetched = [[str(path)] for path in prefix.glob("**/docker-compose")]
    for command in (["docker", "compose"], ["docker-compose"], *fetched):
        if shutil.which(command[0]):
            done = _run([*command, "version", "--short"])
            if not done.returncode and not done.stdout.startswith("1."):
                return command
    return None


def _apt_install(package: str) -> None:
    """Does what it can without asking for a password. The caller checks what came of it."""
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not shutil.which("apt-get") or (sudo and not shutil.which("sudo")):
        return
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300"]
    install = [*apt, "install", "--yes", "--no-install-recommends", package]
    print(f"Installing {package} with apt-get", file=sys.stderr)
    if _run(install).returncode:
        _run([*apt, "update"])
        _run(install)


@contextmanager
def _cache() -> Iterator[Path]:
    """The user's cache, which all checkouts share, locked against the others."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gridsieve"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
