"""`gridsieve replay` as a whole process: beside the stock pipeline, on ten times the day, and in a storm."""

import os
import random
import time
from collections import Counter

from msgspec.structs import replace

from benchmarks import days
from benchmarks.measure import ONE_THREAD, cost, gridsieve, judge, median_cost, python, show
from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Topology
from gridsieve.formats.sources import Upload
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.simulation.bus import BusDay
from gridsieve.simulation.day import DayPlan, simulate_day
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder

DAY, STORM, PROVINCE_DAYS = 30_000, 5_000, 10


def replay(bench, day):
    return gridsieve("replay", day / "recordings", "--topology", day / "topology.csv", "--out", bench.scratch)


def checked(bench, day):
    """The number of alarms in the last run. A time counts only if every recording got its verdict."""
    verdicts, alarms = (
        (bench.scratch / name).read_bytes().count(b"\n") for name in ("verdicts.jsonl", "events.jsonl")
    )
    if verdicts != days.count(day):
        raise RuntimeError(f"{verdicts:,} verdicts for the {days.count(day):,} recordings of {day}")
    return alarms


def timed(bench, name, day, memory=False):
    show(name, days.mix(day))
    ours = median_cost(replay(bench, day), memory=memory)
    show("gridsieve", f"{ours}; {checked(bench, day):,} alarms")
    return ours


def beside_stock(bench):
    day, cores = days.day(bench.cache, bench.size(DAY)), len(os.sched_getaffinity(0))
    ours, peers = timed(bench, "the day", day), {}
    for processes in {cores, 1}:
        command = python("benchmarks.stock", day / "recordings", bench.scratch, processes)
        peers[processes] = cost(command, os.environ | ONE_THREAD)
        checked(bench, day)
        show(f"stock pipeline, processes: {processes}", peers[processes])
    show("its CPU time for each recording", f"{1000 * peers[1].cpu_s / days.count(day):.2f} ms")
    show("faster than its single process", f"{peers[1].wall_s / ours.wall_s:.2f}x")
    judge("faster than its pool, in wall time", peers[cores].wall_s / ours.wall_s, "x", at_least=10)


def province(bench):
    day = days.day(bench.cache, bench.size(DAY))
    repeated = days.repeated_day(bench.cache, bench.size(DAY), PROVINCE_DAYS)
    small = timed(bench, "the day", day, memory=True)
    show("the province", days.mix(repeated))
    days.warm(repeated)
    large = cost(replay(bench, repeated), memory=True)
    show("gridsieve", f"{large}; {checked(bench, repeated):,} alarms")
    show("CPU time, to the day's", f"{large.cpu_s / small.cpu_s:.2f}x")
    judge("wall time, to the day's", large.wall_s / small.wall_s, "x", at_most=11)
    judge("peak memory of all processes", large.peak_mb, " MB", at_most=1000)


def storm(bench):
    """Starting up weighs more on the storm than on the day, so a day of the storm's size is shown too."""

    def each_ms(name, day):
        return 1000 * timed(bench, name, day).cpu_s / days.count(day)

    day_ms = each_ms("an ordinary day", days.day(bench.cache, bench.size(DAY)))
    short_ms = each_ms("a short day", days.day(bench.cache, bench.size(STORM)))
    for fault_percent in (10, 50):
        storm_ms = each_ms("a storm", days.storm(bench.cache, bench.size(STORM), fault_percent))
        show("CPU time for each recording", f"{storm_ms:.2f} ms, and {day_ms:.2f} ms on the ordinary day")
        show("to the short day's", f"{storm_ms / short_ms:.2f}x")
        judge("to the ordinary day's", storm_ms / day_ms, "x", at_most=3)
    long_episode(bench)


def long_episode(bench):
    """The cleaner alone, in batches of 1 to 20. A fault strikes every 20 s; one upload in 20 is late."""
    whole = simulate_day(DayPlan(seed=23, faults=20, disturbances=0, junk=0, buses=1))
    topology, recordings = Topology(whole.topology), BusDay(whole.buses[0]).real_recordings()
    [(widest_us, _)] = Counter(one.occurred_us for one in recordings if not one.repeat_of).most_common(1)
    strike = Encoder(CleanerModel.load(), topology, {}).step(
        Upload(one.source, widest_us, tuple(content for _, content in sorted(one.files().items())))
        for one in recordings
        if one.occurred_us == widest_us and not one.repeat_of
    )

    def each_ms(hours):
        rng, feed = random.Random(23), []
        for at_us in range(0, bench.size(hours * 180) * 20_000_000, 20_000_000):
            for one in strike:
                name, delay_us = rng.randbytes(10), rng.randrange(8 if rng.random() < 0.95 else 1200) * 10**6
                times = {"time_us": one.time_us + at_us, "received_us": widest_us + at_us + delay_us}
                feed.append(replace(one, id=name.hex(), digest=name, **times))
        feed.sort(key=lambda one: one.received_us)
        cleaner, done, began_s = Cleaner(CleanerSettings(), topology, hold_s=10), 0, time.process_time()
        while batch := feed[done : done + rng.randint(1, 20)]:
            cleaner.step(batch, batch[-1].received_us)
            done += len(batch)
        spent_ms = 1000 * (time.process_time() - began_s) / done
        show(f"a live episode of {hours} hours", f"{done:,} recordings, {spent_ms:.2f} ms of CPU each")
        return spent_ms

    short_ms = each_ms(2)
    judge("the longer's cost, to the shorter's", each_ms(8) / short_ms, "x", at_most=1.5)
