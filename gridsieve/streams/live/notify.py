"""Sends alarms and dangerous diagnoses to Alertmanager: read, send, and only then note the progress.

A restart reads the last days again, to learn what has fired, and pages only for what lies past
the progress.
"""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from kafka import TopicPartition

from gridsieve.config.settings import DashboardSettings, Settings
from gridsieve.errors import InputError
from gridsieve.streams.live import notify_progress as progress
from gridsieve.streams.live.alertmanager import Alertmanager, checked_url, members
from gridsieve.streams.live.broker import DIAGNOSES, EVENTS, Broker, Record
from gridsieve.streams.live.follow import Batch, follow
from gridsieve.streams.live.logs import log
from gridsieve.streams.live.notices import watch
from gridsieve.streams.live.notify_heartbeat import Heartbeat
from gridsieve.streams.live.notify_ledger import Ledger
from gridsieve.workers.diagnoses import Diagnosis
from gridsieve.workers.messages import Event

RESEND_S = 15.0
"""Alertmanager keeps alerts only in memory, so all that fire are sent again this often."""
_RETRY_S = 1.0
_SAVE_S = 1.0
_UPKEEP_S = 600.0
_PAGED_WITHIN_US = 120_000_000
"""Above any usual group_wait, and the time that it takes to notice an outage."""
_TOPICS = (EVENTS, DIAGNOSES)


class _Sending(NamedTuple):
    done: Future[None]
    serial: int
    offsets: progress.Offsets
    at_us: int


@dataclass(slots=True)
class _Member:
    """Each is sent to in a thread of its own, so that one that hangs delays no other."""

    client: Alertmanager
    serial: int = 0
    sending: _Sending | None = None
    resend_at: float = 0.0
    problem: str | None = None


class Notifier:
    def __init__(self, settings: Settings, resend_s: float = RESEND_S) -> None:
        self._settings, self._resend_s, self._broker = settings, resend_s, Broker(settings.kafka)
        self._members = [_Member(client) for client in members(settings.alertmanager)]
        self._ledger, self._heartbeat = _ledger(settings), Heartbeat(settings, resend_s)
        self._broker.ssl_context()
        self._resumed: progress.Offsets = {}
        self._read: progress.Offsets = {}
        self._delivered: progress.Offsets = {}
        self._saved: progress.Offsets = {}
        self._saved_at = self._upkeep_at = 0.0
        self._lost_at: float | None = None
        self._stall: str | None = None

    def run(self, stop: threading.Event) -> None:
        threading.Thread(target=self._watch_workers, args=(stop,), daemon=True).start()
        for member in self._members:
            threading.Thread(target=self._heartbeat.run, args=(member.client, stop), daemon=True).start()
        with ThreadPoolExecutor(len(self._members)) as pool:
            for batch in self._batches(stop):
                self._watch_kafka(batch.problem)
                for topic, records in batch.records.items():
                    for record in records:
                        self._take(topic, record)
                # Part of the way through a backlog, an alarm may seem to stand that was withdrawn since.
                if batch.caught_up or batch.problem:
                    for member in self._members:
                        self._settle(member)
                        self._send(member, pool)
                if batch.caught_up and not all(member.problem for member in self._members):
                    self._heartbeat.caught_up_at = time.monotonic()
                if batch.caught_up and time.monotonic() >= self._saved_at + _SAVE_S:
                    self._upkeep()
                    self._save()
        for member in self._members:
            self._settle(member)
        if self._lost_at is None:
            self._save()

    def _batches(self, stop: threading.Event) -> Iterator[Batch]:
        while not stop.is_set():
            try:
                firing_s = self._settings.alertmanager.firing_hours * 3600
                self._resumed = progress.load(self._broker, _TOPICS, firing_s)
                break
            except InputError as error:
                yield Batch({}, False, str(error))
                stop.wait(_RETRY_S)
        self._read = dict(self._resumed)
        yield from follow(self._broker, _TOPICS, self._horizon_us(), stop)

    def _horizon_us(self) -> int:
        """Diagnoses are kept far longer than events, and reading them all would hold up a restart."""
        hours = 24 * self._settings.kafka.retention_days + self._settings.alertmanager.firing_hours
        return _now_us() - round(hours * 3.6e9)

    def _watch_kafka(self, problem: str | None) -> None:
        if problem and self._lost_at is None:
            log.warning("%s; trying again", problem)
            self._lost_at = time.monotonic()
        elif not problem and self._lost_at is not None:
            log.info("Kafka is back")
            self._lost_at = None
        lost_s = 0 if self._lost_at is None else time.monotonic() - self._lost_at
        blind = problem if lost_s >= self._settings.live.stuck_after_s else self._stall
        self._ledger.take_outage(blind, _now_us())

    def _watch_workers(self, stop: threading.Event) -> None:
        """Keeps `_stall` saying why recordings have waited too long for a worker, or None."""
        well_at = time.monotonic()
        for notices in watch(self._broker, self._settings, stop):
            held_up = any(one.holds_up_alarms for one in notices)
            self._heartbeat.workers_well_at = -math.inf if held_up else time.monotonic()
            stopped = [one.subject for one in notices if one.stops_alarms and one.amount]
            if not stopped:
                well_at, self._stall = time.monotonic(), None
            elif time.monotonic() - well_at >= self._settings.live.stuck_after_s:
                self._stall = f"recordings are waiting, and no {stopped[0]} worker is running"

    def _take(self, topic: str, record: Record) -> None:
        partition = TopicPartition(self._broker.name(topic), record.partition)
        new, value = record.offset >= self._resumed.get(partition, 0), record.value or b""
        try:
            if topic == EVENTS:
                self._ledger.take_event(msgspec.json.decode(value, type=Event), record.appended_us, new)
            else:
                diagnosis = msgspec.json.decode(value, type=Diagnosis)
                self._ledger.take_diagnosis(diagnosis, record.appended_us, new)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if new:
                log.error("skipped %s, partition %d, offset %d: %r", *partition, record.offset, error)
        if new:
            self._read[partition] = record.offset + 1

    def _send(self, member: _Member, pool: ThreadPoolExecutor) -> None:
        resend = time.monotonic() >= member.resend_at
        changed = member.serial < self._ledger.serial and not member.problem
        if member.sending is None and (resend or changed):
            now_us = _now_us()
            done = pool.submit(member.client.post, self._ledger.alerts(now_us, member.serial, resend))
            member.sending = _Sending(done, self._ledger.serial, dict(self._read), now_us)
            if resend:
                member.resend_at = time.monotonic() + self._resend_s

    def _settle(self, member: _Member) -> None:
        sending = member.sending
        if sending is None or not sending.done.done():
            return
        member.sending = None
        try:
            sending.done.result()
        except InputError as error:
            if str(error) != member.problem:
                log.warning("%s; trying again", error)
            member.problem, member.resend_at = str(error), time.monotonic() + _RETRY_S
            if all(other.problem for other in self._members):
                self._ledger.take_back(sending.at_us - _PAGED_WITHIN_US)
            return
        if member.problem:
            log.info("Alertmanager at %s is back", member.client.url)
        if all(sending.serial >= other.serial for other in self._members):
            self._ledger.delivered(sending.serial, sending.at_us)
            self._delivered = sending.offsets
        member.problem, member.serial = None, sending.serial

    def _upkeep(self) -> None:
        """Kafka forgets offsets that are not committed again now and then."""
        if time.monotonic() >= self._upkeep_at:
            self._upkeep_at, self._saved = time.monotonic() + _UPKEEP_S, {}
            self._ledger.forget(self._horizon_us())

    def _save(self) -> None:
        offsets = self._delivered or self._resumed
        if offsets != self._saved:
            try:
                progress.save(self._broker, offsets)
                self._saved = offsets
            except InputError as error:
                log.warning("cannot note the progress: %s", error)
            self._saved_at = time.monotonic()


def send_once(
    events: Iterable[Event], diagnoses: Iterable[Diagnosis], settings: Settings
) -> tuple[int, list[InputError]]:
    """Fires a replay's alarms once. Returns how many, and the errors of members that did not take them."""
    ledger, now_us, errors = _ledger(settings), _now_us(), []
    for event in events:
        ledger.take_event(event, now_us)
    for diagnosis in diagnoses:
        ledger.take_diagnosis(diagnosis, now_us)
    alerts, clients = ledger.alerts(now_us, 0), members(settings.alertmanager)
    for client in clients:
        try:
            client.post(alerts)
        except InputError as error:
            errors.append(error)
    if len(errors) == len(clients):
        raise InputError("; ".join(map(str, errors)))
    return len(alerts), errors


def _ledger(settings: Settings) -> Ledger:
    url = (
        settings.alertmanager.dashboard_url
        or f"http://127.0.0.1:{settings.dashboard.port or DashboardSettings().port}"
    )
    firing_us = round(settings.alertmanager.firing_hours * 3.6e9)
    return Ledger(firing_us, checked_url(url, "alertmanager.dashboard_url"))


def _now_us() -> int:
    return time.time_ns() // 1000
