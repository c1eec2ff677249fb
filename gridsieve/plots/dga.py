"""Gas samples in Duval's triangle and pentagon, and one transformer's gases over time."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import dates, font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import StrMethodFormatter

from gridsieve.gases import FAULT_GASES, GasSample
from gridsieve.models.dga import duval, zones
from gridsieve.models.dga.arrays import C2H2, C2H4, CH4, Floats, percentages
from gridsieve.models.dga.model import Assessment, ppm_of
from gridsieve.models.dga.trends import histories

_FILLS = {
    "PD": "#b39ddb", "D1": "#bbdefb", "D2": "#7fb5e8", "DT": "#d7ccc8",
    "T1": "#fff3b0", "T2": "#ffd08a", "T3": "#f4a08c", "S": "#d5ecd0",
}  # fmt: skip
_LINES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00")
_TRIANGLE_LABELS = {"PD": (0.56, 0.86), "DT": (0.68, 0.17)}
_PENTAGON_LABELS = {"PD": (-4.5, 29.0)}
_CHINESE_FONTS = ("Noto Sans CJK SC", "Source Han Sans SC", "WenQuanYi Zen Hei", "Microsoft YaHei", "SimHei")
_CORNERS = np.array([zones.triangle_xy(*corner) for corner in np.eye(3)])


def draw(samples: Sequence[GasSample], assessments: Sequence[Assessment], path: Path) -> None:
    installed = set(font_manager.get_font_names())
    families = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in installed)]
    with rc_context({"font.family": families, "text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure_of(samples, assessments).savefig(path, dpi=110)


def figure_of(samples: Sequence[GasSample], assessments: Sequence[Assessment]) -> Figure:
    """Every sample is a dot. The trend is of the transformer that most needs attention."""
    ppm, history = ppm_of(samples), _most_urgent(samples, assessments)
    figure = Figure(figsize=(12, 9.5 if history else 6), layout="constrained")
    layout = [["triangle", "pentagon"], *([["trend", "trend"]] if history else [])]
    panels = figure.subplot_mosaic(layout, height_ratios=[3, 2][: len(layout)])  # type: ignore[arg-type]
    _triangle(panels["triangle"])
    _pentagon(panels["pentagon"])
    faulty = np.array([found.label != "Normal" for found in assessments])
    _dots(panels["triangle"], percentages(ppm, [CH4, C2H4, C2H2]) / 100 @ _CORNERS, faulty, history)
    _dots(panels["pentagon"], duval.pentagon_point(ppm), faulty, history)
    keys = [Patch(color=fill, label=f"{zone}: {zones.MEANINGS[zone]}") for zone, fill in _FILLS.items()]
    marks = panels["triangle"].get_legend_handles_labels()[0]
    figure.legend(handles=[*keys, *marks], loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    if history:
        _trend(panels["trend"], [samples[row] for row in history], assessments[history[-1]])
    return figure


def _most_urgent(samples: Sequence[GasSample], assessments: Sequence[Assessment]) -> list[int]:
    """The rows, oldest first, of the transformer whose latest sample is worst. It needs two dated ones."""
    in_order = [sorted(rows, key=lambda row: samples[row].time_us or 0) for rows in histories(samples)]

    def urgency(rows: list[int]) -> tuple[bool, int, float]:
        latest, ppm = assessments[rows[-1]], samples[rows[-1]].ppm
        return latest.dangerous, latest.status, sum(ppm[gas] for gas in FAULT_GASES)

    return max((rows for rows in in_order if len(rows) > 1), key=urgency, default=[])


def _triangle(axes: Axes) -> None:
    polygons = {zone: [zones.triangle_xy(*at) for at in ats] for zone, ats in zones.TRIANGLE_1.items()}
    _zones(axes, "Duval Triangle 1", polygons, _TRIANGLE_LABELS)
    for k, (gas, outwards) in enumerate(zip(zones.TRIANGLE_1_GASES, (150, 30, 270), strict=True)):
        start, end = _CORNERS[k - 1], _CORNERS[k]
        normal = np.array([np.cos(np.radians(outwards)), np.sin(np.radians(outwards))])
        for percent in range(20, 100, 20):
            x, y = start + (end - start) * percent / 100 + 0.03 * normal
            axes.text(x, y, str(percent), ha="center", va="center", fontsize=8, color="0.35")
        x, y = (start + end) / 2 + 0.1 * normal
        axes.text(x, y, f"% {gas}", ha="center", va="center")
    axes.set(xlim=(-0.05, 1.05), ylim=(-0.14, 0.92))


def _pentagon(axes: Axes) -> None:
    _zones(axes, "Duval Pentagon 1", zones.PENTAGON_1, _PENTAGON_LABELS)
    for gas, degrees in zones.PENTAGON_AXES_DEG.items():
        angle = np.radians(degrees)
        axes.text(46 * np.cos(angle), 43 * np.sin(angle), gas, ha="center", va="center")
    axes.set(xlim=(-48, 48), ylim=(-40, 47))


def _zones(
    axes: Axes, title: str, polygons: Mapping[str, Sequence[zones.Point]], places: Mapping[str, zones.Point]
) -> None:
    for zone, corners in polygons.items():
        axes.add_patch(Polygon(corners, facecolor=_FILLS[zone], edgecolor="0.3", linewidth=0.6))
        x, y = places.get(zone) or _centroid(corners)
        axes.text(x, y, zone, ha="center", va="center", fontweight="bold", color="0.25", zorder=5)
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title(title)


def _centroid(corners: Sequence[zones.Point]) -> Floats:
    here = np.array(corners, float)
    after = np.roll(here, -1, axis=0)
    areas = here[:, 0] * after[:, 1] - after[:, 0] * here[:, 1]
    result: Floats = areas @ (here + after) / (3 * areas.sum())
    return result


def _dots(axes: Axes, points: Floats, faulty: np.ndarray, history: list[int]) -> None:
    size, many = (6, False) if len(points) < 50 else (2.5, True)
    for chosen, colour, label in ((~faulty, "0.6", "Normal sample"), (faulty, "black", "Other sample")):
        x, y = points[chosen].T
        axes.plot(x, y, "o", color=colour, markersize=size, mew=0, label=label, rasterized=many)
    if history:
        x, y = points[history].T
        axes.plot(x, y, color="#c00000", linewidth=0.8, rasterized=many)
        axes.plot(x[-1], y[-1], "*", color="#c00000", markersize=15, label="Latest of the trend")


def _trend(axes: Axes, samples: Sequence[GasSample], latest: Assessment) -> None:
    times = np.array([sample.time_us for sample in samples], "datetime64[us]")
    marker = "o" if len(samples) < 100 else ""
    for gas, colour in zip(FAULT_GASES, _LINES, strict=True):
        rate = latest.rates_ppm_per_year.get(gas)
        label = gas if rate is None else f"{gas}, {rate:+,.1f} ppm a year"
        axes.plot(times, [one.ppm[gas] for one in samples], marker=marker, color=colour, label=label)
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set_ylim(bottom=0)
    axes.set_ylabel("ppm")
    axes.grid(color="0.9")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    name = "".join(filter(str.isprintable, f"{samples[0].site} {samples[0].asset}".strip()[:60]))
    axes.set_title(f"{name or 'Trend'}: {latest.label}, status {latest.status}", loc="left")
