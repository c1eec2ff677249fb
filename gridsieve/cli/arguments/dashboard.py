"""The arguments of `dashboard`."""

from gridsieve.cli.arguments.common import Commands, live_command


def add(commands: Commands) -> None:
    live_command(commands, "dashboard", "Serve the control room's page.")
