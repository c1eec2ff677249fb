"""The figures in docs/dga-accuracy.md.

python benchmarks/dga.py speed
python benchmarks/dga.py accuracy|papers ../shared/data/dga
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.metrics import balanced_accuracy_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from gridsieve.config.tables import write_table
from gridsieve.formats.gases import read_gas_table
from gridsieve.gases import CLASSES, FAULT_GASES, GasSample
from gridsieve.models.dga import features
from gridsieve.models.dga.arrays import squared_distances
from gridsieve.models.dga.hec import HyperEllipsoidalClustering
from gridsieve.models.dga.methods import METHODS
from gridsieve.models.dga.mmp_svm import MultiParameterSVC
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.dga.smote_bagging import SmoteBaggingClassifier
from gridsieve.models.dga.verdict import covers
from gridsieve.training import dga

FOREST = "the default's forest alone"


def speed(_):
    """Through the command line, on 1,000 transformers with dated samples of seven gases."""
    random = np.random.default_rng(0)
    for count in (1, 100_000):
        gases = random.lognormal([4, 3.5, 3, 3, 0, 6, 8], 1.5, (count, 7)).clip(max=90_000).round(1).tolist()
        days = np.datetime64("2005-01-01") + random.integers(7_000, size=count)
        rows = ([f"T{k % 1000}", days[k], *gases[k]] for k in range(count))
        with tempfile.TemporaryDirectory() as folder:
            table, out = Path(folder) / "gases.csv", Path(folder) / "out.jsonl"
            write_table(table, ["asset", "date", *FAULT_GASES, "CO", "CO2"], rows)
            command = [sys.executable, "-m", "gridsieve", "diagnose", "dga", table, "--json"]
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            with out.open("wb") as file:
                subprocess.run(command, stdout=file, check=True)
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            assert out.read_bytes().count(b'"error":null') == count
        cpu = sum(after[:2]) - sum(before[:2])
        print(f"{count:,} rows: {wall:.2f} s, {cpu:.2f} s of CPU, {after.ru_maxrss >> 10} MB")


def accuracy(folder, repeats=5):
    """Everything that is fitted, the calibration too, is fitted inside each fold."""
    ppm, labels = _labelled(folder / "cases.csv")
    said, truth, confidence = defaultdict(list), [], []
    for repeat in range(repeats):
        folds = dga.folds_of(labels, 1000 + repeat)
        for fold in range(5):
            model = dga.fit(ppm[folds != fold], labels[folds != fold], repeat, {})
            answers, chances = _answers(model, ppm[folds == fold])
            for method, column in answers.items():
                said[method] += column
            truth += list(labels[folds == fold])
            confidence += chances
    truth = np.array(truth)
    inspected_ppm, inspected = _labelled(folder / "inspected.csv")
    answers, chances = _answers(DgaModel.load(), inspected_ppm)

    print("| Method | Cases | by family | Inspected | by family |")
    for method in said:
        scores = (*_scores(said[method], truth), *_scores(answers[method], inspected))
        print(f"| {method} | " + " | ".join(f"{score:.1%}" for score in scores) + " |")
    right = dga.is_right(np.array(said["default"]), truth)
    print("Each repeat:", right.reshape(repeats, -1).mean(axis=1).round(3))
    normal = np.array(said["default"]) == "Normal"
    print(f"Healthy called Normal: {normal[truth == 'Normal'].mean():.1%}")
    print(f"Faulty called Normal: {normal[truth != 'Normal'].mean():.1%}")
    low = inspected_ppm[:, :5].sum(axis=1) < 300
    for method in ("default", "duval-triangle-1"):
        hits = dga.is_right(np.array(answers[method]), inspected)
        print(
            f"Inspected, {method}: {hits[low].sum()} of {low.sum()} under 300 ppm, {hits[~low].sum()} others"
        )
    _reliability("cases", np.array(confidence), right)
    _reliability("inspected", np.array(chances), dga.is_right(np.array(answers["default"]), inspected))


def _labelled(path):
    return dga.labelled(read_gas_table(path), path)


def _answers(model, ppm):
    """Each method's verdicts as `--method` gives them, and the default's confidence."""
    samples = [GasSample(ppm=dict(zip(FAULT_GASES, row.tolist(), strict=False))) for row in ppm]
    answers = {method: [found.label for found in model.diagnose(samples, method)] for method in METHODS}
    answers[FOREST] = list(np.take(CLASSES, model.verdict.forest.probabilities(features.wide(ppm)).argmax(1)))
    return answers, [found.confidence for found in model.diagnose(samples)]


def _scores(said, truth):
    """An answer is right when every class that it allows is, so a vague one can be right only by family."""
    allowed = covers(np.array(said, dtype=object)) > 0
    for judge in (dga.is_right, dga.is_right_family):
        fits = np.column_stack([judge(np.full(len(truth), name), truth) for name in CLASSES])
        yield (allowed.any(axis=1) & (fits | ~allowed).all(axis=1)).mean()


def _reliability(name, confidence, right):
    bands = np.digitize(confidence, [0.5, 0.7, 0.9])
    for band in np.unique(bands):
        chosen = bands == band
        claimed, found = confidence[chosen].mean(), right[chosen].mean()
        print(f"{name}: {chosen.mean():.0%} of samples claim {claimed:.0%}, and {found:.0%} are right")


def papers(folder):
    ppm, labels = _labelled(folder / "cases.csv")
    sets = {"Iris": load_iris(return_X_y=True), "Wine": load_wine(return_X_y=True)}
    sets = {name: (scale(x), y) for name, (x, y) in sets.items()}
    sets["DGA"] = features.compact(ppm[labels != "T12"]), labels[labels != "T12"]
    for name, (x, y) in sets.items():
        _compare_clusterings(name, x, y)
        _compare_svms(name, x, y)
    _compare_ensembles(*sets["DGA"])


def _compare_clusterings(name, x, y):
    count = len(set(y))
    hec = partial(HyperEllipsoidalClustering, count)
    clusterings = {
        "HEC": lambda seed: hec(random_state=seed).fit_predict(x),
        "Mahalanobis HEC": lambda seed: hec(alpha=1, shape="covariance", random_state=seed).fit_predict(x),
        "k-means": lambda seed: KMeans(count, n_init=4, random_state=seed).fit_predict(x),
        "fuzzy c-means": lambda seed: _fuzzy_c_means(x, count, seed),
        "GMM": lambda seed: GaussianMixture(count, n_init=4, random_state=seed).fit_predict(x),
    }
    for method, cluster in clusterings.items():
        found = [cluster(seed) for seed in range(5)]
        tables = [contingency_matrix(y, one) for one in found]
        error = 1 - np.mean([table[linear_sum_assignment(-table)].sum() for table in tables]) / len(y)
        nmi = np.mean([normalized_mutual_info_score(y, one) for one in found])
        print(f"{name}, {method}: error {error:.1%}, NMI {nmi:.2f}")


def _fuzzy_c_means(x, count, seed):
    membership = np.random.default_rng(seed).dirichlet(np.ones(count), len(x))
    for _ in range(200):
        centres = (membership**2).T @ x / (membership**2).sum(axis=0)[:, None]
        nearness = 1 / np.maximum(squared_distances(x, centres), 1e-12)
        membership = nearness / nearness.sum(axis=1, keepdims=True)
    return membership.argmax(axis=1)


def _compare_svms(name, x, y):
    """A third trains and the rest tests, as in the paper."""
    grid = {"estimator__C": [1, 10, 100], "estimator__gamma": [0.01, 0.1, 1]}
    machines = {
        "MMP-SVM": MultiParameterSVC(),
        "MMP-SVM, no ascent": MultiParameterSVC(max_iter=0),
        "grid SVM": GridSearchCV(OneVsRestClassifier(SVC()), grid, cv=3),
    }
    splits = [train_test_split(x, y, train_size=1 / 3, stratify=y, random_state=seed) for seed in range(5)]
    for method, machine in machines.items():
        start = time.process_time()
        scores = [machine.fit(train, known).score(test, truth) for train, test, known, truth in splits]
        print(f"{name}, {method}: {np.mean(scores):.1%} in {(time.process_time() - start) / 5:.2f} s")


def _compare_ensembles(x, y):
    ensembles = {
        "SMOTE-Bagging": SmoteBaggingClassifier(random_state=0),
        "the same bags without SMOTE": SmoteBaggingClassifier(n_synthetic=0, random_state=0),
        "bagged trees": BaggingClassifier(n_estimators=50, random_state=0),
        "boosted trees": AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), random_state=0),
    }
    splits = [pair for k in range(3) for pair in StratifiedKFold(shuffle=True, random_state=k).split(x, y)]
    truth = np.concatenate([y[test] for _, test in splits])
    for method, ensemble in ensembles.items():
        said = np.concatenate([ensemble.fit(x[train], y[train]).predict(x[test]) for train, test in splits])
        print(f"{method}: {np.mean(said == truth):.1%}, by class {balanced_accuracy_score(truth, said):.1%}")


if __name__ == "__main__":
    parts = {"speed": speed, "accuracy": accuracy, "papers": papers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data/dga"))
    args = parser.parse_args()
    with threadpool_limits(1):
        parts[args.part](args.data)
