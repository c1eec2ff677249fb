"""`gridsieve replay`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gridsieve.cli.console import cores, print_result, progress_bar
from gridsieve.dashboard.report import write_report
from gridsieve.streams.local import replay
from gridsieve.streams.results import Result


def run(args: Namespace) -> None:
    result = clean(args, args.paths, args.out, args.topology)
    print_result(result)
    write_report(result, args.out)
    print(f"Wrote report.html, events.csv, events.jsonl, verdicts.jsonl and the rest to {args.out}")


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
