"""`gridsieve dashboard`."""

import asyncio
from argparse import Namespace
from contextlib import suppress

from aiohttp import web

from gridsieve.config.settings import DashboardSettings, Settings
from gridsieve.dashboard.access import guard
from gridsieve.dashboard.feeds import Feed, FolderFeed
from gridsieve.dashboard.server import application
from gridsieve.errors import InputError


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    guarded = guard(settings.dashboard)
    if args.folder and args.topology:
        raise InputError("a replay's folder holds its own topology; give --topology to `gridsieve replay`")
    feed = FolderFeed(args.folder, settings) if args.folder else _live(settings)
    with suppress(web.GracefulExit):
        asyncio.run(_serve(application(feed, guarded), feed, settings.dashboard))


def _live(settings: Settings) -> Feed:
    from gridsieve.dashboard.live import LiveFeed
    from gridsieve.streams.live.logs import set_up_logs

    set_up_logs()
    return LiveFeed(settings)


async def _serve(app: web.Application, feed: Feed, settings: DashboardSettings) -> None:
    runner = web.AppRunner(app, access_log=None, handle_signals=True, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
        host, port = runner.addresses[0][:2]
        print(f"The dashboard is at http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
        await feed.run()
    finally:
        await runner.cleanup()
