"""A sample of the gases dissolved in a transformer's oil, and the names of what it can show."""

from collections.abc import Mapping

import msgspec

FAULT_GASES = ("H2", "CH4", "C2H6", "C2H4", "C2H2")
GASES = (*FAULT_GASES, "CO", "CO2", "O2", "N2")
MAX_PPM = 1_000_000

CLASSES = ("Normal", "PD", "D1", "D2", "T1", "T2", "T3", "D1+T", "D2+T")
T1_OR_T2 = "T12"
"""A label in training data only, for sources that do not tell the two apart."""


class GasSample(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    ppm: dict[str, float]
    """By formula. All of `FAULT_GASES` are needed; the rest of `GASES` may be left out."""
    asset: str = ""
    time_us: int | None = None
    """Since 1970, with no zone."""
    site: str = ""
    """Tells apart transformers that have the same name in different substations."""
    age_years: float | None = None
    in_trend: bool = True
    """False when it is not known whose sample it is, so that it must not be compared with others."""


def flaw_in(ppm: Mapping[str, float]) -> str | None:
    """Why these gases cannot be diagnosed, naming the gas, or None if they can."""
    for gas in FAULT_GASES:
        if gas not in ppm:
            return f"{gas} is missing"
    for gas, value in ppm.items():
        if not 0 <= value <= MAX_PPM:
            return flaw_of(gas, value)
    return None


def flaw_of(gas: str, value: float) -> str:
    """What is wrong with a concentration that is out of range."""
    return f"{gas} is {'negative' if value < 0 else 'not a possible concentration'} ({value:g} ppm)"
