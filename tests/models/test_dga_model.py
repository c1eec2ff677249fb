import json

import numpy as np
import pytest

from gridsieve.errors import InputError
from gridsieve.gases import CLASSES, FAULT_GASES, GasSample
from gridsieve.models.dga.methods import METHODS
from gridsieve.models.dga.model import DgaModel

MODEL = DgaModel.load()


def samples(*rows, **fields):
    return [GasSample(ppm=dict(zip(FAULT_GASES, map(float, row), strict=True)), **fields) for row in rows]


@pytest.mark.parametrize(
    ("gases", "label"),  # H2, CH4, C2H6, C2H4, C2H2
    [
        ((12, 5, 3, 2, 0), "Normal"),
        ((0.3, 0.1, 0, 0.1, 0.4), "Normal"),
        ((50, 25, 12, 8, 0), "Normal"),
        ((4000, 200, 30, 2, 0), "PD"),
        ((900, 150, 15, 120, 900), "D1"),
        ((900, 300, 40, 500, 600), "D2"),
        ((31, 192, 130, 31, 0), "T1"),
        ((100, 600, 200, 400, 0), "T2"),
        ((300, 900, 250, 2500, 20), "T3"),
        ((100, 400, 50, 300, 80), "D2+T"),
    ],
)
def test_a_textbook_sample_gets_its_class(gases, label):
    (found,) = MODEL.diagnose(samples(gases))
    assert (found.label, found.dangerous) == (label, label != "Normal")
    assert tuple(found.methods) == METHODS


@pytest.mark.parametrize("method", METHODS)
def test_whatever_the_method_much_gas_is_never_normal_and_little_always_is(method):
    random = np.random.default_rng(0)
    much = random.lognormal(2, 2, (300, 5)).clip(max=9e4) * (random.random((300, 5)) < 0.8)
    much[np.arange(300), np.arange(300) % 5] += np.tile([201, 151, 176, 101, 8], 60)
    little = random.random((100, 5)) * [40, 20, 15, 50, 2]
    for found in MODEL.diagnose(samples(*much), method):
        assert found.label != "Normal" and found.dangerous and 0 <= found.confidence < 1
        assert found.runner_up in (None, *CLASSES) and found.runner_up != found.label
    assert {(one.label, one.dangerous) for one in MODEL.diagnose(samples(*little), method)} == {
        ("Normal", False)
    }


@pytest.mark.parametrize("method", ["default", "mmp-svm", "duval"])
@pytest.mark.parametrize("gases", [(0, 0, 0, 0, 0), (0, 0, 0, 0, 5e4), (0, 0, 9e3, 0, 0), (9e5, 1, 1, 1, 1)])
def test_a_sample_unlike_any_known_is_never_confident(gases, method):
    (found,) = MODEL.diagnose(samples(gases), method)
    assert found.confidence < 0.5
    assert "unlike any" in found.summary or "check the sample" in found.summary


def test_a_rise_makes_a_borderline_sample_dangerous():
    before, after = samples((20, 9, 5, 5, 0), time_us=0) + samples((60, 30, 9, 30, 4), time_us=15 * 10**12)
    assert not MODEL.diagnose([after])[0].rates_ppm_per_year
    later, earlier = MODEL.diagnose([after, before])
    assert (earlier.label, earlier.status, later.status, later.dangerous) == ("Normal", 1, 3, True)
    assert later.label != "Normal" and "rising" in later.summary
    assert later.rates_ppm_per_year["H2"] == pytest.approx(84.15, abs=0.01)


def test_a_verdict_does_not_depend_on_its_batch():
    batch = samples(*np.random.default_rng(1).lognormal(3.5, 1.5, (600, 5)))
    assert MODEL.diagnose(batch)[::30] == [MODEL.diagnose([one])[0] for one in batch[::30]]


def test_an_impossible_gas_is_refused_by_name():
    with pytest.raises(InputError, match="sample 2: C2H6 is negative"):
        MODEL.diagnose(samples((1, 1, 1, 1, 1), (1, 1, -1, 1, 1)))


def test_a_saved_model_loads_the_same_and_leaves_its_neighbours(tmp_path):
    (tmp_path / "card.json").write_text("the cleaner's")
    MODEL.save(tmp_path)
    batch = samples(*np.random.default_rng(1).lognormal(4, 2, (50, 5)))
    assert DgaModel.load(tmp_path).diagnose(batch) == MODEL.diagnose(batch)
    assert (tmp_path / "card.json").read_text() == "the cleaner's"

    (tmp_path / "dga.npz").write_bytes((tmp_path / "dga.npz").read_bytes()[:999])
    with pytest.raises(InputError, match="does not hold a DGA model"):
        DgaModel.load(tmp_path)
    (tmp_path / "dga-card.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format 2"):
        DgaModel.load(tmp_path)
