"""`gridsieve ingest`."""

import time
from argparse import Namespace
from collections import Counter

from gridsieve.cli.console import print_left_out, progress_bar
from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.streams.live.broker import RECORDINGS, Broker
from gridsieve.streams.live.ingest import ingest, ingest_feeds
from gridsieve.streams.live.journal import default_path
from gridsieve.streams.live.logs import set_up_logs
from gridsieve.streams.live.stages import load_topology
from gridsieve.streams.live.stopping import stop_on_signal
from gridsieve.streams.live.watch import watch


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    if args.speed is not None and not args.speed > 0:
        raise InputError("--speed must be above 0")
    if args.journal and not args.watch:
        raise InputError("--journal is only for --watch")
    if not (args.path or args.dga or args.pd):
        raise InputError("name the recordings, --dga or --pd")
    if args.watch and not args.path:
        raise InputError("--watch needs a folder of recordings; --dga and --pd are read once")
    topology = load_topology(settings)
    if args.dga or args.pd:
        _publish_feeds(args, topology)
    if args.path:
        _publish_recordings(args, topology)


def _publish_feeds(args: Namespace, topology: Topology) -> None:
    counts, rejected, warnings = ingest_feeds(args.dga, args.pd, args.settings, topology)
    for topic, count in counts.items():
        print(f"Published {count:,} messages to {Broker(args.settings.kafka).name(topic)}")
    print_left_out(rejected, warnings, "the dead letters")
    if not counts and not args.path:
        raise InputError("no gas sample or PD file could be published")


def _publish_recordings(args: Namespace, topology: Topology) -> None:
    settings: Settings = args.settings
    started_s = time.monotonic()
    if args.watch:
        counts = _watch(args, topology)
    else:
        with progress_bar("Publishing") as progress:
            counts = ingest(args.path, settings, topology, args.speed, progress)
    print(
        f"Published {counts['recordings']:,} recordings ({counts['bytes'] / 2**20:,.1f} MB) "
        f"to {Broker(settings.kafka).name(RECORDINGS)} in {time.monotonic() - started_s:,.1f} s"
    )
    if counts["problems"]:
        print(
            f"{counts['problems']:,} of them were unpaired, unreadable or too large, and went as their cause"
        )


def _watch(args: Namespace, topology: Topology) -> Counter[str]:
    set_up_logs()
    stop = stop_on_signal()
    journal = args.journal or default_path(args.path, args.settings.kafka)
    return watch(args.path, journal, args.settings, topology, stop)
