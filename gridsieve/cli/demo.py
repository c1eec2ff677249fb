"""`gridsieve demo`."""

import shutil
from argparse import Namespace

from gridsieve.cli.console import print_figures, print_result
from gridsieve.cli.simulate import simulate
from gridsieve.dashboard.report import write_report
from gridsieve.errors import InputError
from gridsieve.evaluation.scoring import score_against
from gridsieve.simulation.day import DayPlan
from gridsieve.streams.local import replay

_PLAN = DayPlan(seed=1, faults=40)
_MARK = ".gridsieve-demo"


def run(args: Namespace) -> None:
    day, mark = args.out / "day", args.out / _MARK
    if day.exists():
        if not mark.exists():
            raise InputError(f"{day} exists and is not an earlier demo's; choose another --out")
        shutil.rmtree(day)
    args.out.mkdir(parents=True, exist_ok=True)
    mark.touch()
    simulate(_PLAN, day)
    result = replay(
        day / "recordings",
        args.out,
        topology=day / "topology.csv",
        dga=day / "dga.csv",
        pd=day / "pd",
        settings=args.settings,
    )
    print()
    print_result(result)
    print("\nAgainst what was simulated:")
    print_figures(score_against(result, day / "labels.csv", day / "topology.csv").figures())
    print(f"\nOpen {write_report(result, args.out)}; the alarms are also in events.csv.")
    print(f"`gridsieve dashboard {args.out}` shows the day with every waveform.")
