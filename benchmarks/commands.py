"""The other commands as whole processes: how soon they answer, and how they grow with their input."""

from functools import partial

from benchmarks import days
from benchmarks.measure import cost, gridsieve, judge, median_cost, show
from benchmarks.services import ingest, services

SMALL, LARGE = 500, 15_000


def startup(bench):
    day, sample = days.day(bench.cache, SMALL), bench.scratch / "sample.csv"
    sample.write_text("H2,CH4,C2H6,C2H4,C2H2\n200,700,250,740,1\n")
    for name, words, limit_s in (
        ("--help", ["--help"], 0.3),
        ("inspect, one recording", ["inspect", min(day.glob("recordings/*/*.cfg"))], 1),
        ("diagnose dga, one sample", ["diagnose", "dga", sample], 1),
        ("diagnose pd, one pattern", ["diagnose", "pd", min(day.glob("pd/*/*.csv"))], 1),
    ):
        judge(name, median_cost(gridsieve(*words), runs=5).wall_s, " s", at_most=limit_s)


def _simulate(bench, size, _):
    plan = days.field_plan(size)
    options = ("--seed", plan.seed, "--faults", plan.faults, "--junk", plan.junk)
    return gridsieve("simulate", *options, "--out", bench.scratch / f"simulated-{size}")


def _train(bench, size, day):
    out = bench.scratch / f"model-{size}"
    return gridsieve("train", "cleaner", day / "recordings", "--labels", day / "labels.csv", "--out", out)


def _grow(bench, name, command, env=None):
    """`command` is given the size, and a day of that size."""
    for size in (bench.size(SMALL), bench.size(LARGE)):
        day = days.day(bench.cache, size)
        days.warm(day)
        spent = cost(command(size, day), env, memory=True)
        each_ms = 1000 * spent.cpu_s / days.count(day)
        show(f"{name}, {days.count(day):,} recordings", f"{spent}; {each_ms:.2f} ms of CPU each")


def small_and_large(bench):
    _grow(bench, "simulate", partial(_simulate, bench))
    _grow(bench, "train cleaner", partial(_train, bench))
    with services(bench.scratch) as (env, _):
        _grow(bench, "ingest", lambda _, day: ingest(day), env)
