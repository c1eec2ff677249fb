"""`gridsieve run` against a Kafka and a Redis that demand TLS and credentials."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from gridsieve.streams.live.store import connect
from scripts.local_services import Kafka, Redis, free_port
from scripts.prerequisites import program
from tests.live.harness import Pipeline, eventually, letter
from tests.scenes import Scene, upload

KAFKA_PASSWORD, REDIS_PASSWORD, WRONG_PASSWORD = PASSWORDS = ("kafka-sesame", "redis-sesame", "wrong-sesame")
JAAS = "org.apache.kafka.common.security"


def certify(folder, name, *options):
    subprocess.run(
        [
            *(program("openssl"), "req", "-x509", "-days", "2", "-subj", f"/CN={name}", "-nodes"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt", *options),
        ],
        cwd=folder,
        check=True,
        capture_output=True,
    )


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """`ca` signs `server` and `client`. `stranger` is an authority that has signed neither."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("ca", "stranger"):
        certify(folder, name, "-addext", "keyUsage=critical,keyCertSign")
    signed = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    certify(folder, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify(folder, "client", *signed)
    (folder / "server.pem").write_text("".join((folder / f"server.{x}").read_text() for x in ("key", "crt")))
    return folder


@pytest.fixture(scope="module")
def ports():
    return {name: free_port() for name in ("SASL_SSL", "SSL", "redis", "closed")}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificates, ports):
    sasl = "listener.name.sasl_ssl"
    options = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        f"{sasl}.plain.sasl.jaas.config": (
            f'{JAAS}.plain.PlainLoginModule required user_sieve="{KAFKA_PASSWORD}";'
        ),
        f"{sasl}.scram-sha-512.sasl.jaas.config": f"{JAAS}.scram.ScramLoginModule required;",
    }
    listeners = {protocol: ports[protocol] for protocol in ("SASL_SSL", "SSL")}
    with Kafka(tmp_path_factory.mktemp("kafka"), None, options, listeners) as server:
        with closing(KafkaAdminClient(bootstrap_servers=server.address)) as admin:
            user = UserScramCredentialUpsertion("sieve", ScramMechanism.SCRAM_SHA_512, KAFKA_PASSWORD)
            admin.alter_user_scram_credentials([user])
        yield server


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory, certificates, ports):
    options = {
        "requirepass": REDIS_PASSWORD,
        "tls-port": ports["redis"],
        "tls-cert-file": certificates / "server.crt",
        "tls-key-file": certificates / "server.key",
        "tls-auth-clients": "no",
    }
    with Redis(tmp_path_factory.mktemp("redis"), None, options) as server:
        yield server


@pytest.fixture
def secure_env(live_env, certificates, ports):
    """Makes an environment that works, then applies changes. None unsets; {names} are ports or {folder}."""

    def make(**changes):
        settings = {
            "KAFKA__BROKERS": "127.0.0.1:{SASL_SSL}",
            "KAFKA__TLS": "true",
            "KAFKA__CA_FILE": "{folder}/ca.crt",
            "KAFKA__USERNAME": "sieve",
            "KAFKA__PASSWORD": KAFKA_PASSWORD,
            "REDIS__PORT": "{redis}",
            "REDIS__TLS": "true",
            "REDIS__CA_FILE": "{folder}/ca.crt",
            "REDIS__PASSWORD": REDIS_PASSWORD,
            **changes,
        }
        return live_env | {
            f"GRIDSIEVE_{name}": value.format(folder=certificates, **ports)
            for name, value in settings.items()
            if value is not None
        }

    return make


SCRAM = {"KAFKA__SASL_MECHANISM": "SCRAM-SHA-512"}
WAYS_IN = {
    "SASL PLAIN": {},
    "SASL SCRAM": SCRAM,
    "client certificate": {
        "KAFKA__BROKERS": "127.0.0.1:{SSL}",
        "KAFKA__USERNAME": None,
        "KAFKA__PASSWORD": None,
        "KAFKA__CERT_FILE": "{folder}/client.crt",
        "KAFKA__KEY_FILE": "{folder}/client.key",
    },
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_recording_becomes_an_event_over_tls_with_credentials(secure_env, tmp_path, way):
    with Pipeline(secure_env(**WAYS_IN[way], LIVE__HOLD_S="0"), tmp_path) as pipeline:
        run = pipeline.start()
        pipeline.send([letter(upload(Scene().earth(beyond=True)))])
        [event] = pipeline.settled(1).events
        assert (event.kind, event.station) == ("phase_to_ground", "north")
        with connect(pipeline.settings.redis) as redis:
            assert redis.keys(f"{pipeline.settings.kafka.prefix}cleaner:*:memory")
        eventually(lambda: pipeline.get("/health")[0] == 200)
        metrics = pipeline.get("/metrics")[1]
        run.terminate()
        assert run.wait(60) == 0
        assert [one for one in PASSWORDS if one in pipeline.log.read_text() + metrics] == []


MISTAKES = {
    "wrong PLAIN password": ({"KAFKA__PASSWORD": WRONG_PASSWORD}, "Kafka", "authentication"),
    "wrong SCRAM password": ({"KAFKA__PASSWORD": WRONG_PASSWORD, **SCRAM}, "Kafka", "authentication"),
    "untrusted broker": ({"KAFKA__CA_FILE": "{folder}/stranger.crt"}, "Kafka", "certificate"),
    "unreachable broker": ({"KAFKA__BROKERS": "127.0.0.1:{closed}"}, "Kafka", "refused"),
    "wrong Redis password": ({"REDIS__PASSWORD": WRONG_PASSWORD}, "Redis", "password"),
    "untrusted Redis": ({"REDIS__CA_FILE": "{folder}/stranger.crt"}, "Redis", "certificate"),
    "unreachable Redis": ({"REDIS__PORT": "{closed}"}, "Redis", "refused"),
}


def test_a_server_that_cannot_be_used_is_one_line_with_the_cause_and_no_password(secure_env):
    def attempt(mistake):
        changes, server, cause = MISTAKES[mistake]
        env = secure_env(**changes)
        command = [sys.executable, "-m", "gridsieve", "run"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        redis = f"127.0.0.1:{env['GRIDSIEVE_REDIS__PORT']}"
        address = env["GRIDSIEVE_KAFKA__BROKERS"] if server == "Kafka" else redis
        assert (done.returncode, done.stdout) == (2, ""), mistake
        [line] = done.stderr.splitlines()
        assert line.startswith(f"gridsieve: cannot use {server} at {address}: "), mistake
        assert cause in line.lower(), mistake
        assert [one for one in PASSWORDS if one in line] == [], mistake

    # Side by side, because each spends most of its time waiting for Kafka's client to give up.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(attempt, MISTAKES))
