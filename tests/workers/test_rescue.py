import pytest
from msgspec.structs import replace

from gridsieve.formats.corrections import Corrections
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.rescue import called_junk, rescued_event
from tests.scenes import GRID, MODEL, Scene, clean, upload


@pytest.fixture
def corrections(tmp_path):
    return Corrections(tmp_path)


def alarm(corrections, correction):
    return rescued_event(correction, corrections.upload(correction), Encoder(MODEL, GRID, {}))


def dropped(recording):
    return replace(clean([recording]).verdicts[0], verdict="junk", event=None)


def test_a_rescue_names_what_the_recording_shows_and_keeps_its_id_when_undone_and_redone(corrections):
    recording = upload(Scene().earth(phase=1))
    verdict = dropped(recording)
    steps = [corrections.add(verdict, "fault", recording), corrections.undo(verdict.id)]
    steps += [corrections.add(verdict, "fault", None), corrections.add(verdict, "junk", None)]
    events = [alarm(corrections, step) for step in steps]
    assert [(one.revision, one.status) for one in events] == list(enumerate(["active", "withdrawn"] * 2, 1))
    assert len({one.id for one in events}) == 1
    assert (events[0].kind, events[0].phases, events[0].bus) == ("phase_to_ground", "B", "I")
    assert events[0].time == verdict.time


@pytest.mark.parametrize("contents", [upload(Scene()).contents, (b"not COMTRADE",), None])
def test_a_recording_that_shows_nothing_or_is_gone_still_gets_its_alarm(corrections, contents):
    recording = contents and upload(Scene())._replace(contents=contents)
    event = alarm(corrections, corrections.add(dropped(upload(Scene())), "fault", recording))
    assert (event.status, event.kind, event.phases, event.devices) == ("active", "unknown", "", ("a1",))
    assert event.section is None


def test_corrections_leave_the_cleaners_alarm_alone(corrections):
    recordings = [upload(Scene(seed).earth(), device) for seed, device in enumerate(("a1", "b1"))]
    result = clean(recordings)
    (event,), (first, second) = result.events, result.verdicts
    assert alarm(corrections, corrections.add(first, "fault", recordings[0])) is None
    assert alarm(corrections, corrections.add(first, "junk", recordings[0])) is None
    assert not called_junk(event, corrections.all())
    corrections.add(second, "junk", recordings[1])
    assert called_junk(event, corrections.all())
