"""`gridsieve replay`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gridsieve.cli.console import cores, print_result, progress_bar
from gridsieve.streams.local import replay
from gridsieve.streams.results import Result


def run(args: Namespace) -> None:
    print_result(clean(args, args.paths, args.out, args.topology))
    print(f"Wrote events.jsonl, events.csv, verdicts.jsonl, diagnoses.jsonl and summary.json to {args.out}")


def clean(args: Namespace, paths: Sequence[Path], out: Path | None, topology: Path | None) -> Result:
    with progress_bar("Cleaning") as progress:
        return replay(
            paths,
            out,
            topology=topology,
            dga=getattr(args, "dga", None),
            pd=getattr(args, "pd", None),
            model=args.model,
            settings=args.settings,
            processes=cores(),
            progress=progress,
        )
