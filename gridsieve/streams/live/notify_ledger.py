"""Which alerts fire, and until when. It does no I/O, and is told the time.

Time is that of arrival on Kafka, never a device's. An alert that no Alertmanager has accepted does not
age, so an outage of any length loses none.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from gridsieve.streams.live import notify_wording as wording
from gridsieve.streams.live.alertmanager import Alert
from gridsieve.workers.diagnoses import Diagnosis, recency
from gridsieve.workers.messages import SEVERITIES, Event


@dataclass(slots=True)
class _Page:
    labels: wording.Texts
    annotations: wording.Texts
    link: str
    starts_us: int
    ends_us: int | None
    """None until an Alertmanager has accepted it."""
    raised: int
    changed: int
    """The ledger's serial when it was raised, and when it last changed. 0 for what an earlier run sent."""
    resolved: bool = False
    grounds: dict[str, tuple[float, bool, str]] = field(default_factory=dict)
    """The `recency` of each diagnosis that it stands for, by id. The latest words it."""

    def fires(self, now_us: int) -> bool:
        return not self.resolved and (self.ends_us is None or now_us < self.ends_us)


@dataclass(slots=True)
class _Known:
    revision: int
    arrived_us: int
    page: _Page | None


class Ledger:
    def __init__(self, firing_us: int, dashboard_url: str) -> None:
        self.serial = 0
        """Counts the changes that Alertmanager must be told of."""
        self._firing_us, self._dashboard_url = firing_us, dashboard_url.rstrip("/")
        self._known: dict[tuple[str, str], _Known] = {}
        self._pages: dict[Hashable, _Page] = {}

    def take_event(self, event: Event, arrived_us: int, new: bool = True) -> None:
        """`new` is false for what an earlier run delivered."""
        known = self._known.get(("event", event.id))
        if known and event.revision <= known.revision:
            return
        page, annotations = known.page if known else None, wording.fault_annotations(event)
        link = wording.fault_link(self._dashboard_url, event)
        if event.status != "active":
            self._resolve(page, wording.why_ended(event), arrived_us, new)
            page = None
        elif page is None:
            page = self._raise(wording.fault_labels(event), annotations, link, arrived_us, new)
        elif event.severity in _above(page.labels["severity"]):
            self._resolve(page, f"It has grown worse, and is now {event.severity}.", arrived_us, new)
            labels = page.labels | {"severity": event.severity}
            page = self._raise(labels, annotations, link, arrived_us, new)
        else:
            self._reword(page, annotations, new)
        self._known["event", event.id] = _Known(event.revision, arrived_us, page)

    def take_diagnosis(self, diagnosis: Diagnosis, arrived_us: int, new: bool = True) -> None:
        """Samples that find the same in one transformer share the alert, for as long as it fires."""
        known = self._known.get(("diagnosis", diagnosis.id))
        if known and diagnosis.revision <= known.revision:
            return
        page, labels = known.page if known else None, wording.diagnosis_labels(diagnosis)
        if page and not (diagnosis.dangerous and page.labels == labels):
            page.grounds.pop(diagnosis.id, None)
            if not page.grounds:
                self._resolve(page, "The diagnosis was revised.", arrived_us, new)
            page = None
        if diagnosis.dangerous:
            annotations = wording.diagnosis_annotations(diagnosis)
            if page is None and not ((page := self._pages.get(_key(labels))) and page.fires(arrived_us)):
                page = self._raise(labels, annotations, f"{self._dashboard_url}/", arrived_us, new)
            page.grounds[diagnosis.id] = recency(diagnosis)
            if page.grounds[diagnosis.id] == max(page.grounds.values()):
                self._reword(page, annotations, new)
        self._known["diagnosis", diagnosis.id] = _Known(diagnosis.revision, arrived_us, page)

    def take_outage(self, problem: str | None, now_us: int) -> None:
        """Why no alarm has been able to arrive for too long, or None while they can."""
        labels = wording.blind_labels()
        page = self._pages.get(_key(labels))
        if problem is None:
            self._resolve(page, "Alarms can arrive again.", now_us, True)
        elif not (page and page.fires(now_us)):
            self._raise(labels, wording.blind_annotations(problem), f"{self._dashboard_url}/", now_us, True)

    def alerts(self, now_us: int, after_serial: int, all_firing: bool = False) -> list[Alert]:
        """What has changed since that serial. With `all_firing`, whatever fires too."""
        return [
            self._alert(page, now_us)
            for page in self._pages.values()
            if (page.changed > after_serial and page.resolved)
            or ((all_firing or page.changed > after_serial) and page.fires(now_us))
        ]

    def delivered(self, serial: int, now_us: int) -> None:
        """An Alertmanager has accepted all changes up to `serial`, so their hours of firing have begun."""
        for page in self._pages.values():
            if page.ends_us is None and page.raised <= serial:
                page.ends_us = now_us + self._firing_us

    def take_back(self, delivered_since_us: int) -> None:
        """Alertmanager may have died before it paged for these, so they stop ageing until it is back."""
        for page in self._pages.values():
            if not page.resolved and (page.ends_us or 0) >= delivered_since_us + self._firing_us:
                page.ends_us = None

    def forget(self, before_us: int) -> None:
        self._pages = {key: page for key, page in self._pages.items() if not _over(page, before_us)}
        self._known = {
            key: known
            for key, known in self._known.items()
            if known.arrived_us >= before_us or (known.page and not _over(known.page, before_us))
        }

    def _next_serial(self, new: bool) -> int:
        self.serial += new
        return self.serial if new else 0

    def _raise(
        self, labels: wording.Texts, annotations: wording.Texts, link: str, at_us: int, new: bool
    ) -> _Page:
        serial, ends_us = self._next_serial(new), None if new else at_us + self._firing_us
        self._pages[_key(labels)] = page = _Page(labels, annotations, link, at_us, ends_us, serial, serial)
        return page

    def _reword(self, page: _Page, annotations: wording.Texts, new: bool) -> None:
        if annotations != page.annotations:
            page.annotations, page.changed = annotations, self._next_serial(new) or page.changed

    def _resolve(self, page: _Page | None, why: str, at_us: int, new: bool) -> None:
        if page and not page.resolved:
            page.annotations = page.annotations | {"ended": why}
            page.resolved, page.ends_us, page.changed = True, at_us, self._next_serial(new)

    def _alert(self, page: _Page, now_us: int) -> Alert:
        """Kafka's clock may run ahead of ours, and Alertmanager refuses an end before the start."""
        ends_us = now_us if page.resolved else page.ends_us or now_us + self._firing_us
        annotations = page.annotations | {"dashboard": page.link}
        return Alert.of(page.labels, annotations, min(page.starts_us, now_us), ends_us, page.link)


def _above(severity: str) -> tuple[str, ...]:
    names: tuple[str, ...] = SEVERITIES
    return names[names.index(severity) + 1 :]


def _key(labels: wording.Texts) -> Hashable:
    return frozenset(labels.items())


def _over(page: _Page, before_us: int) -> bool:
    return page.ends_us is not None and page.ends_us < before_us
