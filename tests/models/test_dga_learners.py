import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from gridsieve.models.dga import smote_bagging
from gridsieve.models.dga.hec import HyperEllipsoidalClassifier, HyperEllipsoidalClustering, enclosing_shape
from gridsieve.models.dga.mmp_svm import MultiParameterSVC
from gridsieve.models.dga.smote_bagging import SmoteBaggingClassifier
from gridsieve.training.dga import plain_forest

IRIS, SPECIES = scale(load_iris().data), load_iris().target
ELSEWHERE = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        HyperEllipsoidalClustering(max_iter=3),
        HyperEllipsoidalClassifier(),
        MultiParameterSVC(max_iter=1),
        SmoteBaggingClassifier(4),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_it_passes_the_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"] == []


def test_the_least_ellipse_round_a_rectangle_passes_through_its_corners():
    corners = np.array([[-2, -1], [-2, 1], [2, -1], [2, 1]])
    points = np.vstack([corners, np.random.default_rng(0).uniform(0, 1, (50, 2))])
    assert enclosing_shape(points, np.zeros(2), 1e-4) == pytest.approx(np.diag([8, 2]), abs=0.02)


def test_clusters_of_one_point_or_on_a_line_are_not_singular():
    points = [[k, k] for k in range(6)] + [[50, -50]]
    assert adjusted_rand_score([0] * 6 + [1], HyperEllipsoidalClustering(2).fit_predict(points)) == 1


def test_the_svm_solves_its_quadratic_programme():
    x, y = IRIS[::6], SPECIES[::6]
    fitted = MultiParameterSVC(nu=0.4, max_iter=0).fit(x, y)
    hessian = np.where(y[:, None] == y, 2, -1) * np.exp(-fitted.lambda_ * ((x[:, None] - x) ** 2).sum(axis=2))
    even = 1 / np.bincount(y)[y]
    sums = {"type": "eq", "fun": lambda u: np.bincount(y, u) - 1}
    best = minimize(lambda u: u @ hessian @ u, even, bounds=[(0, e / 0.4) for e in even], constraints=sums)
    assert fitted.separation_ == pytest.approx(best.fun, rel=2e-3)


def test_the_svm_learns_to_ignore_a_feature_of_noise():
    x = np.column_stack([IRIS, np.random.default_rng(0).normal(size=150)])
    fitted = make_pipeline(StandardScaler(), MultiParameterSVC()).fit(x[::2], SPECIES[::2])
    assert fitted[-1].beta_[-1] < 0.3 and fitted[-1].beta_.sum() == pytest.approx(5)
    assert fitted.score(x[1::2], SPECIES[1::2]) > 0.9


def test_oversampling_does_not_leak_into_the_out_of_bag_score():
    x, meaningless = ELSEWHERE[:130], np.repeat([0, 1, 2, 3, 4], [35, 35, 35, 13, 12])
    fitted = SmoteBaggingClassifier(4, random_state=0).fit(x, meaningless)
    assert fitted.minority_classes_.tolist() == [3, 4]
    assert fitted.oob_scores_.mean() < 0.33


@pytest.mark.parametrize("classes", [(0, 1, 2), (1, 2)])
@pytest.mark.parametrize(
    ("estimator", "plain"),
    [
        (SVC(gamma=0.3), smote_bagging.plain_svm),
        (GaussianNB(), smote_bagging.plain_bayes),
        (MLPClassifier((8,), solver="lbfgs", alpha=1, random_state=0), smote_bagging.plain_network),
    ],
)
def test_a_member_stored_as_arrays_predicts_as_scikit_learn_does(estimator, plain, classes):
    chosen = np.isin(SPECIES, classes)
    estimator.fit(IRIS[chosen], SPECIES[chosen])
    assert (plain(estimator).predict(ELSEWHERE) == estimator.predict(ELSEWHERE)).all()


def test_a_forest_stored_as_arrays_predicts_as_scikit_learn_does():
    fitted = ExtraTreesClassifier(10, random_state=0).fit(IRIS, SPECIES)
    assert plain_forest(fitted).probabilities(ELSEWHERE)[:, :3] == pytest.approx(
        fitted.predict_proba(ELSEWHERE)
    )
