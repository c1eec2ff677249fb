"""A trained model on disk: plain arrays, and a card that carries the format version."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gridsieve.errors import InputError

Arrays = Mapping[str, Any]
Card = dict[str, Any]
_Model = TypeVar("_Model")
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class ModelFiles:
    """One kind of model's two files. Several kinds can share a folder."""

    kind: str
    arrays: str
    card: str
    format_version: int

    def load(self, folder: Path, build: Callable[[Arrays, Card], _Model]) -> _Model:
        """What `build` makes of the files. Raises InputError if they are damaged, or lack what it needs."""
        try:
            card = json.loads((folder / self.card).read_bytes())
            if (version := card["format_version"]) == self.format_version:
                with (folder / self.arrays).open("rb") as file:
                    return build(dict(np.load(file, allow_pickle=False)), card)
        except _DAMAGE as error:
            raise InputError(f"{folder} does not hold a {self.kind} model: {error}") from error
        raise InputError(
            f"{folder} has {self.kind} model format {version}; this gridsieve reads {self.format_version}"
        )

    def save(self, folder: Path, arrays: Arrays, card: Card) -> None:
        """The card goes last: without it the model does not load."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.card).unlink(missing_ok=True)
        np.savez_compressed(folder / self.arrays, **arrays)
        text = json.dumps({"format_version": self.format_version} | card, indent=2)
        (folder / self.card).write_text(text + "\n", encoding="utf-8")
