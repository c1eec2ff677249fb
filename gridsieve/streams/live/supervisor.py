"""Runs each worker in a process of its own, and starts it afresh when it dies or sticks."""

import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Sequence
from multiprocessing.process import BaseProcess
from multiprocessing.sharedctypes import RawArray
from typing import Any

from threadpoolctl import threadpool_limits

from gridsieve.config.settings import Settings
from gridsieve.streams.live.broker import STAGES
from gridsieve.streams.live.logs import log, set_up_logs
from gridsieve.streams.live.progress import Progress
from gridsieve.streams.live.stopping import stop_on_signal

COUNTS = ("recordings", "verdicts", "events", "dead_letters", "diagnoses", "events_annotated")
_SHUTDOWN_S = 15
_STARTUP_S = 60
_LONGEST_PAUSE_S = 10


def _work(settings: Settings, stage: str, shared: Any) -> None:
    """The body of a worker's process. `shared` holds the time of its last sign of life, then its counts."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    set_up_logs()
    before, parent = list(shared[1:]), multiprocessing.parent_process()

    def report(counts: Counter[str]) -> bool:
        shared[:] = [time.monotonic(), *(n + counts[name] for n, name in zip(before, COUNTS, strict=True))]
        return parent is not None and parent.is_alive()

    try:
        from gridsieve.streams.live.faust_worker import work

        threadpool_limits(1)
        work(settings, stage, report)
    except Exception as error:
        log.error("stopping: %r", error)
        os._exit(1)
    os._exit(0)  # Faust's threads would keep the process alive.


class Worker:
    def __init__(self, settings: Settings, stage: str, number: int) -> None:
        self.stage, self.name, self._settings = stage, f"{stage}-{number}", settings
        self.restarts = 0
        self._shared: Any = RawArray("d", 1 + len(COUNTS))
        self._process: BaseProcess | None = None
        self._started_at = self._start_after = self._pause_s = 0.0

    @property
    def counts(self) -> dict[str, float]:
        return dict(zip(COUNTS, self._shared[1:], strict=True))

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._started_at

    def problem(self) -> str | None:
        if self._process is None or not self._process.is_alive():
            return f"{self.name} is not running"
        if self._shared[0] < self._started_at:
            return f"{self.name} is starting"
        if (silent_s := time.monotonic() - self._shared[0]) > self._settings.live.stuck_after_s / 2:
            return f"{self.name} has not answered for {silent_s:.0f} s"
        return None

    def tend(self) -> None:
        now = time.monotonic()
        if self._process is None:
            if now >= self._start_after:
                arguments = (self._settings, self.stage, self._shared)
                self._process = multiprocessing.get_context("spawn").Process(
                    target=_work, args=arguments, name=self.name
                )
                self._started_at = now
                self._process.start()
                log.info("started %s as process %s", self.name, self._process.pid)
        elif not self._process.is_alive():
            self.restart(f"it exited with status {self._process.exitcode}")
        elif self._shared[0] < self._started_at:
            if self.age_s > _STARTUP_S + self._settings.live.stuck_after_s:
                self.restart("it never came up")
        elif now - self._shared[0] > self._settings.live.stuck_after_s:
            self.restart("it has stopped answering")

    def restart(self, why: str) -> None:
        """One that keeps failing waits longer each time."""
        if self._process is None:
            return
        log.warning("restarting %s: %s", self.name, why)
        self.stop_by(0)
        self.restarts += 1
        self._start_after = time.monotonic() + (self._pause_s if self.age_s < _STARTUP_S else 0)
        self._pause_s = min(_LONGEST_PAUSE_S, self._pause_s + 1) if self.age_s < _STARTUP_S else 0

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def stop_by(self, deadline: float) -> None:
        if self._process:
            self._process.join(max(0, deadline - time.monotonic()))
            self._process.kill()
            self._process.join()
        self._process = None


class Supervisor:
    def __init__(self, settings: Settings, stages: Sequence[str], each: int) -> None:
        """An undivided stage gets one worker whatever `each` is, since a second would only stand by."""
        self.workers = [
            Worker(settings, stage, number + 1)
            for stage in stages
            for number in range(1 if STAGES[stage].undivided else each)
        ]
        self.progress = Progress(settings, stages)
        self._stuck_after_s = settings.live.stuck_after_s

    def problems(self) -> list[str]:
        """Empty if all is well."""
        return [*filter(None, (worker.problem() for worker in self.workers)), *self.progress.problems()]

    def run(self) -> None:
        """Until SIGTERM or SIGINT. Each worker then finishes its batch and leaves its group."""
        stop = stop_on_signal()
        threading.Thread(target=self.progress.follow, daemon=True).start()
        try:
            while not stop.is_set():
                for worker in self.workers:
                    worker.tend()
                    # Faust can lose its coordinator for good and look alive, consuming nothing.
                    if min(worker.age_s, self.progress.stalled_s(worker.stage)) > 2 * self._stuck_after_s:
                        worker.restart("its stage has stopped consuming")
                time.sleep(0.2)
        finally:
            log.info("shutting down")
            for worker in self.workers:
                worker.ask_to_stop()
            deadline = time.monotonic() + _SHUTDOWN_S
            for worker in self.workers:
                worker.stop_by(deadline)
