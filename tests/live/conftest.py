import os
import uuid

import pytest

from scripts.local_services import Kafka, Redis, free_port


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def live_env(kafka, redis_server):
    """An environment that points gridsieve at both servers, under a prefix of this test's own."""
    kafka.start()  # An earlier test may have failed while one of them was down.
    redis_server.start()
    # A developer's own settings could name a real Redis.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRIDSIEVE_")}
    return inherited | {
        "GRIDSIEVE_KAFKA__BROKERS": kafka.address,
        "GRIDSIEVE_KAFKA__PREFIX": f"test-{uuid.uuid4().hex[:12]}.",
        "GRIDSIEVE_KAFKA__SESSION_TIMEOUT_S": "3",
        "GRIDSIEVE_REDIS__PORT": str(redis_server.port),
        "GRIDSIEVE_LIVE__HTTP_PORT": str(free_port()),
    }
