"""A phase-resolved pattern, with the noise floor that the diagnosis set aside."""

import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from gridsieve.models.pd.canonical import COLUMNS, noise_floor, rebin
from gridsieve.models.waveform.arrays import Floats


def draw_pattern(counts: Floats, title: str, caption: str, out: Path) -> None:
    figure = Figure(figsize=(7.5, 5))
    axes = figure.add_axes((0.09, 0.19, 0.91, 0.73))
    if counts.any():
        least = counts[counts > 0].min()
        scale = LogNorm(least, max(counts.max(), 10 * least))
        shown = np.ma.masked_equal(counts, 0)
        image = axes.imshow(
            shown, norm=scale, origin="lower", extent=(0, 360, 0, 100), aspect="auto", interpolation="nearest"
        )
        figure.colorbar(image, label="Pulses")
        if floor := noise_floor(rebin(counts.T, COLUMNS).T):
            axes.axhline(100 * floor / len(counts), color="tab:red", linestyle="--", label="Noise floor")
            axes.legend(loc="upper right")
    axes.set(xlim=(0, 360), ylim=(0, 100), xticks=range(0, 361, 90))
    axes.set(xlabel="Phase as recorded (degrees)", ylabel="Amplitude (% of range)")
    axes.set_title(title, parse_math=False)
    figure.text(0.09, 0.02, textwrap.fill(caption, 95), fontsize=9, parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, dpi=110)
