"""Teaches a model from corrections, some of which may be mistaken.

A wrong "fault" costs a false alarm, and a wrong "junk" could cost a fault. So the first is always
believed, and the second only when other corrections bear it out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from gridsieve.errors import InputError
from gridsieve.formats.corrections import Corrections
from gridsieve.models.waveform.arrays import Flags, Floats
from gridsieve.models.waveform.atlas import FAULT, FLAWED, JUNK
from gridsieve.models.waveform.judge import STANDINGS, judge
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.models.waveform.physics import PROVES_GRID
from gridsieve.training import fitting
from gridsieve.training.corpus import Corpus
from gridsieve.training.examples import Example, varied
from gridsieve.workers.encoder import judgeable_waveforms

SECONDERS = 4
_NEIGHBOURS = 200
_VARIANTS = 8
_MOST_VARIANTS = 800
_CLEAR_OF_FAULTS = 0.7
"""In units of dc. Nine in ten faults that physics cannot prove lie this near to a known one."""
_CLEARLY = 1.5
_GRID_EVENT = "physics shows a grid event"
ALONE = f"too like a known fault, until {SECONDERS} more like it, from other alarms, are called junk"


@dataclass(frozen=True, slots=True)
class Lesson:
    source: str
    example: Example
    occasion: str
    """Recordings of one alarm share it. However many of them are called junk, that is one opinion."""


Refusal = tuple[str, str]
"""The source of a correction that teaches nothing, and why."""


def read_lessons(
    folders: Sequence[Path], model: CleanerModel, channels: Mapping[str, str]
) -> tuple[list[Lesson], list[Refusal]]:
    """Of a recording with several circuits, the most alarming one is the lesson."""
    lessons, refusals = [], []
    for corrections, one in ((kept, one) for kept in map(Corrections, folders) for one in kept.standing()):
        try:
            circuits = judgeable_waveforms(corrections.upload(one).recording(), channels)
        except InputError as error:
            refusals.append((one.source, str(error)))
            continue
        if len(circuits) > 1:
            ranks = [STANDINGS.index(found.standing) for found in judge(model, [[own] for own in circuits])]
            circuits = [circuits[int(np.argmax(ranks))]]
        example = Example(circuits[0], one.label or "", "a corrected recording")
        lessons.append(Lesson(one.source, example, one.event or one.id))
    return lessons, refusals


def teach(model: CleanerModel, lessons: Sequence[Lesson], seed: int) -> tuple[CleanerModel, list[Refusal]]:
    if not lessons:
        return model, []
    corpus = Corpus.of(lesson.example for lesson in lessons)
    junk = corpus.labels == JUNK
    model = fitting.teach(model, corpus.select(~junk), model.card)
    grid_event = junk & np.isin(corpus.signs, PROVES_GRID)
    believed = junk & ~grid_event
    if believed.any():
        occasions = [lessons[at].occasion for at in np.flatnonzero(believed).tolist()]
        believed[believed.copy()] = _seconded(model, model.encoder(corpus.forms[believed]), occasions)
    if believed.any():
        variants = _variants(model, [lessons[at].example for at in np.flatnonzero(believed).tolist()], seed)
        model = fitting.teach(model, Corpus.joined([corpus.select(believed), variants]), model.card)
    refused = np.flatnonzero(junk & ~believed).tolist()
    return model, [(lessons[at].source, _GRID_EVENT if grid_event[at] else ALONE) for at in refused]


def doubtful_junk(model: CleanerModel, archive: Corpus, occasions: Sequence[str]) -> Flags:
    """An archive's junk that is neither borne out, nor clearly more like known junk than like a fault.

    This is milder than the rule for corrections, which are mostly of recordings that raised an alarm.
    """
    doubtful = np.zeros(len(occasions), bool)
    junk = np.flatnonzero((archive.labels == JUNK) & ~np.isin(archive.signs, PROVES_GRID))
    if len(junk):
        codes = model.encoder(archive.forms[junk])
        to_junk = KDTree(model.atlas.points[model.atlas.labels == JUNK]).query(codes)[0]
        seconded = _seconded(model, codes, [occasions[at] for at in junk.tolist()])
        doubtful[junk] = (_CLEARLY * to_junk > _to_faults(model, codes)) & ~seconded
    return doubtful


def _to_faults(model: CleanerModel, codes: Floats) -> Floats:
    faults = model.atlas.points[np.isin(model.atlas.labels, (FAULT, FLAWED))]
    distances: Floats = KDTree(faults).query(codes)[0]
    return distances


def _seconded(model: CleanerModel, codes: Floats, occasions: Sequence[str]) -> Flags:
    """Whether junk of enough other occasions lies nearer to each than any known fault does."""
    tree, seconded = KDTree(codes), []
    for code, own, reach in zip(codes, occasions, _to_faults(model, codes), strict=True):
        _, near = tree.query(code, _NEIGHBOURS, distance_upper_bound=reach)
        seconded.append(len({occasions[at] for at in near[near < len(codes)]} - {own}) >= SECONDERS)
    return np.array(seconded)


def _variants(model: CleanerModel, junk: Sequence[Example], seed: int) -> Corpus:
    """The same junk through other devices. Nobody has looked at these, so they must keep clear of faults."""
    rng = np.random.default_rng([seed, 4])
    chosen = rng.permutation(len(junk) * _VARIANTS)[:_MOST_VARIANTS] % len(junk)
    corpus = Corpus.of(replace(junk[at], waveform=varied(junk[at].waveform, rng, partial=0)) for at in chosen)
    return corpus.select(_to_faults(model, model.encoder(corpus.forms)) > _CLEAR_OF_FAULTS * model.atlas.dc)
