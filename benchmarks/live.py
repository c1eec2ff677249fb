"""The live path on real Kafka, in recordings for each CPU second: ours, ours on Quix, and the stock parts."""

import subprocess
from itertools import count

from benchmarks import days
from benchmarks.measure import ONE_THREAD, cost, family, gridsieve, judge, python, show
from benchmarks.services import ingest, services, wait_for
from gridsieve.streams.live.broker import VERDICTS
from tests.live.harness import CLEANING, Pipeline

BACKLOG, FEW = 30_000, 200
OURS, OURS_ON_QUIX, STOCK = "gridsieve run", "our steps on Quix", "stock parts on Quix"
# For each: the consumer groups that it commits for, and its processes.
_RUNNERS = {
    OURS: (CLEANING, [gridsieve("run", *CLEANING)]),
    OURS_ON_QUIX: (CLEANING, [python("benchmarks.quix", stage) for stage in CLEANING]),
    STOCK: (("encoder",), [python("benchmarks.quix", "stock")]),
}
_PREFIXES = (f"run{number}." for number in count())


def _cpu_s(pids):
    return sum(sum(process.cpu_times()[:4]) for pid in pids for process in family(pid))


def work_off(bench, env, redis, runner, day):
    """The CPU seconds that the runner and Redis spend from its start until the day's backlog is gone."""
    groups, commands = _RUNNERS[runner]
    env = env | {
        "GRIDSIEVE_KAFKA__PREFIX": next(_PREFIXES),
        "GRIDSIEVE_LIVE__HOLD_S": "0",  # Quix has no timer that would release the last held alarms.
        "GRIDSIEVE_LIVE__TOPOLOGY": f"{day}/topology.csv",
    }
    with Pipeline(env, bench.scratch, groups) as pipeline, pipeline.log.open("w") as log:
        cost(ingest(day), env)
        before_s = _cpu_s([redis.process.pid])
        env = env if runner == OURS else env | ONE_THREAD
        for command in commands:
            pipeline.processes.append(
                subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            )
        # Twice, since the encoder may finish between the looks at the two groups.
        wait_for(pipeline, lambda: not pipeline.lag() and not pipeline.lag())
        spent_s = _cpu_s(one.pid for one in (redis.process, *pipeline.processes)) - before_s
        # The figure counts only once every recording has its verdict.
        wait_for(pipeline, lambda: len({one.key for one in pipeline.read(VERDICTS)}) == days.count(day))
        return spent_s


def beside_quix(bench):
    few, day = days.day(bench.cache, FEW), days.day(bench.cache, FEW + bench.size(BACKLOG - FEW))
    show("the backlog", days.mix(day))
    rates = {}
    with services(bench.scratch) as (env, redis):
        for runner in _RUNNERS:
            start_s = work_off(bench, env, redis, runner, few)
            spent_s = work_off(bench, env, redis, runner, day)
            rates[runner] = (days.count(day) - days.count(few)) / (spent_s - start_s)
            detail = f"{spent_s:.1f} s CPU, less {start_s:.1f} s for {days.count(few)}"
            show(runner, f"{rates[runner]:,.0f} recordings for each CPU second ({detail})")
    show("our steps on Quix, to the same on Faust", f"{rates[OURS_ON_QUIX] / rates[OURS]:.2f}x")
    judge("gridsieve run, to the stock parts", rates[OURS] / rates[STOCK], "x", at_least=2)
