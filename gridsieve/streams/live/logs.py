"""The live runner's log."""

import logging

log = logging.getLogger("gridsieve")
_QUIET_S = 60


class _NoEcho(logging.Filter):
    """While a broker is away, its clients say so many times a second. Once a minute is enough."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        where = record.pathname, record.lineno
        if record.name != log.name and record.created - self._said_at.get(where, 0) < _QUIET_S:
            return False
        self._said_at[where] = record.created
        return True


def set_up_logs() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_NoEcho())
    layout = "%(asctime)s %(levelname)s %(processName)s: %(message)s"
    logging.basicConfig(format=layout, level=logging.ERROR, handlers=[handler])
    log.setLevel(logging.INFO)
    # What matters of kafka-python's own log is raised to us.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
