"""A trained cleaner: the encoder half of the autoencoder, the PCA after it, and the atlas."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from gridsieve.models.storage import Arrays, Card, ModelFiles
from gridsieve.models.waveform.arrays import Floats
from gridsieve.models.waveform.atlas import Atlas

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "trained" / "cleaner"
_FILES = ModelFiles("cleaner", "cleaner.npz", "card.json", FORMAT_VERSION)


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
    card: Card
    """What it was trained on, with which seed, and how it scored."""

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        return _FILES.load(folder or DEFAULT_MODEL, cls._of)

    @classmethod
    def _of(cls, arrays: Arrays, card: Card) -> Self:
        depth = sum(name.startswith("weights") for name in arrays)
        encoder = Encoder(tuple((arrays[f"weights{k}"], arrays[f"bias{k}"]) for k in range(depth)))
        return cls(encoder, Atlas(*(arrays[field.name][()] for field in fields(Atlas))), card)

    def save(self, folder: Path) -> None:
        arrays = {field.name: getattr(self.atlas, field.name) for field in fields(Atlas)}
        for k, (weights, bias) in enumerate(self.encoder.layers):
            arrays |= {f"weights{k}": weights, f"bias{k}": bias}
        _FILES.save(folder, arrays, self.card)
