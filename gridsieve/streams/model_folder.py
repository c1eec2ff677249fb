"""The one folder of `--model`, which may hold any of the three models."""

import os
from pathlib import Path
from typing import Literal

from gridsieve.errors import InputError

_MODELS = ("cleaner", "dga", "pd")


def holding(model: Literal["cleaner", "dga", "pd"], folder: str | os.PathLike[str] | None) -> Path | None:
    """The folder if it has this model, or None for the shipped one. Raises InputError if it has none."""
    if not folder:
        return None
    held = [name for name in _MODELS if Path(folder, f"{name}.npz").exists()]
    if not held:
        raise InputError(f"{folder} does not hold a cleaner model, a DGA model or a PD model")
    return Path(folder) if model in held else None
