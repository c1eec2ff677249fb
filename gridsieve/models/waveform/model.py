"""A trained cleaner: the encoder half of the autoencoder, the PCA after it, and the atlas."""

import json
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from gridsieve.errors import InputError
from gridsieve.models.waveform.arrays import Floats
from gridsieve.models.waveform.atlas import Atlas

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "trained" / "cleaner"
_ARRAYS, _CARD = "cleaner.npz", "card.json"


@dataclass(frozen=True, slots=True)
class Encoder:
    """Affine layers with a sigmoid after each but the last, which is the PCA."""

    layers: tuple[tuple[Floats, Floats], ...]

    def __call__(self, forms: Floats) -> Floats:
        for weights, bias in self.layers[:-1]:
            forms = 0.5 + 0.5 * np.tanh(0.5 * (forms @ weights + bias))
        weights, bias = self.layers[-1]
        return forms @ weights + bias


@dataclass(frozen=True, slots=True)
class CleanerModel:
    encoder: Encoder
    atlas: Atlas
    card: dict[str, Any]
    """What it was trained on, with which seed, and how it scored."""

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        folder = folder or DEFAULT_MODEL
        try:
            card = json.loads((folder / _CARD).read_bytes())
            version = card["format_version"]
            with np.load(folder / _ARRAYS, allow_pickle=False) as stored:
                arrays = dict(stored)
            if version == FORMAT_VERSION:
                depth = sum(name.startswith("weights") for name in arrays)
                encoder = Encoder(tuple((arrays[f"weights{k}"], arrays[f"bias{k}"]) for k in range(depth)))
                return cls(encoder, Atlas(*(arrays[field.name][()] for field in fields(Atlas))), card)
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder} does not hold a cleaner model: {error}") from error
        raise InputError(f"{folder} has model format {version}; this gridsieve reads {FORMAT_VERSION}")

    def save(self, folder: Path) -> None:
        """The card goes last: without it the folder does not load."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _CARD).unlink(missing_ok=True)
        arrays = {field.name: getattr(self.atlas, field.name) for field in fields(Atlas)}
        for k, (weights, bias) in enumerate(self.encoder.layers):
            arrays |= {f"weights{k}": weights, f"bias{k}": bias}
        np.savez_compressed(folder / _ARRAYS, **arrays)
        card = {"format_version": FORMAT_VERSION} | self.card
        (folder / _CARD).write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
