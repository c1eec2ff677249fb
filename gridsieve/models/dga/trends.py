"""How each gas has moved since the earlier samples of the same transformer. No sample sees a later one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from gridsieve.config.topology import name_key
from gridsieve.gases import GasSample
from gridsieve.models.dga.arrays import Floats, Ints

_YEAR_S = 31_557_600
_MONTH_S = _YEAR_S // 12
_SHORT_S = (118 * 86_400, int(9.5 * _MONTH_S))  # The shortest four calendar months have 120 days.
_LONG_S = (int(9.5 * _MONTH_S), int(24.5 * _MONTH_S))
_ASSETS_APART_S = 20_000 * _YEAR_S


@dataclass(frozen=True, slots=True)
class Trends:
    """A row for each sample and a column for each gas, NaN where the history does not tell."""

    change_ppm: Floats
    """Since the sample before."""
    rates: Floats
    """In ppm a year, by least squares: `rates[0]` over 4 to 9 months, `rates[1]` over 10 to 24."""
    counts: Floats
    """How many samples each rate rests on."""


def trends_of(samples: Sequence[GasSample], ppm: Floats) -> Trends:
    trends = Trends(np.full(ppm.shape, np.nan), np.full((2, *ppm.shape), np.nan), np.zeros((2, *ppm.shape)))
    rows, clock_s = _timeline(samples)
    for gas in range(ppm.shape[1]):
        measured = ~np.isnan(ppm[rows, gas])
        at, times_s = rows[measured], clock_s[measured]
        values = ppm[at, gas]
        before = np.searchsorted(times_s, times_s) - 1
        follows = (before >= 0) & (times_s - times_s[before] < _ASSETS_APART_S // 2)
        trends.change_ppm[at[follows], gas] = (values - values[before])[follows].round(6)
        for k, span_s in enumerate((_SHORT_S, _LONG_S)):
            trends.rates[k, at, gas], trends.counts[k, at, gas] = _slopes(times_s, values, *span_s)
    return trends


def histories(samples: Sequence[GasSample]) -> list[list[int]]:
    """The places of each transformer's dated samples.

    Samples that name no transformer are taken to be of one, unless others do name theirs.
    """
    named, key = any(sample.asset for sample in samples), cache(name_key)
    rows = defaultdict(list)
    for row, sample in enumerate(samples):
        if sample.time_us is not None and sample.in_trend and (sample.asset or not named):
            rows[key(sample.site), key(sample.asset)].append(row)
    return list(rows.values())


def _timeline(samples: Sequence[GasSample]) -> tuple[Ints, Ints]:
    """The dated samples in order on one clock, on which each transformer has an age to itself."""
    placed = [
        (row, asset, (samples[row].time_us or 0) // 1_000_000)
        for asset, history in enumerate(histories(samples))
        for row in history
    ]
    rows, asset, time_s = np.array(placed, np.int64).reshape(-1, 3).T
    clock_s = asset * _ASSETS_APART_S + time_s
    order = np.argsort(clock_s, kind="stable")
    return rows[order], clock_s[order]


def _slopes(times_s: Ints, values: Floats, shortest_s: int, longest_s: int) -> tuple[Floats, Ints]:
    """The slope over the window that ends at each sample, from running sums, and the window's size."""
    first, last = np.searchsorted(times_s, times_s - longest_s), np.arange(len(times_s)) + 1
    gaps_s = np.diff(times_s, prepend=times_s[:1])
    starts = np.maximum.accumulate(np.where(gaps_s > longest_s, last - 1, 0))
    years, rise = (times_s - times_s[starts]) / _YEAR_S, values - values[starts]  # Small sums stay exact.

    def total(terms: Floats) -> Floats:
        running = np.concatenate([[0], np.cumsum(terms, dtype=np.longdouble)])
        result: Floats = running[last] - running[first]
        return result

    count, sum_years = last - first, total(years)
    spread = count * total(years**2) - sum_years**2
    spread[times_s - times_s[first] < shortest_s] = np.nan
    slopes = (count * total(years * rise) - sum_years * total(rise)) / spread
    return slopes.astype(float).round(6).round(2) + 0.0, count
