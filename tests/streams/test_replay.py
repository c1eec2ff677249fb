import csv
import json
import random
import shutil

import numpy as np
import pytest

import gridsieve
from gridsieve.cli import main
from gridsieve.evaluation.scoring import score_against
from gridsieve.models.pd.model import PdModel
from gridsieve.streams.results import Result
from tests.scenes import Scene, upload, write_uploads


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_simulated_day_loses_no_fault(day):
    result = gridsieve.replay(day / "recordings", topology=day / "topology.csv")
    score = score_against(result, day / "labels.csv")
    assert (score.faults, score.missed, score.merged) == (30, [], [])
    assert score.figures()["junk_removed_percent"] > 99
    assert len(result.events) <= 35


def test_every_plain_field_fault_raises_an_alarm(public_data):
    folder = public_data / "field-recordings"
    score = score_against(gridsieve.replay(folder), folder / "labels.csv")
    assert set(score.dropped) <= {"204.cfg", "205.cfg", "206.cfg"}
    assert (score.faults, score.merged, score.misfiled) == (34, [], [])
    assert len(score.split) <= 1


def test_two_minutes_of_tree_contact_are_one_alarm(public_data):
    assert [event.recordings for event in gridsieve.replay(public_data / "tree-contact").events] == [17]


def test_bad_files_are_named_and_the_rest_is_cleaned(tmp_path):
    names = ["good", "cut", "empty", "alone", "huge", "short"]
    write_uploads([upload(Scene().earth(), name=f"{name}.cfg") for name in names], tmp_path)
    write_uploads([upload(Scene(cycles=2), name="short.cfg")], tmp_path)
    (tmp_path / "cut.dat").write_bytes((tmp_path / "cut.dat").read_bytes()[:1001])
    (tmp_path / "empty.cfg").write_bytes(b"")
    (tmp_path / "alone.dat").unlink()
    (tmp_path / "huge.cfg").write_bytes(
        (tmp_path / "huge.cfg").read_bytes().replace(b",1536", b",1000000000")
    )
    verdicts = {verdict.source[:-4]: verdict for verdict in gridsieve.replay(tmp_path).verdicts}
    assert verdicts.pop("good").verdict == "representative"
    causes = {
        "cut": "truncated",
        "empty": "empty",
        "alone": "unpaired",
        "huge": "1,000,000,000",
        "short": "short",
    }
    assert {
        name: (one.verdict, causes[name] in one.reason) for name, one in verdicts.items()
    } == dict.fromkeys(causes, ("unreadable", True))


def test_a_relay_with_currents_and_only_the_neutral_voltage_keeps_its_earth_fault(tmp_path):
    scene = Scene()
    scene.volts = np.stack([Scene().earth().volts.mean(axis=0), *np.full((2, 1536), np.nan)])
    cfg, dat = upload(scene).contents
    (tmp_path / "relay.cfg").write_bytes(cfg.replace(b"Ua,A", b"3U0,N"))
    (tmp_path / "relay.dat").write_bytes(dat)
    assert [(event.kind, event.uncertain) for event in gridsieve.replay(tmp_path).events] == [
        ("phase_to_ground", True)
    ]


def test_the_order_of_files_and_the_number_of_processes_change_nothing(day, tmp_path):
    recordings = shutil.copytree(day / "recordings", tmp_path / "in")
    shutil.copytree(day / "recordings", recordings / "again")
    before = contents(recordings)
    gridsieve.replay(recordings, tmp_path / "one")
    paths = list(before)
    random.Random(0).shuffle(paths)
    for path in paths:
        (tmp_path / "shuffled" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(recordings / path, tmp_path / "shuffled" / path)
    gridsieve.replay(tmp_path / "shuffled", tmp_path / "two", processes=2)
    for name in ("one", "two"):
        (tmp_path / name / "run.json").unlink()  # It names the input folder.
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert contents(recordings) == before


def test_an_interrupted_run_leaves_no_output_not_even_an_earlier_one(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    recordings = write_uploads([upload(Scene().earth())], tmp_path / "in")
    gridsieve.replay(recordings, tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        gridsieve.replay(recordings, tmp_path / "out", progress=interrupt)
    assert contents(tmp_path / "out") == {}


def test_outputs_hold_the_documented_fields_and_names_stay_text(tmp_path):
    recordings = write_uploads([upload(Scene().short(beyond=True), "=1+1", name="x.cfg")], tmp_path / "in")
    gridsieve.replay(recordings, tmp_path)
    event, verdict = (
        json.loads((tmp_path / name).read_text()) for name in ("events.jsonl", "verdicts.jsonl")
    )
    wanted = {
        "revision": 1,
        "kind": "phase_to_phase",
        "phases": "BC",
        "persistence": "permanent",
        "section": None,
    }
    assert event.items() >= wanted.items()
    assert verdict.items() >= {"source": "x.cfg", "verdict": "representative", "event": event["id"]}.items()
    [row] = csv.DictReader((tmp_path / "events.csv").read_text("utf-8-sig").splitlines())
    assert row["devices"] == "'=1+1"


def test_a_folder_with_no_recordings_is_an_error(tmp_path):
    with pytest.raises(gridsieve.InputError, match=r"no \.cfg"):
        gridsieve.replay(tmp_path)


def test_a_replays_folder_opens_again_and_so_does_one_of_the_first_release(day, tmp_path):
    result = gridsieve.replay(day / "recordings", tmp_path, topology=day / "topology.csv")
    again = Result.read(tmp_path)
    assert (again, again.run) == (result, result.run)
    assert again.run.paths == [str(day / "recordings")]
    assert again.run.topology[0].substation == "S0001"

    for name in ("run.json", "diagnoses.jsonl", "rejected.jsonl", "warnings.jsonl"):
        (tmp_path / name).unlink()
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    plain = [{key: one[key] for key in one.keys() - {"transformer", "dga", "pd"}} for one in events]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(one) + "\n" for one in plain))
    old = Result.read(tmp_path)
    assert [(one.id, one.dga.state) for one in old.events] == [(one.id, "missing") for one in result.events]
    with pytest.raises(gridsieve.InputError, match=r"no events\.jsonl"):
        Result.read(day)


def test_alarms_carry_their_transformers_diagnoses_and_bad_rows_and_files_are_named(day, tmp_path, capsys):
    table, patterns = tmp_path / "lab.csv", shutil.copytree(day / "pd", tmp_path / "pd")
    rows = (day / "dga.csv").read_text().splitlines()
    table.write_text("\n".join([*rows, ",2026-01-01,1,1,1,1,1,,", "Spare,2026-01-01,300,80,15,110,140,,"]))
    (patterns / "notes.txt").write_text("call the lab")
    words = [
        "replay",
        day / "recordings",
        "--topology",
        day / "topology.csv",
        "--dga",
        table,
        "--pd",
        patterns,
    ]
    assert main([*map(str, words), "--out", str(tmp_path / "out")]) == 0

    result, printed = Result.read(tmp_path / "out"), capsys.readouterr().out
    assert [one.source for one in result.rejected] == [f"lab.csv, row {len(rows) + 1}", "notes.txt"]
    assert all(one.source in printed for one in result.rejected)
    assert "Spare  2026-01-01" in printed
    assert result.summary()["unlisted_transformers"] == ["Spare"]
    assert {event.dga.state for event in result.events} == {"current", "stale", "missing"}
    for event in result.events:
        assert event.transformer == event.bus.replace("-B", "-T")
        for reading in (event.dga, event.pd):
            assert not reading.latest or reading.latest.time < event.time
            assert not reading.follow_up or reading.follow_up.time > event.time
    table = csv.DictReader((tmp_path / "out" / "events.csv").read_text("utf-8-sig").splitlines())
    harmed = {(row["dga_label"], row["dga_follow_up"]) for row in table if row["transformer"] == "S0001-T1"}
    assert harmed == {("Normal", "D2")}


def test_feeds_that_are_of_no_use_stop_no_alarm_and_a_model_folder_may_hold_one_model(tmp_path):
    recordings = write_uploads([upload(Scene().earth())], tmp_path / "in")
    (tmp_path / "lab.csv").write_text("no,gases\n1,2\n")
    PdModel.load().save(tmp_path / "model")
    result = gridsieve.replay(recordings, dga=tmp_path / "lab.csv", pd=recordings, model=tmp_path / "model")
    assert (len(result.events), [one.kind for one in result.rejected]) == (1, ["dga", "pd"])
    with pytest.raises(gridsieve.InputError, match="does not exist"):
        gridsieve.replay(recordings, dga=tmp_path / "typo.csv")


def test_a_gas_that_is_left_out_is_warned_of(tmp_path, day, capsys):
    table = tmp_path / "lab.csv"
    table.write_text("Transformer,Date,H2,CH4,C2H6,C2H4,C2H2,CO\nT1,2026-01-01,12,5,3,2,0,lots\n")
    recording = min(day.glob("recordings/*/*.cfg"))
    assert main(["replay", str(recording), "--dga", str(table), "--out", str(tmp_path / "out")]) == 0

    [warning] = [line for line in capsys.readouterr().out.splitlines() if "diagnosed without it" in line]
    assert "lab.csv, row 2" in warning and "CO" in warning
    result = Result.read(tmp_path / "out")
    assert "CO" not in result.diagnoses[0].gases
    assert [f"  {one.source}: {one.warning}" for one in result.warnings] == [warning]
