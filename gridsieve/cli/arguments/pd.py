"""The arguments of `diagnose pd` and `train pd`."""

from gridsieve.cli.arguments.common import Commands, command


def add(diagnose: Commands, train: Commands) -> None:
    command(diagnose, "pd", "Diagnose PD patterns.", "diagnose_pd")
    command(train, "pd", "Fit a model to labelled PD patterns.", "train_pd")
