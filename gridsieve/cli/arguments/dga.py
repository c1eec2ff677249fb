"""The arguments of `diagnose dga` and `train dga`."""

from argparse import ArgumentParser
from pathlib import Path

from gridsieve.cli.arguments.common import Commands, command, count, json_option, model_option


def add(diagnose: Commands, train: Commands) -> None:
    added = command(diagnose, "dga", "Diagnose gas samples.", "diagnose_dga")
    added.add_argument("file", type=Path, metavar="FILE", help="CSV or Excel, a row for each sample")
    added.add_argument(
        "--method",
        default="default",
        metavar="NAME",
        help="whose answer is the verdict: default, duval-triangle-1, -4 or -5, duval-pentagon-1 or -2, "
        "iec-60599, rogers, doernenburg, dlt-722, hec, mmp-svm or smote-bagging",
    )
    model_option(added)
    json_option(added)
    added.add_argument("--asset", metavar="NAME", help="only this transformer's rows")
    added.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the triangle, pentagon and trend: .png, .svg or .pdf"
    )
    _table_options(added)

    added = command(train, "dga", "Fit a model to labelled gas samples.", "train_dga")
    added.add_argument("data", type=Path, metavar="DATA", help="a gas table with a `label` column")
    added.add_argument("--out", type=Path, required=True, metavar="DIR")
    added.add_argument("--credit", metavar="TEXT", help="whose data it is, for the model's card")
    added.add_argument("--seed", type=count, default=0)
    _table_options(added)


def _table_options(added: ArgumentParser) -> None:
    added.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or , if 1,234 is in doubt")
    added.add_argument("--date-order", choices=("dmy", "mdy", "ymd"), help="if 01/02/24 is in doubt")
