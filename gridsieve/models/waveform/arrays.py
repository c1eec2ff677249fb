"""Array types and the small numerical idioms that the waveform modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Phasors = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

TINY = 1e-12
VOLTAGES, CURRENTS = slice(0, 3), slice(3, 6)
NEXT = [1, 2, 0]
"""Pairs phase k with the one after it, giving AB, BC and CA."""


def recordings_innermost(values: NDArray[Any]) -> NDArray[Any]:
    """The same array, laid out so that each step of numpy's loops runs along all the recordings.

    The other axes are short, and reducing along one in the usual layout is about ten times slower.
    Arithmetic keeps the layout.
    """
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(values, 0, -1)), -1, 0)


def rms(values: Floats, width: int | None = None) -> Floats:
    """Root mean square along the last axis: of all of it, or of each run of `width` values."""
    if width is not None:
        values = values.reshape(*values.shape[:-1], values.shape[-1] // width, width)
    result: Floats = np.sqrt(np.einsum("...t,...t->...", values, values) / values.shape[-1])
    return result


def middle(three: Floats) -> Floats:
    """The median over axis 1, which has one entry for each phase. One failed sensor cannot move it."""
    a, b, c = three[:, 0], three[:, 1], three[:, 2]
    result: Floats = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return result


def lasting(by_cycle: Floats) -> Floats:
    """The highest level that is held for two cycles running, along the last axis."""
    result: Floats = np.minimum(by_cycle[..., 1:], by_cycle[..., :-1]).max(axis=-1)
    return result


def pick(values: Floats, at: Ints) -> Floats:
    """Of (recordings, channels, cycles), the cycles that `at` lists for each recording."""
    by_channel = np.moveaxis(values, 0, -1).reshape(values.shape[1], -1)
    return np.moveaxis(by_channel.take(at.T * len(values) + np.arange(len(values)), axis=1), -1, 0)


def cut(values: NDArray[Any], starts: Ints, length: int) -> NDArray[Any]:
    """`length` entries of the last axis from each recording's own start."""
    windows = np.lib.stride_tricks.sliding_window_view(values, length, axis=-1)
    result: NDArray[Any] = windows[np.arange(len(values)), ..., starts, :]
    return result
