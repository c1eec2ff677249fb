"""Shares a replay's encoding and cleaning out among processes, as the live runner does among workers."""

import gc
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from gridsieve.config.settings import CleanerSettings
from gridsieve.formats.sources import Source, fetched_ahead, read_sources
from gridsieve.progress import Progress
from gridsieve.workers.cleaner import Cleaner, Output
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Features, by_partition

_CHUNK = 1500
_PARTITIONS = 64
_FEATURES = msgspec.msgpack.Decoder(list[Features])
_OUTPUT = msgspec.msgpack.Decoder(Output)

Clean = Callable[[Sequence[Source], Progress | None], list[bytes]]
"""Returns what `unpack` opens, which is best done once the processes and the sources are gone."""


@dataclass(frozen=True)
class _Steps:
    """They pass bytes, which are quick to send and a fifth the size of the objects."""

    encoder: Encoder
    settings: CleanerSettings
    here: ClassVar["_Steps"]
    """In a process of the pool."""

    def encode(self, chunk: Sequence[Source]) -> dict[int, bytes]:
        parts = by_partition(self.encoder.step(read_sources(fetched_ahead(chunk))), _PARTITIONS)
        return {partition: msgspec.msgpack.encode(part) for partition, part in parts.items()}

    def clean(self, parts: list[bytes]) -> bytes:
        features = (one for part in parts for one in _FEATURES.decode(part))
        return msgspec.msgpack.encode(Cleaner(self.settings, self.encoder.topology).step(features))


@contextmanager
def crew(encoder: Encoder, settings: CleanerSettings, processes: int) -> Iterator[Clean]:
    """The processes start at once, so that none is forked with a copy of a long list of sources."""
    steps = _Steps(encoder, settings)
    if processes == 1:
        with threadpool_limits(1):
            keep_freed_memory()
            yield partial(_clean, lambda step, items: map(partial(step, steps), items))
        return
    pool = ProcessPoolExecutor(processes, initializer=_start, initargs=(steps,))
    try:
        pool.submit(int)
        yield partial(_clean, lambda step, items: pool.map(partial(_run, step), items))
    finally:
        pool.shutdown(cancel_futures=True)


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones and stops asking the kernel."""
    np.empty(31 << 20, np.uint8)


def _clean(
    each: Callable[[Any, Iterable[Any]], Iterator[Any]], sources: Sequence[Source], progress: Progress | None
) -> list[bytes]:
    starts = range(0, len(sources), _CHUNK)
    partitions: dict[int, list[bytes]] = {}
    for start, parts in zip(
        starts, each(_Steps.encode, (sources[at : at + _CHUNK] for at in starts)), strict=True
    ):
        for partition, part in parts.items():
            partitions.setdefault(partition, []).append(part)
        if progress:
            progress(min(start + _CHUNK, len(sources)), len(sources))

    return list(each(_Steps.clean, sorted(partitions.values(), key=lambda parts: -sum(map(len, parts)))))


def unpack(cleaned: list[bytes]) -> Output:
    """Empties the list as it goes."""
    output = Output()
    while cleaned:
        part = _OUTPUT.decode(cleaned.pop())
        output.events += part.events
        output.verdicts += part.verdicts
    return output


def _start(steps: _Steps) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    keep_freed_memory()
    gc.freeze()
    gc.set_threshold(100_000)
    _Steps.here = steps


def _run(step: Callable[[_Steps, Any], Any], item: Any) -> Any:
    return step(_Steps.here, item)
