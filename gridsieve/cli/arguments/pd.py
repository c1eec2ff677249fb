"""The arguments of `diagnose pd` and `train pd`."""

from argparse import ArgumentParser
from pathlib import Path

from gridsieve.cli.arguments.common import Commands, command, count, json_option, model_option

_METHODS = ("neighbours", "l2-vae")


def add(diagnose: Commands, train: Commands) -> None:
    added = command(diagnose, "pd", "Name the type of partial discharge in patterns.", "diagnose_pd")
    added.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="pattern files, or folders of them"
    )
    model_option(added)
    json_option(added)
    added.add_argument("--method", choices=_METHODS, help="default: the one that the model was trained for")
    added.add_argument(
        "--batch-otsu",
        action="store_true",
        help="set the limit for `unknown` from these patterns, as published",
    )
    added.add_argument("--plot", type=Path, metavar="DIR", help="draw each pattern there, as PNG")
    _layout_option(added)

    added = command(train, "pd", "Fit a model to your own library of PD patterns.", "train_pd")
    added.add_argument("data", type=Path, metavar="DATA", help="a folder with a folder for each class")
    added.add_argument("--out", type=Path, required=True, metavar="DIR")
    added.add_argument("--method", choices=_METHODS, default=_METHODS[0], help="l2-vae needs torch to train")
    added.add_argument(
        "--harmless",
        action="append",
        metavar="CLASS",
        help="a class that needs no attention; may be repeated; default: corona and noise",
    )
    added.add_argument("--seed", type=count, default=0)
    _layout_option(added)


def _layout_option(added: ArgumentParser) -> None:
    added.add_argument("--layout", choices=("pulses", "prpd", "prps"), help="default: told from each file")
