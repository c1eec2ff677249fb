"""The arguments of the commands that feed and run the live pipeline."""

from pathlib import Path

from gridsieve.cli.arguments.cleaning import feed_options
from gridsieve.cli.arguments.common import (
    Commands,
    count,
    json_option,
    live_command,
    model_option,
    topology_option,
)


def add(commands: Commands) -> None:
    run = live_command(commands, "run", "Clean and annotate the live feed on Kafka.")
    run.add_argument(
        "stages", nargs="*", metavar="STAGE", help="encoder, cleaner, diagnoser or annotator; default all"
    )
    run.add_argument("--workers", type=count, default=1, metavar="N", help="encoders, and as many cleaners")
    topology_option(run)
    model_option(run)

    ingest = live_command(commands, "ingest", "Publish recordings, gas samples and PD measurements to Kafka.")
    ingest.add_argument(
        "path", type=Path, nargs="?", metavar="PATH", help="recordings: a file, folder or zip archive"
    )
    feed_options(ingest)
    pace = ingest.add_mutually_exclusive_group()
    pace.add_argument(
        "--speed", type=float, metavar="N", help="N times as fast as it happened; default flat out"
    )
    pace.add_argument(
        "--watch", action="store_true", help="keep publishing recordings, rows and files as they come"
    )
    ingest.add_argument("--journal", type=Path, metavar="FILE", help="where --watch notes what it has sent")
    topology_option(ingest)

    status = live_command(commands, "status", "Show lag, throughput and dead letters.")
    json_option(status)
    status.add_argument("--resend", action="store_true", help="send the dead letters again")

    rewind = live_command(commands, "rewind", "Make the stopped encoder read past recordings again.")
    rewind.add_argument("--hours", type=float, required=True, help="how far back, by time of arrival")
