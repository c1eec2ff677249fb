from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridsieve.errors import InputError
from gridsieve.models.waveform import physics
from gridsieve.models.waveform.changes import find_changes
from gridsieve.models.waveform.faults import KINDS, PERSISTENCES
from gridsieve.models.waveform.frames import CYCLE, frames_of, resample
from gridsieve.models.waveform.judge import judge
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.simulation.junk import JUNK_KINDS, spoil
from gridsieve.waveform import Waveform
from tests.scenes import MODEL, Scene

ALARMING = ("transient", "doubt", "fault", "proven")


def finding(waveform):
    return judge(MODEL, [[waveform]])[0]


@given(
    phase=st.integers(0, 2),
    rate_hz=st.sampled_from([1200, 4096, 6400, 12800, 30707]),
    frequency_hz=st.sampled_from([50, 60]),
    off_hz=st.floats(-0.4, 0.4),
    gains=st.lists(st.floats(0.6, 1.8), min_size=3, max_size=3),
    unit=st.sampled_from([1e-6, 1.0, 1e12]),
)
def test_an_earth_fault_is_named_whatever_the_rate_gain_and_unit(
    phase, rate_hz, frequency_hz, off_hz, gains, unit
):
    waveform = Scene(0, rate_hz, frequency_hz, off_hz=off_hz).earth(phase, beyond=True).waveform()
    scale = unit * np.array([*gains, 1, 1, 1], np.float32)[:, None]
    found = finding(replace(waveform, samples=waveform.samples * scale))
    assert found.standing == "proven"
    assert (KINDS[found.description.kind], found.description.phases) == ("phase_to_ground", 1 << phase)
    assert found.description.onset_s == pytest.approx((4 + phase / 3) / (frequency_hz + off_hz), abs=0.002)


@pytest.mark.parametrize(("first", "phases"), [(0, 0b011), (1, 0b110), (2, 0b101)])
@pytest.mark.parametrize("beyond", [True, False])
def test_a_short_circuit_is_named_with_its_phases_and_side(first, phases, beyond):
    seen = finding(Scene().short(first, beyond).waveform()).description
    assert (KINDS[seen.kind], seen.phases, seen.direction) == ("phase_to_phase", phases, 1 if beyond else -1)


@pytest.mark.parametrize(
    ("cycles", "persistence"), [(0.5, "sub_cycle"), (3, "multi_cycle"), (99, "permanent")]
)
def test_persistence_follows_how_long_the_fault_lasts(cycles, persistence):
    seen = finding(Scene().earth(beyond=True, cycles=cycles).waveform()).description
    assert PERSISTENCES[seen.persistence] == persistence


def test_a_device_mounted_backwards_points_the_same_way():
    scene = Scene().earth(beyond=True)
    forwards = finding(scene.waveform()).description.direction
    scene.amps = -scene.amps
    assert finding(scene.waveform()).description.direction == forwards == 1


@pytest.mark.parametrize("absent", [slice(0, 3), slice(3, 6)])
@pytest.mark.parametrize("scene", [Scene().earth(beyond=True), Scene().short(beyond=True)])
def test_a_fault_is_kept_with_only_voltages_or_only_currents(scene, absent):
    waveform = scene.waveform()
    waveform.samples[absent] = np.nan
    assert finding(waveform).standing in ALARMING


def test_a_fault_with_no_healthy_cycle_is_kept():
    found = finding(Scene().earth(1, start=-1).waveform())
    assert (found.standing, found.description.underway, found.description.phases) == ("proven", True, 0b010)


def test_a_fault_late_in_a_long_recording_is_found_past_a_glitch():
    waveform = Scene(cycles=200).earth(start=150).waveform()
    waveform.samples[0, 2000] += 50_000
    assert finding(waveform).description.onset_s == pytest.approx(150 / 50.05, abs=0.002)


def test_the_faulted_circuit_speaks_for_a_recording_of_several():
    assert judge(MODEL, [[Scene().waveform(), Scene().earth().waveform()]])[0].standing == "proven"


def test_a_failing_sensor_is_named():
    scene = Scene()
    scene.amps[1, 600:] *= 0.3
    found = finding(scene.waveform())
    assert (found.standing, "only Ib changes" in found.reason) == ("junk", True)


@given(
    phase=st.integers(0, 2),
    size=st.floats(0.2, 8),
    lag=st.sampled_from([0, 0.7, 1.0]),
    off_hz=st.floats(-0.4, 0.4),
    backwards=st.booleans(),
    voltages=st.booleans(),
)
def test_an_earth_fault_that_moves_one_current_and_no_voltage_raises_an_alarm(
    phase, size, lag, off_hz, backwards, voltages
):
    waveform = Scene(off_hz=off_hz).leak(phase, size, lag).waveform()
    waveform.samples[3:] *= -1 if backwards else 1
    waveform.samples[:3] *= 1 if voltages else np.nan
    found = finding(waveform)
    assert found.standing in ALARMING
    seen = found.description
    assert (KINDS[seen.kind], seen.phases, seen.direction) == ("phase_to_ground", 1 << phase, 1)
    assert PERSISTENCES[seen.persistence] == "permanent"


@pytest.mark.parametrize("cycles", [0.5, 99])
def test_only_the_voltages_slight_answer_tells_a_fault_in_phase_with_the_load_from_a_wrong_gain(cycles):
    assert finding(Scene().leak(lag=0.3, answer=0.015, cycles=cycles).waveform()).standing in ALARMING
    assert finding(Scene().leak(lag=0.3, cycles=cycles).waveform()).standing == "suspect"


@pytest.mark.parametrize("phase", range(3))
def test_a_bolted_fault_on_a_solidly_earthed_network_is_an_earth_fault(phase):
    scene = Scene().leak(phase, size=15, lag=1.2)
    scene.volts += (
        np.roll([[-0.6], [-0.2], [-0.2]], phase) * np.cos(scene.turn[phase]) * (scene.cycles > 4 + phase / 3)
    )
    seen = finding(scene.waveform()).description
    assert (KINDS[seen.kind], seen.phases) == ("phase_to_ground", 1 << phase)


@pytest.mark.parametrize("until", [620, None])
def test_physics_takes_two_currents_that_change_places_for_no_fault(until):
    scene = Scene()
    scene.amps[[0, 1], 540:until] = scene.amps[[1, 0], 540:until]
    [frames] = frames_of([scene.waveform()])
    evidence = physics.weigh(find_changes(frames))
    assert evidence.sign[0] not in physics.PROVES_GRID and not evidence.faint_short[0]


def test_missing_samples_are_gaps_and_not_events():
    waveform = Scene().waveform()
    waveform.samples[:, 500:540] = np.nan
    assert finding(waveform).reason == "false trigger: no channel changes"


@pytest.mark.parametrize("kind", JUNK_KINDS)
def test_each_kind_of_junk_is_dropped_but_hides_no_fault(kind):
    rng = np.random.default_rng(5)
    junk = judge(MODEL, [[spoil(Scene(seed).waveform(), kind, rng)] for seed in range(20)])
    flawed = judge(MODEL, [[spoil(Scene(seed).earth().waveform(), kind, rng, 7)] for seed in range(20)])
    assert sum(one.standing in ALARMING for one in junk) <= 1
    assert all(one.standing in ALARMING for one in flawed)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf, 3e38])
def test_a_recording_of_one_value_raises_no_alarm(value):
    assert finding(Waveform(np.full((6, 1536), value, np.float32), 6400, 50)).standing == "junk"


@given(per_cycle=st.floats(20, 700))
def test_resampling_keeps_a_sine_wave(per_cycle):
    samples = np.sin(2 * np.pi * np.arange(int(5 * per_cycle)) / per_cycle).astype(np.float32)
    even = resample(samples[None], per_cycle)[0]
    at = (np.arange(len(even)) + 0.5) / CYCLE - 0.5 / per_cycle
    assert even[4:-4] == pytest.approx(np.sin(2 * np.pi * at)[4:-4], abs=0.015)


def test_a_saved_model_loads_and_a_newer_format_is_refused(tmp_path):
    MODEL.save(tmp_path)
    waveforms = [[Scene().earth().waveform()], [Scene().waveform()]]
    assert judge(CleanerModel.load(tmp_path), waveforms) == judge(MODEL, waveforms)
    (tmp_path / "card.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format 99"):
        CleanerModel.load(tmp_path)
    with pytest.raises(InputError, match="does not hold a cleaner model"):
        CleanerModel.load(tmp_path / "nowhere")


def far_three_phase_fault(scene):
    on = (scene.cycles > 4) & (scene.cycles < 9)
    scene.volts[:, on] *= 0.95
    scene.amps[:, on] = 6 * np.cos(scene.turn - 1.2)[:, on]


def open_conductor(scene):
    on = scene.cycles > 4
    scene.amps[:, on] = (np.array([[0], [0.5], [-0.5]]) * (scene.amps[1] - scene.amps[2]))[:, on]


def open_conductor_on_a_branch(scene):
    scene.broken(0.5)


def tree_across_two_phases(scene):
    scene.amps += np.array([[0.4], [-0.4], [0]]) * (scene.volts[0] - scene.volts[1]) * (scene.cycles > 4)


def brief_touch_between_two_phases(scene):
    drawn = 0.3 * (np.cos(scene.turn[0] - 1) - np.cos(scene.turn[1] - 1))
    scene.amps += np.array([[1], [-1], [0]]) * drawn * ((scene.cycles > 4.3) & (scene.cycles < 4.8))


def three_phase_fault_on_a_light_load(scene):
    on = scene.cycles > 4
    scene.volts[:, on] *= 0.92
    scene.amps[:, on] += 12 * np.cos(scene.turn - 1.2)[:, on]


def half_cycle_of_cable_arc_on_a_solidly_earthed_network(scene):
    on = (scene.cycles > 4) & (scene.cycles < 4.5)
    scene.volts[0] *= 1 - 0.4 * on
    scene.amps[0] += 8 * np.sin(scene.turn[0]) * on


def closing_onto_a_fault(scene):
    scene.volts, scene.amps = (
        0.6 * scene.volts * (scene.cycles > 4),
        20 * np.cos(scene.turn - 0.7) * (scene.cycles > 4),
    )


def short_from_before_the_start(scene):
    scene.short(beyond=True, start=-1)


@pytest.mark.parametrize(
    "happen",
    [
        far_three_phase_fault,
        three_phase_fault_on_a_light_load,
        open_conductor,
        open_conductor_on_a_branch,
        tree_across_two_phases,
        brief_touch_between_two_phases,
        half_cycle_of_cable_arc_on_a_solidly_earthed_network,
        closing_onto_a_fault,
        short_from_before_the_start,
    ],
)
def test_faults_that_resemble_switching_or_nothing_at_all_raise_an_alarm(happen):
    happen(scene := Scene())
    assert finding(scene.waveform()).standing in ALARMING


@pytest.mark.parametrize("load", [0.5, 1.3, 2])
def test_a_step_in_load_is_a_disturbance(load):
    scene = Scene()
    scene.amps[:, 520:] *= load
    assert finding(scene.waveform()).standing == "disturbance"


def test_the_worst_stretch_of_a_long_recording_speaks():
    seen = finding(Scene(cycles=60).earth(cycles=0.5).short(beyond=True, start=40).waveform()).description
    assert KINDS[seen.kind] == "phase_to_phase"
