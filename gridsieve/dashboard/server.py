"""Serves the page, and answers its questions about the day."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from gridsieve.dashboard.access import respond_with
from gridsieve.dashboard.feeds import Feed
from gridsieve.dashboard.originals import as_one_file
from gridsieve.dashboard.page import page
from gridsieve.dashboard.traces import traces
from gridsieve.dashboard.views import VIEWS
from gridsieve.errors import InputError
from gridsieve.formats.corrections import Label
from gridsieve.formats.sources import Upload
from gridsieve.workers.messages import OUTCOMES, Verdict

_POINTS = 8000
_MOST_BODY_BYTES = 64 << 10
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _Since(msgspec.Struct):
    session: str = ""
    position: _Count = 0


class _Search(msgspec.Struct):
    verdicts: str = ",".join(OUTCOMES)
    head: str = ""
    device: str = ""
    text: Annotated[str, msgspec.Meta(max_length=200)] = ""
    offset: _Count = 0
    limit: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 100


class _Window(msgspec.Struct):
    from_ms: float = -np.inf
    to_ms: float = np.inf

    def __post_init__(self) -> None:
        if not self.from_ms <= self.to_ms:
            raise ValueError("from_ms must not be after to_ms")


class _Correcting(msgspec.Struct):
    id: str
    label: Label | None
    """None undoes."""
    note: str = ""


def application(feed: Feed, guard: Middleware) -> web.Application:
    api, day = _Api(feed), feed.day
    app = web.Application(middlewares=[guard, _explain], client_max_size=_MOST_BODY_BYTES)
    app.on_response_prepare.append(_add_headers)
    items: dict[str, Callable[[str], object]] = {
        "recordings-of": day.recordings_of,
        "recording": day.recording,
        "bus": day.bus,
        "diagnosis": lambda key: day.diagnoses.get(key),
        "view": lambda name: VIEWS[name](day) if name in VIEWS else None,
    }
    app.add_routes(
        [
            web.get("/", _page),
            web.get("/health", _health),
            web.get("/api/alarms", api.alarms),
            web.get("/api/recordings", api.recordings),
            web.get("/api/waveform", api.waveform),
            web.get("/api/comtrade", api.comtrade),
            web.post("/api/corrections", api.correct),
            *(web.get(f"/api/{kind}", _item(look_up)) for kind, look_up in items.items()),
        ]
    )
    return app


class _Api:
    def __init__(self, feed: Feed) -> None:
        self._feed, self._day = feed, feed.day
        self._session = secrets.token_hex(8)
        """Positions count from the server's start, so a page must know when that was another."""
        self._correcting = asyncio.Lock()

    async def alarms(self, request: web.Request) -> web.Response:
        since, day = _query(request, _Since), self._day
        changed = day.changes_since(since.position if since.session == self._session else 0)
        where = {"session": self._session, "position": day.position, "oldest": day.oldest_position}
        return _json({"alarms": changed, "recordings": len(day.table)} | where | self._feed.state())

    async def recordings(self, request: web.Request) -> web.Response:
        asked = _query(request, _Search)
        rows = self._day.table.search(asked.verdicts.split(","), asked.head, asked.device, asked.text)
        return _json({"total": len(rows), "rows": self._day.recordings(rows[asked.offset :][: asked.limit])})

    async def waveform(self, request: web.Request) -> web.Response:
        verdict, window = self._verdict(request.query.get("id", "")), _query(request, _Window)

        def draw() -> dict[str, Any]:
            recording, window_ms = self._original(verdict).recording(), (window.from_ms, window.to_ms)
            return traces(recording, self._feed.channels, points=_POINTS, window_ms=window_ms)

        try:
            return _json(await asyncio.to_thread(draw))
        except InputError as error:
            return _json({"problem": str(error)})

    async def comtrade(self, request: web.Request) -> web.Response:
        """The files as they were: a .cff, or a zip of a .cfg and its .dat."""
        verdict = self._verdict(request.query.get("id", ""))
        name, body = await asyncio.to_thread(lambda: as_one_file(self._original(verdict)))
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return web.Response(body=body, content_type="application/octet-stream", headers=headers)

    async def correct(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="A correction is JSON.")
        asked = msgspec.json.decode(await request.read(), type=_Correcting)
        verdict, store = self._verdict(asked.id), self._feed.corrections
        upload = None
        with suppress(InputError):  # A fault must be rescued even if its recording is gone.
            upload = await asyncio.to_thread(self._original, verdict) if asked.label else None
        async with self._correcting:
            if asked.label:
                await asyncio.to_thread(store.add, verdict, asked.label, upload, asked.note)
            else:
                await asyncio.to_thread(store.undo, verdict.id)
            if correction := store.get(verdict.id):
                await self._feed.announce(correction)
        return _json(self._day.recording(verdict.id))

    def _verdict(self, recording_id: str) -> Verdict:
        if (verdict := self._day.table.find(recording_id)) is None:
            raise web.HTTPNotFound(text="There is no such recording.")
        return verdict

    def _original(self, verdict: Verdict) -> Upload:
        """A correction's own copy outlasts Kafka's retention and a moved folder."""
        try:
            return self._feed.original(verdict)
        except InputError:
            if correction := self._feed.corrections.get(verdict.id):
                return self._feed.corrections.upload(correction)
            raise


def _item(look_up: Callable[[str], object]) -> Handler:
    async def handler(request: web.Request) -> web.Response:
        return _json(look_up(request.query.get("id", "")))

    return handler


async def _page(_: web.Request) -> web.Response:
    return respond_with(page())


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (InputError, msgspec.DecodeError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except OSError as error:
        raise web.HTTPInternalServerError(text=str(error)) from None


def _query(request: web.Request, kind: type[_T]) -> _T:
    return msgspec.convert(dict(request.query), kind, strict=False)


def _json(answer: object) -> web.Response:
    if answer is None:
        raise web.HTTPNotFound(text="There is no such item.")
    return web.Response(body=msgspec.json.encode(answer), content_type="application/json")
