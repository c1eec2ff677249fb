"""Typed settings: the defaults, then a TOML file, then environment variables."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gridsieve.config.tables import decode_text
from gridsieve.errors import InputError
from gridsieve.roles import CHANNEL_ROLES

ROLES = (*CHANNEL_ROLES, "none")
MAX_FILE_BYTES = 1 << 20
_PREFIX = "GRIDSIEVE_"
_ROLE_BY_SPELLING = {role.casefold(): role for role in ROLES}


class CleanerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How far apart in time two recordings of one fault may be."""

    clock_tolerance_s: Annotated[float, msgspec.Meta(gt=0, le=3_600)] = 10.0
    restrike_window_s: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300.0


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything a user can set. `channels` maps a recording's channel name to one of `ROLES`."""

    channels: dict[str, str] = msgspec.field(default_factory=dict)
    cleaner: CleanerSettings = msgspec.field(default_factory=CleanerSettings)

    def __post_init__(self) -> None:
        for name, role in self.channels.items():
            if role not in ROLES:
                raise InputError(f"channels.{name}: the role must be one of {', '.join(ROLES)}")


def load_settings(path: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    """Read `path` (or else the file that $GRIDSIEVE_CONFIG names), then apply the environment.

    GRIDSIEVE_CLEANER__RESTRIKE_WINDOW_S sets `restrike_window_s` in `[cleaner]`, and so on for
    every section. Errors name the key and never its value, which may be a secret.
    """
    if path is None and environ.get("GRIDSIEVE_CONFIG"):
        path = Path(environ["GRIDSIEVE_CONFIG"])
    tree = _read_toml(path) if path else {}
    settings = _validate(tree, str(path))
    for variable in sorted(environ):
        if variable.startswith(_PREFIX) and "__" in variable:
            section, key = variable.removeprefix(_PREFIX).split("__", 1)
            section = section.lower()
            key = key if section == "channels" else key.lower()  # A channel's name is the user's own.
            tree.setdefault(section, {})[key] = environ[variable]
            settings = _validate(tree, variable)
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the settings: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a settings file may be at most {MAX_FILE_BYTES >> 20} MB")
    text = decode_text(data, path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _validate(tree: dict[str, Any], source: str) -> Settings:
    """Convert the values gathered so far, blaming `source`, the last to add to them."""
    if isinstance(channels := tree.get("channels"), dict):
        for name, role in channels.items():
            channels[name] = _ROLE_BY_SPELLING.get(str(role).strip().casefold(), role)
    try:
        return msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`").replace("Object contains unknown field", "unknown setting")
        if cause.startswith("Invalid"):  # msgspec quotes the value that is not among the choices.
            cause = "not one of the allowed values - at " + cause.rpartition(" - at ")[2]
        raise InputError(f"{source}: {cause}") from None
