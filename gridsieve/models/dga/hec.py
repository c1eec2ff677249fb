"""Hyper-ellipsoidal clustering (HEC), after Li and Liu."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin
from sklearn.cluster import KMeans
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gridsieve.models.dga.arrays import Floats, Ints
from gridsieve.models.dga.predictors import Ellipsoids

_RIDGE = 1e-3
"""Of each feature's variance, added to every shape so that a small or flat cluster is not singular."""


class HyperEllipsoidalClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters that are each the smallest ellipsoid round their points.

    The distance to a cluster of mean m and shape Q is
    `alpha (x - m)' inv(Q) (x - m) + (1 - alpha) ln det Q`. Starting from k-means, centres, shapes and
    members are recomputed until nothing moves.

    `alpha=None` is (d + 2) / (d + 3) in d dimensions, which makes the distance a Gaussian's log likelihood
    for points that fill their ellipsoid. `shape="covariance"` with `alpha=1` is the Mahalanobis HEC.

    >>> points = [[0, 0], [1, 0], [0, 1], [9, 9], [9, 8], [8, 9]]
    >>> len(set(HyperEllipsoidalClustering(2, random_state=0).fit_predict(points)[:3]))
    1
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "alpha": [Interval(Real, 0, 1, closed="both"), None],
        "shape": [StrOptions({"enclosing", "covariance"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        alpha: float | None = None,
        shape: str = "enclosing",
        max_iter: int = 50,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.shape = shape
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._validate_params()
        x = validate_data(self, X, dtype=np.float64)
        labels = KMeans(self.n_clusters, n_init=4, random_state=self.random_state).fit_predict(x)
        seen: set[bytes] = set()
        while len(seen) < self.max_iter and labels.tobytes() not in seen:  # Assignments can also cycle.
            seen.add(labels.tobytes())
            ellipsoids = self._ellipsoids(x, labels)
            labels = ellipsoids.predict(x)
        kept, self.labels_ = np.unique(labels, return_inverse=True)
        self.cluster_centers_ = ellipsoids.centres[kept]
        self.ellipsoids_ = Ellipsoids(
            self.cluster_centers_,
            ellipsoids.whiteners[kept],
            ellipsoids.penalties[kept],
            np.arange(len(kept)),
        )
        self.n_iter_ = len(seen)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        check_is_fitted(self)
        return self.ellipsoids_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def _ellipsoids(self, x: Floats, labels: Ints) -> Ellipsoids:
        dimensions, variances = x.shape[1], x.var(axis=0)
        alpha = (dimensions + 2) / (dimensions + 3) if self.alpha is None else self.alpha
        ridge = _RIDGE * np.where(variances > 0, variances, 1)
        clusters = [x[labels == label] for label in np.unique(labels)]
        shape_of = enclosing_shape if self.shape == "enclosing" else _covariance
        roots = np.linalg.cholesky([shape_of(points, ridge) for points in clusters])
        return Ellipsoids(
            centres=np.array([points.mean(axis=0) for points in clusters]),
            whiteners=np.sqrt(alpha) * np.linalg.inv(roots).transpose(0, 2, 1),
            penalties=(1 - alpha) * 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1),
            labels=np.arange(len(clusters)),
        )


class HyperEllipsoidalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters without the labels, then gives each cluster the label of its majority.

    `n_clusters=None` is one for each class, as in the paper.
    """

    def __init__(
        self, n_clusters: int | None = None, *, alpha: float | None = None, random_state: Any = None
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        count = len(self.classes_) if self.n_clusters is None else self.n_clusters
        found = HyperEllipsoidalClustering(count, alpha=self.alpha, random_state=self.random_state).fit(x)
        majorities = [np.bincount(codes[found.labels_ == k]).argmax() for k in found.ellipsoids_.labels]
        self.predictor_ = replace(found.ellipsoids_, labels=np.array(majorities))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return np.take(self.classes_, self.predictor_.predict(x))


def enclosing_shape(points: Floats, ridge: Floats, tolerance: float = 0.01) -> Floats:
    """Q of the least ellipsoid (x - c)' inv(Q) (x - c) <= 1 round the points, by Khachiyan's algorithm.

    Weight moves to the point that lies furthest out or, which converges far sooner, off the one furthest in.
    """
    count, dimensions = points.shape
    lifted = np.column_stack([points - points.mean(axis=0), np.ones(count)])
    weights, floor = np.full(count, 1 / count), np.diag([*ridge, 0])
    for _ in range(100 * (dimensions + 1)):
        inverse = np.linalg.inv(lifted.T * weights @ lifted + floor)
        reach = np.einsum("nd,nd->n", lifted @ inverse, lifted)
        mean, point = weights @ reach, reach.argmax()
        if reach[point] <= (1 + tolerance) * mean:
            break
        inmost = np.where(weights > 1e-12, reach, np.inf).argmin()
        if mean - reach[inmost] > reach[point] - mean:
            point = inmost
        step = (reach[point] - mean) / (mean * max(reach[point] - 1, 1e-12))
        step = max(step, -weights[point] / max(1 - weights[point], 1e-12))
        weights *= 1 - step
        weights[point] += step
    return np.asarray(dimensions * _covariance(points, ridge, np.maximum(weights, 0)))


def _covariance(points: Floats, ridge: Floats, weights: Floats | None = None) -> Floats:
    result: Floats = np.cov(points.T, aweights=weights, ddof=0) + np.diag(ridge)
    return result
