"""From a block of numbers to counts by amplitude and phase."""

import re
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from gridsieve.config.titles import statements
from gridsieve.formats.pd.grid import AMPLITUDE_TITLE, PHASE_TITLE, Grid, Numbers
from gridsieve.formats.pd.orientation import (
    is_prpd_on_its_side,
    is_prps_on_its_side,
    may_be_counts,
    phase_direction,
)
from gridsieve.formats.pd.units import COLUMNS, in_decibels, phase_columns, pulses_in_decibels, sizes_of

LAYOUTS = ("pulses", "prpd", "prps")

_ROWS = 256  # Into which pulses are counted.
_FEWEST_PHASES, _FEWEST_AMPLITUDES = 12, 4
_COUNT = re.compile(r"^(?:n|counts?|pulses|pulse[ _]count|次数)$", re.IGNORECASE)
_UNIT_ROW = re.compile(r"^\W*(?:amplitude[ _])?(?:units?\b|(?:幅值)?单位)", re.IGNORECASE)
_SETTING = re.compile(r"gain|attenuat|amplifi|snr|增益|衰减|信噪比", re.IGNORECASE)
_SETTLE = "to settle it, put `rows: amplitude` or `rows: phase` above the numbers"
_TURNED = f"its phases seem to run down the rows, so it is read transposed; {_SETTLE}"
_UNTOLD = f"nothing shows whether it is transposed, so its rows are taken for amplitude; {_SETTLE}"
_MAY_BE_PRPD = (
    "it is read as PRPS, but may hold counts, perhaps transposed; "
    "to settle it, put `PRPS` or `PRPD` above the numbers"
)


def counts_of(grid: Grid, layout: str | None) -> tuple[str, Numbers, str | None]:
    """The layout that the numbers have, unless it is given, their counts, and what was only guessed."""
    if layout == "pulses" or (
        not layout and (grid.values.shape[1] < _FEWEST_PHASES or _is_pulse_header(grid))
    ):
        return "pulses", _pulse_list(grid), None
    matrix, amplitudes, labelled = _without_axes(grid)
    layout, rows, warning = layout or _named_layout(grid), _stated_rows(grid), None
    if not labelled and rows == "phase":
        matrix, amplitudes = matrix.T, None
    elif not labelled and rows != "amplitude":
        matrix, amplitudes, layout, warning = _upright(grid, matrix, amplitudes, layout)
    layout = layout or _apparent_layout(matrix)
    return layout, _prps(grid, matrix) if layout == "prps" else _prpd(grid, matrix, amplitudes), warning


def _titled(grid: Grid, title: re.Pattern[str]) -> list[int]:
    return [column for column, cell in enumerate(grid.header) if title.search(cell)]


def _is_pulse_header(grid: Grid) -> bool:
    phases, amplitudes = _titled(grid, PHASE_TITLE), _titled(grid, AMPLITUDE_TITLE)
    whole = sum(map(bool, grid.header)) >= grid.values.shape[1]
    return whole and 0 < len(phases) < 3 and bool(set(amplitudes) - set(phases))


def _pulse_list(grid: Grid) -> Numbers:
    phase, amplitude = _pulse_columns(grid)
    if not len(grid.values):
        return np.zeros((_ROWS, COLUMNS))
    titles = grid.header + [""] * (2 + max(phase, amplitude))
    phases, amplitudes = _column(grid, phase, "phase"), _column(grid, amplitude, "amplitude")
    weights = next((_column(grid, column, "count") for column in _titled(grid, _COUNT)), None)
    if weights is not None and (_is_axis(weights) or weights.min() < 0):  # It numbers the pulses.
        weights = None
    columns, width = phase_columns(grid, phases, titles[phase])
    unit = " ".join([titles[amplitude], *filter(_UNIT_ROW.match, map(" ".join, grid.above[:-1]))])
    decibels = pulses_in_decibels(grid, amplitudes, columns / width, unit)
    return _counted(columns, width, sizes_of(amplitudes, decibels), weights)


def _pulse_columns(grid: Grid) -> tuple[int, int]:
    phases = _titled(grid, PHASE_TITLE)
    amplitudes = [column for column in _titled(grid, AMPLITUDE_TITLE) if column not in phases]
    if len(phases) > 1:  # The other one may name the conductor.
        phases = [column for column in phases if column not in grid.text] or phases
    if len(phases) == 1 and len(amplitudes) == 1:
        return phases[0], amplitudes[0]
    if len(phases) == 1 and grid.values.shape[1] == 2 and phases[0] < 2:
        return phases[0], 1 - phases[0]
    if grid.values.shape[1] == 2 and sum(map(bool, grid.header)) != 2:
        if _second_may_be_phase(grid.values):
            raise grid.error("either column may be the phase; add a header such as `amplitude,phase`")
        return 0, 1
    seen = ", ".join(filter(None, grid.header))[:200]
    raise grid.error(
        f"not a PD pattern: a pulse list needs one `phase` and one `amplitude` column, and a matrix "
        f"{_FEWEST_PHASES} columns or more" + (f"; the header has: {seen}" if seen else "")
    )


def _second_may_be_phase(values: Numbers) -> bool:
    """It fits in a cycle and covers more of one than the first column, which leaves much of it empty."""
    first, second = np.ptp(values, axis=0)
    fits = values[:, 1].min() >= -180 and values[:, 1].max() <= 360 and second <= 360
    return bool(fits and second > max(first, 180) and first < 300)


def _column(grid: Grid, column: int, meaning: str) -> Numbers:
    if column in grid.text:
        row, cell = grid.text[column]
        raise grid.error(f"the {meaning} {cell[:40]!r} is not a number", row)
    values = grid.values[:, column] if column < grid.values.shape[1] else np.full(1, np.nan)
    if np.isnan(values).any():
        raise grid.error(f"the {meaning} is missing", int(np.isnan(values).argmax()))
    return values


def _counted(
    columns: NDArray[np.intp], width: int, amplitudes: Numbers, weights: Numbers | None = None
) -> Numbers:
    """A few huge pulses share the top row, and do not squeeze the others into the lowest."""
    if not amplitudes.any():
        return np.zeros((_ROWS, width))
    sizes = amplitudes[amplitudes > 0]
    rank = max(0, len(sizes) - 1 - min(10, len(sizes) // 100))
    top = min(sizes.max(), 2 * np.partition(sizes, rank)[rank])
    rows = np.minimum(np.minimum(amplitudes, top) / top * _ROWS + 1e-9, _ROWS - 1).astype(int)
    return np.bincount(rows * width + columns, weights, _ROWS * width).reshape(_ROWS, -1).astype(float)


def _is_axis(values: Numbers) -> bool:
    """It rises or falls in even steps, as far as rounding lets it, or by an even factor."""
    steps = np.diff(values)
    if len(values) < _FEWEST_AMPLITUDES or not ((steps > 0).all() or (steps < 0).all()):
        return False
    forms = [steps, np.diff(np.log(values))] if values.min() > 0 else [steps]
    return any(np.ptp(form) <= 0.4 * abs(form.mean()) for form in forms)


def _without_axes(grid: Grid) -> tuple[Numbers, Numbers | None, bool]:
    """The matrix, the labels of its rows if it has any, and whether labels show that phase runs across it."""
    values = grid.values
    if min(values.shape) < 2:
        raise grid.error("a matrix needs two rows or more")
    margin = int(np.isnan(values).all(axis=0).argmin())
    top = int(_is_axis(values[0, margin + 1 :]))
    left = int(_is_axis(values[top:, margin]))
    for column, (row, cell) in sorted(grid.text.items(), key=lambda item: item[1]):
        if column >= margin + left:
            raise grid.error(f"{cell[:40]!r} is not a number", row)
    matrix = values[top:, margin + left :]
    _refuse_ragged(grid, matrix, top)
    across, down = values[0, margin + left :] if top else None, values[top:, margin] if left else None
    labelled = across is not None and _spans_a_cycle(across)
    if down is not None and not labelled and _is_phase_axis(grid, down, across is None):
        labelled = True
        matrix, across, down = matrix.T, down, across
    if across is not None and np.ptp(across) == 360:  # 0 and 360 degrees are one phase.
        matrix = matrix[:, :-1]
    return matrix, down, labelled


def _is_phase_axis(grid: Grid, down: Numbers, alone: bool) -> bool:
    """Labels of amplitude may span 360 too, so without a second axis they must be a cycle's even parts."""
    first, *others = grid.header or [""]
    if PHASE_TITLE.search(first) and not AMPLITUDE_TITLE.search(first) and alone and any(others):
        return not any(map(PHASE_TITLE.search, others)) and len(down) >= _FEWEST_PHASES
    if not alone or not _spans_a_cycle(down):
        return _spans_a_cycle(down)
    whole = np.ptp(down) == 360 or np.isclose(np.ptp(down) * len(down) / (len(down) - 1), 360, atol=0.5)
    return bool(whole and not AMPLITUDE_TITLE.search(first))


def _stated_rows(grid: Grid) -> str | None:
    return next((value.lower() for key, value, _ in statements(grid.above) if key.lower() == "rows"), None)


def _upright(
    grid: Grid, matrix: Numbers, down: Numbers | None, layout: str | None
) -> tuple[Numbers, Numbers | None, str, str | None]:
    """With phase across it, its rows' labels, its layout, and a warning unless it is plainly upright."""
    matrix = np.nan_to_num(matrix)
    if layout != "prps" and is_prpd_on_its_side(matrix):
        return matrix.T, None, "prpd", _TURNED
    if layout != "prpd" and is_prps_on_its_side(matrix) and (layout or not may_be_counts(matrix)):
        raise grid.error(
            "its phases seem to run down the rows; label the axis of phase in degrees, or transpose it"
        )
    read_as = layout or _apparent_layout(matrix)
    if len(matrix) < _FEWEST_PHASES or matrix.min() < 0 or _shows_amplitude_down(grid, down):
        return matrix, down, read_as, None
    if read_as == "prps":
        counts = not layout and not (matrix % 1).any() and may_be_counts(matrix.T)
        return matrix, down, read_as, _MAY_BE_PRPD if counts else None
    direction = phase_direction(matrix)
    if direction == "down":
        return matrix.T, None, read_as, _TURNED
    return matrix, down, read_as, None if direction else _UNTOLD


def _shows_amplitude_down(grid: Grid, down: Numbers | None) -> bool:
    """By the columns' titles, or by labels that are titled so, fall, or have both polarities."""
    if len(_titled(grid, PHASE_TITLE)) >= _FEWEST_PHASES:
        return True
    titled = 0 in _titled(grid, AMPLITUDE_TITLE) and 0 not in _titled(grid, PHASE_TITLE)
    return down is not None and bool(titled or down[0] > down[-1] or down[0] < 0)


def _refuse_ragged(grid: Grid, matrix: Numbers, top: int) -> None:
    """Empty cells are zeros where zeros are never written. Elsewhere a row has lost some of its cells."""
    if np.isnan(matrix).any() and (matrix == 0).any():
        widths = (~np.isnan(matrix)).sum(axis=1)
        usual = int(np.median(widths))
        row = int((widths != usual).argmax())
        raise grid.error(
            f"{widths[row]} numbers, where the matrix is {max(usual, matrix.shape[1])} wide", top + row
        )


def _spans_a_cycle(axis: Numbers) -> bool:
    return bool(axis.min() >= -180 and 330 <= np.ptp(axis) <= 360)


def _named_layout(grid: Grid) -> str | None:
    for text in (*map(" ".join, grid.above), PurePath(grid.name).name):
        if len(named := set(re.findall("prp[ds]", text.lower()))) == 1:
            return str(named.pop())
    return None


def _apparent_layout(matrix: Numbers) -> str:
    """One cycle of a PRPS matrix is much like another. The rows of a PRPD matrix differ, and gradually."""
    matrix = np.nan_to_num(matrix)
    if matrix.min() < 0:
        return "prps"
    sums, filled = matrix.sum(axis=1), matrix[matrix > 0]
    if not len(filled) or (filled == filled.min()).mean() > 0.5 > (matrix > 0).mean():
        return "prpd"
    if sums.std() < 0.25 * sums.mean():
        return "prps"
    spread = sums.sum() ** 2 / (sums**2).sum() / len(sums)
    roughness = np.mean(np.diff(np.sqrt(sums)) ** 2) / (2 * np.sqrt(sums).var())
    return "prps" if spread > 0.2 and roughness > 0.55 else "prpd"


def _prps(grid: Grid, matrix: Numbers) -> Numbers:
    """Rows are cycles, and a cell is the amplitude at that phase. Zero or nothing means no pulse."""
    cycle, column = np.nonzero(np.nan_to_num(matrix))
    amplitudes = matrix[cycle, column]
    stated = " ".join(row for row in map(" ".join, grid.above) if not _SETTING.search(row))
    return _counted(
        column, matrix.shape[1], sizes_of(amplitudes, in_decibels(amplitudes, stated) is not False)
    )


def _prpd(grid: Grid, matrix: Numbers, amplitudes: Numbers | None) -> Numbers:
    matrix = np.nan_to_num(matrix)
    if len(matrix) < _FEWEST_AMPLITUDES:
        raise grid.error(f"a PRPD matrix needs {_FEWEST_AMPLITUDES} rows of amplitude or more")
    if matrix.min() < 0:
        raise grid.error(f"a PRPD matrix holds counts, and {matrix.min():g} is negative")
    if amplitudes is None:
        return matrix
    if amplitudes.min() < 0 < amplitudes.max() and np.isclose(amplitudes.min(), -amplitudes.max(), rtol=0.05):
        rows = (np.abs(amplitudes) / abs(np.diff(amplitudes).mean()) + 0.25).astype(int)  # Both polarities.
        folded = np.zeros((rows.max() + 1, matrix.shape[1]))
        np.add.at(folded, rows, matrix)
        return folded
    return matrix if amplitudes[0] < amplitudes[-1] else matrix[::-1]
