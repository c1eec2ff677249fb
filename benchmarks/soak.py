"""The whole live path for 20 minutes at the pace of five days: do the workers and Redis stop growing?

Expiry goes by Kafka's clock, which cannot be hurried. So the settings that it times are divided by the pace.
"""

import re
import time
from collections import Counter
from datetime import datetime, timedelta

import psutil

from benchmarks import days
from benchmarks.measure import show
from benchmarks.services import services, wait_for, workers
from gridsieve.config.settings import Settings
from gridsieve.formats.sources import find_sources, read_sources
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import DEAD_LETTERS, MAX_MESSAGE_BYTES, STAGES, VERDICTS
from gridsieve.streams.live.store import connect
from tests.live.harness import Pipeline, feed_letters

MINUTES, DAYS, RECORDINGS_A_DAY = 20, 5, 15_000
SAMPLES_A_DAY, SENDS_A_SAMPLE = 6, 20
LEVEL = 0.05
_DATE = re.compile(rb"^\d\d/\d\d/\d{4}(?=,)", re.M)


def hurried(pace):
    usual = Settings()
    return {
        "GRIDSIEVE_LIVE__REMEMBER_HOURS": f"{usual.live.remember_hours / pace:.6f}",
        "GRIDSIEVE_LIVE__HOLD_S": f"{usual.live.hold_s / pace:.6f}",
        "GRIDSIEVE_DIAGNOSIS__FOLLOW_UP_DAYS": f"{usual.diagnosis.follow_up_days / pace:.6f}",
    }


def later(upload, number):
    """The same upload so many days later, which makes it a new recording."""

    def move(date):
        return f"{datetime.strptime(date[0].decode(), '%d/%m/%Y') + timedelta(number):%d/%m/%Y}".encode()

    header, *data = upload.contents
    return upload._replace(
        name=f"{number}/{upload.name}",
        received_us=upload.received_us + number * 86_400 * 10**6,
        contents=(_DATE.sub(move, header, 2), *data),
    )


def sizes_mb(pipeline, redis):
    """Resident, of each worker; of each stage's keys in Redis, and of Redis in all."""
    sizes = Counter(
        {name: psutil.Process(pid).memory_info().rss / 1e6 for name, pid in sorted(workers(pipeline).items())}
    )
    for stage in sorted(STAGES.keys() - {"encoder"}):
        keys = redis.scan_iter(f"{pipeline.settings.kafka.prefix}{stage}:*")
        sizes[f"Redis:{stage}"] = sum(redis.memory_usage(key, samples=0) or 0 for key in keys) / 1e6
    sizes["Redis"] = redis.info("memory")["used_memory"] / 1e6
    return sizes


def play(pipeline, day, day_s):
    """Sends the day again and again, evenly and in order of arrival. Yields each day's peak sizes."""
    truth, redis = {row["file"]: row for row in days.labels(day)}, connect(pipeline.settings.redis)
    sources = sorted(find_sources([day / "recordings"]), key=lambda one: int(truth[one.name]["received_us"]))
    began, sends = time.monotonic(), SAMPLES_A_DAY * SENDS_A_SAMPLE
    print(f"{'day':>7}", *(f"{name:>15}" for name in sizes_mb(pipeline, redis)), "    lag  (sizes in MB)")
    for number in range(DAYS):
        peaks = Counter()
        for send in range(1, sends + 1):
            time.sleep(max(0, began + (number + send / sends) * day_s - time.monotonic()))
            due = read_sources(sources[len(sources) * (send - 1) // sends : len(sources) * send // sends])
            pipeline.send(
                wire.recording_letter(later(one, number), truth[one.name]["device"], MAX_MESSAGE_BYTES)
                for one in due
            )
            if send % SENDS_A_SAMPLE == 0:
                sizes = sizes_mb(pipeline, redis)
                peaks |= sizes
                figures = (f"{size:15.2f}" for size in sizes.values())
                print(f"{number + send / sends:7.2f}", *figures, f"{pipeline.lag():7}", flush=True)
        yield peaks
    show("sent in", f"{(time.monotonic() - began) / 60:.1f} minutes")


def main(bench):
    day, day_s = days.day(bench.cache, bench.size(RECORDINGS_A_DAY)), bench.scale * MINUTES * 60 / DAYS
    settings = hurried(86_400 / day_s)
    show(f"each of {DAYS} days, in {day_s:.0f} s", days.mix(day))
    for name, value in settings.items():
        show(name, value)
    with services(bench.scratch) as (env, _), Pipeline(env | settings, bench.scratch, STAGES) as pipeline:
        pipeline.start("--topology", day / "topology.csv")
        wait_for(pipeline, lambda: pipeline.log.read_text().count("consuming") >= len(STAGES))
        first = workers(pipeline)
        pipeline.send(feed_letters(day))
        peaks = list(play(pipeline, day, day_s))
        wait_for(pipeline, lambda: not pipeline.lag() and not pipeline.lag())
        verdicts = len({one.key for one in pipeline.read(VERDICTS)})
        show("recordings with a verdict", f"{verdicts:,} of {DAYS * days.count(day):,}")
        show("dead letters", len(pipeline.read(DEAD_LETTERS)))
        show(
            "workers that restarted, which voids their figures",
            len(first.items() - workers(pipeline).items()),
        )
    # A recording can be remembered for twice `remember_hours`, so the third day is the first that is full.
    for name, last_mb in peaks[-1].items():
        growth = last_mb / peaks[2][name] - 1
        trend = "levels off" if growth <= LEVEL else "GROWS"
        show(f"{name}, peak of day 3 and of day {DAYS}", f"{peaks[2][name]:.2f}, {last_mb:.2f} MB: {trend}")
