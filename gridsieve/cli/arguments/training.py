"""The arguments of `train cleaner`."""

from pathlib import Path

from gridsieve.cli.arguments.common import (
    Commands,
    command,
    count,
)


def add(kinds: Commands) -> None:
    train = command(kinds, "cleaner", "Teach the cleaner from your own archive.", "train_cleaner")
    train.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="a folder or zip archive of recordings, or a folder of corrections",
    )
    train.add_argument("--out", type=Path, required=True, metavar="DIR")
    train.add_argument("--labels", type=Path, metavar="FILE", help="default DATA/labels.csv, if it exists")
    train.add_argument("--corrections", type=Path, metavar="FOLDER", help="learn from these too")
    train.add_argument("--encoder", action="store_true", help="retrain the autoencoder too (needs torch)")
    train.add_argument("--simulated-faults", type=count, metavar="N", help="to retrain on; default 1600")
    train.add_argument("--seed", type=count, default=0)
