"""The two ways to tell types apart. Each has an expert for every class, which says how far a pattern is
from it. The nearest class wins, unless it too is further than a limit that was fixed in training.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gridsieve.models.pd.canonical import Canonical
from gridsieve.models.pd.statistics import outline, statistics
from gridsieve.models.waveform.arrays import Floats, Ints

NEIGHBOURS, L2_VAE, UNLOCKED = "neighbours", "l2-vae", "unlocked"

_NEAREST, _TYPICAL = 10, 0.8
_SHRINKAGE, _LEAST_VARIANCE = 0.3, 1e-5


class Neighbours(NamedTuple):
    """The mean distance to a class's ten nearest examples, in units of that class's own covariance."""

    whiten: Floats
    examples: Floats

    @classmethod
    def fit(cls, features: Floats) -> Self:
        """The covariance is that of the typical examples, so that a few odd ones do not widen the class."""
        oddness = np.linalg.norm((features - np.median(features, axis=0)) @ _whitening(features), axis=1)
        typical = features[oddness <= np.quantile(oddness, _TYPICAL)]
        return cls(_whitening(typical), features.astype(np.float32))

    @property
    def unit(self) -> float:
        """What a distance of 1 is, in the features' own units. A broad class is near to much."""
        return float(np.exp(-np.log(np.diag(self.whiten)).mean()))

    def errors(self, features: Floats) -> Floats:
        points, examples = features @ self.whiten, self.examples @ self.whiten
        squares = (examples**2).sum(axis=1) - 2 * points @ examples.T
        count = min(_NEAREST, len(examples))
        nearest = np.partition(squares, count - 1, axis=1)[:, :count] + (points**2).sum(axis=1)[:, None]
        result: Floats = np.sqrt(np.maximum(nearest, 0)).mean(axis=1)
        return result


def _whitening(features: Floats) -> Floats:
    covariance = np.cov(features.T)
    diagonal = np.diag(_SHRINKAGE * np.diag(covariance) + _LEAST_VARIANCE)
    return np.linalg.cholesky(np.linalg.inv((1 - _SHRINKAGE) * covariance + diagonal))


class Autoencoder(NamedTuple):
    """The root mean square error of a class's VAE (Deng, Zhu, Liu and Zhai), decoded from the code's mean."""

    centre: Floats
    scale: Floats
    encode: Floats
    """This and the next three are affine layers, with the bias as their last row."""
    to_code: Floats
    decode: Floats
    to_output: Floats

    @property
    def unit(self) -> float:
        return 1.0

    def errors(self, features: Floats) -> Floats:
        inputs = (features - self.centre) / self.scale
        code = _affine(np.tanh(_affine(inputs, self.encode)), self.to_code)
        outputs = _affine(np.tanh(_affine(code, self.decode)), self.to_output)
        result: Floats = np.sqrt(((outputs - inputs) ** 2).mean(axis=1))
        return result


def _affine(inputs: Floats, layer: Floats) -> Floats:
    result: Floats = inputs @ layer[:-1] + layer[-1]
    return result


Expert = Neighbours | Autoencoder
EXPERTS: dict[str, type[Expert]] = {NEIGHBOURS: Neighbours, L2_VAE: Autoencoder, UNLOCKED: Neighbours}
FEATURES: dict[str, Callable[[Sequence[Canonical]], Floats]] = {
    NEIGHBOURS: lambda forms: outline(np.array([form.shape for form in forms])),
    L2_VAE: lambda forms: statistics(np.array([form.shape for form in forms])),
    UNLOCKED: lambda forms: np.array([form.spread for form in forms]),
}


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    experts: Mapping[str, Expert]
    limits: Floats
    """For each class, the largest error of a pattern that belongs to it."""
    largest_training_score: float

    def nearest(self, forms: Sequence[Canonical]) -> list[tuple[str, float]]:
        """Each pattern's nearest class, and the error there as a multiple of the limit."""
        features, classes = FEATURES[self.name](forms), list(self.experts)
        errors = np.column_stack([expert.errors(features) for expert in self.experts.values()])
        scores = (errors / self.limits).min(axis=1).round(4).tolist()
        winners = likeliest(errors, self.experts.values(), self.limits)
        return [(classes[winner], score) for winner, score in zip(winners, scores, strict=True)]

    def batch_limit(self, scores: Floats) -> float:
        """The published rule: Otsu's threshold, if it lies above every training error. Else all are known."""
        threshold = otsu(scores)
        return threshold if threshold > self.largest_training_score else np.inf


def likeliest(errors: Floats, experts: Iterable[Expert], limits: Floats) -> Ints:
    """For each row of errors by class: of the classes within the limit, the one that is densest there."""
    scores = errors / limits
    within = scores <= np.maximum(1, scores.min(axis=1, keepdims=True))
    result: Ints = np.where(within, errors * [expert.unit for expert in experts], np.inf).argmin(axis=1)
    return result


def otsu(values: Floats) -> float:
    """The cut with the most variance between the two sides, or 0 if the values are all one."""
    ordered = np.sort(values)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return 0.0
    below = np.arange(1, len(ordered))
    between = (ordered - ordered.mean()).cumsum()[:-1] ** 2 / (below * (len(ordered) - below))
    cut = int(between.argmax())
    return float(ordered[cut : cut + 2].mean())
