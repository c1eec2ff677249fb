"""The solved circuit against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from gridsieve.simulation.actors import Arc
from gridsieve.simulation.disturbances import DISTURBANCE_KINDS
from gridsieve.simulation.faults import FAULT_VARIETIES, Fault, draw_fault
from gridsieve.simulation.grid import Grid
from gridsieve.simulation.network import LINE_V, PHASE_PEAK_V, draw_network
from gridsieve.simulation.solver import STEPS_PER_CYCLE

EARTH_FAULT = Fault("earth_solid", "A", 0, "permanent", 0.5)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def rng(seed=0):
    return np.random.default_rng(seed)


def network(earthing, seed=1, frequency_hz=50.0):
    return draw_network(rng(seed), frequency_hz, earthing)


def phasors(readings, cycle=-1):
    one = readings.reshape(*readings.shape[:-1], -1, STEPS_PER_CYCLE)[..., cycle, :]
    return np.fft.rfft(one)[..., 1] * 2 / STEPS_PER_CYCLE


def earth_fault_current(net, cycles=21):
    """The faulted feeder's residual current, plus the part that its own capacitance supplies."""
    head = phasors(Grid(net).strike(EARTH_FAULT, rng(), cycles).readings)[0]
    own_f = sum(sum(net.sections[at].earth_f) for at in net.below(0))
    zero_v = head[:3].mean()
    return head[3:].sum() - 2j * math.pi * net.frequency_hz * own_f * zero_v, zero_v


def test_a_healthy_network_starts_in_its_steady_state():
    trace = Grid(network("coil")).strike(replace(EARTH_FAULT, ohm=1e12), rng())
    first, last = trace.readings[..., :STEPS_PER_CYCLE], trace.readings[..., -STEPS_PER_CYCLE:]
    assert np.abs(last - first).max() < 0.01
    assert np.abs(phasors(first)[:, :3]) == pytest.approx(PHASE_PEAK_V, rel=0.12)


@pytest.mark.parametrize("frequency_hz", [50.0, 60.0])
def test_an_isolated_earth_fault_draws_the_capacitive_current(frequency_hz):
    net = network("isolated", frequency_hz=frequency_hz)
    current, _ = earth_fault_current(net)
    assert abs(current) == pytest.approx(2 * math.pi * frequency_hz * net.earth_f * PHASE_PEAK_V, rel=0.05)


@pytest.mark.parametrize("overcompensation", [0.03, 0.15])
def test_a_coil_leaves_only_the_detuning_and_the_damping(overcompensation):
    net = replace(network("coil"), overcompensation=overcompensation, damping=0.04)
    current, zero_v = earth_fault_current(net, cycles=60)
    share = -current / (zero_v * 100 * math.pi * net.earth_f)
    assert share == pytest.approx(complex(0.04, -overcompensation), abs=0.02)


def test_a_resistor_sets_the_earth_fault_current():
    net = replace(network("resistor"), resistor_ohm=40.0)
    current, zero_v = earth_fault_current(net)
    siemens = 1 / (40 + 2j) + 100 * math.pi * net.earth_f * (net.damping + 1j)
    assert abs(current / zero_v) == pytest.approx(abs(siemens), rel=0.03)


def test_the_healthy_phases_rise_by_root_three():
    readings = Grid(network("isolated")).strike(EARTH_FAULT, rng()).readings
    rise = np.abs(phasors(readings)[0, :3] / phasors(readings, 0)[0, :3])
    assert rise == pytest.approx([0, 3**0.5, 3**0.5], abs=0.06)


@pytest.mark.parametrize(
    ("variety", "phases", "share"), [("three_phase_short", "ABC", 1), ("phase_short", "BC", 3**0.5 / 2)]
)
def test_a_short_circuit_draws_the_source_voltage_over_the_impedance(variety, phases, share):
    net = network("isolated")
    readings = Grid(net).strike(Fault(variety, phases, 0, "permanent", 0.001), rng()).readings
    expected = share * PHASE_PEAK_V / abs(net.source_ohm + net.sections[0].positive_ohm)
    assert np.abs(phasors(readings)[0, 4:]) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("earthing", ["isolated", "coil", "resistor"])
def test_zero_sequence_energy_flows_one_way_on_the_fault_path_and_the_other_off_it(earthing):
    net = network(earthing)
    trace = Grid(net).strike(Fault("earth_solid", "B", 1, "permanent", 5), rng())
    onset = int(trace.onset_cycle * STEPS_PER_CYCLE)
    first = trace.readings[..., onset : onset + 40]
    energy = (first[:, :3].sum(axis=1) * first[:, 3:].sum(axis=1)).sum(axis=1)
    assert np.flatnonzero(energy < 0).tolist() == net.path(1) == [0, 1]


def test_a_trip_kills_the_faulted_feeder_and_restores_the_others():
    net = network("coil")
    trace = Grid(net).strike(Fault("three_phase_short", "ABC", 1, "permanent", 1, trip_cycles=3), rng())
    left = np.abs(phasors(trace.readings) / phasors(trace.readings, 0))
    assert left[net.below(0)].max() < 0.01
    assert np.delete(left, net.below(0), axis=0)[:, :3] == pytest.approx(1, abs=0.05)
    assert trace.last_change_cycle - trace.onset_cycle == pytest.approx(3.4, abs=0.45)


def test_motors_hold_the_voltage_up_for_a_while_after_the_supply_is_lost():
    trace = Grid(network("isolated")).strike(Fault("supply_lost", "ABC", None, "permanent", math.inf), rng())
    line_v = np.abs(trace.readings[0, 0] - trace.readings[0, 1]).reshape(-1, STEPS_PER_CYCLE).max(axis=1)
    assert 0.15 < line_v[7] / line_v[0] < 0.9
    assert line_v[-1] / line_v[0] < 0.05


def test_an_arc_between_phases_clears_itself_within_half_a_cycle_and_spares_the_earth():
    fault = Fault("phase_arc", "AC", 0, "sub_cycle", 2, Arc(0.3, 0.05, 0.8, 0.4))
    trace = Grid(network("coil")).strike(fault, rng())
    peaks_a = np.abs(trace.readings[0, 3:]).max(axis=1)
    assert 0 < trace.last_change_cycle - trace.onset_cycle < 0.5
    assert min(peaks_a[0], peaks_a[2]) > 3 * peaks_a[1]
    assert np.abs(trace.readings[0, 3:].sum(axis=0)).max() < 0.01 * peaks_a[0]


def test_an_earth_arc_goes_out_and_strikes_again():
    fault = Fault("earth_arcing", "A", 0, "permanent", 5, Arc(0.03, 0.01, 0.4, 0.2))
    residual_a = np.abs(Grid(network("coil")).strike(fault, rng()).readings[0, 3:].sum(axis=0))
    spikes = np.flatnonzero(residual_a > 0.3 * residual_a.max())
    assert np.count_nonzero(np.diff(spikes) > STEPS_PER_CYCLE / 2) >= 3
    assert np.median(residual_a) < 0.05 * residual_a.max()


def test_inrush_is_rich_in_the_second_harmonic_and_dies_away():
    readings = Grid(network("coil")).disturb("transformer_inrush", 0, rng(3)).readings
    cycles = readings[0, 3:].reshape(3, -1, STEPS_PER_CYCLE)
    spectra = np.abs(np.fft.rfft(cycles - cycles[:, :1]))
    phase = spectra[:, 7, 1].argmax()
    assert spectra[phase, 7, 2] > 0.2 * spectra[phase, 7, 1]
    assert spectra[phase, -1, 1] < 0.5 * spectra[phase, 7, 1]


def test_every_event_switches_and_keeps_voltages_within_what_insulation_sees():
    for seed, earthing in enumerate(["isolated", "coil", "resistor"]):
        net, draws = network(earthing, seed), rng(seed)
        grid = Grid(net)
        traces = [grid.strike(draw_fault(net, draws, variety), draws) for variety in FAULT_VARIETIES]
        traces += [grid.disturb(kind, 1, draws) for kind in DISTURBANCE_KINDS]
        for trace in traces:
            assert 5.2 < trace.onset_cycle < 7
            assert np.abs(trace.readings[:, :3]).max() < 3.5 * LINE_V
