"""Serves a supervisor's health at /health and its Prometheus metrics at /metrics."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gridsieve.errors import InputError
from gridsieve.streams.live.supervisor import COUNTS, Supervisor


class _Metrics(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def collect(self) -> Iterator[Metric]:
        supervisor = self._supervisor
        for name in (*COUNTS, "restarts"):
            family = CounterMetricFamily(f"gridsieve_{name}", name.replace("_", " "), labels=["worker"])
            for worker in supervisor.workers:
                family.add_metric([worker.name], worker.counts.get(name, worker.restarts))
            yield family
        lag = GaugeMetricFamily(
            "gridsieve_lag_messages", "messages that wait for the stage", labels=["stage"]
        )
        for stage, messages in list(supervisor.progress.lag.items()):
            lag.add_metric([stage], messages)
        yield lag
        yield GaugeMetricFamily("gridsieve_healthy", "1 if /health is well", not supervisor.problems())


def serve(supervisor: Supervisor, host: str, port: int) -> None:
    """In the background, for as long as the process lives."""
    registry = CollectorRegistry()
    registry.register(_Metrics(supervisor))

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, CONTENT_TYPE_LATEST, generate_latest(registry))
            elif path == "/health":
                problems = supervisor.problems()
                body = json.dumps({"healthy": not problems, "problems": problems})
                self._answer(503 if problems else 200, "application/json", body.encode())
            else:
                self.send_error(404)

        def _answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds, and would drown the log."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise InputError(
            f"cannot serve health on {host}:{port}: {error.strerror}; set live.http_port"
        ) from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
