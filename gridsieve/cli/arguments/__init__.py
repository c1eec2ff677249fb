"""Every command's arguments. Nothing heavy is imported here, so `--help` answers at once."""

from argparse import ArgumentParser

from gridsieve.cli.arguments import alerts, cleaning, dashboard, dga, live, pd, training
from gridsieve.cli.arguments.common import group


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="gridsieve", description="One fault, one alarm, and never none.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    cleaning.add(commands)
    diagnose = group(commands, "diagnose", "Diagnose a transformer from gas or partial discharge.")
    train = group(commands, "train", "Fit a model to your own data.")
    training.add(train)
    dga.add(diagnose, train)
    pd.add(diagnose, train)
    live.add(commands)
    dashboard.add(commands)
    alerts.add(commands)
    return parser
