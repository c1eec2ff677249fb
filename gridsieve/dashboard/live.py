"""The day as Kafka has it: the clean topics, followed from `live.remember_hours` ago."""

import asyncio
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec

from gridsieve.config.settings import Settings
from gridsieve.dashboard.day import Day
from gridsieve.errors import InputError
from gridsieve.formats.corrections import Correction, Corrections
from gridsieve.formats.sources import Upload
from gridsieve.streams.live import rescue, wire
from gridsieve.streams.live.broker import (
    ANNOTATED,
    DIAGNOSES,
    EVENTS,
    MAX_MESSAGE_BYTES,
    VERDICTS,
    Broker,
    Record,
)
from gridsieve.streams.live.follow import Batch, fetch, follow
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.notices import Notice, watch
from gridsieve.streams.live.stages import load_encoder
from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis
from gridsieve.workers.messages import Event, Verdict

MOST_RECORDINGS = 1_000_000
"""Past this, the oldest are forgotten early. Alarms never are."""
_CLOSE_S = 2
_EXPIRE_EVERY_S = 60
_RETRY_S = 3
_SPARE_DIAGNOSES = 5000
_T = TypeVar("_T")


class LiveFeed:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._broker = settings, Broker(settings.kafka)
        self._encoder = load_encoder(settings)
        self.day, self.channels = Day(self._encoder.topology), settings.channels
        self.corrections = Corrections(Path(settings.dashboard.corrections or "gridsieve-corrections"))
        for correction in self.corrections.all():
            self.day.add_correction(correction)
        self._warnings: dict[str, list[Notice]] = {}
        self._loading, self._undecoded, self._most_diagnoses = True, 0, _SPARE_DIAGNOSES
        self._verdicts_read = False
        self._stop, self._owed = threading.Event(), asyncio.Event()

    def original(self, verdict: Verdict) -> Upload:
        record = fetch(self._broker, verdict.stored_at) if verdict.stored_at else None
        upload = wire.upload_of(record, MAX_MESSAGE_BYTES) if record else None
        if upload is None or upload.name != verdict.source:
            raise InputError("Kafka no longer has the recording")
        return upload

    def state(self) -> dict[str, Any]:
        """An outage of Kafka stands alone, and "alarms still arrive" is not said while they do not."""
        warnings = [warning for found in self._warnings.values() for warning in found]
        if any(warning.stops_alarms for warning in warnings):
            warnings = [warning for warning in warnings if warning.stops_alarms or warning.kind != "stopped"]
        outage = [warning for warning in warnings if warning.kind == "kafka"]
        shown = [
            msgspec.structs.asdict(one) | {"stops_alarms": one.stops_alarms} for one in outage[:1] or warnings
        ]
        return {"live": True, "loading": self._loading, "warnings": shown}

    async def announce(self, correction: Correction) -> None:
        self.day.add_correction(correction)
        self._owed.set()

    async def run(self) -> None:
        """The alarms have a reader of their own, so that they never wait behind a day of verdicts."""
        since_us = round(self._oldest_s() * 1e6)
        try:
            await asyncio.gather(
                self._follow([EVENTS, ANNOTATED], since_us, self._take_alarms),
                self._follow([VERDICTS], since_us, self._take_verdicts),
                self._follow([DIAGNOSES], 0, self._take_diagnoses),
                self._watch(),
                self._rescue(),
                self._expire(),
            )
        finally:
            self._stop.set()

    async def _follow(self, topics: list[str], since_us: int, take: Callable[[Batch], None]) -> None:
        def note_and_take(batch: Batch) -> None:
            self._warnings[topics[0]] = [Notice("kafka", batch.problem)] if batch.problem else []
            take(batch)

        await _in_a_thread(follow(self._broker, topics, since_us, self._stop), note_and_take)

    def _take_alarms(self, batch: Batch) -> None:
        for event, arrived_s in self._decode(batch.records[EVENTS], Event):
            self.day.add_event(event, arrived_s)
        for annotated, arrived_s in self._decode(batch.records[ANNOTATED], AnnotatedEvent):
            self.day.add_annotated(annotated, arrived_s)
        self._loading &= not batch.caught_up

    def _take_verdicts(self, batch: Batch) -> None:
        found = self._decode(batch.records[VERDICTS], Verdict)
        self.day.table.upsert([verdict for verdict, _ in found], [arrived_s for _, arrived_s in found])
        corrected = any(verdict.id in self.day.corrections for verdict, _ in found)
        if batch.caught_up and (corrected or not self._verdicts_read):
            self._owed.set()
        self._verdicts_read = batch.caught_up
        if len(self.day.table) > MOST_RECORDINGS * 1.1:
            self._forget()

    def _take_diagnoses(self, batch: Batch) -> None:
        for diagnosis, _ in self._decode(batch.records[DIAGNOSES], Diagnosis):
            self.day.add_diagnosis(diagnosis)
        if len(self.day.diagnoses) > self._most_diagnoses:  # The topic holds more than a year of them.
            self._forget()

    def _decode(self, records: list[Record], kind: type[_T]) -> list[tuple[_T, float]]:
        found = []
        for record in records:
            try:
                if record.value is not None:
                    found.append((msgspec.json.decode(record.value, type=kind), record.appended_us / 1e6))
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                self._undecoded += 1
                self._warnings["undecoded"] = [Notice("undecoded", amount=self._undecoded)]
        return found

    async def _watch(self) -> None:
        notices = watch(self._broker, self._settings, self._stop)
        await _in_a_thread(notices, lambda warnings: self._warnings.update(stages=warnings))

    async def _rescue(self) -> None:
        while True:
            self._owed.clear()
            try:
                await self._keep_corrections_up()
                await asyncio.to_thread(rescue.announce, self._broker, self.corrections, self._encoder)
            except (InputError, OSError) as error:
                if not self._warnings.get("rescue"):
                    log.warning("a rescued alarm is waiting to be published: %s", error)
                self._warnings["rescue"] = [Notice("rescue", str(error))]
                await asyncio.sleep(_RETRY_S)
            else:
                self._warnings["rescue"] = []
                await self._owed.wait()

    async def _keep_corrections_up(self) -> None:
        """Only once the verdicts are read, since a backlog passes through ones that no longer hold."""
        for correction in list(self.day.corrections.values()):
            verdict = self.day.table.find(correction.id) if self._verdicts_read else None
            moved = verdict if verdict and verdict.event != correction.event else None
            if moved and (latest := await asyncio.to_thread(self.corrections.keep_up_with, moved)):
                self.day.add_correction(latest)

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRE_EVERY_S)
            self._forget()

    def _forget(self) -> None:
        self.day.expire(self._oldest_s(), MOST_RECORDINGS)
        self._most_diagnoses = 2 * len(self.day.diagnoses) + _SPARE_DIAGNOSES

    def _oldest_s(self) -> float:
        return time.time() - self._settings.live.remember_hours * 3600


async def _in_a_thread(items: Generator[_T, None, None], take: Callable[[_T], None]) -> None:
    """Each item is asked for only once the last was taken, so none pile up.

    The thread also closes `items`: a Kafka client that is left to the interpreter's exit waits for ever
    for its own thread. It is a daemon, unlike an executor's, so that a dead Kafka cannot hold up the exit.
    """
    asked: SimpleQueue[Future[_T | None] | None] = SimpleQueue()

    def answer() -> None:
        with closing(items):
            while future := asked.get():
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(next(items, None))
                    except Exception as error:
                        future.set_exception(error)

    def ask() -> asyncio.Future[_T | None]:
        future: Future[_T | None] = Future()
        asked.put(future)
        return asyncio.wrap_future(future)

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        while (item := await ask()) is not None:
            take(item)
    finally:
        asked.put(None)
        await asyncio.to_thread(thread.join, _CLOSE_S)
