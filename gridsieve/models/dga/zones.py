"""Duval's figures as plain data. Nothing is imported, so any program can draw from them."""

Point = tuple[float, float]

TRIANGLE_1_GASES = ("CH4", "C2H4", "C2H2")
TRIANGLE_1: dict[str, tuple[tuple[float, float, float], ...]] = {
    "PD": ((100, 0, 0), (98, 2, 0), (98, 0, 2)),
    "T1": ((98, 2, 0), (80, 20, 0), (76, 20, 4), (96, 0, 4), (98, 0, 2)),
    "T2": ((80, 20, 0), (50, 50, 0), (46, 50, 4), (76, 20, 4)),
    "T3": ((50, 50, 0), (0, 100, 0), (0, 85, 15), (35, 50, 15)),
    "D1": ((87, 0, 13), (64, 23, 13), (0, 23, 77), (0, 0, 100)),
    "D2": ((64, 23, 13), (47, 40, 13), (31, 40, 29), (0, 71, 29), (0, 23, 77)),
    "DT": (
        (96, 0, 4), (46, 50, 4), (35, 50, 15), (0, 85, 15),
        (0, 71, 29), (31, 40, 29), (47, 40, 13), (87, 0, 13),
    ),
}  # fmt: skip
"""Each zone's corners, as percentages of `TRIANGLE_1_GASES`."""

PENTAGON_AXES_DEG = {"H2": 90, "C2H6": 162, "CH4": 234, "C2H4": 306, "C2H2": 18}
_BOTH_PENTAGONS: dict[str, tuple[Point, ...]] = {
    "PD": ((0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
    "D1": ((0, 40), (38, 12.4), (32, -6.1), (4, 16), (0, 1.5)),
    "D2": ((4, 16), (32, -6.1), (24.3, -30), (0, -3), (0, 1.5)),
    "S": ((0, 1.5), (-35, 3.1), (-38, 12.4), (0, 40), (0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
}
PENTAGON_1: dict[str, tuple[Point, ...]] = _BOTH_PENTAGONS | {
    "T3": ((0, -3), (24.3, -30), (23.5, -32.4), (1, -32.4), (-6, -4)),
    "T2": ((-6, -4), (1, -32.4), (-22.5, -32.4)),
    "T1": ((-6, -4), (-22.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)),
}
PENTAGON_2: dict[str, tuple[Point, ...]] = _BOTH_PENTAGONS | {
    "T3-H": ((0, -3), (24.3, -30), (23.5, -32.4), (2.5, -32.4), (-3.5, -3)),
    "C": ((-3.5, -3), (2.5, -32.4), (-21.5, -32.4), (-11, -8)),
    "O": ((-3.5, -3), (-11, -8), (-21.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)),
}

MEANINGS = {
    "Normal": "no sign of a fault",
    "PD": "partial discharge",
    "D1": "low-energy discharge",
    "D2": "arcing",
    "T1": "overheating below 300 °C",
    "T2": "overheating at 300 to 700 °C",
    "T3": "overheating above 700 °C",
    "D1+T": "low-energy discharge with overheating",
    "D2+T": "arcing with overheating",
    "DT": "discharge and overheating",
    "D1/D2": "discharge of low or high energy",
    "D": "discharge",
    "T": "overheating",
    "S": "stray gassing",
    "O": "overheating below 250 °C",
    "C": "overheating that may be carbonising paper",
    "T3-H": "overheating above 700 °C, in the oil only",
    "undetermined": "the method has no answer",
}


def triangle_xy(ch4: float, c2h4: float, c2h2: float) -> Point:
    """A place in the triangle of side 1: C2H2 at the origin, C2H4 to its right and CH4 above, y upwards."""
    total = ch4 + c2h4 + c2h2
    return (c2h4 + ch4 / 2) / total, ch4 / total * 3**0.5 / 2
