"""The multi-class, multi-parameter support vector machine, after Zhang, Wang and Chen."""

from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gridsieve.models.dga.arrays import Floats, Ints, squared_distances
from gridsieve.models.dga.predictors import KernelMachine

_STEPS = (0.5, 0.15)
"""The largest change of a log parameter to try, and the one to try if that does not raise W."""
_TOLERANCE = 1e-3


class _Solution(NamedTuple):
    width: float
    weights: Floats
    kernel: Floats
    u: Floats
    separation: float


class MultiParameterSVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One quadratic programme for all classes, whose kernel is tuned with no cross-validation.

    It finds a point in each class's convex hull so that W, the sum of their squared distances, is least.
    The kernel `exp(-lambda sum_s beta_s (x_s - z_s)^2)` then climbs the gradient of W, in `lambda_` and in
    the feature weights `beta_`, whose mean stays 1. Scale the features first.

    `nu` shrinks the hulls of classes that overlap: each point rests on at least that share of its class.

    >>> MultiParameterSVC().fit([[0], [1], [5], [6]], list("aabb")).predict([[4.5]]).tolist()
    ['b']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "nu": [Interval(Real, 0, 1, closed="right")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(self, *, nu: float = 0.1, max_iter: int = 10) -> None:
        self.nu = nu
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("MultiParameterSVC needs two classes or more, and was given one class")
        problem = _Problem(x - x.mean(axis=0), codes, self.nu)
        best = problem.solve(1 / (x.var(axis=0).sum() or 1), np.ones(x.shape[1]), problem.even)
        self.n_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            before, best = best, problem.climb_weights(problem.climb_width(best))
            if best.separation <= before.separation * (1 + _TOLERANCE):
                break
        self.lambda_, self.beta_, self.separation_ = best.width, best.weights, best.separation
        self.dual_coef_ = best.u
        self.predictor_ = _machine(x, problem, best)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.predictor_.scores(validate_data(self, X, dtype=np.float64, reset=False))


class _Problem:
    def __init__(self, x: Floats, codes: Ints, nu: float) -> None:
        counts = np.bincount(codes)
        self.x = x
        self.members = codes == np.arange(len(counts))[:, None]
        self.signs = len(counts) * (codes[:, None] == codes) - 1.0
        self.even = 1 / counts[codes]
        self.caps = self.even / nu

    def solve(self, width: float, weights: Floats, start: Floats) -> _Solution:
        """Least W for this kernel, by moving weight between the worst pair of points in one class."""
        scaled = self.x * np.sqrt(width * weights)
        kernel = np.exp(-np.maximum(squared_distances(scaled, scaled), 0))
        hessian, u = self.signs * kernel, start.copy()
        slope = hessian @ u
        for _ in range(50 * len(u)):
            takers = np.where(self.members & (u < self.caps - 1e-12), slope, np.inf)
            givers = np.where(self.members & (u > 1e-12), slope, -np.inf)
            gaps = givers.max(axis=1) - takers.min(axis=1)
            worst = gaps.argmax()
            if gaps[worst] <= _TOLERANCE * (u @ slope) / len(gaps) + 1e-12:
                break
            i, j = takers[worst].argmin(), givers[worst].argmax()
            curvature = max(hessian[i, i] + hessian[j, j] - 2 * hessian[i, j], 1e-12)
            moved = min(gaps[worst] / curvature, self.caps[i] - u[i], u[j])
            u[i] += moved
            u[j] -= moved
            slope += moved * (hessian[i] - hessian[j])
        return _Solution(width, weights, kernel, u, float(u @ slope))

    def climb_width(self, at: _Solution) -> _Solution:
        direction = float(np.sign(np.vdot(self._gradient(at), at.weights)))
        trials = (self.solve(at.width * np.exp(step * direction), at.weights, at.u) for step in _STEPS)
        return next((trial for trial in trials if trial.separation > at.separation), at)

    def climb_weights(self, at: _Solution) -> _Solution:
        gradient = self._gradient(at)
        gradient = gradient - np.average(gradient, weights=at.weights)
        moves = (at.weights * np.exp(step * gradient / (np.abs(gradient).max() or 1)) for step in _STEPS)
        trials = (self.solve(at.width, weights / weights.mean(), at.u) for weights in moves)
        return next((trial for trial in trials if trial.separation > at.separation), at)

    def _gradient(self, at: _Solution) -> Floats:
        """Of W in each product `lambda beta_s`, but for a factor of 2."""
        pull = self.signs * at.kernel * np.outer(at.u, at.u)
        result: Floats = (self.x * (pull @ self.x)).sum(axis=0) - pull.sum(axis=1) @ self.x**2
        return result


def _machine(x: Floats, problem: _Problem, best: _Solution) -> KernelMachine:
    """Scores class k by <v_k - c, phi(x) - c>, where c is the mean of the classes' points v."""
    centre = best.u / len(problem.members)
    offsets = problem.members * best.u - centre
    scales, support = np.sqrt(best.width * best.weights), best.u > 1e-12
    biases = -offsets @ best.kernel @ centre
    return KernelMachine(scales, x[support] * scales, offsets.T[support], biases, np.empty((0, 2), int))
