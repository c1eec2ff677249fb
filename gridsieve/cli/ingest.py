"""`gridsieve ingest`."""

from argparse import Namespace
from pathlib import Path

from gridsieve.cli.console import progress_bar
from gridsieve.config.topology import Topology
from gridsieve.streams.live.ingest import ingest


def run(args: Namespace) -> None:
    live = args.settings.live
    topology = Topology.load(Path(live.topology)) if live.topology else Topology()
    with progress_bar("Publishing") as progress:
        counts = ingest(args.path, args.settings, topology, args.speed, progress)
    print(f"Published {counts['recordings']:,} recordings")
