import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from gridsieve.models.density import (
    border_density,
    cutoff_distance,
    follow_peaks,
    local_density,
    nearest_denser,
)


@st.composite
def clouds(draw):
    """Either side of the size at which points are boxed; on a grid, full of ties and copies."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.sampled_from([2, 3, 40, 128, 129, 257, 600]))
    points = random.normal(size=(count, draw(st.sampled_from([1, 2, 8])))) * 3
    return points.round() if draw(st.booleans()) else points


def test_densities_of_three_points_on_a_line():
    points = [[0.0], [1.0], [3.0]]
    assert local_density(points, 1) == pytest.approx(np.exp([-1, -1, -4]) + np.exp([-9, -4, -9]))
    assert local_density(points, 2, "cutoff").tolist() == [1, 1, 0]


@given(clouds(), st.sampled_from([0.05, 1.0, 4.0]))
def test_density_equals_the_full_matrix(points, dc):
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    expected = np.exp(-((distances / dc) ** 2)).sum(axis=1)
    np.testing.assert_allclose(local_density(points, dc), expected, rtol=1e-9, atol=1e-300)
    np.testing.assert_array_equal(local_density(points, dc, "cutoff"), (distances < dc).sum(axis=1))


@given(clouds())
def test_nearest_denser_equals_the_full_matrix_ties_included(points):
    rho = local_density(points, 1.5, "cutoff")
    delta, parent = nearest_denser(points, rho)
    order = np.argsort(-rho, kind="stable")
    distances = cdist(points[order], points[order])
    distances[np.triu_indices(len(points))] = np.inf
    np.testing.assert_allclose(delta[order[1:]], distances[1:].min(axis=1))
    np.testing.assert_array_equal(parent[order[1:]], order[distances[1:].argmin(axis=1)])
    assert (parent[order[0]], delta[order[0]]) == (-1, delta[order[1:]].max())


@given(clouds(), st.sampled_from([0, 0.4, 2, 50, 100]))
def test_cutoff_distance_is_the_exact_percentile(points, percent):
    def percentile(distances):
        return distances[min(int(0.5 + percent / 100 * len(distances)), len(distances) - 1)]

    distances = np.sort(pdist(points))
    expected = (percentile(distances) or percentile(distances[distances > 0])) if distances.any() else 1
    assert cutoff_distance(points, percent) == pytest.approx(expected, rel=1e-12)


def test_points_climb_to_the_first_peak_above_them():
    assert follow_peaks([-1, 0, 1, 2, 0], [2, 0]).tolist() == [1, 1, 0, 0, 1]
    assert follow_peaks([-1, 0, 1], [1]).tolist() == [-1, 0, 0]
    assert follow_peaks(np.arange(1000) - 1, [0, 999]).tolist() == [0] * 999 + [1]


def test_border_density_is_the_densest_crossing():
    points, rho = [[0], [1], [2], [3], [9]], np.array([8.0, 4, 2, 6, 1])
    assert border_density(points, rho, np.array([0, 0, 1, 1, 2]), 1.5).tolist() == [3, 3, 0]


@pytest.mark.parametrize("count", [0, 1, 5, 300])
def test_identical_points_all_follow_the_first(count):
    points = np.full((count, 3), 0.1)
    rho = local_density(points, cutoff_distance(points, 2))
    delta, parent = nearest_denser(points, rho)
    assert rho.tolist() == [count - 1] * count
    assert delta.tolist() == [0] * count
    assert parent.tolist() == [-1, *[0] * count][:count]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="dc must be positive"):
        local_density([[0]], 0)
    with pytest.raises(ValueError, match="kernel"):
        local_density([[0]], 1, "box")
    with pytest.raises(ValueError, match="percent"):
        cutoff_distance([[0]], 101)
    with pytest.raises(ValueError, match="shape"):
        local_density([0, 1], 1)


def test_memory_stays_far_below_an_n_by_n_matrix():
    points = np.random.default_rng(0).normal(size=(4000, 2))
    tracemalloc.start()
    nearest_denser(points, local_density(points, cutoff_distance(points, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 20


def test_importing_it_loads_no_heavy_library():
    code = (
        "import sys, gridsieve.models.density; print({'sklearn', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
