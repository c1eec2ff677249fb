"""Density-peak clustering as a scikit-learn estimator."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.neighbors import KDTree
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from gridsieve.models.density import (
    Indices,
    Kernel,
    border_density,
    cutoff_distance,
    follow_peaks,
    local_density,
    nearest_denser,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Chance bumps within one Gaussian cluster make gamma fall by a factor of 2 or so.
_CLEAR_FALL = 3.0


class CFSFDP(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clustering by fast search and find of density peaks.

    A cluster's centre is denser than its neighbours (large rho) and far from any denser point
    (large delta). Every other point joins the cluster of its nearest denser point, so clusters may
    have any shape. A point less dense than its cluster's border with another is halo: assigned,
    but doubtful. The result is exact, and memory grows with n, not n by n.

    Parameters
    ----------
    n_clusters : int, optional
        Take this many peaks, by largest gamma = rho * delta. With neither this nor a threshold,
        the peaks are the points before the steepest fall in gamma, if it falls threefold.
    kernel : {"gaussian", "cutoff"}
        Rho is the sum of exp(-(d/dc)^2) over the other points, or the count of those with d < dc.
    dc : float, optional
        The neighbourhood's radius. By default it comes from `percent`.
    percent : float
        The percentile of all pairwise distances to use as dc.
    min_rho, min_delta : float, optional
        Take as peaks the points above these thresholds, as read from the decision graph.

    Attributes
    ----------
    dc_ : float
    rho_, delta_ : ndarray of shape (n_samples,)
    parent_ : ndarray of shape (n_samples,)
        The nearest denser point; -1 for the densest.
    peaks_ : ndarray of shape (n_clusters,)
        The centres' indices, ascending. Cluster k is that of `peaks_[k]`.
    labels_ : ndarray of shape (n_samples,)
        Each point's cluster, halo included.
    halo_ : ndarray of bool, shape (n_samples,)

    References
    ----------
    A. Rodriguez and A. Laio, "Clustering by fast search and find of density peaks",
    Science 344 (2014), 1492-1496.

    Examples
    --------
    >>> from gridsieve.models.cfsfdp import CFSFDP
    >>> points = [[0, 0], [0, 1], [0, 2], [9, 0], [9, 1], [9, 2]]
    >>> model = CFSFDP(dc=1.5).fit(points)
    >>> model.peaks_.tolist(), model.labels_.tolist()
    ([1, 4], [0, 0, 0, 1, 1, 1])
    >>> model.predict([[8, 3]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        kernel: Kernel = "gaussian",
        dc: float | None = None,
        percent: float = 2.0,
        min_rho: float | None = None,
        min_delta: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.dc = dc
        self.percent = percent
        self.min_rho = min_rho
        self.min_delta = min_delta

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        points = validate_data(self, X, dtype=np.float64, order="C", copy=True)
        self._check_parameters(len(points))
        self.dc_ = cutoff_distance(points, self.percent) if self.dc is None else float(self.dc)
        self.rho_ = local_density(points, self.dc_, self.kernel)
        self.delta_, self.parent_ = nearest_denser(points, self.rho_)
        self.peaks_ = np.sort(self._choose_peaks())
        self.labels_ = follow_peaks(self.parent_, self.peaks_)
        self.halo_ = self.rho_ < border_density(points, self.rho_, self.labels_, self.dc_)[self.labels_]
        self._tree = KDTree(points)
        return self

    def predict(self, X: ArrayLike) -> Indices:
        """The cluster of the nearest fitted point, for each row of `X`."""
        check_is_fitted(self, "labels_")
        points = validate_data(self, X, dtype=np.float64, reset=False)
        labels: Indices = self.labels_[self._tree.query(points, return_distance=False)[:, 0]]
        return labels

    def plot_decision_graph(self, ax: "Axes | None" = None) -> "Axes":
        """Draw delta against rho, with the peaks numbered, on `ax` or on a new figure."""
        check_is_fitted(self, "labels_")
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        ax.scatter(self.rho_, self.delta_, s=12, color="0.6", linewidths=0, label="points")
        rho, delta = self.rho_[self.peaks_], self.delta_[self.peaks_]
        ax.scatter(rho, delta, s=48, color="tab:red", label="peaks")
        for label, place in enumerate(zip(rho, delta, strict=True)):
            ax.annotate(str(label), place, xytext=(5, 5), textcoords="offset points")
        if self.min_rho is not None:
            ax.axvline(self.min_rho, color="tab:red", linestyle="--", linewidth=1)
        if self.min_delta is not None:
            ax.axhline(self.min_delta, color="tab:red", linestyle="--", linewidth=1)
        ax.set_xlabel(r"local density $\rho$")
        ax.set_ylabel(r"distance to a denser point $\delta$")
        ax.legend()
        return ax

    def _check_parameters(self, n_samples: int) -> None:
        for name in ("dc", "percent", "min_rho", "min_delta"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Real, min_val=0)
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
            if self.n_clusters > n_samples:
                raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={n_samples}")
            if self.min_rho is not None or self.min_delta is not None:
                raise ValueError("give n_clusters or the thresholds min_rho and min_delta, not both")

    def _choose_peaks(self) -> Indices:
        """The peaks. No point has a larger rho or delta than the densest, so it is always one."""
        if self.min_rho is not None or self.min_delta is not None:
            above = np.ones(len(self.rho_), dtype=bool)
            for values, threshold in ((self.rho_, self.min_rho), (self.delta_, self.min_delta)):
                if threshold is not None:
                    above &= values > threshold
            if not above.any():
                raise ValueError(
                    f"no point is above min_rho={self.min_rho} and min_delta={self.min_delta}; "
                    f"the largest rho is {self.rho_.max():.4g} and the largest delta {self.delta_.max():.4g}"
                )
            return np.flatnonzero(above)

        gamma = self.rho_ * self.delta_
        ranking = np.lexsort((-self.rho_, -gamma))
        if self.n_clusters is not None:
            return ranking[: self.n_clusters]
        if not gamma.any():
            return ranking[:1]
        # Falls among ordinary points mean nothing, however steep, so gamma is floored at its mean.
        leading = np.maximum(gamma[ranking[: 2 * math.isqrt(len(gamma)) + 1]], gamma.mean())
        count = (leading[:-1] / leading[1:]).argmax() + 1
        is_clear = gamma[ranking[count - 1]] >= _CLEAR_FALL * gamma[ranking[count]]
        return ranking[: count if is_clear else 1]
