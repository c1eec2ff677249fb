"""Rebuilds the shipped PD model, from simulated patterns alone: `python -m gridsieve.training.pd_default`."""

from pathlib import Path

from gridsieve.models.pd.methods import L2_VAE, NEIGHBOURS
from gridsieve.models.pd.model import DEFAULT_MODEL
from gridsieve.simulation.discharges import TYPES, simulate_pattern
from gridsieve.training.pd import fit

_FIRST_SEED, _PATTERNS = 1 << 40, 450  # Far from the seeds that tests and simulated days draw.


def rebuild(out: Path = DEFAULT_MODEL) -> None:
    library = {kind: [simulate_pattern(kind, _FIRST_SEED + k) for k in range(_PATTERNS)] for kind in TYPES}
    model = fit(library, methods=(NEIGHBOURS, L2_VAE), simulated=True)
    model.card["credit"] = "Every pattern is simulated, by gridsieve.simulation.discharges."
    model.save(out)


if __name__ == "__main__":
    rebuild()
