"""The arguments of the commands that work on a day of recordings."""

from argparse import ArgumentParser
from pathlib import Path

from gridsieve.cli.arguments.common import (
    Commands,
    command,
    count,
    json_option,
    model_option,
    topology_option,
)


def feed_options(added: ArgumentParser) -> None:
    added.add_argument("--dga", type=Path, metavar="FILE", help="a table of the transformers' gas samples")
    added.add_argument("--pd", type=Path, metavar="PATH", help="their PD measurements: a file or folder")


def add(commands: Commands) -> None:
    demo = command(commands, "demo", "Simulate an alarm day, clean it and score the result.")
    demo.add_argument("--out", type=Path, default=Path("gridsieve-demo"), metavar="DIR")

    replay = command(commands, "replay", "Clean recordings into one alarm for each fault.")
    replay.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="files, folders or zip archives")
    replay.add_argument("--out", type=Path, required=True, metavar="DIR")
    topology_option(replay)
    feed_options(replay)
    model_option(replay)

    inspect = command(commands, "inspect", "Show what is understood of a COMTRADE file.")
    inspect.add_argument("file", type=Path, metavar="FILE")
    json_option(inspect)

    simulate = command(commands, "simulate", "Write a labelled alarm day from a circuit model.")
    simulate.add_argument("--out", type=Path, required=True, metavar="DIR")
    simulate.add_argument("--seed", type=count, default=0, help="chooses the networks and the day")
    simulate.add_argument("--faults", type=count, default=100, help="default 100")
    simulate.add_argument("--disturbances", type=count, help="default half the faults")
    simulate.add_argument("--junk", type=count, help="junk recordings; default 12 for each fault")

    evaluate = command(commands, "evaluate", "Clean a labelled day and score the result.")
    evaluate.add_argument("day", type=Path, metavar="DAY", help="a folder of recordings with labels.csv")
    evaluate.add_argument("--labels", type=Path, metavar="FILE", help="default DAY/labels.csv")
    json_option(evaluate)
    evaluate.add_argument(
        "--method",
        choices=["default", "paper", "file-rules"],
        default="default",
        help="or the method as published (needs torch), or the four file rules that it was compared with",
    )
    topology_option(evaluate)
    model_option(evaluate)
