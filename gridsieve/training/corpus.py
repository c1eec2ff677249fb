"""The training set: canonical forms of simulated and measured waveforms, with their labels."""

import multiprocessing
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gridsieve.models.waveform.arrays import Flags, Floats, Ints
from gridsieve.models.waveform.atlas import FLAWED, LABELS
from gridsieve.models.waveform.canonical import canonical_form
from gridsieve.models.waveform.changes import find_changes
from gridsieve.models.waveform.frames import frames_of
from gridsieve.models.waveform.physics import PROVES_FAULT, SHOWS_SENSOR, weigh
from gridsieve.simulation.day import DayPlan, simulate_day
from gridsieve.simulation.junk import JUNK_KINDS
from gridsieve.training.examples import Example, healthy_stretch, junk_over, varied, weakened, with_flaw

UNLABELLED = -1
_TRACELESS = ("false_trigger", "missing_samples")
_MEASURED_VARIANTS = 10_000
_MEASURED_JUNK = 20_000
_JUNK_PER_FAULT = 90
_FAULTS_PER_DAY = 200
_FIRST_TRAINING_SEED = 1_000_000
"""Far from the seeds that people give to `simulate`, so that they score on networks not trained on."""


@dataclass(frozen=True, slots=True)
class Corpus:
    forms: Floats
    labels: Ints
    """Indices into LABELS, or UNLABELLED."""
    names: NDArray[np.str_]
    flaws: NDArray[np.str_]
    """The kind of junk in each, be it all that there is or laid over a real event."""
    signs: Ints
    """What physics makes of each."""

    @classmethod
    def of(cls, examples: Iterable[Example]) -> Self:
        """One row for each example. Of a long waveform, the stretch that changes most."""
        parts, stream = [], iter(examples)
        while batch := list(islice(stream, 1000)):
            rows: dict[int, tuple[float, Floats, int]] = {}
            for frames in frames_of([example.waveform for example in batch]):
                changes = find_changes(frames)
                found = (changes.activity.sum(axis=(1, 2)), canonical_form(changes), weigh(changes).sign)
                for owner, size, form, sign in zip(frames.owner, *found, strict=True):
                    if owner not in rows or size > rows[owner][0]:
                        rows[owner] = size, form, sign
            parts.append(
                cls(
                    np.array([rows[index][1] for index in range(len(batch))]),
                    np.array([_label(one) for one in batch]),
                    np.array([one.name for one in batch]),
                    np.array([one.flaw for one in batch]),
                    np.array([rows[index][2] for index in range(len(batch))]),
                )
            )
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def select(self, rows: Flags | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def thinned(self) -> Self:
        """With a tenth of the junk that physics explains, which leaves more room for the rest."""
        easy = (self.labels == LABELS.index("junk")) & np.isin(self.signs, SHOWS_SENSOR)
        return self.select(~easy | (np.arange(len(easy)) % 10 == 0))

    def credible(self) -> Self:
        """Without real events that left no trace, and junk that no one could tell from a fault."""
        junk = self.labels == LABELS.index("junk")
        real = ~junk & (self.labels != UNLABELLED)
        return self.select(
            ~(real & np.isin(self.signs, SHOWS_SENSOR) | junk & np.isin(self.signs, PROVES_FAULT))
        )


def _label(example: Example) -> int:
    if example.label == "fault" and example.flaw not in ("", *_TRACELESS):
        return FLAWED
    return LABELS.index(example.label) if example.label else UNLABELLED


def simulated_corpus(seed: int, faults: int, processes: int = 1) -> Corpus:
    """Days are simulated apart, so the result does not depend on how many processes share them."""
    days = -(-faults // _FAULTS_PER_DAY)
    seeds = [_FIRST_TRAINING_SEED + 1000 * seed + day for day in range(days)]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        return Corpus.joined(list(pool.map(partial(_day_corpus, faults=faults // days), seeds)))


def _day_corpus(seed: int, faults: int) -> Corpus:
    with threadpool_limits(1):
        return Corpus.of(_simulated_examples(seed, faults))


def _simulated_examples(seed: int, faults: int) -> Iterator[Example]:
    """A simulated day, with more disturbances than a real one, and some of it through other devices."""
    rng = np.random.default_rng([seed, 1])
    plan = DayPlan(seed, faults, disturbances=faults, junk=_JUNK_PER_FAULT * faults)
    for recording in simulate_day(plan).recordings():
        if recording.repeat_of:
            continue
        waveform = varied(recording.waveform, rng) if rng.random() < 0.4 else recording.waveform
        flaw = recording.subtype if recording.label == "junk" else recording.flaw
        yield Example(waveform, recording.label, recording.subtype, flaw)
        if recording.label != "junk" and not flaw and rng.random() < 0.6:
            waveform, flaw = with_flaw(waveform, rng)
            yield Example(waveform, recording.label, recording.subtype, flaw)


def measured_examples(archive: Sequence[Example], seed: int) -> Iterator[Example]:
    """The archive as it is, variants of its labelled recordings, and junk over its healthy cycles."""
    rng = np.random.default_rng([seed, 2])
    yield from archive
    labelled = [example for example in archive if example.label]
    chosen = [labelled[index] for index in rng.permutation(len(labelled))[:_MEASURED_VARIANTS]]
    healthy = []
    for example in chosen:
        for _ in range(min(80, _MEASURED_VARIANTS // len(chosen))):
            waveform, flaw = example.waveform, example.flaw
            if example.label != "junk":
                if (stretch := healthy_stretch(waveform, rng)) is not None:
                    healthy.append(stretch)
                    waveform = weakened(waveform, stretch, rng) if rng.random() < 0.4 else waveform
                if rng.random() < 0.3:
                    waveform, flaw = with_flaw(waveform, rng)
            yield Example(varied(waveform, rng, partial=0.35), example.label, example.name, flaw)
    for junk in junk_over(healthy, JUNK_KINDS, min(_MEASURED_JUNK, 4 * len(healthy)), rng):
        yield replace(junk, waveform=varied(junk.waveform, rng)) if rng.random() < 0.5 else junk
