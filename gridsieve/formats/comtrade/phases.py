"""Turns a recording into the evenly sampled phase voltages and currents that are judged."""

from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import timing
from gridsieve.formats.comtrade.circuits import Circuit, Overrides, PhaseSet, Term, find_circuits
from gridsieve.formats.comtrade.header import Channel
from gridsieve.formats.comtrade.limits import check_waveform_size
from gridsieve.formats.comtrade.naming import meanings
from gridsieve.formats.comtrade.recording import Recording
from gridsieve.waveform import Waveform

_NO_OVERRIDES: Mapping[str, str] = MappingProxyType({})
_IN_ORDER = (0, 1, 2, 3, 4, 5)


def roles(recording: Recording, overrides: Mapping[str, str] = _NO_OVERRIDES) -> list[str | None]:
    """Each analog channel's role, such as Ua, I0 or Uab, or None."""
    return list(_roles(recording.channels, tuple(overrides.items())))


@lru_cache(maxsize=64)
def _roles(channels: tuple[Channel, ...], overrides: Overrides) -> tuple[str | None, ...]:
    return tuple(meaning.role if meaning else None for meaning in meanings(channels, dict(overrides)))


def waveforms(recording: Recording, overrides: Mapping[str, str] = _NO_OVERRIDES) -> list[Waveform]:
    """A waveform for each three-phase circuit. Raises InputError, saying why, if there is none.

    `overrides` maps channel names, in any letter case, to roles, or to "none". A waveform may share its
    samples with `recording.values`, so copy them before changing them.
    """
    if 2 * recording.values.shape[1] <= recording.declared_samples:
        raise InputError(
            f"the data is truncated: it holds {recording.samples:,} "
            f"of the {recording.declared_samples:,} samples that the header declares"
        )
    circuits = find_circuits(recording.channels, tuple(overrides.items()))
    if not circuits:
        raise InputError(_why_no_circuit(recording))
    values, rate_hz = _even_values(recording)
    check_waveform_size(6 * len(circuits) * values.shape[1])
    return [Waveform(_samples(circuit, values), rate_hz, recording.frequency_hz) for circuit in circuits]


def _why_no_circuit(recording: Recording) -> str:
    if not recording.channels:
        return "it has status channels only, and no voltage or current to judge"
    names = ", ".join(channel.name[:30] or "(unnamed)" for channel in recording.channels[:8])
    more = ", ..." if len(recording.channels) > 8 else ""
    return (
        f"no three-phase set of voltages or currents is among its channels ({names}{more}); "
        "the `channels` setting can give them roles"
    )


def _even_values(recording: Recording) -> tuple[NDArray[np.float32], float]:
    if recording.times_s is not None:
        trigger_s = (recording.trigger_us - recording.start_us) / 1e6
        judged = timing.fast_stretch(recording.times_s, recording.frequency_hz, trigger_s)
        return timing.resample(recording.values[:, judged], recording.times_s[judged])
    if not recording.rate_hz:
        raise InputError("it has neither a sampling rate nor usable timestamps")
    if recording.rate_hz < timing.MIN_SAMPLES_PER_CYCLE * recording.frequency_hz:
        raise timing.too_slow()
    return recording.values, recording.rate_hz


def _samples(circuit: Circuit, values: NDArray[np.float32]) -> NDArray[np.float32]:
    if circuit.rows == _IN_ORDER and len(values) == len(_IN_ORDER):
        return values
    if circuit.rows:
        return values.take(circuit.rows, axis=0)
    samples = np.full((6, values.shape[1]), np.nan, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        if circuit.voltages:
            _fill(samples[:3], circuit.voltages, values, sums_to_zero=circuit.voltages.line_to_line)
        if circuit.currents:
            _fill(samples[3:], circuit.currents, values, sums_to_zero=True)
    samples[np.isinf(samples)] = np.nan
    return samples


def _fill(out: NDArray[np.float32], found: PhaseSet, values: NDArray[np.float32], sums_to_zero: bool) -> None:
    """Write a set's three phase quantities, working out those that were not measured."""

    def measured(term: Term) -> NDArray[np.float32]:
        series: NDArray[np.float32] = values[term.row] * term.factor
        return series

    def phase_sum(zero: Term) -> NDArray[np.float32]:
        series = measured(zero)
        if found.zero_is_sum:
            return series
        # U0 may be the neutral's displacement or three times that. Only the sum can far exceed a phase.
        is_sum = np.mean(np.abs(series) > 1.5 * np.abs(np.nan_to_num(out)).max()) > 0.02
        return series if is_sum else series * np.float32(3)

    for row, term in zip(out, found.phases, strict=True):
        if term:
            row[:] = measured(term)
    if None in found.phases:
        absent = found.phases.index(None)
        others = out[absent - 1] + out[absent - 2]
        if found.zero and not found.line_to_line:
            out[absent] = phase_sum(found.zero) - others
        elif sums_to_zero:
            out[absent] = -others
    if found.line_to_line:
        out[:] = (out - np.roll(out, 1, axis=0)) / 3  # Uab - Uca = 3 Ua - 3 U0
        if found.zero:
            out += phase_sum(found.zero) / 3
