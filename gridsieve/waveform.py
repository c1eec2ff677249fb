"""The three-phase waveform that readers and the simulator produce, and that the models judge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ROLES = ("Ua", "Ub", "Uc", "Ia", "Ib", "Ic")


@dataclass(frozen=True, slots=True)
class Waveform:
    """Evenly sampled phase voltages and currents of one circuit.

    `samples` has a row for each of `ROLES`, in any unit. NaN marks a missing sample. A device that
    measures no voltages, or no currents, has three rows of NaN.
    """

    samples: NDArray[np.float32]
    rate_hz: float
    frequency_hz: float

    @property
    def samples_per_cycle(self) -> float:
        return self.rate_hz / self.frequency_hz
