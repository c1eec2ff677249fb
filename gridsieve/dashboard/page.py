"""Puts the files under web/ together as one document, which the server and the report both use."""

import secrets
from base64 import b64encode
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import msgspec

from gridsieve.models.dga import zones

_WEB = files("gridsieve.dashboard") / "web"


class Page(NamedTuple):
    html: str
    policy: str
    """Its Content-Security-Policy."""


def page(report: dict[str, Any] | None = None) -> Page:
    """With a `report`, the page reads that instead of asking a server."""
    data = _script_safe({"report": report, "duval": zones.TRIANGLE_1, "meanings": zones.MEANINGS})
    return _fill("page.html", "'none'" if report else "'self'", modules=_import_map(), data=data)


def login_page(*, refused: bool) -> Page:
    return _fill("login.html", "'none'", hidden="" if refused else "hidden")


def _fill(name: str, connect: str, **parts: str) -> Page:
    nonce = secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'self'"
    )
    template = Template((_WEB / name).read_text("utf-8"))
    return Page(template.substitute(parts, nonce=nonce, policy=policy, style=_style()), policy)


def _script_safe(data: object) -> str:
    """JSON that no user's text can break out of."""
    return msgspec.json.encode(data).replace(b"<", rb"\u003c").decode()


def _sources(suffix: str) -> dict[str, bytes]:
    found = sorted((file.name, file) for file in _WEB.iterdir() if file.name.endswith(suffix))
    return {name.removesuffix(suffix): file.read_bytes() for name, file in found}


@cache
def _style() -> str:
    return b"\n".join(_sources(".css").values()).decode()


@cache
def _import_map() -> str:
    """Each script is a module that the others import by its bare name."""
    prefix = "data:text/javascript;charset=utf-8;base64,"
    return _script_safe(
        {"imports": {name: prefix + b64encode(code).decode() for name, code in _sources(".js").items()}}
    )
