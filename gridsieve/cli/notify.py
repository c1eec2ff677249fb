"""`gridsieve notify`."""

import sys
from argparse import Namespace

from gridsieve.config.settings import Settings
from gridsieve.dashboard.feeds import FolderFeed
from gridsieve.streams.live.logs import log, set_up_logs
from gridsieve.streams.live.notify import Notifier, send_once
from gridsieve.streams.live.stopping import stop_on_signal


def run(args: Namespace) -> None:
    settings: Settings = args.settings
    if args.folder:
        day = FolderFeed(args.folder, settings).day  # With the rescued alarms.
        count, errors = send_once(day.active(), day.diagnoses.values(), settings)
        for error in errors:
            print(f"gridsieve: {error}", file=sys.stderr)
        print(f"Sent {count:,} alerts, which fire for {settings.alertmanager.firing_hours:g} hours")
        return
    notifier, stop = Notifier(settings), stop_on_signal()
    set_up_logs()
    log.info("sending the alarms on %s* to %s", settings.kafka.prefix, settings.alertmanager.url)
    notifier.run(stop)
