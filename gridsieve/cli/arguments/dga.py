"""The arguments of `diagnose dga` and `train dga`."""

from gridsieve.cli.arguments.common import Commands, command


def add(diagnose: Commands, train: Commands) -> None:
    command(diagnose, "dga", "Diagnose gas samples.", "diagnose_dga")
    command(train, "dga", "Fit a model to labelled gas samples.", "train_dga")
