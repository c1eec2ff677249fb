"""Array types and idioms that the DGA modules share. A `ppm` array has a column for each gas, in order."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gridsieve.models.waveform.arrays import Flags, Floats, Ints

__all__ = ["Answers", "Flags", "Floats", "Ints"]

Answers: TypeAlias = NDArray[np.object_]
"""A text for each sample, or None where a method has no answer."""

H2, CH4, C2H6, C2H4, C2H2, CO, CO2, O2, N2 = range(9)
TRACE_PPM = 1e-6
_BATCH = 256


def first_match(rows: Sequence[tuple[str | None, Any]], otherwise: str | None = None) -> Answers:
    """For each sample, the answer of the first row whose condition holds."""
    answers = np.array([*(answer for answer, _ in rows), otherwise], dtype=object)
    return np.asarray(answers[np.select([holds for _, holds in rows], list(range(len(rows))), len(rows))])


def percentages(ppm: Floats, gases: Sequence[int]) -> Floats:
    """Each of `gases` as a percentage of their sum, rounded so that a value on a boundary stays on it."""
    chosen = ppm[:, gases]
    with np.errstate(invalid="ignore"):
        result: Floats = (100 * chosen / chosen.sum(axis=1, keepdims=True)).round(9)
    return result


def in_batches(function: Callable[[Floats], NDArray[Any]], rows: Floats) -> NDArray[Any]:
    """Keeps what `function` works on small enough for the processor's cache."""
    return np.concatenate([function(rows[at : at + _BATCH]) for at in range(0, len(rows), _BATCH)])


def squared_distances(rows: Floats, others: Floats, times: int = 1) -> Floats:
    """From each of `rows` to each of `others`, as one matrix product."""
    lengths, other_lengths = np.einsum("nd,nd->n", rows, rows), np.einsum("nd,nd->n", others, others)
    left = np.column_stack([-2 * rows, lengths, np.ones_like(lengths)])
    right = np.vstack([others.T, np.ones_like(other_lengths), other_lengths])
    result: Floats = times * left @ right
    return result
