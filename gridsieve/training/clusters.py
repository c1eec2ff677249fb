"""Clusters unlabelled recordings and draws each centre, so that an engineer can label them by the cluster."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gridsieve.config.tables import read_table, write_table
from gridsieve.formats.labels import label_of
from gridsieve.models.cfsfdp import CFSFDP
from gridsieve.models.waveform.arrays import Floats
from gridsieve.models.waveform.judge import judge
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.training.examples import Example
from gridsieve.waveform import ROLES, Waveform

QUESTIONS, _MEMBERS, _DRAWINGS = "clusters.csv", "cluster-members.csv", "clusters"
_MOST_CLUSTERS = 40
_SHOWN = 3


def ask(model: CleanerModel, examples: Mapping[str, Example], codes: Floats, folder: Path) -> int:
    """Writes the table of questions and its drawings, and says how many clusters there are."""
    sources, waveforms = list(examples), [example.waveform for example in examples.values()]
    found = CFSFDP(min(_MOST_CLUSTERS, max(1, round(len(codes) ** 0.5)))).fit(codes)
    (folder / _DRAWINGS).mkdir(parents=True, exist_ok=True)
    graph = Figure(layout="constrained")
    found.plot_decision_graph(graph.subplots())
    graph.savefig(folder / _DRAWINGS / "decision-graph.png")

    questions, members = [], []
    findings = judge(model, [[waveforms[peak]] for peak in found.peaks_])
    for cluster, (peak, finding) in enumerate(zip(found.peaks_, findings, strict=True)):
        inside = np.flatnonzero(found.labels_ == cluster)
        inside = inside[np.argsort(np.linalg.norm(codes[inside] - codes[peak], axis=1), kind="stable")]
        # One look at the centre cannot vouch for the cluster's far edge, so the answer omits that.
        core = inside[: max(1, len(inside) * 4 // 5)]
        shown = core[np.unique(np.linspace(0, len(core) - 1, _SHOWN).astype(int))]
        drawing = f"{_DRAWINGS}/{cluster:02}.png"
        _draw(
            {sources[at]: waveforms[at] for at in shown},
            f"Cluster {cluster}: {len(inside)} recordings",
            folder / drawing,
        )
        questions.append((cluster, "", len(inside), drawing, sources[core[0]], finding.reason))
        members += [(sources[at], cluster) for at in core]
    write_table(folder / _MEMBERS, ("file", "cluster"), members)
    write_table(
        folder / QUESTIONS,
        ("cluster", "label", "recordings", "drawing", "centre", "gridsieve says"),
        questions,
    )
    return len(questions)


def answers(folder: Path) -> dict[str, tuple[str, str]]:
    """The label and cluster of each recording whose cluster has been labelled."""
    path = folder / QUESTIONS
    if not path.exists():
        return {}
    rows = read_table(path, {"cluster": (), "label": ()}, ("cluster", "label"))
    labels = {row.cells["cluster"]: label_of(row, path) for row in rows}
    members = (
        row.cells for row in read_table(folder / _MEMBERS, {"file": (), "cluster": ()}, ("file", "cluster"))
    )
    return {
        one["file"]: (labels[one["cluster"]], one["cluster"]) for one in members if labels.get(one["cluster"])
    }


def _draw(waveforms: Mapping[str, Waveform], title: str, path: Path) -> None:
    figure = Figure(figsize=(13, 0.6 + 2.3 * len(waveforms)))
    figure.subplots_adjust(0.05, 0.1, 0.98, 1 - 0.7 / figure.get_figheight(), wspace=0.12, hspace=0.45)
    figure.suptitle(f"{title}, from the centre outwards")
    for axes, (source, waveform) in zip(
        figure.subplots(len(waveforms), 2, squeeze=False), waveforms.items(), strict=True
    ):
        time_ms = np.arange(waveform.samples.shape[1]) * 1000 / waveform.rate_hz
        for row, role in enumerate(ROLES):
            axes[row // 3].plot(time_ms, waveform.samples[row], linewidth=0.7, label=role)
        axes[0].set_title(source, loc="left", fontsize=9, parse_math=False)
        for panel in axes:
            panel.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, fontsize=8, frameon=False)
            panel.set_xlabel("ms", loc="right", labelpad=0)
    figure.savefig(path, dpi=90)
