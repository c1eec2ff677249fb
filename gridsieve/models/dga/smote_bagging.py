"""SMOTE-Bagging, after Lu, Huang, Zhang and Dong."""

import warnings
from itertools import combinations
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gridsieve.models.dga.arrays import Flags, Floats, Ints, in_batches
from gridsieve.models.dga.predictors import (
    Committee,
    Ellipsoids,
    KernelMachine,
    Neighbours,
    Network,
    Predictor,
)


class SmoteBaggingClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Bags of neural nets, k-NN, SVMs and naive Bayes in turn, each voting by its out-of-bag accuracy.

    A class is a minority when its count is below the mean by more than the counts' standard deviation.
    Bags are drawn with more weight on minorities. Then, inside the bag so that the out-of-bag score does
    not leak, each minority sample gives `n_synthetic` new ones, on the way to one of its `k_neighbors`
    nearest. With `n_synthetic=0` it is plain bagging. Scale the features first.

    >>> x, y = [[k] for k in (*range(10), *range(30, 40))], ["a"] * 10 + ["b"] * 10
    >>> SmoteBaggingClassifier(random_state=0).fit(x, y).predict([[33]]).tolist()
    ['b']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "n_synthetic": [Interval(Integral, 0, None, closed="left")],
        "k_neighbors": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self, n_estimators: int = 12, *, n_synthetic: int = 10, k_neighbors: int = 5, random_state: Any = None
    ) -> None:
        self.n_estimators = n_estimators
        self.n_synthetic = n_synthetic
        self.k_neighbors = k_neighbors
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        random, counts = check_random_state(self.random_state), np.bincount(codes)
        minority = (counts < counts.mean() - counts.std()) & (self.n_synthetic > 0)
        weights = np.where(minority, np.sqrt(counts.mean() / counts), 1)[codes]
        members, scores = [], []
        for k in range(self.n_estimators):
            bag = random.choice(len(x), len(x), p=weights / weights.sum())
            bag_x, bag_codes = self._oversampled(x, codes, bag, minority, random)
            fit = _MEMBERS[k % len(_MEMBERS)] if np.ptp(bag_codes) else _neighbours
            members.append(fit(bag_x, bag_codes, random))
            out = np.setdiff1d(np.arange(len(x)), bag)
            scores.append(np.mean(in_batches(members[-1].predict, x[out]) == codes[out]) if len(out) else 0)
        self.minority_classes_, self.oob_scores_ = self.classes_[minority], np.array(scores, float)
        say = self.oob_scores_ + 1e-9
        self.predictor_ = Committee(tuple(members), say / say.sum(), np.arange(len(counts)))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the vote."""
        check_is_fitted(self)
        return in_batches(self.predictor_.votes, validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _oversampled(
        self, x: Floats, codes: Ints, bag: Ints, minority: Flags, random: np.random.RandomState
    ) -> tuple[Floats, Ints]:
        parts, labels = [x[bag]], [codes[bag]]
        for code in np.flatnonzero(minority):
            seeds = x[np.unique(bag[codes[bag] == code])]
            if len(seeds) > 1:
                parts.append(smote(seeds, self.n_synthetic, self.k_neighbors, random))
                labels.append(np.full(len(parts[-1]), code))
        return np.concatenate(parts), np.concatenate(labels)


def smote(seeds: Floats, each: int, neighbours: int, random: np.random.RandomState) -> Floats:
    """`each` new points for every seed, somewhere between it and one of its nearest neighbours."""
    _, nearest = NearestNeighbors(n_neighbors=min(neighbours, len(seeds) - 1)).fit(seeds).kneighbors()
    origins = np.repeat(np.arange(len(seeds)), each)
    targets = nearest[origins, random.randint(nearest.shape[1], size=len(origins))]
    result: Floats = seeds[origins] + random.rand(len(origins), 1) * (seeds[targets] - seeds[origins])
    return result


def plain_network(net: MLPClassifier) -> Network:
    (hidden, output), (hidden_biases, biases) = net.coefs_, net.intercepts_
    if len(net.classes_) == 2:  # It then has one output, for the second class.
        output, biases = output * [-1, 1], biases * [-1, 1]
    return Network(hidden, hidden_biases, output, biases, net.classes_)


def plain_svm(svm: SVC) -> KernelMachine:
    owners = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    duels = np.array(list(combinations(range(len(svm.classes_)), 2)))
    weights = [svm.dual_coef_[j - 1] * (owners == i) + svm.dual_coef_[i] * (owners == j) for i, j in duels]
    sign = -1 if len(duels) == 1 else 1  # scikit-learn turns libsvm's sign round for two classes.
    scales = np.full(svm.n_features_in_, np.sqrt(svm.gamma))
    return KernelMachine(
        scales,
        svm.support_vectors_ * scales,
        sign * np.transpose(weights),
        sign * svm.intercept_,
        svm.classes_[duels],
    )


def plain_bayes(bayes: GaussianNB) -> Ellipsoids:
    whiteners = np.eye(bayes.n_features_in_) / np.sqrt(bayes.var_)[:, None]
    penalties = np.log(bayes.var_).sum(axis=1) - 2 * np.log(bayes.class_prior_)
    return Ellipsoids(bayes.theta_, whiteners, penalties, bayes.classes_)


def _network(x: Floats, codes: Ints, random: np.random.RandomState) -> Predictor:
    net = MLPClassifier((24,), solver="lbfgs", alpha=1, max_iter=100, random_state=random)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopping early is meant.
        return plain_network(net.fit(x, codes))


def _neighbours(x: Floats, codes: Ints, random: np.random.RandomState) -> Predictor:
    return Neighbours(x, codes, np.array(5))


def _svm(x: Floats, codes: Ints, random: np.random.RandomState) -> Predictor:
    return plain_svm(SVC(C=10, gamma=1 / (x.var(axis=0).sum() or 1)).fit(x, codes))


def _bayes(x: Floats, codes: Ints, random: np.random.RandomState) -> Predictor:
    if not x.var(axis=0).any():
        return _neighbours(x, codes, random)
    return plain_bayes(GaussianNB(var_smoothing=1e-6).fit(x, codes))


_MEMBERS = (_network, _neighbours, _svm, _bayes)
