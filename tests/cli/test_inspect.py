import json

import pytest

from gridsieve.cli import main

CFG = """North,FI 7,2013
3,3A,0D
1,Ia,A,,A,0.1,1,0,-9999,9999,1,1,P
2,Ib,B,,A,0.1,0,0,-9999,9999,1,1,P
3,spare,,,,1,0,0,-9999,9999,1,1,P
50
1
1000,3
03/02/2024,10:00:00.000000
03/02/2024,10:00:00.001000
ASCII
1
+8,+8
0,0
"""


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "r.cfg").write_text(CFG)
    (tmp_path / "r.dat").write_text("1,0,-20,5,99999\n2,1000,30,99999,99999\n3,2000,0,7,99999\n")
    return tmp_path / "r.cfg"


def test_json_gives_identity_time_and_each_channels_range(recording, capsys):
    assert main(["inspect", str(recording), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["station"], facts["device"], facts["samples"]) == ("North", "FI 7", 3)
    assert facts["trigger"] == "2024-02-03T10:00:00.001000+08:00"
    assert [(each["name"], each["role"], each["min"], each["max"]) for each in facts["channels"]] == [
        ("Ia", "Ia", -1, 4),
        ("Ib", "Ib", 0.5, 0.7),
        ("spare", None, None, None),
    ]


def test_text_shows_the_roles_that_the_settings_give(recording, tmp_path, capsys):
    (tmp_path / "settings.toml").write_text('[channels]\nSPARE = "Ic"\n')
    assert main(["inspect", str(recording), "--config", str(tmp_path / "settings.toml")]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["station", "North"] in lines
    assert ["Ic", "-", "-", "3", "spare"] in lines


def test_a_file_too_truncated_to_judge_is_still_shown(recording, capsys):
    recording.write_text(CFG.replace("1000,3", "1000,300"))
    assert main(["inspect", str(recording), "--json"]) == 0
    assert "truncated" in json.loads(capsys.readouterr().out)["problem"]


def test_an_unreadable_file_is_one_line_on_standard_error(recording, capsys):
    recording.with_suffix(".dat").unlink()
    assert main(["inspect", str(recording), "--json"]) == 2
    assert capsys.readouterr() == ("", "gridsieve: r.cfg: unpaired: the .cfg has no .dat beside it\n")


def test_another_kind_of_file_is_named_as_such(tmp_path, capsys):
    (tmp_path / "notes.txt").touch()
    assert main(["inspect", str(tmp_path / "notes.txt")]) == 2
    assert "holds no COMTRADE recording" in capsys.readouterr().err
