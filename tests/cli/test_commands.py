import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from gridsieve.cli import main
from gridsieve.cli.console import print_left_out
from gridsieve.workers.diagnoses import Rejection


def test_the_demo_runs_from_a_wheel_outside_the_checkout_without_torch(tmp_path):
    uv, checkout = shutil.which("uv", path=Path(sys.executable).parent), Path(__file__).parents[2]
    run = partial(subprocess.run, cwd=tmp_path, check=True)
    run([uv, "build", "--wheel", "--out-dir", tmp_path, checkout])
    run([uv, "venv", "--python", sys.executable, "env"])
    run([uv, "pip", "install", "--python", "env", *tmp_path.glob("*.whl")])
    demo = run(["env/bin/gridsieve", "demo"], capture_output=True, text=True)
    assert " 0  missed" in demo.stdout
    assert len((tmp_path / "gridsieve-demo" / "events.jsonl").read_text().splitlines()) >= 40
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))


def test_replay_ends_with_a_summary(day, tmp_path, capsys):
    assert main(["replay", str(day), "--out", str(tmp_path), "--topology", str(day / "topology.csv")]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (
        f"{summary['recordings']:,} recordings in, {summary['alarms']} alarms out" in capsys.readouterr().out
    )
    assert sum(summary["verdicts"].values()) == len((day / "labels.csv").read_text().splitlines()) - 1


def test_evaluate_shows_the_default_beating_the_published_methods(day, capsys):
    figures = {}
    for method in ("default", "paper", "file-rules"):
        assert main(["evaluate", str(day), "--json", "--method", method]) == 0
        figures[method] = json.loads(capsys.readouterr().out)
    lost = {method: one["missed"] + one["merged"] for method, one in figures.items()}
    assert lost["default"] == 0 < lost["paper"]
    assert figures["default"]["junk_removed_percent"] > figures["file-rules"]["junk_removed_percent"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["replay", "nowhere", "--out", "out"], "nowhere does not exist"),
        (["replay", ".", "--out", "out", "--model", "."], "does not hold a cleaner model"),
        (["evaluate", "."], "labels.csv does not exist"),
        (["train", "cleaner", ".", "--out", "out"], "no recording"),
        (["simulate", "--out", "."], "not an empty folder"),
        (["demo", "--out", "."], "not an earlier demo's"),
    ],
)
def test_bad_input_is_one_line_and_status_2(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day").mkdir()
    assert main(words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_rejections_are_printed_by_cause_and_gas_rows_never_hide_pd_files(capsys):
    rows = [Rejection("dga", f"row {n}", f"cause {min(n, 30)}") for n in range(60)]
    print_left_out([*rows, Rejection("pd", "a.csv", "it is empty")], [], "rejected.jsonl", "")
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:3] == ["  row 30 and 29 more: cause 30", "  row 0: cause 0"]
    assert lines[-2:] == ["PD files not diagnosed:", "  a.csv: it is empty"]
