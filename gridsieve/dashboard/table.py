"""A day's verdicts in columns, so that 300,000 of them stay small and are searched at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, compress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gridsieve.streams.results import reason_head
from gridsieve.workers.messages import OUTCOMES, Verdict

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]
_T = TypeVar("_T", bound=Hashable)
_ROW = np.dtype(
    [
        *((name, np.int32) for name in ("revision", "verdict", "reason", "origin", "event")),
        ("time", "datetime64[ms]"),
        ("arrived_s", np.float64),
        ("place", np.float32, 4),
        ("stored_at", np.int64, 2),
    ]
)
_NOWHERE = (np.nan,) * 4


class Codes(Generic[_T]):
    """Numbers the distinct values of a column."""

    def __init__(self) -> None:
        self.values: list[_T] = []
        self.code_of: dict[_T, int] = {}

    def encode(self, values: list[_T]) -> list[int]:
        for value in dict.fromkeys(values):
            if value not in self.code_of:
                self.code_of[value] = len(self.values)
                self.values.append(value)
        return list(map(self.code_of.__getitem__, values))

    def where(self, holds: Callable[[_T], object], codes: NDArray[np.int32]) -> Flags:
        return np.array([bool(holds(value)) for value in self.values], bool)[codes]

    def keep_only(self, codes: NDArray[np.int32]) -> Rows:
        """Forgets the other values, and returns `codes` as they are numbered now."""
        used, renumbered = np.unique(codes, return_inverse=True)
        self.values = [self.values[code] for code in used.tolist()]
        self.code_of = {value: code for code, value in enumerate(self.values)}
        return renumbered


class VerdictTable:
    """The latest revision of each verdict, a row each, in the order of their first arrival."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.reasons: Codes[str] = Codes()
        self.origins: Codes[tuple[str, str, str | None]] = Codes()
        """Device, station and bus."""
        self.events: Codes[str | None] = Codes()
        self._sources: list[str] = []
        self._row_of: dict[str, int] = {}
        self._rows = np.zeros(0, _ROW)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._rows[column][: len(self)]

    def upsert(self, verdicts: Sequence[Verdict], arrived_s: float | Sequence[float] = 0.0) -> None:
        if not verdicts:
            return
        batch = self._encode(verdicts)
        batch["arrived_s"] = arrived_s
        row_of, known = self._row_of, len(self)
        rows = np.array([row_of.setdefault(one.id, len(row_of)) for one in verdicts])
        order = np.lexsort((batch["revision"], rows))
        latest = order[np.append(np.diff(rows[order]) != 0, True)]
        added = [verdicts[at] for at in latest[rows[latest] >= known].tolist()]
        self.ids += [one.id for one in added]
        self._sources += [one.source for one in added]
        if len(self) > len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros(len(self) * 5 // 4 - len(self._rows), _ROW)])
        latest = latest[batch["revision"][latest] >= self._rows["revision"][rows[latest]]]
        self._rows[rows[latest]] = batch[latest]

    def keep_only(self, kept: Flags) -> None:
        self._rows, flags = self._rows[: len(self)][kept], kept.tolist()
        self.ids, self._sources = list(compress(self.ids, flags)), list(compress(self._sources, flags))
        self._row_of = {recording_id: row for row, recording_id in enumerate(self.ids)}
        for column, codes in (("reason", self.reasons), ("origin", self.origins), ("event", self.events)):
            self._rows[column] = codes.keep_only(self._rows[column])

    def find(self, recording_id: str) -> Verdict | None:
        rows = self.rows_of([recording_id])
        return self.verdicts(rows)[0] if len(rows) else None

    def rows_of(self, ids: Iterable[str]) -> Rows:
        return np.array([self._row_of[one] for one in ids if one in self._row_of], np.intp)

    def of_event(self, event_id: str) -> Rows:
        return np.flatnonzero(self["event"] == self.events.code_of.get(event_id, -1))

    def having(self, *outcomes: str) -> Flags:
        return np.take([outcome in outcomes for outcome in OUTCOMES], self["verdict"])

    def search(self, outcomes: Sequence[str], head: str = "", device: str = "", text: str = "") -> Rows:
        """Newest first. Each word of `text` must be in the source, the reason or a name."""
        found = self.having(*outcomes)
        if head:
            found &= self.reasons.where(lambda reason: reason_head(reason) == head, self["reason"])
        if device:
            found &= self.origins.where(lambda origin: origin[0] == device, self["origin"])
        for word in set(text.lower().split()):
            found &= self._mentions(word, found)
        return self.newest_first(np.flatnonzero(found))

    def newest_first(self, rows: Rows) -> Rows:
        return rows[np.argsort(self["time"][rows].astype(np.int64), kind="stable")[::-1]]

    def verdicts(self, rows: Rows) -> list[Verdict]:
        chosen, found = self._rows[rows], []
        columns = (
            *(chosen[name].tolist() for name in ("revision", "verdict", "reason", "origin", "event")),
            np.datetime_as_string(chosen["time"]).tolist(),
            chosen["place"].astype(np.float64).round(3).tolist(),
            chosen["stored_at"].tolist(),
        )
        for row, revision, outcome, reason, origin, event, time, place, stored_at in zip(
            rows.tolist(), *columns, strict=True
        ):
            device, station, bus = self.origins.values[origin]
            found.append(
                Verdict(
                    id=self.ids[row],
                    revision=revision,
                    source=self._sources[row],
                    verdict=OUTCOMES[outcome],
                    reason=self.reasons.values[reason],
                    event=self.events.values[event],
                    device=device,
                    station=station,
                    time=None if time == "NaT" else time,
                    bus=bus,
                    place=tuple(place) if place[0] == place[0] else (),
                    stored_at=tuple(stored_at) if stored_at[0] >= 0 else None,
                )
            )
        return found

    def _mentions(self, word: str, among: Flags) -> Flags:
        named = self.reasons.where(lambda reason: word in reason.lower(), self["reason"])
        named |= self.origins.where(
            lambda origin: word in " ".join(filter(None, origin)).lower(), self["origin"]
        )
        rest = np.flatnonzero(among & ~named)
        named[rest] = [word in self._sources[row].lower() for row in rest.tolist()]
        return named

    def _encode(self, verdicts: Sequence[Verdict]) -> NDArray[np.void]:
        batch = np.zeros(len(verdicts), _ROW)
        batch["revision"] = [one.revision for one in verdicts]
        batch["verdict"] = [OUTCOMES.index(one.verdict) for one in verdicts]
        batch["reason"] = self.reasons.encode([one.reason for one in verdicts])
        batch["origin"] = self.origins.encode([(one.device, one.station, one.bus) for one in verdicts])
        batch["event"] = self.events.encode([one.event for one in verdicts])
        batch["time"] = times_of([one.time for one in verdicts])
        places = chain.from_iterable([one.place if len(one.place) == 4 else _NOWHERE for one in verdicts])
        batch["place"] = np.fromiter(places, np.float32).reshape(-1, 4)
        offsets = chain.from_iterable([one.stored_at or (-1, -1) for one in verdicts])
        batch["stored_at"] = np.fromiter(offsets, np.int64).reshape(-1, 2)
        return batch


def times_of(texts: Sequence[str | None]) -> NDArray[np.datetime64]:
    """What is missing or is no time becomes NaT, so that one odd message cannot cost its whole batch."""
    try:
        return np.array(texts, "datetime64[ms]")
    except ValueError:
        return np.concatenate([times_of([text]) for text in texts]) if len(texts) > 1 else times_of([None])
