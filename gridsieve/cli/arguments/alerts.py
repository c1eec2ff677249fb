"""The arguments of `notify`."""

from pathlib import Path

from gridsieve.cli.arguments.common import Commands, live_command


def add(commands: Commands) -> None:
    notify = live_command(commands, "notify", "Send alarms to Prometheus Alertmanager.")
    notify.add_argument(
        "folder", type=Path, nargs="?", metavar="DIR", help="send a replay's alarms once; default live"
    )
    notify.add_argument("--alertmanager", metavar="URL", help="default http://127.0.0.1:9093")
