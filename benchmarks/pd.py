"""The figures of docs/pd.md: `python benchmarks/pd.py [library] [default] [invariance] [speed]`.

All but `speed` need the public data in ../shared/data. `library` needs torch.
"""

import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gridsieve.formats.pd import Pattern, find_pattern_files, load_pattern, write_pattern
from gridsieve.models.pd.canonical import canonical, noise_floor, rebin
from gridsieve.models.pd.methods import FEATURES, L2_VAE, NEIGHBOURS
from gridsieve.models.pd.model import UNKNOWN, PdModel
from gridsieve.simulation.discharges import NOISE, TYPES, simulate_pattern
from gridsieve.training.pd import fit

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "pd"
METHODS = (NEIGHBOURS, L2_VAE)


def measured(folder):
    files = find_pattern_files([DATA / folder])
    return files, np.array([load_pattern(file).counts for file in files])


def answers(train, labels, test, methods):
    """Each method's labels and scores for the test patterns."""
    model = fit({str(label): train[labels == label] for label in np.unique(labels)}, methods=methods)
    for name in methods:
        findings = model.examine(test, name)
        scores = np.array([finding.score for finding in findings])
        yield name, [model.verdict(finding, []).label for finding in findings], scores
        if name == L2_VAE:
            limit = model.batch_limit(findings, name)
            yield f"{name}, batch Otsu", [model.verdict(found, [], limit).label for found in findings], scores

    known, asked = (FEATURES[L2_VAE]([canonical(counts) for counts in part]) for part in (train, test))
    svm = make_pipeline(StandardScaler(), SVC(C=10, decision_function_shape="ovo")).fit(known, labels)
    yield "SVM", svm.predict(asked), -np.abs(svm.decision_function(asked)).mean(axis=1)
    known, asked = svm[0].transform(known), svm[0].transform(asked)
    distances = np.array([LedoitWolf().fit(known[labels == c]).mahalanobis(asked) for c in svm.classes_])
    yield "Mahalanobis", svm.classes_[distances.argmin(axis=0)], distances.min(axis=0)


def library(methods=METHODS):
    """Train on three blocks and test on the fourth: with every class, and with each left out in turn."""
    files, patterns = measured("acoustic")
    labels, blocks = np.array([f.parent.name for f in files]), np.array([f.name.split("_")[0] for f in files])
    classes = np.unique(labels).tolist()
    said, scored = {}, {}
    for unseen in (None, *classes):
        for block in np.unique(blocks):
            train, test = (blocks != block) & (labels != unseen), blocks == block
            for name, given, scores in answers(patterns[train], labels[train], patterns[test], methods):
                said.setdefault(name, {}).setdefault(unseen, np.empty(len(files), object))[test] = given
                scored.setdefault(name, {}).setdefault(unseen, np.zeros(len(files)))[test] = scores
    print(f"Method | right | of discharges | with one left out | unseen refused | AUROC: mean, {classes}")
    for name, given in said.items():
        right = given[None] == labels
        known = np.mean([(given[c] == labels)[labels != c].mean() for c in classes])
        refused = np.mean([(given[c] == UNKNOWN)[labels == c].mean() for c in classes])
        areas = [roc_auc_score(labels == c, scored[name][c]) for c in classes]
        shares = (right.mean(), right[labels != NOISE].mean(), known, refused)
        print(name, *(f"{x:.1%}" for x in shares), *(f"{x:.3f}" for x in (np.mean(areas), *areas)), sep=" | ")


def default():
    """The shipped model, on patterns that it was not trained on."""
    model = PdModel.load()
    kinds = [kind for kind in (*TYPES, NOISE) for _ in range(200)]
    files, acoustic = measured("acoustic")
    sets = {
        "simulated": (kinds, [simulate_pattern(kind, seed) for seed, kind in enumerate(kinds)]),
        "acoustic": ([file.parent.name for file in files], acoustic),
        "corona-matrices": (["corona"] * 10, measured("corona-matrices")[1]),
    }
    for name in METHODS:
        for title, (truths, patterns) in sets.items():
            outcomes = Counter(
                (truth, "right" if found.label == truth else UNKNOWN if found.label == UNKNOWN else "wrong")
                for truth, found in zip(truths, model.diagnose(patterns, name), strict=True)
            )
            print(name, title, *(f"{t} {o} {n}" for (t, o), n in sorted(outcomes.items())), sep=" | ")


def altered(counts, rng):
    """The same measurement, as other instruments would have given it."""
    floor = noise_floor(counts)
    top = floor + np.searchsorted(counts[floor:].sum(axis=1).cumsum(), 0.2 * counts[floor:].sum())
    rows = np.arange(len(counts))[:, None]
    band = rng.poisson(20 * counts.sum() / 64 / (floor + 1), counts.shape)
    return {
        "phase zero": np.roll(counts.repeat(5, axis=1), rng.integers(320), axis=1) / 5,
        "amplitude range": np.pad(counts, ((30, 100), (0, 0))),
        "64 by 36": rebin(rebin(counts, 64).T, 36).T.round(),
        "floor cut": counts * (rows >= floor),
        "20 times the noise": counts + band * (rows <= floor),
        "floor over a fifth of the pulses": counts + band * (rows < top),
    }


def invariance():
    """How many labels stay as they were, for patterns of discharge that the model was not trained on."""
    files, acoustic = measured("acoustic")
    labels, tested = np.array([f.parent.name for f in files]), np.array([f.name < "block2" for f in files])
    own = fit({str(label): acoustic[~tested & (labels == label)] for label in np.unique(labels)})
    simulated = [simulate_pattern(TYPES[seed % 4], seed) for seed in range(200)]
    rng = np.random.default_rng(0)
    for title, model, patterns in (
        ("shipped, simulated", PdModel.load(), simulated),
        ("library, acoustic", own, acoustic[tested & (labels != NOISE)]),
    ):
        before = np.array([found.label for found in model.diagnose(patterns)])
        variants = [altered(counts, rng) for counts in patterns]
        for change in variants[0]:
            after = np.array([found.label for found in model.diagnose([each[change] for each in variants])])
            swapped = (after != before) & (after != UNKNOWN) & (before != UNKNOWN)
            print(
                title,
                change,
                f"{(after == before).mean():.1%} same",
                f"{swapped.mean():.1%} other type",
                sep=" | ",
            )


def timed(title, *arguments):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "gridsieve", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title}: {time.perf_counter() - start:.2f} s, {cpu:.2f} s of CPU")


def speed():
    """Through the command line, on simulated matrices of 128 by 64."""
    with TemporaryDirectory() as name:
        data, model = Path(name, "data"), Path(name, "model")
        for seed in range(1000):
            kind = TYPES[seed % len(TYPES)]
            (data / kind).mkdir(parents=True, exist_ok=True)
            write_pattern(data / kind / f"{seed}.csv", Pattern(simulate_pattern(kind, seed)))
        timed("diagnose 1 pattern", "diagnose", "pd", data / TYPES[0] / "0.csv")
        timed("diagnose 1,000 patterns", "diagnose", "pd", data, "--json")
        timed("train on 1,000 patterns", "train", "pd", data, "--out", model)
        timed("train L2-VAEs on 1,000 patterns", "train", "pd", data, "--out", model, "--method", L2_VAE)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("library", "default", "invariance", "speed"):
        {"library": library, "default": default, "invariance": invariance, "speed": speed}[part]()
