"""`gridsieve run`."""

from argparse import Namespace
from contextlib import suppress

from redis import RedisError, ResponseError

from gridsieve.config.settings import RedisSettings, Settings
from gridsieve.errors import InputError
from gridsieve.streams.feeds import load_models
from gridsieve.streams.live import monitoring
from gridsieve.streams.live.broker import STAGES, Broker
from gridsieve.streams.live.logs import log, set_up_logs
from gridsieve.streams.live.stages import load_encoder
from gridsieve.streams.live.store import connect
from gridsieve.streams.live.supervisor import Supervisor

_DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    stages = list(dict.fromkeys(args.stages or STAGES))
    if unknown := [stage for stage in stages if stage not in STAGES]:
        raise InputError(f"there is no stage {unknown[0]!r}; the stages are {', '.join(STAGES)}")
    if not args.workers:
        raise InputError("--workers must be 1 or more")
    set_up_logs()
    load_encoder(settings)  # A bad model or topology is reported once, and not by every restart.
    if "diagnoser" in stages:
        load_models(settings.live.model)
    broker = Broker(settings.kafka)
    with broker.explained():
        broker.create_topics()
    if stages != ["encoder"]:
        _check_redis(settings.redis)

    supervisor, live = Supervisor(settings, stages, args.workers), settings.live
    if live.http_port:
        monitoring.serve(supervisor, live.http_host, live.http_port)
        log.info("health and metrics are at http://%s:%d/health and /metrics", live.http_host, live.http_port)
    log.info("running %s on %s* at %s", ", ".join(stages), settings.kafka.prefix, settings.kafka.brokers)
    supervisor.run()


def _check_redis(settings: RedisSettings) -> None:
    client = connect(settings)
    try:
        client.ping()
    except RedisError as error:
        raise InputError(f"cannot use Redis at {settings.host}:{settings.port}: {error}") from None
    with suppress(ResponseError):  # Hosted servers often refuse CONFIG.
        for name, wanted in _DURABLE.items():
            if client.config_get(name) != {name: wanted}:
                log.warning("Redis should have `%s %s`, or its crash can announce alarms again", name, wanted)
