"""The rules that read ratios of gases: after IEC 60599, Rogers, Doernenburg and DL/T 722."""

import numpy as np

from gridsieve.models.dga.arrays import (
    C2H2,
    C2H4,
    C2H6,
    CH4,
    CO,
    H2,
    TRACE_PPM,
    Answers,
    Flags,
    Floats,
    Ints,
    first_match,
)

_DOERNENBURG_L1_PPM = np.array([100, 120, 65, 50, 1, 350])


def iec_60599(ppm: Floats) -> Answers:
    """`D1/D2` where the two rows overlap."""
    arc, methane, heat = _three_ratios(ppm)
    d1 = (arc > 1) & _within(methane, 0.1, 0.5) & (heat > 1)
    d2 = _within(arc, 0.6, 2.5) & _within(methane, 0.1, 1) & (heat > 2)
    rows = [
        ("PD", (methane < 0.1) & (heat < 0.2)),
        ("D1/D2", d1 & d2),
        ("D1", d1),
        ("D2", d2),
        ("T1", (methane > 1) & (heat < 1)),
        ("T2", (arc < 0.1) & (methane > 1) & _within(heat, 1, 4)),
        ("T3", (arc < 0.2) & (methane > 1) & (heat > 4)),
    ]
    return first_match(rows)


def rogers(ppm: Floats) -> Answers:
    arc, methane, heat = _three_ratios(ppm)
    no_arc, even = arc < 0.1, _within(methane, 0.1, 1)
    rows = [
        ("Normal", no_arc & even & (heat < 1)),
        ("PD", no_arc & (methane < 0.1) & (heat < 1)),
        ("D2", _within(arc, 0.1, 3) & even & (heat > 3)),
        ("T1", no_arc & even & _within(heat, 1, 3)),
        ("T2", no_arc & (methane > 1) & _within(heat, 1, 3)),
        ("T3", no_arc & (methane > 1) & (heat > 3)),
    ]
    return first_match(rows)


def doernenburg(ppm: Floats) -> Answers:
    """`T` is any overheating and `D` is arcing. No answer unless the levels make the ratios valid."""
    arc, methane, _ = _three_ratios(ppm)
    acetylene = _ratio(ppm, C2H2, CH4)
    ethane = np.where(ppm[:, C2H2] > 0, _ratio(ppm, C2H6, C2H2), np.inf)
    cool = (acetylene < 0.3) & (ethane > 0.4)
    rows = [
        (None, ~_valid_for_doernenburg(ppm)),
        ("T", (methane > 1) & (arc < 0.75) & cool),
        ("PD", (methane < 0.1) & cool),
        ("D", _within(methane, 0.1, 1) & (arc > 0.75) & (acetylene > 0.3) & (ethane < 0.4)),
    ]
    return first_match(rows)


def dlt_722_digits(ppm: Floats) -> tuple[Ints, Ints, Ints]:
    arc, methane, heat = (np.digitize(ratio, [0.1, 1, 3]) for ratio in _three_ratios(ppm))
    return np.take([0, 1, 1, 2], arc), np.take([1, 0, 2, 2], methane), np.take([0, 0, 1, 2], heat)


def dlt_722(ppm: Floats) -> Answers:
    arc, methane, heat = dlt_722_digits(ppm)
    rows = [
        ("D1+T", (arc == 2) & (methane == 2)),
        ("D1", arc == 2),
        ("D2+T", (arc == 1) & (methane == 2)),
        ("D2", arc == 1),
        ("T3", heat == 2),
        ("T2", (methane == 2) & (heat == 1)),
        ("T1", methane != 1),
        ("PD", heat == 0),
    ]
    return first_match(rows)


def _valid_for_doernenburg(ppm: Floats) -> Flags:
    levels = ppm[:, : CO + 1] / _DOERNENBURG_L1_PPM[: ppm.shape[1]]
    above = levels > 1
    pairs = ([CH4, H2], [C2H2, C2H4], [C2H2, CH4], [C2H6, C2H2])
    conditions = [
        (levels[:, [H2, CH4, C2H2, C2H4]] > 2).any(axis=1),
        above[:, C2H6] | above[:, CO:].any(axis=1),
        *(above[:, pair].any(axis=1) for pair in pairs),
    ]
    result: Flags = np.all(conditions, axis=0)
    return result


def _three_ratios(ppm: Floats) -> tuple[Floats, Floats, Floats]:
    return _ratio(ppm, C2H2, C2H4), _ratio(ppm, CH4, H2), _ratio(ppm, C2H4, C2H6)


def _ratio(ppm: Floats, over: int, under: int) -> Floats:
    """Zero when `over` is absent, whatever `under` is. Rounded, so that 0.3/3 is 0.1."""
    result: Floats = (ppm[:, over] / np.maximum(ppm[:, under], TRACE_PPM)).round(9)
    return result


def _within(values: Floats, low: float, high: float) -> Flags:
    return (values >= low) & (values <= high)
