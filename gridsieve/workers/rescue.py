"""What people's corrections mean for alarms.

A dropped recording that someone calls a fault gets an alarm of its own. Calling a recording junk never
changes an alarm that the cleaner raised, since another witness may yet arrive.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from gridsieve.config.settings import CleanerSettings
from gridsieve.formats.corrections import Correction
from gridsieve.workers import clocks
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder, Upload
from gridsieve.workers.messages import Event, Features, iso_time

_PREFIX = "rescued-"


def rescued_id(verdict_id: str) -> str:
    return _PREFIX + verdict_id


def is_rescued(event: Event) -> bool:
    return event.id.startswith(_PREFIX)


def rescued_event(correction: Correction, upload: Upload, encoder: Encoder) -> Event | None:
    """The alarm at this revision of the correction, or None if the recording was never rescued.

    It is withdrawn once the correction is undone or says junk, and merged if the recording has come to
    be in one of the cleaner's alarms.
    """
    if not correction.rescued:
        return None
    (features,) = encoder.step([upload])
    event = _as_a_fault(features, encoder) or _undescribed(correction, features)
    own_id = rescued_id(correction.id)
    merged_into = correction.event if correction.label == "fault" and correction.event != own_id else None
    return replace(
        event,
        id=own_id,
        revision=correction.revision,
        station=correction.station,
        bus=correction.bus,
        devices=(correction.device,),
        status="merged" if merged_into else "active" if correction.label == "fault" else "withdrawn",
        merged_into=merged_into,
    )


def called_junk(event: Event, corrections: Iterable[Correction]) -> bool:
    """Whether every recording of the alarm has been called junk. A new witness makes this false again."""
    return sum(one.event == event.id and one.label == "junk" for one in corrections) >= event.recordings


def _as_a_fault(features: Features, encoder: Encoder) -> Event | None:
    """None if it cannot be read, or shows too little to be described."""
    if features.finding is None:
        return None
    believed = replace(features, finding=replace(features.finding, standing="fault"))
    return next(iter(Cleaner(CleanerSettings(), encoder.topology).step([believed]).events), None)


def _undescribed(correction: Correction, features: Features) -> Event:
    own_us = features.time_us if features.time_us is not None and clocks.is_set(features.time_us) else None
    time = iso_time(correction.received_us if own_us is None else own_us)
    return Event(
        id="",
        revision=0,
        time=time,
        last_time=time,
        kind="unknown",
        phases="",
        persistence="multi_cycle",
        severity="medium",
        uncertain=False,
        clock_unset=own_us is None,
        station="",
        bus=None,
        representative=correction.source,
        devices=(),
        recordings=1,
        strikes=1,
    )
