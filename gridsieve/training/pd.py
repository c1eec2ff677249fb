"""Fits a PD model to a library of labelled patterns."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from gridsieve.errors import InputError
from gridsieve.models.pd.canonical import COLUMNS, Canonical, canonical, in_pulses, noise_floor, rebin
from gridsieve.models.pd.methods import (
    FEATURES,
    L2_VAE,
    NEIGHBOURS,
    UNLOCKED,
    Expert,
    Method,
    Neighbours,
    likeliest,
)
from gridsieve.models.pd.model import LEAST_EVIDENCE, UNKNOWN, PdModel, activity
from gridsieve.models.waveform.arrays import Floats, Ints

FEWEST_PATTERNS = 3  # In a class.

_EXAMPLES, _MOST_VIEWS = 900, 24  # For a class, and of a pattern.
_FOLDS, _TRUSTED_SIZE = 4, 100
_KNOWN_QUANTILE, _MARGIN = 0.95, 1.1
_FAINTEST_AT_MOST = 50.0
_HARMLESS = re.compile(
    r"corona|noise|background|interference|normal|healthy|none|no[ _-]?pd|电晕|噪声|背景|干扰|正常"
)
_DISCHARGE = re.compile(
    r"partic|metal|corona|float|surface|void|internal|cavity|颗粒|微粒|电晕|悬浮|沿面|气隙"
)

Views = list[Canonical]
"""A pattern, and then the same as other measurements of its defect might have come out."""


def fit(
    library: Mapping[str, Sequence[Floats]],
    *,
    methods: Sequence[str] = (NEIGHBOURS,),
    harmless: Collection[str] | None = None,
    simulated: bool = False,
    seed: int = 0,
) -> PdModel:
    """`library` has each class's matrices of counts. Unless `harmless` is given, it goes by the names."""
    _check(library, harmless or ())
    rng = np.random.default_rng(seed)
    views = {label: _class_views(patterns, rng) for label, patterns in library.items()}
    quiet = [label for label in views if np.median([v[0].evidence for v in views[label]]) < LEAST_EVIDENCE]
    faintest = _faintest(patterns for label, patterns in views.items() if label not in quiet)
    locked = _having(views, faintest, locked=True)
    unlocked = _having({label: views[label] for label in quiet}, faintest, locked=False)
    if lost := [label for label in views if label not in locked and label not in unlocked]:
        raise InputError(f"the class {lost[0]!r} needs {FEWEST_PATTERNS} patterns that show clear discharge")
    if not locked:
        raise InputError("no class shows discharge that follows the voltage's phase")

    fitted = {name: _fit_method(name, locked, seed) for name in methods}
    card: dict[str, Any] = {
        "seed": seed,
        "data": {label: len(patterns) for label, patterns in library.items()},
        "used": {label: len(locked.get(label, ())) + len(unlocked.get(label, ())) for label in views},
        "scores": {"cross_validated_percent_right": {name: right for name, (_, right) in fitted.items()}},
    }
    if unlocked:
        fitted[UNLOCKED] = _fit_method(UNLOCKED, unlocked, seed)
    background = [label for label in quiet if not _DISCHARGE.search(label.lower())]
    named = [label for label in library if _is_harmless(label)] if harmless is None else harmless
    chosen = {name: method for name, (method, _) in fitted.items()}
    return PdModel(chosen, sorted({*named, *background}), faintest, simulated, card)


def _is_harmless(label: str) -> bool:
    """Only a name that is wholly such a word: `abnormal` and `corona+void` are not."""
    return bool(_HARMLESS.fullmatch(re.sub(r"^[\d\W_]+|[ _-]?(discharges?|放电)$", "", label.lower())))


def _check(library: Mapping[str, Sequence[Floats]], harmless: Collection[str]) -> None:
    for label, patterns in library.items():
        if label.lower() == UNKNOWN:
            raise InputError(
                f"a class cannot be called {label!r}, which is the answer for no class; rename it"
            )
        if len(patterns) < FEWEST_PATTERNS:
            raise InputError(
                f"the class {label!r} needs {FEWEST_PATTERNS} patterns or more, and has {len(patterns)}"
            )
    if absent := [label for label in harmless if label not in library]:
        raise InputError(f"there is no class {absent[0]!r}; the classes are {', '.join(library)}")


def _class_views(patterns: Sequence[Floats], rng: Generator) -> list[Views]:
    others = min(_MOST_VIEWS, max(2, _EXAMPLES // len(patterns))) - 1
    return [
        [canonical(counts), *(canonical(_varied(counts, rng)) for _ in range(others))] for counts in patterns
    ]


def _varied(counts: Floats, rng: Generator) -> Floats:
    """Other pulses from the same source, often under a higher noise floor or in a coarser matrix."""
    counts = in_pulses(counts)
    counts = rng.poisson(counts * rng.uniform(0.7, 1.5)).astype(float)
    if rng.random() < 0.5:
        floor = noise_floor(rebin(counts.T, COLUMNS).T)
        reached = counts[floor:].sum(axis=1).cumsum()
        counts[: floor + np.searchsorted(reached, reached[-1:].sum() * rng.uniform(0, 0.3))] = counts.max()
    if rng.random() < 0.3:
        counts = rebin(counts, min(len(counts), int(rng.integers(40, 100))))
        counts = rebin(counts.T, min(counts.shape[1], int(rng.integers(30, 64)))).T.round()
    return counts


def _faintest(classes: Iterable[list[Views]]) -> float:
    """Half the evidence of the weakest discharges in the library."""
    weakest = [float(np.quantile([views[0].evidence for views in patterns], 0.1)) for patterns in classes]
    return max(LEAST_EVIDENCE, min(_FAINTEST_AT_MOST, min(weakest, default=0) / 2))


def _having(classes: dict[str, list[Views]], faintest: float, *, locked: bool) -> dict[str, list[Views]]:
    """The classes with enough patterns that are locked to the phase, or that are not, and those patterns."""

    def fits(form: Canonical) -> bool:
        return (activity(form, faintest) == "locked") == locked

    kept = {
        label: [list(filter(fits, views)) for views in patterns if fits(views[0])]
        for label, patterns in classes.items()
    }
    return {label: patterns for label, patterns in kept.items() if len(patterns) >= FEWEST_PATTERNS}


def _fit_method(name: str, classes: dict[str, list[Views]], seed: int) -> tuple[Method, float]:
    """The method, with a limit from patterns held out in runs, and the percentage of those it got right."""
    features = [[FEATURES[name](views) for views in patterns] for patterns in classes.values()]
    folds = [np.arange(len(patterns)) * _FOLDS // len(patterns) for patterns in features]
    sets = [
        np.concatenate([rows for rows, own in zip(patterns, places, strict=True) if own != fold])
        for fold in range(_FOLDS + 1)  # The last holds nothing out.
        for patterns, places in zip(features, folds, strict=True)
    ]
    experts = _experts(name, sets, seed)
    originals = np.array([rows[0] for patterns in features for rows in patterns])
    truth = np.repeat(np.arange(len(features)), [len(patterns) for patterns in features])
    everyone = np.arange(len(truth))
    errors = np.array([expert.errors(originals) for expert in experts]).reshape(_FOLDS + 1, len(classes), -1)
    held_out = errors[np.concatenate(folds), :, everyone]
    limits = _limits(held_out.min(axis=1), truth)
    largest = float((errors[-1] / limits[:, None])[truth, everyone].max()) if name == L2_VAE else 1.0
    final = dict(zip(classes, experts[-len(classes) :], strict=True))
    right = (likeliest(held_out, final.values(), limits) == truth) & (held_out <= limits).any(axis=1)
    return Method(name, final, limits, largest), round(100 * float(right.mean()), 1)


def _limits(errors: Floats, truth: Ints) -> Floats:
    """A high quantile of the held-out errors: a large class's own, and nearer that of all for a small one."""
    sizes = np.bincount(truth)
    own = np.array([np.quantile(errors[truth == place], _KNOWN_QUANTILE) for place in range(len(sizes))])
    trust = sizes / (sizes + _TRUSTED_SIZE)
    blend = trust * own + (1 - trust) * np.quantile(errors, _KNOWN_QUANTILE)
    limits: Floats = np.maximum(_MARGIN * blend, 1e-3)
    return limits


def _experts(name: str, sets: list[Floats], seed: int) -> Sequence[Expert]:
    if name != L2_VAE:
        return [Neighbours.fit(rows) for rows in sets]
    from gridsieve.training.pd_vae import train_autoencoders

    return train_autoencoders(sets, seed)
