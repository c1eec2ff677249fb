"""A client of Prometheus Alertmanager's v2 API."""

import base64
import ssl
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Self
from urllib.parse import quote, urlsplit

import msgspec

from gridsieve.config.settings import AlertmanagerSettings
from gridsieve.errors import InputError

_PATH = "/api/v2/alerts"
_RECEIVERS_PATH = "/api/v2/receivers"
_TIMEOUT_S = 10
_LONGEST_ANSWER_BYTES = 1 << 20
_ALERTS_PER_REQUEST = 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Alert(msgspec.Struct, frozen=True):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime = msgspec.field(name="startsAt")
    ends_at: datetime = msgspec.field(name="endsAt")
    link: str = msgspec.field(name="generatorURL")

    @classmethod
    def of(
        cls, labels: dict[str, str], annotations: dict[str, str], starts_us: int, ends_us: int, link: str
    ) -> Self:
        starts_at, ends_at = (_EPOCH + timedelta(microseconds=time_us) for time_us in (starts_us, ends_us))
        return cls(labels, annotations, starts_at, ends_at, link)


class _Receiver(msgspec.Struct):
    name: str


class Alertmanager:
    """One member of a cluster."""

    def __init__(self, url: str, settings: AlertmanagerSettings) -> None:
        self.url = checked_url(url, "alertmanager.url").removesuffix(_PATH)
        self._parts = urlsplit(self.url)
        self._headers = {"Content-Type": "application/json"}
        if (settings.username is None) != (settings.password is None):
            raise InputError("alertmanager.username and alertmanager.password must be set together")
        if settings.username is not None:
            credentials = base64.b64encode(f"{settings.username}:{settings.password}".encode())
            self._headers["Authorization"] = f"Basic {credentials.decode()}"
        secure = self._parts.scheme == "https"
        if settings.ca_file and not secure:
            raise InputError("alertmanager.ca_file needs a url that starts with https://")
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file) if secure else None
        except OSError as error:
            raise InputError(f"cannot load alertmanager.ca_file: {error}") from None

    def post(self, alerts: Sequence[Alert]) -> None:
        """Raises InputError unless it accepts them all. With none, it only checks that it would."""
        for start in range(0, len(alerts) or 1, _ALERTS_PER_REQUEST):
            body = msgspec.json.encode(alerts[start : start + _ALERTS_PER_REQUEST])
            # Alertmanager accepts with no words. A login page in front of it says 200 too.
            if answer := self._request("POST", _PATH, body):
                raise self._refusal(200, answer)

    def receivers(self) -> list[str]:
        """The names in its configuration. Raises InputError if it does not tell."""
        answer = self._request("GET", _RECEIVERS_PATH)
        try:
            return [one.name for one in msgspec.json.decode(answer, type=list[_Receiver])]
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise self._refusal(200, answer) from None

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """Not with urllib, which follows a redirect with a GET, and would call that a success."""
        host = self._parts.netloc
        try:
            connection = (
                HTTPSConnection(host, timeout=_TIMEOUT_S, context=self._tls)
                if self._tls
                else HTTPConnection(host, timeout=_TIMEOUT_S)
            )
            with closing(connection):
                connection.request(method, quote(self._parts.path, "/%") + path, body, self._headers)
                response = connection.getresponse()
                answer = response.read(_LONGEST_ANSWER_BYTES).strip()
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._error(str(error) or type(error).__name__) from None
        if response.status != 200:
            raise self._refusal(response.status, answer)
        return answer

    def _refusal(self, status: int, answer: bytes) -> InputError:
        return self._error(f"it answers {status} {answer[:200].decode(errors='replace')!r}")

    def _error(self, problem: str) -> InputError:
        return InputError(f"cannot use Alertmanager at {self.url}: {problem}")


def members(settings: AlertmanagerSettings) -> list[Alertmanager]:
    return [Alertmanager(url, settings) for url in settings.url.split(",")]


def checked_url(url: str, setting: str) -> str:
    """Without its last slash. The error does not quote it, since it may hold a password."""
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or parts.query or parts.fragment or " " in url or not url.isprintable():
        raise InputError(f"{setting} must be like http://HOST:PORT or https://HOST/PATH")
    if "@" in parts.netloc:
        raise InputError(f"{setting} must not hold a username or password")
    return url
