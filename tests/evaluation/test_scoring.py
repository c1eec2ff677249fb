import pytest

from gridsieve.errors import InputError
from gridsieve.evaluation.baselines import _result
from gridsieve.evaluation.scoring import score
from gridsieve.formats.labels import Truth, read_labels


def test_each_way_of_going_wrong_is_counted():
    rulings = {
        "a1": ("representative", "a1"),
        "a2": ("duplicate", "a1"),
        "b1": ("duplicate", "a1"),
        "c1": ("junk", None),
        "d1": ("representative", "d1"),
        "d2": ("representative", "d2"),
        "j1": ("representative", "j1"),
        "j2": ("junk", None),
    }
    truths = {name: Truth("junk") if name[0] == "j" else Truth("fault", event=name[0]) for name in rulings}
    scored = score(_result(rulings), truths)
    assert (scored.missed, scored.merged, scored.split, scored.false_alarms) == (["c"], ["b"], ["d"], ["j1"])
    figures = scored.figures()
    assert (figures["junk_removed_percent"], figures["real_dropped_percent"]) == (50, 16.67)


def test_labels_match_however_the_path_is_written(tmp_path):
    (tmp_path / "l.csv").write_text("Labels\nFile;Label\nS1\\X.CFG;Permanent_Fault\ny;JUNK\nz.cfg;\n")
    truths = read_labels(tmp_path / "l.csv", ["day/s1/x.cfg", "day/s1/y.cff", "z.cfg"])
    assert truths == {"day/s1/x.cfg": Truth("fault"), "day/s1/y.cff": Truth("junk")}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x.cfg,fault", "names 2 recordings"),
        ("w.cfg,junk", "names no recording"),
        ("a/x,no fault", "'no fault'"),
    ],
)
def test_a_label_that_is_ambiguous_is_refused_by_row(tmp_path, row, cause):
    (tmp_path / "l.csv").write_text(f"file,label\n{row}\n")
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        read_labels(tmp_path / "l.csv", ["a/x.cfg", "b/x.cfg"])
