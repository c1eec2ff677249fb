"""Who the server answers, and what it says to bad requests."""

import shutil

import pytest
from msgspec.structs import replace

from gridsieve.cli import main
from gridsieve.config.settings import Settings
from gridsieve.dashboard.feeds import FolderFeed
from gridsieve.dashboard.originals import Files
from gridsieve.errors import InputError
from gridsieve.formats.corrections import Corrections
from gridsieve.streams.local import replay
from tests.dashboard.browsing import Dashboard
from tests.scenes import Scene, upload, write_uploads

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize("token", ["", "short"])
def test_off_loopback_it_refuses_to_start_without_a_real_token(replayed, capsys, monkeypatch, token):
    monkeypatch.setenv("GRIDSIEVE_DASHBOARD__TOKEN", token)
    assert main(["dashboard", str(replayed[1]), "--host", "0.0.0.0", "--port", "0"]) == 2
    assert "needs a token" in capsys.readouterr().err


def test_a_folder_that_is_no_replays_is_refused(tmp_path, capsys):
    assert main(["dashboard", str(tmp_path)]) == 2
    assert "gridsieve replay" in capsys.readouterr().err


def test_with_a_token_only_the_health_check_is_open_and_sigterm_ends_it_cleanly(replayed, tmp_path):
    correction = {"id": replayed[0].verdicts[0].id, "label": "junk"}
    with Dashboard(replayed[1], "--corrections", tmp_path, DASHBOARD__TOKEN=TOKEN) as dashboard:
        for path in ("", "api/alarms", "api/recordings", f"api/comtrade?id={correction['id']}"):
            assert dashboard.ask(path)[0] == 401
            assert dashboard.ask(path, headers={"Authorization": "Bearer é" + TOKEN})[0] == 401
            assert (
                dashboard.ask(path, headers={"Authorization": f"Bearer {TOKEN}", "Host": "grid.test"})[0]
                == 200
            )
        assert dashboard.ask("api/corrections", correction)[0] == 401
        assert dashboard.ask("health") == (200, b"ok\n")
        dashboard.process.terminate()
        assert dashboard.process.wait(30) == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_another_site_cannot_post(served, replayed, headers, status):
    assert (
        served.ask("api/corrections", {"id": replayed[0].verdicts[0].id, "label": "fault"}, headers)[0]
        == status
    )
    assert not (replayed[1] / "corrections").exists()


def test_without_a_token_it_answers_only_to_loopback_names(served):
    hosts = {"localhost:1": 200, "[::1]:8470": 200, "rebound.test": 403, "127.0.0.1.test": 403, "[": 403}
    assert {host: served.ask("api/alarms", headers={"Host": host})[0] for host in hosts} == hosts


def test_bad_requests_are_told_why(served, replayed):
    known = replayed[0].verdicts[0].id
    asked = {
        "api/recordings?limit=1000000": 400,
        "api/recordings?offset=-1": 400,
        "api/alarms?position=x": 400,
        f"api/waveform?id={known}&from_ms=9&to_ms=1": 400,
        f"api/waveform?id={known}&from_ms=nan": 400,
        f"api/waveform?id={known}&from_ms=1e9": 200,
        "api/comtrade?id=../run.json": 404,
        "api/view?id=nothing": 404,
    }
    assert {path: served.ask(path)[0] for path in asked} == asked
    for body in ([], {"id": known, "label": "maybe"}, {"id": known, "label": "junk", "note": "x" * 3000}):
        assert served.ask("api/corrections", body)[0] == 400


def test_recordings_are_found_again_in_folders_zips_and_under_shared_names(tmp_path):
    first, second = (upload(Scene(seed), name="same.cfg") for seed in (1, 2))
    write_uploads([first], tmp_path / "a")
    shutil.make_archive(tmp_path / "b", "zip", write_uploads([second], tmp_path / "b"))
    for paths, contents in (
        (["a"], [first]),
        (["b.zip"], [second]),
        (["a", "b"], [first, second]),
        (["a/same.cfg", "b.zip"], [first, second]),
    ):
        result = replay([tmp_path / path for path in paths])
        assert [Files(result.run.paths)(one).contents for one in result.verdicts] == [
            one.contents for one in contents
        ]
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(InputError, match="no longer where"):
        Files(result.run.paths)(result.verdicts[0])


@pytest.mark.parametrize("out", ["", "cleaned"])
def test_recordings_that_move_with_their_replay_are_found(tmp_path, out):
    sent = upload(Scene())
    result = replay(write_uploads([sent], tmp_path / "old/day/in"), tmp_path / "old" / out)
    (tmp_path / "old").rename(tmp_path / "new")
    assert (
        FolderFeed(tmp_path / "new" / out, Settings()).original(result.verdicts[0]).contents == sent.contents
    )


def test_another_recording_under_the_same_name_is_neither_shown_nor_learnt(tmp_path):
    first, second = (upload(scene, name="001.cfg") for scene in (Scene(1), Scene(2).earth()))
    (verdict,) = replay(write_uploads([first], tmp_path / "in"), tmp_path / "out").verdicts
    write_uploads([second], tmp_path / "in")
    with Dashboard(tmp_path / "out") as dashboard:
        assert "has changed" in dashboard.json(f"api/waveform?id={verdict.id}")["problem"]
        dashboard.json("api/corrections", {"id": verdict.id, "label": "junk"})
    assert not (tmp_path / "out/corrections/recordings").exists()


@pytest.mark.parametrize("alarmed", [True, False])
def test_what_was_called_a_fault_has_one_alarm_after_a_replay_that_judges_it_otherwise(tmp_path, alarmed):
    sent = upload(Scene().earth() if alarmed else Scene())
    (verdict,) = replay(write_uploads([sent], tmp_path / "in"), tmp_path / "out").verdicts
    earlier = replace(verdict, event=None if alarmed else "gone")
    Corrections(tmp_path / "out/corrections").add(earlier, "fault", sent)
    alarms = FolderFeed(tmp_path / "out", Settings()).day.active()
    assert [one.id for one in alarms] == [verdict.event or f"rescued-{verdict.id}"]
