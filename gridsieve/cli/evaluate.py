"""`gridsieve evaluate`."""

import json
from argparse import Namespace
from pathlib import Path

from gridsieve.cli.console import print_figures
from gridsieve.cli.replay import clean
from gridsieve.errors import InputError
from gridsieve.evaluation.scoring import Score, score
from gridsieve.formats.labels import read_labels
from gridsieve.streams.results import Result


def run(args: Namespace) -> None:
    labels = args.labels or args.day / "labels.csv"
    if not labels.is_file():
        raise InputError(f"{labels} does not exist; name the table of labels with --labels")
    beside = args.day / "topology.csv"
    result = clean(args, [args.day], None, args.topology or (beside if beside.is_file() else None))
    scored = score_against(result, labels)
    lists = {"missed_faults": scored.missed, "merged_faults": scored.merged, "split_faults": scored.split}
    if args.json:
        print(json.dumps(scored.figures() | lists))
        return
    print_figures(scored.figures())
    for name, faults in lists.items():
        if faults:
            print(f"{name.replace('_', ' ')}: {', '.join(faults)}")


def score_against(result: Result, labels: Path) -> Score:
    return score(result, read_labels(labels, [verdict.source for verdict in result.verdicts]))
