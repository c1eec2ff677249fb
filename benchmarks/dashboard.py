"""Measures the dashboard and the report on a multiplied day: `python -m benchmarks.dashboard [RECORDINGS]`.

A simulated day is copied under other names, with an alarm for every 60 recordings. The copies share its
files. Linux only, as memory and CPU time are read from /proc. Each line of output is JSON.
"""

import json
import os
import re
import sys
import time
from dataclasses import replace as replace_field
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace
from playwright.sync_api import expect

from gridsieve.config.topology import Topology
from gridsieve.dashboard.day import Day
from gridsieve.dashboard.report import write_report
from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.streams import results
from gridsieve.streams.local import replay
from tests.dashboard.browsing import Dashboard, chromium, tab


def renamed(item, copy):
    text = msgspec.json.encode(item).replace(b'"S0', b'"S%d-' % copy).replace(b'"ev-', b'"ev%d-' % copy)
    return msgspec.json.decode(text, type=type(item))


def multiplied(result, recordings):
    copies = range(max(1, round(recordings / 60 / len(result.events))))
    heard = [(one, copy) for copy in copies for one in result.verdicts if one.event]
    dropped = cycle((one, copy) for copy in copies for one in result.verdicts if not one.event)
    verdicts = [
        replace(renamed(one, copy), id=f"{number:020x}", source=one.source)
        for number, (one, copy) in enumerate([*heard, *islice(dropped, recordings - len(heard))])
    ]
    topology = [renamed(one, copy) for copy in copies for one in result.run.topology]
    events = [renamed(one, copy) for copy in copies for one in result.events]
    return replace_field(result, events=events, verdicts=verdicts, run=replace(result.run, topology=topology))


def memory_mb(pid, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def cpu_s(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def say(what, **figures):
    print(json.dumps({"what": what} | {name: round(value, 3) for name, value in figures.items()}), flush=True)


def measure_report(result, folder):
    start = time.process_time()
    size = write_report(result, folder).stat().st_size
    spent = time.process_time() - start
    say("report", recordings=len(result.verdicts), alarms=len(result.events), cpu_s=spent, mb=size / 1e6)


def measure_server(dashboard, result):
    pid, one = dashboard.process.pid, result.verdicts[0]
    say("start", cpu_s=cpu_s(pid), mb=memory_mb(pid, "VmRSS"))
    views = [f"view?id={name}" for name in ("funnel", "places", "load")]
    items = [f"recordings-of?id={one.event}", f"waveform?id={one.id}"]
    for path in ("alarms", *views, "recordings?offset=100000", "recordings?text=nowhere", *items):
        start = cpu_s(pid)
        for _ in range(5):
            dashboard.json(f"api/{path}")
        say(path, cpu_s=(cpu_s(pid) - start) / 5)
    say("server", peak_mb=memory_mb(pid, "VmHWM"))


def measure_page(browser, what, url):
    with tab(browser) as page:
        start = time.monotonic()
        page.goto(url)
        expect(page.locator(".headline")).to_be_visible()
        opened_s = time.monotonic() - start
        filter_ms = page.evaluate(
            """() => {
                const start = performance.now();
                document.querySelector(".count.high").click();
                document.body.offsetHeight;
                return performance.now() - start;
            }"""
        )
        say(what, open_s=opened_s, filter_s=filter_ms / 1000)


def measure_levelling(result, days=4):
    """The live page's index, given a day's messages again and again, an hour at a time."""
    day = Day(Topology())
    for hour in range(24 * days):
        verdicts = [replace(one, id=f"{hour}{one.id}") for one in result.verdicts[hour % 24 :: 24]]
        day.table.upsert(verdicts, hour)
        for event in result.events[hour % 24 :: 24]:
            day.add_annotated(replace(event, id=f"{hour}{event.id}"), hour)
        day.expire(hour - 24, len(result.verdicts) * 2)
        if hour % 24 == 23:
            say("live index", day=hour // 24 + 1, held=len(day.table), process_mb=memory_mb("self", "VmRSS"))


def main(recordings=300_000):
    with TemporaryDirectory() as scratch:
        day, out = Path(scratch, "day"), Path(scratch)
        write_day(DayPlan(seed=1, faults=40), day)
        small = replay(day / "recordings", topology=day / "topology.csv", dga=day / "dga.csv", pd=day / "pd")
        measure_report(multiplied(small, recordings // 10), out)
        result = multiplied(small, recordings)
        results.write(result, out)
        measure_report(result, out)
        with Dashboard(out) as dashboard, chromium() as browser:
            measure_server(dashboard, result)
            measure_page(browser, "page", dashboard.url)
            measure_page(browser, "report's page", (out / results.REPORT).as_uri())
        measure_levelling(result)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
