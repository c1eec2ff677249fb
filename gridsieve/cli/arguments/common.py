"""What the commands' arguments have in common."""

from argparse import ArgumentParser, ArgumentTypeError, _SubParsersAction
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def group(commands: Commands, name: str, summary: str) -> Commands:
    return commands.add_parser(name, help=summary, description=summary).add_subparsers(
        dest="kind", required=True, metavar="KIND"
    )


def command(commands: Commands, name: str, summary: str, module: str | None = None) -> ArgumentParser:
    """`module` of `gridsieve.cli` runs it; by default, the one of its name."""
    added = commands.add_parser(name, help=summary, description=summary)
    added.add_argument("--config", type=Path, metavar="FILE", help="settings, as TOML")
    added.set_defaults(module=module or name)
    return added


def live_command(commands: Commands, name: str, summary: str) -> ArgumentParser:
    added = command(commands, name, summary)
    added.add_argument("--prefix", help="of the topics and Redis keys; default gridsieve.")
    return added


def topology_option(added: ArgumentParser) -> None:
    added.add_argument("--topology", type=Path, metavar="FILE", help="indicators and their buses")


def model_option(added: ArgumentParser) -> None:
    added.add_argument("--model", type=Path, metavar="DIR", help="a folder that `train` wrote")


def json_option(added: ArgumentParser) -> None:
    added.add_argument("--json", action="store_true", help="print JSON Lines")
