"""Time CFSFDP beside pydpc on the same points.

Each run is a fresh process, so that its peak memory is its own.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.measure import Bench, Cost, judge, show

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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Run(wall, cpu, peak / 1e6, labels, halo)


def report(library: str, count: int, features: int) -> Run:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        run = pool.submit(measure, library, count, features).result()
    show(f"{library}, {count:,} points of {features} features", Cost(run.wall_s, run.cpu_s, run.peak_mb))
    return run


def main(bench: Bench) -> None:
    count = max(2000, bench.size(10_000))  # With fewer, no point reaches MIN_RHO.
    for features in (2, 8):
        ours, peer = (report(library, count, features) for library in ("gridsieve", "pydpc"))
        same = np.array_equal(ours.labels, peer.labels) and np.array_equal(ours.halo, peer.halo)
        show("labels and halo", "agree" if same else "DIFFER")
        judge("faster, in CPU time", peer.cpu_s / ours.cpu_s, "x", at_least=10)
        judge("leaner", peer.peak_mb / ours.peak_mb, "x", at_least=5)
    judge("peak memory", report("gridsieve", 10 * count, 2).peak_mb, " MB", at_most=1000)
