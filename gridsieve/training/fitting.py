"""Fits an encoder and an atlas to a corpus."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.decomposition import PCA

from gridsieve.models.waveform.arrays import Floats, Ints
from gridsieve.models.waveform.atlas import JUNK, Atlas
from gridsieve.models.waveform.model import CleanerModel, Encoder
from gridsieve.models.waveform.physics import PROVES_GRID
from gridsieve.training.corpus import UNLABELLED, Corpus

WIDTHS = (160, 50)
COMPONENTS = 12
EPOCHS = 24
SIMULATED_FAULTS = 1600
_TAUGHT = 2000
_EXEMPLARS = (900, 700, 400, 1000)
"""For each of LABELS."""


def fit(
    corpus: Corpus, seed: int, card: dict[str, Any], *, autoencoder: bool = True, epochs: int = EPOCHS
) -> CleanerModel:
    """Without the autoencoder, PCA works on the canonical form itself. That is for comparison only."""
    corpus = corpus.credible().thinned()
    layers = []
    if autoencoder:
        from gridsieve.training.autoencoder import train_autoencoder

        layers = train_autoencoder(
            corpus.forms, corpus.labels, widths=WIDTHS, epochs=epochs, seed=seed, input_noise=0.3
        )
    encoder = with_pca(layers, corpus.forms, COMPONENTS)
    codes = encoder(corpus.forms)
    rng = np.random.default_rng([seed, 3])
    chosen = np.concatenate(
        [_exemplars(codes, corpus.labels, label, most, rng) for label, most in enumerate(_EXEMPLARS)]
    )
    atlas = Atlas.build(
        codes[chosen], corpus.labels[chosen], corpus.names[chosen], np.zeros(len(chosen), bool)
    )
    return CleanerModel(encoder, atlas, card)


def teach(model: CleanerModel, archive: Corpus, card: dict[str, Any]) -> CleanerModel:
    """The model with the archive's labelled recordings in its atlas, those it knew least first.

    What physics shows to be a grid event is never learnt as junk.
    """
    archive = archive.select(
        (archive.labels != UNLABELLED) & ~((archive.labels == JUNK) & np.isin(archive.signs, PROVES_GRID))
    )
    codes = model.encoder(archive.forms)
    known = model.atlas.points
    strangeness = np.zeros(len(codes))
    for label in np.unique(archive.labels):
        own = archive.labels == label
        strangeness[own] = KDTree(known[model.atlas.labels == label]).query(codes[own])[0]
    chosen = np.argsort(-strangeness, kind="stable")[:_TAUGHT]
    return CleanerModel(
        model.encoder, model.atlas.teach(codes[chosen], archive.labels[chosen], archive.names[chosen]), card
    )


def with_pca(layers: list[tuple[Floats, Floats]], forms: Floats, components: int) -> Encoder:
    """The layers, followed by the principal components of what they make of `forms`."""
    width = layers[-1][1].size if layers else forms.shape[1]
    codes = Encoder((*layers, (np.eye(width, dtype=np.float32), np.zeros(width, np.float32))))(forms)
    pca = PCA(components, svd_solver="covariance_eigh").fit(codes.astype(np.float64))
    axes = pca.components_.T.astype(np.float32)
    return Encoder((*layers, (axes, -pca.mean_.astype(np.float32) @ axes)))


def _exemplars(codes: Floats, labels: Ints, label: int, most: int, rng: np.random.Generator) -> Ints:
    """Half are drawn at random, so that the peaks are the corpus's. Half are spread out, to cover its edges.

    A point that lies among other labels is left out: it would turn all of its neighbours into doubts.
    """
    own = np.flatnonzero(labels == label)
    judges = rng.permutation(np.flatnonzero(labels >= 0))[:8000]
    settled = []
    for part in np.array_split(own, 1 + len(own) // 2000):
        nearest = np.argpartition(
            (codes[judges] ** 2).sum(axis=1) - 2 * codes[part] @ codes[judges].T, 10, axis=1
        )[:, :10]
        settled.append(part[(labels[judges][nearest] == label).mean(axis=1) >= 0.8])
    own = rng.permutation(np.concatenate(settled))
    if len(own) <= most:
        return own
    points, gaps, chosen = codes[own], np.full(len(own), np.inf), []
    for turn in range(most):
        chosen.append(turn if turn < most // 2 else int(gaps.argmax()))
        offsets = points - points[chosen[-1]]
        gaps = np.minimum(gaps, np.einsum("nd,nd->n", offsets, offsets))
    return own[chosen]
