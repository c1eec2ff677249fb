"""Who may see the page, and who may post to it."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from gridsieve.config.settings import DashboardSettings
from gridsieve.dashboard.page import Page, login_page
from gridsieve.errors import InputError

SHORTEST_TOKEN = 16
_SESSION_S = 30 * 86_400


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def guard(settings: DashboardSettings) -> Middleware:
    """Raises InputError if the settings would leave the page open to the network."""
    token = settings.token
    if not is_loopback(settings.host) and len(token or "") < SHORTEST_TOKEN:
        raise InputError(
            f"listening on {settings.host or 'every address'} needs a token of {SHORTEST_TOKEN} characters "
            "or more; set GRIDSIEVE_DASHBOARD__TOKEN, or `token` under [dashboard]"
        )

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can make its name resolve to this machine. It has no cookie, and its name shows.
        if not token and not is_loopback(_host_name(request)):
            raise web.HTTPForbidden(text="Without a token, this page answers only as localhost.")
        if request.method not in ("GET", "HEAD") and not _same_origin(request):
            raise web.HTTPForbidden(text="Another site may not post here.")
        if token and request.path == "/" and request.method == "POST":
            return await _log_in(request, token)
        if not token or request.path == "/health" or _knows(request, token):
            return await handler(request)
        if request.path == "/":
            return respond_with(login_page(refused=False), status=401)
        raise web.HTTPUnauthorized(text="This page needs its token.", headers={"WWW-Authenticate": "Bearer"})

    return middleware


def respond_with(page: Page, status: int = 200) -> web.Response:
    headers = {"Content-Security-Policy": page.policy + "; frame-ancestors 'none'"}
    return web.Response(text=page.html, content_type="text/html", status=status, headers=headers)


def _host_name(request: web.Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("Host", "")).hostname or ""
    except ValueError:
        return ""


def _same_origin(request: web.Request) -> bool:
    """Browsers send one of these with every post. A program that sends neither is no other site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    origin = request.headers.get("Origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("Host")


def _cookie(token: str) -> tuple[str, str]:
    """A host's cookies go to all its ports, so the name keeps two dashboards apart."""
    digest = hmac.new(token.encode(), b"gridsieve dashboard", "sha256").hexdigest()
    return f"gridsieve-{digest[:8]}", digest[8:]


def _equal(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def _knows(request: web.Request, token: str) -> bool:
    name, value = _cookie(token)
    bearer = request.headers.get("Authorization", "")
    return _equal(request.cookies.get(name, ""), value) or _equal(bearer, f"Bearer {token}")


async def _log_in(request: web.Request, token: str) -> web.Response:
    if not _equal(str((await request.post()).get("token", "")).strip(), token.strip()):
        return respond_with(login_page(refused=True), status=401)
    response = web.Response(status=303, headers={"Location": "./"})
    https = request.headers.get("Origin", "").startswith("https:")
    # Lax, so that a link in an alert opens its alarm.
    response.set_cookie(*_cookie(token), max_age=_SESSION_S, httponly=True, samesite="Lax", secure=https)
    return response
