"""The status after IEEE C57.104-2019: 1 is usual gassing, 2 wants a resample, 3 is probably active."""

from dataclasses import dataclass

import numpy as np

from gridsieve.models.dga.arrays import C2H2, N2, O2, Flags, Floats, Ints
from gridsieve.models.dga.trends import Trends, trends_of

# Ages: unknown, 1 to 9, 10 to 30, over 30 years. Gases: H2, CH4, C2H6, C2H4, C2H2, CO, CO2.
_TABLE_1_PPM = np.array([
    [  # O2/N2 <= 0.2
        [80, 90, 90, 50, 1, 900, 9000],
        [75, 45, 30, 20, 1, 900, 5000],
        [75, 90, 90, 50, 1, 900, 10000],
        [100, 110, 150, 90, 1, 900, 10000],
    ],
    [  # O2/N2 > 0.2, or unknown
        [40, 20, 15, 50, 2, 500, 5000],
        [40, 20, 15, 25, 2, 500, 3500],
        [40, 20, 15, 60, 2, 500, 5500],
        [40, 20, 15, 60, 2, 500, 5500],
    ],
])  # fmt: skip
_TABLE_2_PPM = np.array([
    [
        [200, 150, 175, 100, 2, 1100, 12500],
        [200, 100, 70, 40, 2, 1100, 7000],
        [200, 150, 175, 95, 2, 1100, 14000],
        [200, 200, 250, 175, 4, 1100, 14000],
    ],
    [
        [90, 50, 40, 100, 7, 600, 7000],
        [90, 60, 30, 80, 7, 600, 5000],
        [90, 60, 40, 125, 7, 600, 8000],
        [90, 30, 40, 125, 7, 600, 8000],
    ],
])  # fmt: skip
_TABLE_3_PPM = np.array([[40, 30, 25, 20, 0, 250, 2500], [25, 10, 7, 20, 0, 175, 1750]])
_TABLE_4_PPM_A_YEAR = np.array([
    [[50, 15, 15, 10, 0, 200, 1750], [25, 4, 3, 7, 0, 100, 1000]],  # Over 4 to 9 months.
    [[20, 10, 9, 7, 0, 100, 1000], [10, 3, 2, 5, 0, 80, 800]],  # Over 10 to 24.
])  # fmt: skip
_FAULT = slice(0, C2H2 + 1)


@dataclass(frozen=True, slots=True)
class Status:
    """Which limits each sample exceeds, with a column for each gas from H2 to CO2."""

    raised: Flags
    high: Flags
    jumped: Flags
    rising: Flags
    maybe_quiet: Flags
    """One for each sample: its fault gases are at levels that are usual in some design of tank."""
    alarming: Flags
    """A fault gas is too high to be healthy, or is above its usual level and growing.

    When O2/N2 is unknown, that must hold for sealed and breathing tanks alike.
    """
    rates: Floats
    """In ppm a year, over the shorter window where there is one."""

    @property
    def number(self) -> Ints:
        third, second = (self.high | self.rising).any(axis=1), (self.raised | self.jumped).any(axis=1)
        return np.select([third, second], [3, 2], 1)

    @property
    def quiet(self) -> Flags:
        """No fault gas is above its usual level, so the proportions are only background and noise."""
        return np.asarray(~self.raised[:, _FAULT].any(axis=1))

    @property
    def growing(self) -> Flags:
        return np.asarray((self.jumped | self.rising)[:, _FAULT].any(axis=1))


def status_of(ppm: Floats, age_years: Floats, trends: Trends) -> Status:
    """`ppm` has all nine gases. Whatever is NaN exceeds no limit."""
    known = (ppm[:, N2] > 0) & ~np.isnan(ppm[:, O2])
    design = 1 - (known & (ppm[:, O2] <= 0.2 * ppm[:, N2]))
    age = np.select([age_years < 10, age_years <= 30, age_years > 30], [1, 2, 3], 0)
    levels, rates = ppm[:, :O2], trends.rates[..., :O2]
    raised, high = levels > _TABLE_1_PPM[design, age], levels > _TABLE_2_PPM[design, age]
    jumped = trends.change_ppm[:, :O2] > _TABLE_3_PPM[design]
    # Two samples that differ by no more than labs do would otherwise make a rate above Table 4.
    trusted = (trends.counts[..., :O2] > 2) | jumped
    rising = ((rates > _TABLE_4_PPM_A_YEAR[:, design]) & trusted).any(axis=0)
    surely_raised = raised & (known[:, None] | (levels > _TABLE_1_PPM[0, age]))
    surely_high = high & (known[:, None] | (levels > _TABLE_2_PPM[0, age]))
    alarming = surely_high | surely_raised & (jumped | rising)
    alarming[:, C2H2 + 1 :] = False
    maybe_quiet = ~surely_raised[:, _FAULT].any(axis=1)
    shortest = np.where(np.isnan(rates[0]), rates[1], rates[0])
    return Status(raised, high, jumped, rising, maybe_quiet, alarming, shortest)


def status_alone(ppm: Floats) -> Status:
    """Of samples of which nothing is known but the fault gases."""
    padded = np.pad(ppm[:, _FAULT], ((0, 0), (0, N2 - C2H2)), constant_values=np.nan)
    return status_of(padded, np.full(len(ppm), np.nan), trends_of([], padded))
