"""Duval's triangles 1, 4 and 5 and his two pentagons, for mineral oil."""

from collections.abc import Mapping, Sequence

import numpy as np

from gridsieve.gases import FAULT_GASES
from gridsieve.models.dga.arrays import (
    C2H2,
    C2H4,
    C2H6,
    CH4,
    H2,
    Answers,
    Flags,
    Floats,
    first_match,
    percentages,
)
from gridsieve.models.dga.zones import PENTAGON_1, PENTAGON_2, PENTAGON_AXES_DEG, Point

_AXES = [FAULT_GASES.index(gas) for gas in PENTAGON_AXES_DEG]
_ANGLES = np.radians(list(PENTAGON_AXES_DEG.values()))
_TRACE_PERCENT = 1e-6


def triangle_1(ppm: Floats) -> Answers:
    ch4, c2h4, c2h2 = percentages(ppm, [CH4, C2H4, C2H2]).T
    rows = [
        (None, np.isnan(ch4)),
        ("PD", ch4 >= 98),
        ("T1", (c2h2 < 4) & (c2h4 < 20)),
        ("T2", (c2h2 < 4) & (c2h4 < 50)),
        ("T3", (c2h2 < 15) & (c2h4 >= 50)),
        ("D1", (c2h2 >= 13) & (c2h4 < 23)),
        ("D2", (c2h2 >= 29) | ((c2h2 >= 13) & (c2h4 < 40))),
    ]
    return first_match(rows, "DT")


def triangle_4(ppm: Floats) -> Answers:
    """Refines PD, T1 and T2 of Triangle 1, and has no answer for the rest."""
    h2, ch4, c2h6 = percentages(ppm, [H2, CH4, C2H6]).T
    rows = [
        (None, np.isnan(h2) | ~_among(triangle_1(ppm), "PD", "T1", "T2")),
        ("PD", (c2h6 < 1) & (ch4 >= 2) & (ch4 < 15)),
        ("O", (c2h6 >= 30) & (h2 < 9)),
        (None, c2h6 >= 46),
        ("C", ((c2h6 < 24) & (ch4 >= 36)) | ((c2h6 >= 24) & (c2h6 < 30) & (h2 < 15))),
    ]
    return first_match(rows, "S")


def triangle_5(ppm: Floats) -> Answers:
    """Refines T2 and T3 of Triangle 1, and has no answer for the rest."""
    _, c2h4, c2h6 = percentages(ppm, [CH4, C2H4, C2H6]).T
    rows = [
        (None, ~_among(triangle_1(ppm), "T2", "T3")),
        ("PD", (c2h4 < 1) & (c2h6 >= 2) & (c2h6 < 15)),
        ("S", (c2h4 < 10) & (c2h6 >= 15) & (c2h6 < 54)),
        ("O", c2h4 < 10),
        ("T2", (c2h4 < 35) & (c2h6 < 12)),
        ("T3", (c2h4 >= 35) & ((c2h6 < 12) | (c2h6 >= 30))),
        ("T3", ((c2h4 >= 50) & (c2h6 < 14)) | (c2h4 >= 70)),
        ("C", c2h6 < 30),
    ]
    return first_match(rows)


def pentagon_1(ppm: Floats) -> Answers:
    return _zone(pentagon_point(ppm), PENTAGON_1)


def pentagon_2(ppm: Floats) -> Answers:
    return _zone(pentagon_point(ppm), PENTAGON_2)


def pentagon_point(ppm: Floats) -> Floats:
    """The centroid of the polygon that the five percentages span, as (x, y); NaN when there is no gas."""
    reach = np.maximum(percentages(ppm, _AXES), _TRACE_PERCENT)
    corners = reach * np.exp(1j * _ANGLES)
    areas = reach * np.roll(reach, -1, axis=1)  # Of each sector, but for a factor that all share.
    weights = areas / (3 * areas.sum(axis=1, keepdims=True))
    centroid = ((corners + np.roll(corners, -1, axis=1)) * weights).sum(axis=1)
    return np.column_stack([centroid.real, centroid.imag]).round(9)


def inside(points: Floats, polygon: Sequence[Point]) -> Flags:
    """By the parity of the edges that a ray to the left crosses. A polygon owns its right-hand edges."""
    x, y = points.T
    odd = np.zeros(len(points), bool)
    for start, end in zip(polygon, (*polygon[1:], polygon[0]), strict=True):
        (x0, y0), (x1, y1) = sorted((start, end))  # Neighbours then round a shared edge alike.
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x > x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return odd


def _zone(points: Floats, zones: Mapping[str, Sequence[Point]]) -> Answers:
    return first_match([(name, inside(points, polygon)) for name, polygon in zones.items()])


def _among(answers: Answers, *wanted: str) -> Flags:
    result: Flags = np.any([answers == name for name in wanted], axis=0)
    return result
