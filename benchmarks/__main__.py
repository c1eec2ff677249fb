"""Times gridsieve beside its peers, and prints each figure, ratio and target. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Bench, call, python

USUAL = {
    "replay": "replay:beside_stock",
    "province": "replay:province",
    "storm": "replay:storm",
    "live": "live:beside_quix",
    "comtrade": "comtrade_reading:main",
    "cfsfdp": "cfsfdp:main",
    "startup": "commands:startup",
    "commands": "commands:small_and_large",
}
ON_REQUEST = {"capacity": "capacity:main", "soak": "soak:main"}
# These have their own inputs and sizes, and are run with these words.
SCRIPTS = {"dga": ["speed"], "pd": ["speed"], "dashboard": [], "corrections": ["../shared/data"]}


def run(job, cache, scale):
    """In a fresh process, so that no job inherits the imports or the peak memory of another."""
    if job in SCRIPTS:
        subprocess.run(python(f"benchmarks.{job}", *SCRIPTS[job]), check=True)
        return
    with TemporaryDirectory(dir=cache) as scratch, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(
            call, f"benchmarks.{(USUAL | ON_REQUEST)[job]}", Bench(cache, Path(scratch), scale)
        ).result()


def main():
    others = [*ON_REQUEST, *SCRIPTS]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", metavar="JOB", help=f"default {', '.join(USUAL)}; also {', '.join(others)}"
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache" / "gridsieve-benchmarks",
        metavar="DIR",
        help="keeps the generated inputs, about 6 GB; default %(default)s",
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; the targets are for 1")
    args = parser.parse_args()
    if unknown := [job for job in args.jobs if job not in (*USUAL, *others)]:
        parser.error(f"there is no job {unknown[0]!r}")
    if not args.scale > 0:
        parser.error("--scale must be above 0")
    args.cache.mkdir(parents=True, exist_ok=True)
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, scale {args.scale:g}")
    failed = []
    for job in args.jobs or USUAL:
        print(f"\n{job}", flush=True)
        began = time.monotonic()
        try:
            run(job, args.cache.resolve(), args.scale)
        except Exception:
            traceback.print_exc()
            failed.append(job)
        print(f"  ({time.monotonic() - began:.0f} s)")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
