import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gridsieve.cli import main
from gridsieve.errors import InputError
from gridsieve.formats.pd import Pattern, find_pattern_files, load_pattern, write_pattern
from gridsieve.simulation.discharges import simulate_pattern
from gridsieve.training.pd import fit

CLASSES = ("corona", "internal", "noise")


def some(kind, count, first=0):
    return [simulate_pattern(kind, first + seed) for seed in range(count)]


def write(folder, kinds, count, first=0):
    for kind in kinds:
        (folder / kind).mkdir(parents=True)
        for number, counts in enumerate(some(kind, count, first)):
            write_pattern(folder / kind / f"{number}.csv", Pattern(counts))
    return folder


def diagnose(capsys, *arguments):
    capsys.readouterr()
    assert main(["diagnose", "pd", *map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return write(tmp_path_factory.mktemp("library"), CLASSES, 20)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return write(tmp_path_factory.mktemp("fresh"), (*CLASSES, "floating"), 5, first=100)


@pytest.mark.parametrize("method", ["neighbours", "l2-vae"])
def test_a_trained_model_names_its_classes_and_refuses_another(library, fresh, tmp_path, capsys, method):
    if method == "l2-vae":
        pytest.importorskip("torch")
    assert main(["train", "pd", str(library), "--out", str(tmp_path), "--method", method]) == 0
    lines = diagnose(capsys, *(fresh / kind for kind in (*CLASSES, "floating")), "--model", tmp_path)
    expected = np.repeat([*CLASSES, "unknown"], 5)
    assert np.mean([line["label"] for line in lines] == expected) >= 0.85
    assert all(line["method"] == method and "simulated" not in line["summary"] for line in lines)
    assert all(line["dangerous"] == (line["label"] in ("internal", "unknown")) for line in lines)

    batch = diagnose(
        capsys, *(fresh / kind for kind in (*CLASSES, "floating")), "--model", tmp_path, "--batch-otsu"
    )
    assert [line["score"] for line in batch] == [line["score"] for line in lines]
    refused = [line["label"] == "unknown" for line in sorted(batch, key=lambda line: line["score"])]
    assert refused == sorted(refused)


def test_an_unreadable_file_gets_its_own_line_and_the_others_go_on(fresh, tmp_path, capsys):
    (tmp_path / "bad.csv").write_text("phase,amplitude\n10,1\n20,oops\n")
    paths = [
        fresh / "internal" / "0.csv",
        tmp_path / "bad.csv",
        tmp_path / "absent.csv",
        fresh / "corona" / "1.csv",
    ]
    lines = diagnose(capsys, *paths)
    assert [line["source"] for line in lines] == list(map(str, paths))
    assert [line["label"] for line in lines] == ["internal", None, None, "corona"]
    assert "row 3" in lines[1]["error"]
    assert main(["diagnose", "pd", str(paths[1])]) == 2


def test_patterns_are_drawn_under_names_that_do_not_clash(fresh, tmp_path, capsys):
    write_pattern(tmp_path / "$\\bad{$.csv", Pattern(np.zeros((8, 16))))
    paths = [fresh / "corona" / "0.csv", fresh / "internal" / "0.csv", tmp_path / "$\\bad{$.csv"]
    diagnose(capsys, *paths, "--plot", tmp_path / "plots")
    assert [file.read_bytes()[:4] for file in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 3


def test_diagnosis_imports_no_heavy_library(fresh):
    script = (
        "import sys; from gridsieve.cli import main;"
        "main(['diagnose', 'pd', sys.argv[1], '--method', 'l2-vae']);"
        "assert not {'torch', 'sklearn', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, fresh / "internal" / "0.csv"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "internal" in done.stdout
    assert "360 degrees" in done.stdout


def test_a_type_that_ignores_the_phase_is_told_from_noise_by_its_amplitudes():
    def particles(seed):
        rng = np.random.default_rng(seed)
        sizes = np.concatenate([rng.normal(1, 0.2, 3000), rng.uniform(2, 12, 400)])
        return np.histogram2d(sizes, rng.random(3400), (128, 64), [(0, 12), (0, 1)])[0]

    known = {"internal": some("internal", 4), "particle": [particles(seed) for seed in range(6)]}
    asked = [particles(99), simulate_pattern("noise", 99)]
    for library, otherwise in ((known, "unknown"), (known | {"quiet": some("noise", 6)}, "quiet")):
        verdicts = fit(library).diagnose(asked)
        assert [(v.label, v.dangerous) for v in verdicts] == [("particle", True), (otherwise, False)]


def test_only_a_harmless_name_or_the_users_word_makes_a_class_harmless():
    library = dict.fromkeys(("1_Corona discharge", "corona+void", "abnormal"), some("corona", 3))
    assert fit(library).harmless == ["1_Corona discharge"]
    assert fit(library, harmless=["abnormal"]).harmless == ["abnormal"]


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ({"corona": 2}, "needs 3 patterns"),
        ({"noise": 3}, "no class shows discharge"),
        ({"Unknown": 3}, "rename"),
    ],
)
def test_a_library_that_cannot_work_is_refused(library, cause):
    with pytest.raises(InputError, match=cause):
        fit({label: some("noise", count) for label, count in library.items()})


def test_measured_patterns_are_named_and_an_unseen_type_scores_higher(public_data):
    files = find_pattern_files([public_data / "pd" / "acoustic"])
    patterns = np.array([load_pattern(file).counts for file in files])
    labels, tested = np.array([f.parent.name for f in files]), np.array([f.name > "block3" for f in files])
    model = fit({label: patterns[~tested & (labels == label)] for label in ("corona", "noise", "surface")})
    verdicts, unseen = model.diagnose(patterns[tested]), labels[tested] == "floating"
    assert np.mean(([v.label for v in verdicts] == labels[tested])[~unseen]) >= 0.9
    assert roc_auc_score(unseen, [v.score for v in verdicts]) >= 0.95
