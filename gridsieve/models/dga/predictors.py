"""What each learner is once it is fitted: plain arrays, which predict without scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridsieve.models.dga.arrays import Floats, Ints, squared_distances

_STEPS_BETWEEN_SWEEPS = 3


@dataclass(frozen=True, slots=True)
class Forest:
    """The nodes of all its trees. A leaf leads to itself."""

    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints
    """For each node, where values up to the threshold go, and where the others go."""
    shares: Floats

    def probabilities(self, x: Floats) -> Floats:
        values, children = x.astype(np.float32).ravel(), self.children.ravel()
        node = np.repeat(self.roots, len(x))
        start = np.tile(np.arange(len(x)) * x.shape[1], len(self.roots))
        leaves, walking = node.copy(), np.arange(len(node))
        while len(node):
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                above = values.take(start + self.feature.take(node)) > self.threshold.take(node)
                node = children.take(2 * node + above)
            leaves[walking] = node
            unfinished = np.flatnonzero(children.take(2 * node) != node)
            node, start, walking = node.take(unfinished), start.take(unfinished), walking.take(unfinished)
        result: Floats = self.shares.take(leaves.reshape(len(self.roots), -1), axis=0).mean(axis=0)
        return result


@dataclass(frozen=True, slots=True)
class Ellipsoids:
    centres: Floats
    whiteners: Floats
    """For each cluster, W such that the squared length of (x - centre) W is its share of the distance."""
    penalties: Floats
    labels: Ints

    def distances(self, x: Floats) -> Floats:
        whitened = (x - self.centres[:, None]) @ self.whiteners
        result: Floats = np.einsum("knd,knd->nk", whitened, whitened) + self.penalties
        return result

    def predict(self, x: Floats) -> Ints:
        return np.asarray(self.labels[self.distances(x).argmin(axis=1)])


@dataclass(frozen=True, slots=True)
class KernelMachine:
    """Sums of Gaussians round the support vectors, whose signs or sizes vote for the classes."""

    scales: Floats
    vectors: Floats
    """Already multiplied by `scales`."""
    weights: Floats
    biases: Floats
    duels: Ints
    """For each sum, the class that wins if it is positive and the one that wins otherwise.

    When there are none, there is one sum for each class and the largest wins.
    """

    def scores(self, x: Floats) -> Floats:
        exponents = squared_distances((x * self.scales).astype(self.vectors.dtype), self.vectors, times=-1)
        np.clip(exponents, -50, 0, out=exponents)  # Further out, subnormal numbers slow the product.
        result: Floats = np.exp(exponents, out=exponents) @ self.weights
        return result + self.biases

    def predict(self, x: Floats) -> Ints:
        scores = self.scores(x)
        if len(self.duels):
            first, second = np.eye(self.duels.max() + 1)[self.duels.T]
            scores = (scores > 0) @ first + (scores <= 0) @ second
        return np.asarray(scores.argmax(axis=1))


@dataclass(frozen=True, slots=True)
class Network:
    """One hidden layer of rectifiers."""

    hidden: Floats
    hidden_biases: Floats
    output: Floats
    output_biases: Floats
    labels: Ints

    def predict(self, x: Floats) -> Ints:
        scores = np.maximum(x @ self.hidden + self.hidden_biases, 0) @ self.output + self.output_biases
        return np.asarray(self.labels[scores.argmax(axis=1)])


@dataclass(frozen=True, slots=True)
class Neighbours:
    points: Floats
    labels: Ints
    count: Ints

    def predict(self, x: Floats) -> Ints:
        """The commonest label among the nearest points. The nearer points break a tie."""
        distances = squared_distances(x.astype(self.points.dtype), self.points)
        rows, votes = np.arange(len(x)), np.zeros((len(x), self.labels.max() + 1))
        for rank in range(min(int(self.count), len(self.points))):
            nearest = distances.argmin(axis=1)
            votes[rows, self.labels[nearest]] += 1 + 0.1 / 2**rank
            distances[rows, nearest] = np.inf
        return np.asarray(votes.argmax(axis=1))


Predictor = Ellipsoids | KernelMachine | Network | Neighbours
_KINDS = {kind.__name__: kind for kind in (Ellipsoids, KernelMachine, Network, Neighbours)}


@dataclass(frozen=True, slots=True)
class Committee:
    """Predictors that vote. A learner on its own is a committee of one."""

    members: tuple[Predictor, ...]
    say: Floats
    labels: Ints
    """What each number that a member predicts stands for."""

    def votes(self, x: Floats) -> Floats:
        rows, votes = np.arange(len(x)), np.zeros((len(x), len(self.labels)))
        for member, say in zip(self.members, self.say, strict=True):
            votes[rows, member.predict(x)] += say
        return votes

    def predict(self, x: Floats) -> Ints:
        return np.asarray(self.labels[self.votes(x).argmax(axis=1)])

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        kinds = np.array([type(member).__name__ for member in self.members])
        arrays = {f"{prefix}.kinds": kinds, f"{prefix}.say": self.say, f"{prefix}.labels": self.labels}
        for k, member in enumerate(self.members):
            arrays |= to_arrays(member, f"{prefix}.{k}")
        return arrays

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> "Committee":
        kinds = enumerate(arrays[f"{prefix}.kinds"])
        members = tuple(from_arrays(_KINDS[kind], arrays, f"{prefix}.{k}") for k, kind in kinds)
        return cls(members, arrays[f"{prefix}.say"], arrays[f"{prefix}.labels"])


def to_arrays(fitted: Any, prefix: str) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{field.name}": getattr(fitted, field.name) for field in fields(fitted)}


def from_arrays(kind: Any, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Any:
    return kind(*(arrays[f"{prefix}.{field.name}"] for field in fields(kind)))
