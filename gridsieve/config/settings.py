"""Typed settings: the defaults, then a TOML file, then environment variables."""

import copy
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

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


class _HasSecrets(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


class KafkaSettings(_HasSecrets, frozen=True):
    """`prefix` starts every topic, consumer group and Redis key, so two prefixes never meet."""

    brokers: str = "127.0.0.1:9092"
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]{0,100}$")] = "gridsieve."
    partitions: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 4
    retention_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] = 7.0
    session_timeout_s: Annotated[float, msgspec.Meta(ge=1, le=300)] = 10.0
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: str | None = None

    def __post_init__(self) -> None:
        if (self.username is None) != (self.password is None):
            raise InputError("kafka.username and kafka.password must be set together")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise InputError("kafka.ca_file and kafka.cert_file need kafka.tls = true")


class RedisSettings(_HasSecrets, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=1, le=65_535)] = 6379
    db: Annotated[int, msgspec.Meta(ge=0)] = 0
    tls: bool = False
    ca_file: str | None = None
    username: str | None = None
    password: str | None = None

    def __post_init__(self) -> None:
        if self.ca_file and not self.tls:
            raise InputError("redis.ca_file needs redis.tls = true")


class LiveSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For `run` and `ingest`. An `http_port` of 0 serves no metrics or health."""

    topology: str | None = None
    model: str | None = None
    max_recording_mb: Annotated[float, msgspec.Meta(gt=0, le=32)] = 16.0
    hold_s: Annotated[float, msgspec.Meta(ge=0, le=300)] = 10.0
    remember_hours: Annotated[float, msgspec.Meta(gt=0, le=24 * 365)] = 25.0
    stuck_after_s: Annotated[float, msgspec.Meta(ge=2)] = 60.0
    http_host: str = "127.0.0.1"
    http_port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 9464

    @property
    def max_recording_bytes(self) -> int:
        return round(self.max_recording_mb * 2**20)


class DiagnosisSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """When a diagnosis is too old to go by, and for how long after a fault one is its follow-up.

    `dga_date_order` and `dga_decimal` settle what a gas table leaves in doubt.
    """

    dga_stale_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] = 365.0
    pd_stale_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] = 180.0
    follow_up_days: Annotated[float, msgspec.Meta(ge=0, le=365)] = 14.0
    dga_date_order: Literal["dmy", "mdy", "ymd"] | None = None
    dga_decimal: Literal[".", ","] | None = None


class DashboardSettings(_HasSecrets, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 8470
    token: str | None = None
    corrections: str | None = None
    quiet_minutes: Annotated[float, msgspec.Meta(gt=0, le=10_080)] = 30.0


class AlertmanagerSettings(_HasSecrets, frozen=True):
    """`url` may list the members of a cluster, with commas between them."""

    url: str = "http://127.0.0.1:9093"
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    dashboard_url: str | None = None
    firing_hours: Annotated[float, msgspec.Meta(gt=0, le=24 * 30)] = 3.0
    heartbeat_receiver: str = "gridsieve-heartbeat"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything a user can set. `channels` maps a recording's channel name to one of `ROLES`."""

    channels: dict[str, str] = msgspec.field(default_factory=dict)
    cleaner: CleanerSettings = msgspec.field(default_factory=CleanerSettings)
    kafka: KafkaSettings = msgspec.field(default_factory=KafkaSettings)
    redis: RedisSettings = msgspec.field(default_factory=RedisSettings)
    live: LiveSettings = msgspec.field(default_factory=LiveSettings)
    diagnosis: DiagnosisSettings = msgspec.field(default_factory=DiagnosisSettings)
    dashboard: DashboardSettings = msgspec.field(default_factory=DashboardSettings)
    alertmanager: AlertmanagerSettings = msgspec.field(default_factory=AlertmanagerSettings)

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
    layers = [(str(path), copy.deepcopy(tree))]
    for variable in sorted(environ):
        if variable.startswith(_PREFIX) and "__" in variable:
            section, key = variable.removeprefix(_PREFIX).split("__", 1)
            section = section.lower()
            key = key if section == "channels" else key.lower()  # A channel's name is the user's own.
            if isinstance(values := tree.setdefault(section, {}), dict):
                values[key] = environ[variable]
            layers.append((variable, copy.deepcopy(tree)))
    # Only the whole must be valid: a username may be in the file and its password in the environment.
    try:
        return _validate(tree, layers[-1][0])
    except InputError as whole:
        cause = str(whole).removeprefix(layers[-1][0])
        for source, so_far in layers:
            try:
                _validate(so_far, source)
            except InputError as error:
                if str(error).removeprefix(source) == cause:
                    raise error from None
        raise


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
    except (ValueError, RecursionError) as error:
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
