import numpy as np
import pytest

from gridsieve.simulation.junk import JUNK_KINDS, spoil
from gridsieve.waveform import Waveform

FAILURES = [kind for kind in JUNK_KINDS if kind != "false_trigger"]


def healthy(count=1311, scale=1.0):
    angles = 2 * np.pi * (np.arange(count) / 81.92 - np.arange(6)[:, None] / 3)
    return Waveform((scale * np.cos(angles)).astype(np.float32), 4096.0, 50.0)


def spoilt(waveform, kind, seed, at_cycle=None):
    return spoil(waveform, kind, np.random.default_rng(seed), at_cycle).samples


@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_shows_and_leaves_its_input_alone(kind):
    waveform = healthy()
    for seed in range(10):
        assert not np.allclose(spoilt(waveform, kind, seed), waveform.samples, atol=0.03)
    assert np.array_equal(waveform.samples, healthy().samples)


@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_scales_with_the_channel(kind):
    large = spoilt(healthy(scale=1024), kind, 1)
    np.testing.assert_allclose(large / 1024, spoilt(healthy(), kind, 1), atol=1e-3)


def test_nothing_changes_before_the_stated_cycle():
    for kind in set(FAILURES) - {"dead_channel"}:  # which may have been dead all along
        assert np.array_equal(spoilt(healthy(), kind, 2, at_cycle=6)[:, :491], healthy().samples[:, :491])


@pytest.mark.parametrize("count", [0, 1, 7, 1311])
def test_unmeasured_channels_stay_missing_at_any_length(count):
    waveform = healthy(count)
    waveform.samples[:3] = np.nan
    for seed, kind in enumerate(JUNK_KINDS):
        samples = spoilt(waveform, kind, seed)
        assert (samples.shape, samples.dtype) == ((6, count), np.float32)
        assert np.isnan(samples[:3]).all()
        assert kind == "missing_samples" or np.isfinite(samples[3:]).all()


def test_a_phase_reset_takes_that_phases_voltage_and_current_together():
    changed = np.flatnonzero((spoilt(healthy(), "phase_reset", 0) != healthy().samples).any(axis=1))
    assert changed.tolist() in ([0, 3], [1, 4], [2, 5])


def test_a_false_trigger_holds_nothing():
    assert np.array_equal(spoilt(healthy(), "false_trigger", 0), healthy().samples)


def test_an_unknown_kind_is_named():
    with pytest.raises(ValueError, match="gremlins"):
        spoilt(healthy(), "gremlins", 0)
