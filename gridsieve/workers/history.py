"""Each transformer's diagnoses in time order, in entries that a runner can store one by one."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Generic, TypeVar

import msgspec

from gridsieve.config.topology import name_key
from gridsieve.workers.diagnoses import Diagnosis, Kind, recency, span_us

_T = TypeVar("_T")
_key = lru_cache(1 << 16)(name_key)


class Ledger(Generic[_T]):
    """Entries by id, and which of them have changed. Its stored keys start with `prefix`."""

    def __init__(self, kind: type[_T], prefix: str, stored: Mapping[str, bytes]) -> None:
        decoder = msgspec.msgpack.Decoder(kind)
        self.entries = {
            key.removeprefix(prefix): decoder.decode(value)
            for key, value in stored.items()
            if key.startswith(prefix)
        }
        self._prefix, self._changed = prefix, set[str]()

    def put(self, key: str, entry: _T) -> None:
        self.entries[key] = entry
        self._changed.add(key)

    def drop(self, key: str) -> None:
        del self.entries[key]
        self._changed.add(key)

    def take_changes(self) -> dict[str, bytes | None]:
        """Each entry that has changed since the last call, or None for one that is gone."""
        changed, self._changed = self._changed, set()
        return {
            self._prefix + key: msgspec.msgpack.encode(self.entries[key]) if key in self.entries else None
            for key in changed
        }


class Taken(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A diagnosis, and between which times its sample was taken."""

    diagnosis: Diagnosis
    start_us: int
    end_us: int
    touched_us: int


class History:
    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self.ledger = Ledger(Taken, "diagnosis:", stored)
        self._ids: dict[tuple[Kind, str], set[str]] = defaultdict(set)
        self._sorted: dict[tuple[Kind, str], list[Taken]] = {}
        for key, taken in self.ledger.entries.items():
            self._ids[_series(taken.diagnosis)].add(key)

    def get(self, diagnosis_id: str) -> Diagnosis | None:
        taken = self.ledger.entries.get(diagnosis_id)
        return taken.diagnosis if taken else None

    def put(self, diagnosis: Diagnosis, now_us: int) -> None:
        if earlier := self.get(diagnosis.id):
            self._unlist(earlier)
        self.ledger.put(diagnosis.id, Taken(diagnosis, *span_us(diagnosis.time), now_us))
        series = _series(diagnosis)
        self._ids[series].add(diagnosis.id)
        self._sorted.pop(series, None)

    def of(self, kind: Kind, transformer: str) -> list[Taken]:
        """By `recency`, and so by `end_us`."""
        series = kind, _key(transformer)
        if series not in self._sorted:
            found = (self.ledger.entries[key] for key in self._ids.get(series, ()))
            self._sorted[series] = sorted(found, key=lambda one: recency(one.diagnosis))
        return self._sorted[series]

    def expire(self, before_us: int, newest: int, pinned: Collection[str] = ()) -> None:
        """Drops what was last touched before then, but for each transformer's `newest` of each kind."""
        for series in [series for series, ids in self._ids.items() if len(ids) > newest]:
            for taken in self.of(*series)[:-newest]:
                if taken.touched_us < before_us and taken.diagnosis.id not in pinned:
                    self._unlist(taken.diagnosis)
                    self.ledger.drop(taken.diagnosis.id)

    def _unlist(self, diagnosis: Diagnosis) -> None:
        self._ids[_series(diagnosis)].discard(diagnosis.id)
        self._sorted.pop(_series(diagnosis), None)


def _series(diagnosis: Diagnosis) -> tuple[Kind, str]:
    return diagnosis.kind, _key(diagnosis.transformer)
