import json
import subprocess
import sys

import numpy as np
import pytest

from gridsieve.cli import main
from gridsieve.config.settings import load_settings
from gridsieve.config.tables import write_table
from gridsieve.config.topology import Topology
from gridsieve.gases import CLASSES, FAULT_GASES
from gridsieve.streams.feeds import Feeds

TABLE = """Transformer,Date,H2,CH4,C2H6,C2H4,C2H2
$T_1$,2024-01-15,12,5,3,2,0
T2,2024-01-20,5,-1,1,1,0
$T_1$,2024-07-15,300,900,250,2500,20
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "gases.csv").write_text(TABLE)
    return str(tmp_path / "gases.csv")


def diagnose(capsys, *arguments):
    capsys.readouterr()
    assert main(["diagnose", "dga", *map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_json_has_a_line_for_each_row_in_order(table, capsys):
    first, bad, last = diagnose(capsys, table)
    assert [first["label"], bad["label"], last["label"]] == ["Normal", None, "T3"]
    assert bad["error"].startswith("CH4 is negative") and list(bad) == list(first)
    assert last["methods"]["duval-triangle-1"] == "T3" and last["rates_ppm_per_year"]["C2H4"] > 4_000


def test_any_method_can_give_the_verdict(table, capsys):
    assert diagnose(capsys, table, "--method", "Pentagon 2")[2]["label"] == "T3-H"
    assert main(["diagnose", "dga", table, "--method", "tea-leaves"]) == 2
    assert "duval-triangle-1" in capsys.readouterr().err


def test_the_report_marks_what_needs_attention_and_the_plot_keeps_names_as_text(table, tmp_path, capsys):
    assert main(["diagnose", "dga", table, "--plot", str(tmp_path / "gases.svg")]) == 0
    out, err = capsys.readouterr()
    assert "! T3" in out and "Needing attention (!): 1." in out and "row 3: CH4 is negative" in err
    picture = (tmp_path / "gases.svg").read_text()
    assert all(title in picture for title in ("Duval Triangle 1", "Duval Pentagon 1", "$T_1$: T3, status 3"))


def test_a_table_with_no_usable_row_is_bad_input(table, capsys):
    assert main(["diagnose", "dga", table, "--asset", "T2"]) == 2
    assert "no row could be diagnosed" in capsys.readouterr().err


def test_diagnosing_imports_no_heavy_library(table):
    heavy = "{'sklearn', 'scipy', 'matplotlib', 'torch'} & set(sys.modules)"
    code = f"import sys; from gridsieve.cli import main; sys.exit(main(sys.argv[1:]) or len({heavy}))"
    assert subprocess.run([sys.executable, "-c", code, "diagnose", "dga", table]).returncode == 0


def test_a_trained_model_learns_all_nine_classes_even_against_the_rules(tmp_path, capsys):
    random = np.random.default_rng(0)
    centres = np.vstack([np.full(5, 1.0), random.lognormal(5.5, 1.2, (8, 5))])
    for name in ("train.csv", "test.csv"):
        gases = np.repeat(centres, 10, axis=0) * random.lognormal(0, 0.05, (90, 5))
        rows = [[*row, CLASSES[k // 10]] for k, row in enumerate(gases.round(2).tolist())]
        write_table(tmp_path / name, [*FAULT_GASES, "Fault type"], rows)
    assert main(["train", "dga", str(tmp_path / "train.csv"), "--out", str(tmp_path / "model")]) == 0
    for method in ("default", "mmp-svm", "smote-bagging", "hec"):
        found = diagnose(capsys, tmp_path / "test.csv", "--model", tmp_path / "model", "--method", method)
        assert [line["label"] for line in found] == np.repeat(CLASSES, 10).tolist()


@pytest.mark.parametrize(
    ("label", "message"),
    [("", "no row has its class"), ("hot", "row 2: the label 'hot'"), ("T3", "two classes or more")],
)
def test_training_says_what_is_wrong_with_the_labels(tmp_path, capsys, label, message):
    write_table(tmp_path / "few.csv", [*FAULT_GASES, "label"], [[k, 2, 3, 4, 5, label] for k in range(12)])
    assert main(["train", "dga", str(tmp_path / "few.csv"), "--out", str(tmp_path / "model")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "model").exists()


def test_settings_settle_dates_and_marks_for_every_reader_and_options_override_them(tmp_path, capsys):
    table, config = tmp_path / "gases.csv", tmp_path / "settings.toml"
    table.write_text("Asset;Date;H2;CH4;C2H6;C2H4;C2H2\nT1;24/03/15;1.234;2;3;4;5")
    config.write_text('[diagnosis]\ndga_date_order = "ymd"\ndga_decimal = ","')
    [refusal] = Feeds(table, None, Topology()).read(0)
    assert "diagnosis.dga_date_order" in repr(refusal)
    [sample] = Feeds(table, None, Topology(), load_settings(config, {}).diagnosis).read(0)
    assert (sample.time[:10], sample.gases["H2"]) == ("2024-03-15", 1234)
    for options, day in (([], "2024-03-15"), (["--date-order", "dmy"], "2015-03-24")):
        assert main(["diagnose", "dga", str(table), "--json", "--config", str(config), *options]) == 0
        line = json.loads(capsys.readouterr().out)
        assert (line["time"][:10], line["gases"]["H2"]) == (day, 1234)
