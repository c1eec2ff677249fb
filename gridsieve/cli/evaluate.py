"""`gridsieve evaluate`."""

import json
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from gridsieve.cli.console import print_figures
from gridsieve.cli.replay import clean
from gridsieve.errors import InputError
from gridsieve.evaluation.scoring import score_against
from gridsieve.formats.labels import read_labels
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.results import Result


def run(args: Namespace) -> None:
    labels = args.labels or args.day / "labels.csv"
    if not labels.is_file():
        raise InputError(f"{labels} does not exist; name the table of labels with --labels")
    beside = args.day / "topology.csv"
    topology = args.topology or (beside if beside.is_file() else None)
    scored = score_against(_clean(args, labels, topology), labels, topology)
    lists = {"missed_faults": scored.missed, "merged_faults": scored.merged, "split_faults": scored.split}
    if args.json:
        print(json.dumps(scored.figures() | lists))
        return
    print_figures(scored.figures())
    for name, faults in lists.items():
        if faults:
            print(f"{name.replace('_', ' ')}: {', '.join(faults[:20])}{', ...' if faults[20:] else ''}")


def _clean(args: Namespace, labels: Path, topology: Path | None) -> Result:
    if args.method == "default":
        return clean(args, [args.day], None, topology)
    from gridsieve.evaluation import baselines

    sources = find_sources([args.day])
    recordings = baselines.triggered(read_sources(sources), args.settings.channels)
    if args.method == "file-rules":
        return baselines.by_file_rules(recordings)
    if not find_spec("torch"):
        raise InputError("--method paper needs torch: install gridsieve with its `train` extra")
    return baselines.as_published(recordings, read_labels(labels, [source.name for source in sources]))
