"""The labels and annotations of alerts.

Alertmanager knows an alert by its labels, and pages again if one changes. So whatever a revision can
change, but for a rise in severity, is an annotation.
"""

from urllib.parse import quote

from gridsieve.workers.diagnoses import Diagnosis
from gridsieve.workers.messages import Event
from gridsieve.workers.rescue import is_rescued

Texts = dict[str, str]
_MOST_NAMED = 20
_KINDS = {
    "unknown": "Fault",
    "supply_lost": "Supply lost",
    "phase_to_ground": "Earth fault",
    "phase_to_phase": "Phase-to-phase fault",
    "two_phase_to_ground": "Two-phase earth fault",
    "three_phase": "Three-phase fault",
}


def fault_labels(event: Event) -> Texts:
    labels = {"event": event.id, "severity": event.severity, "station": event.station, "bus": event.bus}
    return _labels("GridFault", labels)


def fault_annotations(event: Event) -> Texts:
    what = _KINDS[event.kind] + (f" on {event.phases}" if event.phases else "")
    place = ", ".join(filter(None, (event.station, event.bus and f"bus {event.bus}")))
    remarks = {
        "No recording shows plainly that this is a fault.": event.uncertain,
        "No device's clock is set, so the time is that of arrival.": event.clock_unset,
        "It was dropped, and someone has called it a fault.": is_rescued(event),
    }
    where = _where(event)
    sentences = [f"{where}.", f"First struck at {event.time}.", *(t for t, holds in remarks.items() if holds)]
    return _filled(
        {
            "summary": f"{what} at {place}" if place else what,
            "description": " ".join(sentences),
            "where": where,
            "feeder": event.section.feeder if event.section else None,
            "kind": event.kind,
            "phases": event.phases,
            "persistence": event.persistence,
            "current_severity": event.severity,
            "uncertain": str(event.uncertain).lower(),
            "strikes": str(event.strikes),
            "time": event.time,
        }
    )


def why_ended(event: Event) -> str:
    return f"It is part of alarm {event.merged_into}." if event.merged_into else "It was not a fault."


def fault_link(dashboard_url: str, event: Event) -> str:
    return f"{dashboard_url}/#event={quote(event.id, safe='')}"


def diagnosis_labels(diagnosis: Diagnosis) -> Texts:
    labels = {"transformer": diagnosis.transformer, "test": diagnosis.kind, "finding": diagnosis.label}
    return _labels("TransformerDanger", {"severity": "high", **labels})


def diagnosis_annotations(diagnosis: Diagnosis) -> Texts:
    test = "dissolved gas" if diagnosis.kind == "dga" else "partial discharge"
    return {
        "summary": f"Transformer {diagnosis.transformer} needs attention: {diagnosis.label} ({test})",
        "description": f"{diagnosis.summary.rstrip('.')}. Measured at {diagnosis.time}.",
        "time": diagnosis.time,
    }


def blind_labels() -> Texts:
    return _labels("GridsieveBlind", {"severity": "critical"})


def blind_annotations(problem: str) -> Texts:
    return {"summary": "No fault can be paged, because gridsieve is not working", "description": problem}


def heartbeat_labels(prefix: str) -> Texts:
    """Without `service`, so that a silence for gridsieve's pages does not trip the dead man's switch."""
    return _filled({"alertname": "GridsieveHeartbeat", "severity": "none", "prefix": prefix})


def heartbeat_annotations() -> Texts:
    return {"summary": "gridsieve is working. Page when this alert stops coming."}


def _where(event: Event) -> str:
    section = event.section
    if section is None:
        return f"Not located; heard by {_named(event.devices) or 'an unnamed device'}"
    stretch = (
        f"between {section.after} and {_named(section.before)}"
        if section.before
        else f"beyond {section.after}"
    )
    return f"Send the crew {stretch}" + (f", on feeder {section.feeder}" if section.feeder else "")


def _named(devices: tuple[str, ...]) -> str:
    more = len(devices) - _MOST_NAMED
    return ", ".join(devices[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _labels(name: str, labels: dict[str, str | None]) -> Texts:
    return _filled({"alertname": name, "service": "gridsieve", **labels})


def _filled(texts: dict[str, str | None]) -> Texts:
    return {name: text for name, text in texts.items() if text}
