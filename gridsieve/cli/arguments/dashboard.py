"""The arguments of `dashboard`."""

from pathlib import Path

from gridsieve.cli.arguments.common import Commands, count, live_command, topology_option


def add(commands: Commands) -> None:
    added = live_command(commands, "dashboard", "Serve the control room's page.")
    added.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="a replay's output; without it, follow Kafka"
    )
    added.add_argument("--host", help="default 127.0.0.1; any other than loopback needs a token")
    added.add_argument("--port", type=count, help="default 8470; 0 takes a free one")
    added.add_argument(
        "--corrections",
        type=Path,
        metavar="FOLDER",
        help="where corrections are kept; default DIR/corrections, or live, gridsieve-corrections",
    )
    topology_option(added)
