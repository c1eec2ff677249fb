"""The arguments of `notify`."""

from gridsieve.cli.arguments.common import Commands, live_command


def add(commands: Commands) -> None:
    live_command(commands, "notify", "Send alarms to Prometheus Alertmanager.")
