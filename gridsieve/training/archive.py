"""Reads a user's archive as examples."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gridsieve.errors import InputError
from gridsieve.formats.labels import Truth, read_labels
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.training.examples import Example
from gridsieve.workers.encoder import judgeable_waveforms

MAX_RECORDINGS = 20_000


def read_archive(
    data: Path, labels: Path | None, channels: Mapping[str, str], seed: int
) -> tuple[dict[str, Example], dict[str, Truth]]:
    """The readable recordings by source, and what the table of labels says of them.

    A larger archive is sampled, labelled recordings first.
    """
    sources = find_sources([data])
    truths = read_labels(labels, [source.name for source in sources]) if labels else {}
    shuffled = [sources[index] for index in np.random.default_rng(seed).permutation(len(sources))]
    chosen = sorted(shuffled, key=lambda source: source.name not in truths)[:MAX_RECORDINGS]
    examples = {}
    for upload in read_sources(sorted(chosen, key=lambda source: source.name)):
        try:
            waveform = judgeable_waveforms(upload.recording(), channels)[0]
        except InputError:
            continue
        truth = truths.get(upload.name, Truth(""))
        named = (
            truth.subtype if truth.subtype and not truth.subtype.isdecimal() else f"a labelled {truth.label}"
        )
        examples[upload.name] = Example(waveform, truth.label, named)
    if not examples:
        raise InputError(f"{data} holds no recording that can be judged; `gridsieve replay` says why")
    return examples, truths
