"""The alert that fires for as long as faults can be paged, for a dead man's switch."""

import math
import threading
import time

from gridsieve.config.settings import Settings
from gridsieve.errors import InputError
from gridsieve.streams.live import notify_wording as wording
from gridsieve.streams.live.alertmanager import Alert, Alertmanager
from gridsieve.streams.live.logs import log

_BEATS_TO_LAPSE = 4
_FRESH_S = 15.0
"""For how long a check that went well vouches for the next beat."""


class Heartbeat:
    """Alertmanager gives an alert that no route matches to its default receiver, which pages people.

    So the heartbeat goes only to one that has a receiver for it.
    """

    def __init__(self, settings: Settings, every_s: float) -> None:
        self._receiver, self._every_s = settings.alertmanager.heartbeat_receiver, every_s
        self._labels = wording.heartbeat_labels(settings.kafka.prefix)
        self.workers_well_at = self.caught_up_at = -math.inf
        """By the monotonic clock. Whatever hangs or dies stops renewing its own."""

    def run(self, client: Alertmanager, stop: threading.Event) -> None:
        said = None
        while self._receiver and not stop.wait(self._every_s):
            if (state := self._beat(client)) != said:
                log.info("heartbeat to %s: %s", client.url, state)
            said = state

    def _beat(self, client: Alertmanager) -> str:
        try:
            if self._receiver not in client.receivers():
                return f"none, as it has no receiver {self._receiver!r}; nothing pages if notify stops"
            if time.monotonic() - min(self.workers_well_at, self.caught_up_at) > _FRESH_S:
                return "withheld, as alarms are not getting through"
            now_us = time.time_ns() // 1000
            ends_us = now_us + round(_BEATS_TO_LAPSE * self._every_s * 1e6)
            client.post([Alert.of(self._labels, wording.heartbeat_annotations(), now_us, ends_us, "")])
        except InputError as error:
            return str(error)
        return "beating"
