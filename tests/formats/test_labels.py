from gridsieve.formats.labels import Truth, read_labels


def test_kind_phases_and_persistence_are_read_however_they_are_typed(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("File,Label,Kind,Phases,Persistence\n1.cfg,Fault,Phase-to-Phase,c-b,SUB CYCLE\n")
    expected = Truth("fault", kind="phase_to_phase", phases="BC", persistence="sub_cycle")
    assert read_labels(path, ["1.cfg"]) == {"1.cfg": expected}
