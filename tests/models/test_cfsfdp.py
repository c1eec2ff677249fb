import doctest

import numpy as np
import pydpc
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gridsieve.models import cfsfdp
from gridsieve.models.cfsfdp import CFSFDP

CENTRES = [[0, 0], [10, 0], [0, 10], [10, 10], [20, 5], [-10, 5]]


@parametrize_with_checks([CFSFDP(), CFSFDP(kernel="cutoff", percent=10)])
def test_it_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_the_docstring_example_runs():
    assert doctest.testmod(cfsfdp) == (0, 5)


@pytest.mark.parametrize(("count", "features", "percent"), [(120, 2, 5), (4000, 2, 2), (900, 5, 0.5)])
def test_it_agrees_with_pydpc(count, features, percent):
    points, _ = make_blobs(count, centers=np.eye(3, features) * 3, random_state=0)
    peer = pydpc.Cluster(points, fraction=percent / 100, autoplot=False)
    peer.assign(2, 1.2)
    model = CFSFDP(percent=percent, min_rho=2, min_delta=1.2).fit(points)

    assert len(peer.clusters) > 1 and len(peer.halo_idx) > 0
    assert model.dc_ == pytest.approx(peer.kernel_size, rel=1e-12)
    np.testing.assert_allclose(model.rho_, peer.density, rtol=1e-9)
    np.testing.assert_allclose(model.delta_, peer.delta, rtol=1e-12)
    np.testing.assert_array_equal(model.parent_, peer.neighbour)
    np.testing.assert_array_equal(model.peaks_, peer.clusters)
    np.testing.assert_array_equal(model.labels_, peer.membership)
    np.testing.assert_array_equal(np.flatnonzero(model.halo_), peer.halo_idx)


@pytest.mark.parametrize("kernel", ["gaussian", "cutoff"])
@pytest.mark.parametrize("clusters", [1, 2, 3, 6])
def test_it_finds_the_number_of_clusters_by_itself(kernel, clusters):
    points, truth = make_blobs(200 * clusters, centers=CENTRES[:clusters], random_state=0)
    model = CFSFDP(kernel=kernel).fit(points)
    assert len(model.peaks_) == clusters
    assert adjusted_rand_score(truth, model.labels_) > 0.99


def test_it_follows_curved_clusters_in_a_pipeline():
    points, truth = make_moons(600, noise=0.04, random_state=0)
    pipeline = make_pipeline(StandardScaler(), CFSFDP(2, percent=5))
    labels = pipeline.fit_predict(points)
    assert adjusted_rand_score(truth, labels) == 1
    np.testing.assert_array_equal(pipeline.predict(points + 1e-3), labels)


@pytest.mark.parametrize("count", [1, 2, 200])
def test_identical_points_are_one_cluster_without_halo(count):
    model = CFSFDP().fit(np.ones((count, 2)))
    assert model.labels_.tolist() == [0] * count
    assert not model.halo_.any()


def test_heaps_of_identical_points_are_a_cluster_each():
    assert CFSFDP().fit_predict(np.repeat(CENTRES[:3], 60, axis=0)).tolist() == [0] * 60 + [1] * 60 + [2] * 60


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 4}, "more than n_samples=3"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2, "min_delta": 1}, "not both"),
        ({"min_delta": 99}, "largest delta 10"),
        ({"dc": 0}, "dc must be positive"),
        ({"kernel": "box"}, "kernel"),
    ],
)
def test_unusable_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        CFSFDP(**parameters).fit(CENTRES[:3])


def test_the_decision_graph_shows_every_point_and_marks_the_peaks():
    model = CFSFDP(3).fit(make_blobs(90, centers=CENTRES[:3], random_state=0)[0])
    everything, peaks = model.plot_decision_graph(Figure().subplots()).collections
    graph = np.column_stack([model.rho_, model.delta_])
    np.testing.assert_array_equal(everything.get_offsets(), graph)
    np.testing.assert_array_equal(peaks.get_offsets(), graph[model.peaks_])
