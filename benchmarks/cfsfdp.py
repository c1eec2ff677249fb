"""Time CFSFDP beside pydpc on the same points: python benchmarks/cfsfdp.py [--large]

Each run is a fresh process, so that its peak memory is its own. Linux and macOS.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PERCENT, MIN_RHO, MIN_DELTA = 2.0, 20.0, 3.0


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    labels: NDArray[np.intp]
    halo: NDArray[np.intp]


def blobs(count: int, features: int) -> NDArray[np.float64]:
    """Five Gaussian clusters of unit spread, some of them touching."""
    random = np.random.default_rng(0)
    centres = random.uniform(-10, 10, (5, features))
    return centres[random.integers(5, size=count)] + random.normal(size=(count, features))


def measure(library: str, count: int, features: int) -> Run:
    """The whole job: dc, rho, delta, membership and halo. Imports count in memory, not in time."""
    points = blobs(count, features)
    if library == "pydpc":
        from pydpc import Cluster

        wall, cpu = time.perf_counter(), time.process_time()
        peer = Cluster(points, fraction=PERCENT / 100, autoplot=False)
        peer.assign(MIN_RHO, MIN_DELTA)
        labels, halo = peer.membership, peer.halo_idx
    else:
        from gridsieve.models.cfsfdp import CFSFDP

        wall, cpu = time.perf_counter(), time.process_time()
        model = CFSFDP(percent=PERCENT, min_rho=MIN_RHO, min_delta=MIN_DELTA).fit(points)
        labels, halo = model.labels_, np.flatnonzero(model.halo_)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(wall, cpu, peak / 1e6, labels, halo)


def report(library: str, count: int, features: int) -> Run:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        run = pool.submit(measure, library, count, features).result()
    print(
        f"{library:<10}{count:>8,} x {features}: {run.wall_s:6.2f} s wall, "
        f"{run.cpu_s:6.2f} s CPU, {run.peak_mb:5.0f} MB",
        flush=True,
    )
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also cluster 100,000 points, without pydpc")
    large = parser.parse_args().large
    for features in (2, 8):
        ours, peer = report("gridsieve", 10_000, features), report("pydpc", 10_000, features)
        same = np.array_equal(ours.labels, peer.labels) and np.array_equal(ours.halo, peer.halo)
        print(
            f"  {peer.cpu_s / ours.cpu_s:.1f}x faster in CPU, {peer.peak_mb / ours.peak_mb:.1f}x leaner; "
            f"labels and halo {'agree' if same else 'DIFFER'}"
        )
    if large:
        report("gridsieve", 100_000, 2)


if __name__ == "__main__":
    main()
