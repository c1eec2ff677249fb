from dataclasses import replace

import numpy as np
import pytest

from gridsieve.simulation.indicator import draw_indicator
from gridsieve.simulation.network import PHASE_PEAK_V
from gridsieve.simulation.plan import DayPlan
from gridsieve.simulation.solver import STEPS_PER_CYCLE

MIDNIGHT_US = DayPlan().midnight_us


@pytest.fixture
def indicator():
    drawn = draw_indicator(np.random.default_rng(0), 50.0, MIDNIGHT_US)
    return replace(drawn, mixing=np.eye(6), measured=np.full(6, True), trigger_share=0.2, trigger_a=20)


@pytest.fixture
def readings():
    angles = 2 * np.pi * (np.arange(21 * STEPS_PER_CYCLE) / STEPS_PER_CYCLE - np.arange(6)[:, None] / 3)
    return np.repeat([PHASE_PEAK_V, 100], 3)[:, None] * np.cos(angles)


def test_the_sensors_add_no_transient_to_a_steady_signal(indicator, readings):
    sensed = indicator.sense(readings)
    np.testing.assert_allclose(sensed[:, :STEPS_PER_CYCLE], sensed[:, -STEPS_PER_CYCLE:], atol=0.01)
    assert sensed.max(axis=1) == pytest.approx(readings.max(axis=1), rel=0.01)


def test_a_steep_spike_leaves_an_offset_that_decays(indicator, readings):
    readings[3, 1280:1300] += np.linspace(1000, 0, 20)
    lossy = replace(indicator, slew_a=100, slew_loss=0.1, coupling_cycles=(5, 5))
    offsets_a = lossy.sense(readings)[3].reshape(-1, STEPS_PER_CYCLE).mean(axis=1)
    assert offsets_a[6] < -50
    assert offsets_a[11] / offsets_a[6] == pytest.approx(np.exp(-1), rel=0.02)


def test_it_triggers_only_on_a_large_change_in_what_it_measures(indicator, readings):
    readings[3:, 6 * STEPS_PER_CYCLE :] *= 1.2
    assert indicator.trigger_cycle(readings) is None
    readings[3:, 6 * STEPS_PER_CYCLE :] *= 2
    assert indicator.trigger_cycle(readings) == pytest.approx(6, abs=0.02)
    assert replace(indicator, measured=np.arange(6) < 3).trigger_cycle(readings) is None


def test_it_records_at_its_own_rate_and_clips_large_currents(indicator, readings):
    readings[3:] *= 50
    device = replace(indicator, rate_hz=4000.0, cycles=12, full_scale_a=1150.0)
    samples = device.record(device.sense(readings), 1.3, 50.0, np.random.default_rng(0)).samples
    assert samples.shape == (6, 960)
    assert samples[3:].max() == 1150


def test_most_clocks_are_close_some_are_seconds_out_and_a_few_were_never_set():
    rng = np.random.default_rng(0)
    errors_s = np.abs([draw_indicator(rng, 50.0, MIDNIGHT_US).clock_error_us for _ in range(3000)]) / 1e6
    assert np.mean(errors_s < 0.2) == pytest.approx(0.88, abs=0.03)
    assert 3 <= np.count_nonzero(errors_s > 3.5) == np.count_nonzero(errors_s > 1e9) <= 20
