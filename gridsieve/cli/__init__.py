"""The command line. Each command lives in a module of its own, imported only when it runs."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from gridsieve.cli.arguments import build_parser
from gridsieve.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, 2 for bad input, 130 when interrupted, or 141 if its reader has gone."""
    args = build_parser().parse_args(argv)
    from gridsieve.config.settings import load_settings

    try:
        args.settings = load_settings(args.config, os.environ | _overrides(args))
        import_module(f"gridsieve.cli.{args.module}").run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"gridsieve: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("gridsieve: interrupted", file=sys.stderr)
        return 130
    return 0


def _overrides(args: Namespace) -> dict[str, str]:
    """Options that stand for settings, spelt as the environment would."""
    options = {
        "prefix": "KAFKA__PREFIX",
        "topology": "LIVE__TOPOLOGY",
        "model": "LIVE__MODEL",
        "host": "DASHBOARD__HOST",
        "port": "DASHBOARD__PORT",
        "corrections": "DASHBOARD__CORRECTIONS",
        "date_order": "DIAGNOSIS__DGA_DATE_ORDER",
        "decimal": "DIAGNOSIS__DGA_DECIMAL",
        "alertmanager": "ALERTMANAGER__URL",
    }
    given = {variable: getattr(args, option, None) for option, variable in options.items()}
    return {f"GRIDSIEVE_{variable}": str(value) for variable, value in given.items() if value is not None}
