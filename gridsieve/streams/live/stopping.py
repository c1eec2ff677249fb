"""How the commands that run until stopped are told to stop."""

import signal
from threading import Event, Thread


def stop_on_signal() -> Event:
    """Set by SIGTERM or SIGINT, from a thread: the handler may interrupt a `wait` that holds its lock."""
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop
