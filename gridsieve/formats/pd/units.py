"""What a pulse list's phases and amplitudes are measured in."""

import re

import numpy as np
from numpy.typing import NDArray

from gridsieve.config.tables import plain
from gridsieve.config.titles import statements
from gridsieve.formats.pd.grid import Grid, Numbers

COLUMNS = 128  # Into which pulses are counted.

_RADIANS = re.compile(r"(?<![a-z])rad|弧度", re.IGNORECASE)
_DEGREES = re.compile("deg|°|度", re.IGNORECASE)
_BINS = re.compile(r"(?<![a-z])(?:bin|index|idx|window|slot)|(?<=phase)(?:bin|index)|窗|序号", re.IGNORECASE)
_BINS_KEY = re.compile(r"(?:numberof)?(?:phasebins|bins|phasewindows)|相位?窗数")
_USUAL_BINS = (32, 36, 60, 64, 72, 100, 120, 128, 180, 200, 256, 360, 512, 1024)
_STATED_BINS = range(12, 4097)
_ENOUGH_PULSES = 20

_DECIBELS = re.compile(r"(?<![a-z])db(?:m|mv|[uµμ]v)?(?![a-z])", re.IGNORECASE)
_LINEAR = re.compile(r"(?<![a-z])(?:[pn]c|[muµμ]v)(?![a-z])|charge|放电量|电荷|\(v\)|\[v\]", re.IGNORECASE)
_FAINTEST_DBM, _LOUDEST_DBM = -150, -10


def phase_columns(grid: Grid, phases: Numbers, title: str) -> tuple[NDArray[np.intp], int]:
    """Each pulse's column, and how many columns make a cycle."""
    if _RADIANS.search(title):
        phases = np.degrees(phases)
    elif not _DEGREES.search(title):
        if bins := _bins(grid, phases, title):
            return (phases.astype(int) - int(phases.max() == bins)) % bins, bins
        if len(phases) > _ENOUGH_PULSES and np.abs(phases).max() <= 2 * np.pi:
            raise grid.error("every phase is under 6.3; write `phase (rad)` or `phase (deg)` in the header")
    if np.abs(phases).max() > 720:
        raise grid.error("the phase is not in degrees from 0 to 360", int(np.abs(phases).argmax()))
    return (phases % 360 / 360 * COLUMNS + 1e-9).astype(int) % COLUMNS, COLUMNS


def _bins(grid: Grid, phases: Numbers, title: str) -> int | None:
    """How many bins the phases number, or None if they are angles."""
    if phases.min() < 0 or (phases % 1).any():
        return None
    top, titled = phases.max(), _BINS.search(title)
    for key, value, _ in statements(grid.above):
        stated = int(value) if value.isdecimal() and _BINS_KEY.fullmatch(plain(key)) else 0
        if stated in _STATED_BINS and top <= stated:
            return stated
    for bins in _USUAL_BINS:  # Noise falls in nearly every bin, and so shows where they end.
        if top in (bins - 1, bins) and len(np.unique(phases)) > (0.5 if titled else 0.9) * bins:
            return bins if titled or bins != 360 else None
    if titled or (len(phases) > _ENOUGH_PULSES and (top <= 256 or 360 < top <= 512)):
        raise grid.error(
            f"the phases are whole numbers up to {top:g}, and may be bins; write `phase (deg)` in the "
            "header, or a row such as `phase bins: 256` above it"
        )
    return None


def in_decibels(amplitudes: Numbers, unit: str) -> bool | None:
    """None if no unit is stated, and the amplitudes are all negative and of a size that dBm can be."""
    if _DECIBELS.search(unit):
        return True
    if _LINEAR.search(unit) or not len(amplitudes) or amplitudes.max() >= 0:
        return False
    return None if _FAINTEST_DBM <= amplitudes.min() < _LOUDEST_DBM else False


def pulses_in_decibels(grid: Grid, amplitudes: Numbers, cycles: Numbers, unit: str) -> bool:
    """A polarity turns with the voltage and its sizes reach down to zero; dBm do neither."""
    if (stated := in_decibels(amplitudes, unit)) is not None:
        return stated
    if amplitudes.max() > _LOUDEST_DBM or abs(np.exp(2j * np.pi * cycles).mean()) > 0.8:
        raise grid.error(
            "every amplitude is negative, as dBm or as a polarity; "
            "write `amplitude (dBm)` or `amplitude (mV)` in the header"
        )
    return True


def sizes_of(amplitudes: Numbers, decibels: bool) -> Numbers:
    """Without their polarity, and not in decibels."""
    return (
        10 ** ((amplitudes - amplitudes.max()) / 20) if decibels and len(amplitudes) else np.abs(amplitudes)
    )
