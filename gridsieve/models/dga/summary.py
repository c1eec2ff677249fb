"""One sentence on a sample, for an engineer."""

from functools import cache, lru_cache

import numpy as np

from gridsieve.gases import GASES
from gridsieve.models.dga.arrays import Flags
from gridsieve.models.dga.status import Status
from gridsieve.models.dga.zones import MEANINGS

STRANGE = "the sample is unlike any that the model has seen, so confirm it"
EMPTY = "no fault gas was detected, so check the sample"


def evidence_of(status: Status) -> list[tuple[int, int, int, int]]:
    """For each sample, its status and the gases that are high, raised and growing, as bit masks."""

    def masks(flags: Flags) -> list[int]:
        result: list[int] = (flags @ (1 << np.arange(flags.shape[1]))).tolist()
        return result

    gases = (status.high, status.raised & ~status.high, status.jumped | status.rising)
    return list(zip(status.number.tolist(), *map(masks, gases), strict=True))


@lru_cache(maxsize=16_384)
def summarise(
    label: str, runner_up: str | None, evidence: tuple[int, int, int, int], caveat: str | None
) -> str:
    number, *masks = evidence
    finding = MEANINGS[label][0].upper() + MEANINGS[label][1:]
    if label not in ("Normal", "undetermined"):
        finding += f" ({label})"
    if runner_up:
        finding += f", or possibly {runner_up}"
    words = ("high", "above usual", "rising")
    signs = [f"{word}: {_named(mask)}" for mask, word in zip(masks, words, strict=True) if mask]
    grounds = f"status {number} ({'; '.join(signs) or 'every gas at a usual level'})"
    if caveat is None and label == "Normal" and number > 1:
        caveat = "sample again to confirm"
    return "; ".join(filter(None, (finding, grounds, caveat))) + "."


@cache
def _named(mask: int) -> str:
    return ", ".join(gas for place, gas in enumerate(GASES) if mask >> place & 1)
