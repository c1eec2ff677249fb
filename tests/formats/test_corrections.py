import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from gridsieve.errors import InputError
from gridsieve.formats.corrections import Corrections
from tests.scenes import Scene, clean, upload

UPLOAD = upload(Scene())
(VERDICT,) = clean([UPLOAD]).verdicts


def test_the_last_word_and_the_recording_outlive_the_process(tmp_path):
    Corrections(tmp_path).add(VERDICT, "fault", UPLOAD)
    Corrections(tmp_path).add(VERDICT, "junk", None, "风")
    corrections = Corrections(tmp_path)
    (kept,) = corrections.standing()
    assert (kept.label, kept.revision, kept.note) == ("junk", 2, "风")
    assert corrections.upload(kept).recording().digest == UPLOAD.recording().digest
    assert corrections.undo(VERDICT.id).revision == corrections.undo(VERDICT.id).revision == 3
    assert Corrections(tmp_path).standing() == []
    assert corrections.undo("never corrected") is None


@pytest.mark.parametrize("step", range(9))
def test_a_failure_at_any_write_leaves_a_whole_correction_or_none(tmp_path, monkeypatch, step):
    calls = iter(range(99))

    def failing(_):
        if next(calls) == step:
            raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", failing)
    with pytest.raises(OSError, match="no space"):
        Corrections(tmp_path).add(VERDICT, "fault", UPLOAD)
    corrections = Corrections(tmp_path)
    assert all(corrections.upload(one).recording() for one in corrections.all())
    assert corrections.add(VERDICT, "junk", UPLOAD) == corrections.get(VERDICT.id)


def test_no_id_or_source_names_a_file(tmp_path):
    Corrections(tmp_path / "kept").add(replace(VERDICT, id="../../x", source="../../y"), "junk", UPLOAD)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {Path("kept"), Path("kept/records"), Path("kept/recordings")}


def test_another_format_and_a_damaged_record_are_named(tmp_path):
    Corrections(tmp_path).add(VERDICT, "junk", UPLOAD)
    (record,) = (tmp_path / "records").iterdir()
    record.write_text("{")
    with pytest.raises(InputError, match=record.name):
        Corrections(tmp_path).all()
    (tmp_path / "corrections.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format 2"):
        Corrections(tmp_path)
