"""`gridsieve ingest`."""

import time
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from gridsieve.cli.console import print_left_out, progress_bar
from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.streams.live.broker import RECORDINGS, Broker
from gridsieve.streams.live.ingest import ingest, publish_feeds
from gridsieve.streams.live.journal import default_path
from gridsieve.streams.live.logs import set_up_logs
from gridsieve.streams.live.stages import load_topology
from gridsieve.streams.live.stopping import stop_on_signal
from gridsieve.streams.live.watch import watch


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    if args.speed is not None and not args.speed > 0:
        raise InputError("--speed must be above 0")
    if args.journal and not (args.watch and args.path):
        raise InputError("--journal is only for --watch with a folder of recordings")
    if not (args.path or args.dga or args.pd):
        raise InputError("name the recordings, --dga or --pd")
    topology = load_topology(settings)
    if args.watch:
        _watch(args, topology)
        return
    if args.dga or args.pd:
        _publish_feeds(args, topology)
    if args.path:
        started_s = time.monotonic()
        with progress_bar("Publishing") as progress:
            counts = ingest(args.path, settings, topology, args.speed, progress)
        _print_recordings(counts, settings, started_s)


def _publish_feeds(args: Namespace, topology: Topology) -> None:
    from gridsieve.streams.feeds import Feeds

    feeds = Feeds(args.dga, args.pd, topology, args.settings.diagnosis)
    counts, rejected = publish_feeds(feeds.read, args.settings, topology)
    _print_feeds(counts, args.settings)
    print_left_out(rejected, feeds.warnings, "the dead letters", "`gridsieve diagnose`")
    if not counts and not args.path:
        raise InputError("no gas sample or PD file could be published")


def _watch(args: Namespace, topology: Topology) -> None:
    set_up_logs()
    stop = stop_on_signal()
    if args.dga or args.pd:
        _watch_with_feeds(args, topology, stop)
    else:
        _watch_recordings(args, topology, stop)


def _watch_with_feeds(args: Namespace, topology: Topology, stop: Event) -> None:
    """The feeds have a thread of their own, so that a long table holds up no recording."""
    from gridsieve.streams.feeds import Feeds
    from gridsieve.streams.live.watch_feeds import FeedWatcher

    feeds = Feeds(args.dga, args.pd, topology, args.settings.diagnosis)
    watcher = FeedWatcher(feeds, args.settings, topology, stop)
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(watcher.follow)
        following.add_done_callback(lambda _: stop.set())
        try:
            if args.path:
                _watch_recordings(args, topology, stop)
            following.result()
        finally:
            stop.set()
    _print_feeds(watcher.counts, args.settings)


def _watch_recordings(args: Namespace, topology: Topology, stop: Event) -> None:
    started_s, journal = time.monotonic(), args.journal or default_path(args.path, args.settings.kafka)
    _print_recordings(watch(args.path, journal, args.settings, topology, stop), args.settings, started_s)


def _print_feeds(counts: Counter[str], settings: Settings) -> None:
    for topic, count in counts.items():
        print(f"Published {count:,} messages to {Broker(settings.kafka).name(topic)}")


def _print_recordings(counts: Counter[str], settings: Settings, started_s: float) -> None:
    print(
        f"Published {counts['recordings']:,} recordings ({counts['bytes'] / 2**20:,.1f} MB) "
        f"to {Broker(settings.kafka).name(RECORDINGS)} in {time.monotonic() - started_s:,.1f} s"
    )
    if counts["problems"]:
        print(
            f"{counts['problems']:,} of them were unpaired, unreadable or too large, and went as their cause"
        )
