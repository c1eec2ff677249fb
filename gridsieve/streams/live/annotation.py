"""Runs the diagnoser and the annotator on Kafka records.

Their topics are keyed by different things, and a transformer's name has many spellings. So each stage is
undivided: one worker reads all of its partitions into one state, and any others stand by.
"""

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeVar

from gridsieve.config.settings import Settings
from gridsieve.streams.feeds import load_models
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import ANNOTATED, DIAGNOSES, EVENTS, GAS_SAMPLES, Letter, Record
from gridsieve.streams.live.stages import load_topology
from gridsieve.streams.live.stateful import Send, StatefulStage
from gridsieve.workers.annotator import Annotator
from gridsieve.workers.diagnoser import Diagnoser
from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis, Measurement, Sample
from gridsieve.workers.messages import Event

_SWEEPS = 25
"""Forgetting looks at everything, so it is done only this often in `remember_hours`."""

_Worker = TypeVar("_Worker", Diagnoser, Annotator)


class _UndividedStage(StatefulStage[_Worker]):
    def __init__(self, settings: Settings, send: Send) -> None:
        super().__init__(settings, send)
        self._topology, self._swept_us = load_topology(settings), 0

    def resume(self, lane: int) -> int:
        """With nothing in Redis, the state is rebuilt from all that Kafka still has."""
        return super().resume(lane) or 0

    @abstractmethod
    def _letters(
        self, state: _Worker, topic: str, records: Sequence[Record], now_us: int
    ) -> list[Letter]: ...

    def _step(self, state: _Worker, topic: str, records: Sequence[Record]) -> list[Letter]:
        # Stamping with the later time and expiring by the earlier, no backlog forgets anything early.
        earlier_us, later_us = sorted((records[0].appended_us, time.time_ns() // 1000))
        letters = self._letters(state, topic, records, later_us)
        if earlier_us - self._swept_us >= self._remember_us // _SWEEPS:
            state.expire(earlier_us - self._remember_us)
            self._swept_us = earlier_us
        return letters

    def _take_changes(self, state: _Worker) -> Mapping[str, bytes | None]:
        return state.take_changes()

    def _salvage(self, state: _Worker, topic: str, record: Record, cause: str) -> list[Letter]:
        """An alarm goes on without its annotation."""
        dead = wire.dead_letter(topic, record, cause)
        if topic != EVENTS:
            return [dead]
        return [wire.json_letter(ANNOTATED, AnnotatedEvent.of(wire.message_of(record, Event))), dead]


class DiagnoserStage(_UndividedStage[Diagnoser]):
    name = "diagnoser"

    def __init__(self, settings: Settings, send: Send) -> None:
        super().__init__(settings, send)
        self._models = load_models(settings.live.model)
        self._max_bytes = settings.live.max_recording_bytes

    def _restore(self, entries: Mapping[str, bytes]) -> Diagnoser:
        return Diagnoser(*self._models, self._topology, entries)

    def _letters(self, state: Diagnoser, topic: str, records: Sequence[Record], now_us: int) -> list[Letter]:
        def item_of(record: Record) -> Sample | Measurement:
            if topic == GAS_SAMPLES:
                return wire.sample_of(record)
            return wire.measurement_of(record, self._max_bytes)

        read, dead = wire.read(topic, records, item_of)
        output = state.step([item for _, item in read], now_us)
        dead += (wire.dead_letter(topic, read[place][0], cause) for place, cause in output.refusals.items())
        return [*(wire.json_letter(DIAGNOSES, one) for one in output.diagnoses), *dead]


class AnnotatorStage(_UndividedStage[Annotator]):
    name = "annotator"

    def _restore(self, entries: Mapping[str, bytes]) -> Annotator:
        return Annotator(self._settings.diagnosis, self._topology, entries)

    def _letters(self, state: Annotator, topic: str, records: Sequence[Record], now_us: int) -> list[Letter]:
        if topic == EVENTS:
            events, dead = wire.read(topic, records, lambda record: wire.message_of(record, Event))
            annotated = state.step((one for _, one in events), (), now_us)
        else:
            diagnoses, dead = wire.read(topic, records, lambda record: wire.message_of(record, Diagnosis))
            annotated = state.step((), (one for _, one in diagnoses), now_us)
        return [*(wire.json_letter(ANNOTATED, one) for one in annotated), *dead]
