"""What every job shares: its options, the cost of a whole process, and how a figure is printed."""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_SAMPLE_S = 0.25


class Bench(NamedTuple):
    cache: Path
    scratch: Path
    scale: float

    def size(self, full):
        return max(1, round(full * self.scale))


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float = 0

    def __str__(self):
        memory = f", {self.peak_mb:,.0f} MB" if self.peak_mb else ""
        return f"{self.wall_s:.2f} s wall, {self.cpu_s:.2f} s CPU{memory}"


def call(job, bench):
    resolve_name(job)(bench)


def python(module, *words):
    return [sys.executable, "-m", module, *map(str, words)]


def gridsieve(*words):
    return python("gridsieve", *words)


def cost(command, env=None, memory=False):
    """With its children. Watching the `memory` takes a little time, so it is done only on request."""
    with TemporaryFile("w+") as errors:
        began, spent_s, peak_mb = time.perf_counter(), _children_cpu_s(), 0
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=errors)
        while memory and process.poll() is None:
            peak_mb = max(peak_mb, sum(map(_memory_mb, family(process.pid))))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_S)
        if process.wait():
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
        return Cost(time.perf_counter() - began, _children_cpu_s() - spent_s, peak_mb)


def median_cost(command, runs=3, memory=False):
    """The middle run by wall time, after one that brings the files into the page cache."""
    cost(command)
    return sorted(cost(command, memory=memory) for _ in range(runs))[runs // 2]


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def _memory_mb(process):
    """The proportional set size, so that a sum over processes counts a shared page once."""
    try:
        return process.memory_full_info().pss / 1e6
    except psutil.NoSuchProcess:
        return 0


def _children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show(name, figure):
    print(f"  {name:<52} {figure}", flush=True)


def judge(name, value, unit, *, at_least=None, at_most=None):
    if at_least is None:
        target, met = f"at most {at_most:,}", value <= at_most
    else:
        target, met = f"at least {at_least:,}", value >= at_least
    show(name, f"{value:,.2f}{unit}  (target {target}{unit}: {'met' if met else 'MISSED'})")
