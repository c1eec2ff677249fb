import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gridsieve.errors import InputError
from gridsieve.formats.pd import find_pattern_files, load_pattern
from gridsieve.models.pd.canonical import canonical, noise_floor, rebin
from gridsieve.models.pd.methods import otsu
from gridsieve.models.pd.model import UNKNOWN, PdModel
from gridsieve.models.pd.statistics import statistics
from gridsieve.simulation.discharges import NOISE, TYPES, simulate_pattern, simulate_pulses

MODEL = PdModel.load()
KINDS = [kind for kind in TYPES for _ in range(15)]
PATTERNS = [simulate_pattern(kind, seed) for seed, kind in enumerate(KINDS)]
patterns = st.sampled_from(PATTERNS)


def labels(matrices, method=None):
    return np.array([found.label for found in MODEL.diagnose(matrices, method)])


@pytest.mark.parametrize("method", ["neighbours", "l2-vae"])
def test_the_shipped_model_names_simulated_types_and_says_what_it_was_trained_on(method):
    assert (labels(PATTERNS, method) == KINDS).mean() >= 0.9
    for found in MODEL.diagnose(PATTERNS[::7], method):
        assert "simulated" in found.summary
        assert found.dangerous == (found.label != "corona")
        assert (found.score > 1) == (found.label == UNKNOWN)
        assert (np.shape(found.pattern), np.max(found.pattern)) == ((32, 64), 255)


@given(patterns, st.integers(0, 63), st.floats(1e-6, 1e6), st.integers(0, 200))
def test_phase_zero_the_unit_of_counts_and_spare_range_change_nothing(counts, turn, unit, spare):
    other = np.pad(np.roll(counts, turn, axis=1) * unit, ((0, spare), (0, 0)))
    before, after = MODEL.diagnose([counts, other])
    assert after.label == before.label
    assert after.score == pytest.approx(before.score, abs=0.002)


def with_noise(counts, rng):
    band = rng.poisson(rng.uniform(1, 300), counts.shape)
    return counts + band * (np.arange(len(counts))[:, None] < max(noise_floor(counts), 2))


CHANGES = {
    "a phase zero between columns": lambda counts, rng: np.roll(counts.repeat(5, 1), rng.integers(320), 1),
    "a smaller matrix": lambda counts, rng: rebin(rebin(counts, rng.integers(50, 99)).T, 36).T.round(),
    "a larger matrix": lambda counts, rng: np.kron(counts, np.ones((2, 3))),
    "more noise": with_noise,
    "the floor cut": lambda counts, rng: counts * (np.arange(len(counts))[:, None] >= noise_floor(counts)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_instrument_gets_the_same_type(change):
    rng = np.random.default_rng(0)
    before, after = labels(PATTERNS), labels([CHANGES[change](counts, rng) for counts in PATTERNS])
    assert (after == before).mean() >= 0.95
    assert ((after == before) | (after == UNKNOWN) | (before == UNKNOWN)).all()


@given(st.integers(0, 10_000), st.sampled_from(list(CHANGES)))
def test_noise_alone_is_no_discharge(seed, change):
    noise = simulate_pattern(NOISE, seed)
    for found in MODEL.diagnose([noise, CHANGES[change](noise, np.random.default_rng(seed))]):
        assert (found.label, found.dangerous) == (UNKNOWN, False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "counts", [np.zeros((64, 64)), np.ones((8, 12)), np.eye(1, 4096, 99).reshape(64, 64)]
)
def test_an_empty_or_even_pattern_is_no_discharge(counts):
    [found] = MODEL.diagnose([counts])
    assert (found.label, found.dangerous) == (UNKNOWN, False)
    assert found.summary.startswith("No discharge")


def test_discharge_like_no_class_is_unknown_and_dangerous():
    three_phases = sum(np.roll(PATTERNS[0], turn, axis=1) for turn in (0, 21, 43))
    [found] = MODEL.diagnose([three_phases])
    assert (found.label, found.dangerous, found.score > 1) == (UNKNOWN, True, True)


def test_a_verdict_does_not_depend_on_its_batch():
    assert MODEL.diagnose(PATTERNS[::6]) == [MODEL.diagnose([counts])[0] for counts in PATTERNS[::6]]
    assert MODEL.diagnose([]) == []


def test_the_moments_are_of_the_axis_and_an_empty_half_cycle_gives_zeros():
    shape = np.zeros((32, 64))
    shape[5, 32:] = weights = np.arange(32) ** 2
    features = statistics(shape[None] / shape.sum())[0]
    axis = np.repeat((np.arange(32) + 0.5) / 32, weights)
    expected = [0, stats.skew(axis), 0, stats.kurtosis(axis), 0, 1, 0, axis.mean(), 1, 0, 0]
    assert len(features) == 44
    assert features[22:33] == pytest.approx(expected, abs=0.02)


@given(st.lists(st.integers(0, 99), min_size=2, max_size=30, unique=True))
def test_otsu_leaves_the_least_variance_within_the_two_sides(values):
    values = np.array(values, float)

    def within(cut):
        return sum(side.var() * len(side) for side in (values[values <= cut], values[values > cut]))

    assert within(otsu(values)) == pytest.approx(min(map(within, np.sort(values)[:-1])))


def test_the_batch_rule_splits_only_above_every_training_error():
    method = MODEL.method("l2-vae")
    known = np.linspace(0.2, 0.9, 20) * method.largest_training_score
    assert method.batch_limit(known) == np.inf
    assert known.max() < method.batch_limit(np.append(known, known + 50)) < 50


def test_a_saved_model_answers_the_same_and_leaves_its_neighbours_alone(tmp_path):
    (tmp_path / "card.json").write_text("the cleaner's")
    MODEL.save(tmp_path)
    assert PdModel.load(tmp_path).diagnose(PATTERNS[::9]) == MODEL.diagnose(PATTERNS[::9])
    assert (tmp_path / "card.json").read_text() == "the cleaner's"
    (tmp_path / "pd-card.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format 2"):
        PdModel.load(tmp_path)
    with pytest.raises(InputError, match="does not hold a PD model"):
        PdModel.load(tmp_path / "absent")


@given(st.integers(0, 999))
def test_simulated_defects_fire_where_physics_puts_them(seed):
    rng = np.random.default_rng(seed)
    corona, floating, internal, surface = (simulate_pulses(kind, rng) for kind in TYPES)
    assert abs(np.median(corona[0]) - 0.75) < 0.1
    assert floating[1].std() < 0.15 * floating[1].mean()
    assert np.mean(np.sin(4 * np.pi * internal[0])) > 0  # Ahead of the voltage's peaks.
    assert surface[1][surface[0] < 0.5].mean() > surface[1][surface[0] >= 0.5].mean()


def test_a_seed_gives_one_pattern():
    assert (simulate_pattern("internal", 5) == simulate_pattern("internal", 5)).all()
    assert (
        canonical(simulate_pattern("internal", 5)).evidence
        != canonical(simulate_pattern("internal", 6)).evidence
    )


@pytest.mark.parametrize("folder", ["acoustic", "corona-matrices"])
def test_the_shipped_model_seldom_names_a_wrong_type_on_measured_patterns(public_data, folder):
    files = find_pattern_files([public_data / "pd" / folder])
    truths = np.array([file.parent.name.removesuffix("-matrices") for file in files])
    given_labels = labels([load_pattern(file).counts for file in files])
    assert ((given_labels != truths) & (given_labels != UNKNOWN)).mean() < 0.1
