"""`gridsieve notify`."""

import signal
import sys
import threading
from argparse import Namespace

from gridsieve.config.settings import Settings
from gridsieve.dashboard.feeds import FolderFeed
from gridsieve.streams.live.logs import log, set_up_logs
from gridsieve.streams.live.notify import Notifier, send_once


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    if args.folder:
        day = FolderFeed(args.folder, settings).day  # With the rescued alarms.
        count, errors = send_once(day.active(), day.diagnoses.values(), settings)
        for error in errors:
            print(f"gridsieve: {error}", file=sys.stderr)
        print(f"Sent {count:,} alerts, which fire for {settings.alertmanager.firing_hours:g} hours")
        return
    notifier, stop = Notifier(settings), threading.Event()
    set_up_logs()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    log.info("sending the alarms on %s* to %s", settings.kafka.prefix, settings.alertmanager.url)
    notifier.run(stop)
