import numpy as np
import pytest

from gridsieve.gases import FAULT_GASES, GasSample
from gridsieve.models.dga import duval, ratios, zones
from gridsieve.models.dga.arrays import percentages
from gridsieve.models.dga.model import ppm_of
from gridsieve.models.dga.rules import RULES
from gridsieve.models.dga.status import status_of
from gridsieve.models.dga.trends import trends_of

DAY_US = 86_400_000_000
RANDOM = np.random.default_rng(0).lognormal(4, 2, (5_000, 5))


@pytest.mark.parametrize(
    ("rule", "gases", "answer"),  # H2, CH4, C2H6, C2H4, C2H2
    [
        ("duval-triangle-1", (0, 98, 0, 1, 1), "PD"),
        ("duval-triangle-1", (0, 80, 0, 20, 0), "T2"),
        ("duval-triangle-1", (0, 0.5, 0, 0.5, 0), "T3"),
        ("duval-triangle-1", (0, 76, 0, 20, 4), "DT"),
        ("duval-triangle-1", (0, 65, 0, 22, 13), "D1"),
        ("duval-triangle-1", (0, 64, 0, 23, 13), "D2"),
        ("duval-triangle-1", (0, 32, 0, 40, 28), "DT"),
        ("duval-triangle-1", (0, 31, 0, 40, 29), "D2"),
        ("duval-triangle-1", (900, 0, 9, 0, 0), None),
        ("duval-triangle-4", (90, 10, 0, 0, 0), "PD"),
        ("duval-triangle-4", (8, 62, 30, 0, 0), "O"),
        ("duval-triangle-4", (20, 30, 50, 0, 0), None),
        ("duval-triangle-4", (14, 60, 26, 0, 0), "C"),
        ("duval-triangle-4", (60, 20, 20, 0, 0), "S"),
        ("duval-triangle-4", (60, 20, 20, 90, 0), None),
        ("duval-triangle-5", (0, 65, 5, 30, 0), "T2"),
        ("duval-triangle-5", (0, 35, 13, 52, 0), "T3"),
        ("duval-triangle-5", (0, 40, 20, 40, 0), "C"),
        ("duval-triangle-5", (0, 40, 40, 20, 0), None),
        ("duval-triangle-5", (0, 20, 72, 8, 0), "O"),
        ("duval-pentagon-1", (31, 192, 130, 31, 0), "T1"),
        ("duval-pentagon-2", (31, 192, 130, 31, 0), "O"),
        ("duval-pentagon-1", (1000, 20, 20, 0, 0), "PD"),
        ("duval-pentagon-1", (0, 0, 0, 0, 50), "D1"),
        ("duval-pentagon-2", (5, 30, 5, 100, 1), "T3-H"),
        ("iec-60599", (100, 5, 10, 1, 0), "PD"),
        ("iec-60599", (100, 30, 5, 40, 60), "D1/D2"),
        ("iec-60599", (100, 30, 5, 10, 60), "D1"),
        ("iec-60599", (100, 80, 5, 40, 40), "D2"),
        ("iec-60599", (10, 80, 10, 50, 5), "T3"),
        ("iec-60599", (100, 50, 50, 10, 0), None),
        ("rogers", (100, 50, 50, 10, 0), "Normal"),
        ("rogers", (100, 50, 20, 40, 0), "T1"),
        ("rogers", (10, 50, 20, 40, 0), "T2"),
        ("rogers", (100, 50, 10, 40, 40), "D2"),
        ("doernenburg", (100, 500, 100, 300, 2), "T"),
        ("doernenburg", (900, 300, 70, 300, 400), "D"),
        ("doernenburg", (9000, 300, 70, 1, 2), "PD"),
        ("doernenburg", (10, 50, 10, 30, 0.2), None),
        ("dlt-722", (100, 5, 10, 1, 0), "PD"),
        ("dlt-722", (100, 5, 10, 20, 0), None),
        ("dlt-722", (10, 50, 10, 30, 0), "T3"),
        ("dlt-722", (10, 50, 10, 3, 0.3), "D2+T"),
        ("dlt-722", (10, 50, 10, 10, 30), "D1+T"),
        ("dlt-722", (90, 50, 10, 10, 30), "D1"),
    ],
)
def test_each_rule_follows_its_table(rule, gases, answer):
    assert RULES[rule](np.array([gases], float))[0] == answer


def test_the_pentagon_gives_the_published_centroid():
    assert duval.pentagon_point(np.array([[31.0, 192, 130, 31, 0]])).round(1).tolist() == [[-17.3, -9.1]]


def test_the_drawn_triangle_is_the_rule():
    points = np.array([zones.triangle_xy(*row) for row in percentages(RANDOM, [1, 3, 4])])
    answers = duval.triangle_1(RANDOM)
    for zone, corners in zones.TRIANGLE_1.items():
        drawn = duval.inside(points, [zones.triangle_xy(*corner) for corner in corners])
        assert drawn.any() and (drawn == (answers == zone)).all()


@pytest.mark.parametrize("rule", [duval.pentagon_1, duval.pentagon_2])
def test_any_gas_at_all_lies_in_a_zone_of_the_pentagon(rule):
    some_absent = RANDOM * (np.random.default_rng(1).random(RANDOM.shape) < 0.5)
    assert None not in rule(some_absent[some_absent.any(axis=1)]).tolist()


@pytest.mark.parametrize("rule", [rule for rule in RULES.values() if rule is not ratios.doernenburg])
def test_a_rule_reads_only_proportions(rule):
    assert (rule(RANDOM) == rule(RANDOM * 7)).all()


def sample(day=None, asset="A", age=None, **ppm):
    time_us = None if day is None else day * DAY_US
    return GasSample(ppm=dict.fromkeys(FAULT_GASES, 0.0) | ppm, asset=asset, time_us=time_us, age_years=age)


def status(*samples):
    ppm = ppm_of(samples)
    return status_of(ppm, np.array([one.age_years for one in samples], float), trends_of(samples, ppm))


def test_the_status_goes_by_level_design_and_age():
    sealed = {"O2": 1_000, "N2": 50_000}
    samples = [sample(H2=40), sample(H2=41), sample(H2=91), sample(CO=601), sample(H2=79, **sealed)]
    samples += [sample(C2H6=80, age=5, **sealed), sample(C2H6=80, age=40, **sealed)]
    assert status(*samples).number.tolist() == [1, 2, 3, 3, 1, 3, 1]


def test_a_steady_rise_at_usual_levels_is_status_3():
    found = status(*(sample(day, CH4=day / 30) for day in (0, 90, 180)))
    assert found.number.tolist() == [1, 1, 3]
    assert found.rates[2, 1] == pytest.approx(365.25 / 30, abs=0.01)


def test_two_samples_that_differ_by_noise_are_no_trend_but_any_acetylene_is():
    assert status(sample(0, CH4=5), sample(150, CH4=9)).number.tolist() == [1, 1]
    assert status(sample(0), sample(10, C2H2=0.3)).number.tolist() == [1, 2]


def test_rates_match_least_squares_on_the_past_of_the_same_asset_in_any_row_order():
    random = np.random.default_rng(2)
    days, assets, levels = random.permutation(3_000)[:200], random.choice(["A", "B"], 200), random.random(200)
    found = status(*(sample(int(d), str(a), H2=99 * h) for d, a, h in zip(days, assets, levels, strict=True)))
    checked = 0
    for row in range(200):
        window = (assets == assets[row]) & (days <= days[row]) & (days >= days[row] - 289)
        if days[row] - days[window].min() >= 118:
            slope = np.polyfit(days[window] / 365.25, 99 * levels[window], 1)[0]
            assert found.rates[row, 0] == pytest.approx(slope, abs=0.01)
            checked += 1
    assert checked > 150
