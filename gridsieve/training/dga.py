"""Fits a DGA model to labelled gas samples."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from gridsieve.errors import InputError
from gridsieve.formats.gases import GasTable, class_named
from gridsieve.gases import CLASSES, T1_OR_T2
from gridsieve.models.dga import features
from gridsieve.models.dga.arrays import C2H2, C2H4, CH4, Flags, Floats, Ints, in_batches, percentages
from gridsieve.models.dga.hec import HyperEllipsoidalClassifier
from gridsieve.models.dga.mmp_svm import MultiParameterSVC
from gridsieve.models.dga.model import DgaModel, ppm_of
from gridsieve.models.dga.predictors import Committee, Forest, KernelMachine, Neighbours, Predictor
from gridsieve.models.dga.smote_bagging import SmoteBaggingClassifier
from gridsieve.models.dga.status import status_alone
from gridsieve.models.dga.verdict import Tuning, Verdict, combine, distances_to, log_odds

Labels = NDArray[np.str_]

FEWEST_SAMPLES, MOST_SAMPLES = 10, 200_000
_FOLDS, _TREES, _MOST_LEAVES = 5, 100, 2_000
_MOST_FOR_KERNELS = 1_500
_TRUSTS = (1.0, 0.5, 0.0)
_PRICE_OF_RULES = 0.06
"""The accuracy on the training labels that the rules may cost, for being right where those labels are few."""
_UNLABELLED = ("", "-", "?", "na", "n/a", "unknown")
_FAMILIES = {"Normal": "normal", "PD": "PD", "D": "discharge", "T": "thermal"}


def labelled(table: GasTable, path: Path) -> tuple[Floats, Labels]:
    """The gases and classes of the rows that have both."""
    rows = [row for row in table.samples if row.label.casefold() not in _UNLABELLED]
    if not rows:
        raise InputError(f"{path}: no row has its class in a column named `label`")
    labels = [class_named(row.label) for row in rows]
    if None in labels:
        row = rows[labels.index(None)]
        classes = ", ".join((*CLASSES, T1_OR_T2))
        raise InputError(f"{path}, row {row.line}: the label {row.label[:40]!r} is none of {classes}")
    return ppm_of(rows), np.array(labels)


def fit(ppm: Floats, labels: Labels, seed: int, card: dict[str, Any]) -> DgaModel:
    """`labels` are of `CLASSES`, or T12. The card gains the counts and the cross-validated scores."""
    ppm, labels = _distinct(ppm, labels)
    if not FEWEST_SAMPLES <= len(ppm) <= MOST_SAMPLES:
        raise InputError(
            f"training takes {FEWEST_SAMPLES} to {MOST_SAMPLES:,} distinct labelled samples, not {len(ppm):,}"
        )
    if len(set(_definite(ppm, labels))) < 2:
        raise InputError(f"training needs two classes or more, and every sample is {labels[0]}")
    with threadpool_limits(1):
        verdict, held_out = fit_verdict(ppm, labels, seed)
        learners = fit_learners(ppm, labels, seed)
    names, counts = np.unique(labels, return_counts=True)
    learnt = {
        "seed": seed,
        "samples": dict(zip(names.tolist(), counts.tolist(), strict=True)),
        "trust_in_rules": float(verdict.tuning.trust),
        "scores": {
            "method": f"{_FOLDS}-fold cross-validation, which also chose the trust in the rules",
            "right_percent": round(100 * float(is_right(held_out, labels).mean()), 1),
            "family_right_percent": round(100 * float(is_right_family(held_out, labels).mean()), 1),
        },
    }
    return DgaModel(verdict, learners, card | learnt)


def fit_verdict(ppm: Floats, labels: Labels, seed: int) -> tuple[Verdict, Labels]:
    """The default, and what it says of each sample when that one's fold is held out."""
    x, learned = features.wide(ppm), np.zeros((len(ppm), len(CLASSES)))
    folds, distances = folds_of(labels, seed), np.zeros(len(ppm))
    some = _some(labels, _MOST_FOR_KERNELS, seed)
    known = features.levels(ppm[some]).astype(np.float32)
    for fold in range(_FOLDS):
        forest = _forest(x[folds != fold], labels[folds != fold], seed)
        learned[folds == fold] = in_batches(forest.probabilities, x[folds == fold])
        distances[folds == fold] = distances_to(known[folds[some] != fold], ppm[folds == fold])
    status = status_alone(ppm)
    beliefs = {trust: combine(learned, ppm, status, distances, trust) for trust in _TRUSTS}
    said = {trust: np.take(CLASSES, beliefs[trust].argmax(axis=1)) for trust in _TRUSTS}
    right = {trust: is_right(said[trust], labels) for trust in _TRUSTS}
    trust = next(trust for trust in _TRUSTS if right[trust].mean() >= right[0].mean() - _PRICE_OF_RULES)

    calibration = _calibration(beliefs[trust].max(axis=1), right[trust])
    reach = np.clip(np.quantile(distances, 0.99), 1.5, 3)
    tuning = Tuning(np.array(trust), calibration, known, np.array(reach))
    return Verdict(_forest(x, labels, seed), tuning), said[trust]


def fit_learners(ppm: Floats, labels: Labels, seed: int) -> dict[str, Committee]:
    definite = _definite(ppm, labels)
    some = _some(definite, _MOST_FOR_KERNELS, seed)
    x, codes = features.compact(ppm[some]), np.array([CLASSES.index(label) for label in definite[some]])
    classes = np.unique(codes)
    clusters = max(len(classes), min(3 * len(classes), len(x) // 20))
    hec = HyperEllipsoidalClassifier(clusters, random_state=seed).fit(x, codes).predictor_
    svm = MultiParameterSVC().fit(x, codes).predictor_
    bags = SmoteBaggingClassifier(random_state=seed).fit(x, codes).predictor_
    return {
        "hec": Committee((hec,), np.ones(1), classes),
        "mmp-svm": Committee((_single_precision(svm),), np.ones(1), classes),
        "smote-bagging": Committee(tuple(map(_single_precision, bags.members)), bags.say, classes),
    }


def folds_of(labels: Labels, seed: int) -> Ints:
    """Each sample's fold. The classes are dealt out evenly, however few samples they have."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), int)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % _FOLDS
    return folds


def is_right(said: Labels, labels: Labels) -> Flags:
    result: Flags = (said == labels) | (labels == T1_OR_T2) & np.isin(said, ["T1", "T2"])
    return result


def is_right_family(said: Labels, labels: Labels) -> Flags:
    """Normal, PD, discharge or thermal. A mixed class counts as a discharge."""

    def family(label: str) -> str | None:
        return _FAMILIES.get(label) or _FAMILIES.get(label[:1])

    return np.array([family(one) == family(other) for one, other in zip(said, labels, strict=True)])


def plain_forest(fitted: ExtraTreesClassifier) -> Forest:
    trees = [member.tree_ for member in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    feature = np.concatenate([tree.feature for tree in trees])
    shares = np.zeros((len(feature), len(CLASSES)), np.float32)
    shares[:, fitted.classes_] = np.concatenate([tree.value[:, 0] for tree in trees]) * (feature < 0)[:, None]
    threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    return Forest(roots, np.maximum(feature, 0), threshold, np.concatenate(children), shares)


def _forest(x: Floats, labels: Labels, seed: int) -> Forest:
    """A T12 sample is half a T1 and half a T2."""
    either = labels == T1_OR_T2
    codes = [CLASSES.index(label) for label in (*np.where(either, "T1", labels), *["T2"] * either.sum())]
    weights = np.concatenate([np.where(either, 0.5, 1), np.full(either.sum(), 0.5)])
    forest = ExtraTreesClassifier(
        _TREES, criterion="entropy", max_features=0.3, max_leaf_nodes=_MOST_LEAVES, random_state=seed
    )
    return plain_forest(forest.fit(np.concatenate([x, x[either]]), codes, sample_weight=weights))


def _calibration(best: Floats, right: Flags) -> Floats:
    """Platt's scaling. Four made-up outcomes keep it finite, and rising, when there are few samples."""
    odds = log_odds(np.concatenate([best, [0.3, 0.5, 0.5, 0.9]]))
    line = LogisticRegression(C=10).fit(odds[:, None], [*right, False, False, True, True])
    return np.array([line.coef_[0, 0], line.intercept_[0]])


def _distinct(ppm: Floats, labels: Labels) -> tuple[Floats, Labels]:
    """Without repeated rows, which would be scored against their own copies."""
    codes = np.unique(labels, return_inverse=True)[1]
    first = np.sort(np.unique(np.column_stack([ppm[:, : C2H2 + 1], codes]), axis=0, return_index=True)[1])
    return ppm[first], labels[first]


def _definite(ppm: Floats, labels: Labels) -> Labels:
    """T12 becomes T1 or T2 by the line that parts them in Duval's triangle."""
    hotter = percentages(ppm, [C2H4, CH4, C2H2])[:, 0] >= 20
    return np.where(labels == T1_OR_T2, np.where(hotter, "T2", "T1"), labels)


def _some(labels: Labels, most: int, seed: int) -> Ints:
    """At most `most` rows, taken from each class in turn so that a rare one stays whole."""
    shuffled, turn = np.random.default_rng(seed).permutation(len(labels)), np.empty(len(labels), int)
    for label in np.unique(labels):
        rows = shuffled[labels[shuffled] == label]
        turn[rows] = np.arange(len(rows))
    return np.sort(np.argsort(turn, kind="stable")[:most])


def _single_precision(fitted: Predictor) -> Predictor:
    """Halves the time of the predictors that compare a sample with many others."""
    if isinstance(fitted, KernelMachine):
        vectors, weights = fitted.vectors.astype(np.float32), fitted.weights.astype(np.float32)
        return replace(fitted, vectors=vectors, weights=weights)
    if isinstance(fitted, Neighbours):
        return replace(fitted, points=fitted.points.astype(np.float32))
    return fitted
