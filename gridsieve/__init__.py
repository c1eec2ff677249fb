"""Alarm cleaning for power distribution grids: one fault, one alarm, and never none."""

from typing import TYPE_CHECKING

from gridsieve.errors import InputError

if TYPE_CHECKING:
    from gridsieve.streams.local import replay

__all__ = ["InputError", "replay"]


def __getattr__(name: str) -> object:
    """Imports numpy only for those who use it, so that the command line starts quickly."""
    if name == "replay":
        from gridsieve.streams.local import replay

        return replay
    raise AttributeError(f"module 'gridsieve' has no attribute {name!r}")
