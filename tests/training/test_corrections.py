import numpy as np
import pytest

import gridsieve
from benchmarks.corrections import Faults, alarming, clean, healthy_lines, junk, taught
from gridsieve.cli import main
from gridsieve.config.topology import Topology
from gridsieve.formats.corrections import Corrections
from gridsieve.models.waveform.model import CleanerModel
from tests.scenes import MODEL, Scene, upload, write_uploads


@pytest.fixture(scope="module")
def faults(day):
    return Faults(day / "recordings", day / "labels.csv", Topology.load(day / "topology.csv"))


def test_twenty_corrections_teach_a_new_kind_of_junk_and_lose_no_fault(faults):
    rng = np.random.default_rng(0)
    seen, unseen = (junk(healthy_lines(seed, buses=4), "reference_ripple", 90, rng) for seed in (1, 2))
    corrected = alarming(seen, clean(MODEL, seen))[:20]
    assert len(corrected) == 20
    model = taught(corrected + faults.likeliest_mistakes())
    before, after = (len(clean(one, unseen).events) for one in (MODEL, model))
    assert before >= 20
    assert after <= before / 5
    assert faults.lost(model)["faults"] == 0


def test_a_few_faults_or_all_recordings_of_one_called_junk_teach_nothing(faults):
    mistakes = faults.likeliest_mistakes()
    whole_alarm = [one for one in faults.raised if one[0].event == mistakes[0][0].event]
    assert not taught(mistakes + whole_alarm).atlas.taught.any()


def test_a_correction_overrules_the_archives_label_until_it_is_undone(tmp_path):
    scene = Scene()
    scene.volts[0, 500:] *= 0.6
    recording = upload(scene, name="sag.cfg")
    archive = write_uploads([recording], tmp_path / "archive")
    (archive / "labels.csv").write_text("file,label\nsag.cfg,junk\n")
    corrections, model = Corrections(tmp_path / "kept"), tmp_path / "model"
    (verdict,) = gridsieve.replay(archive).verdicts
    corrections.add(verdict, "fault", recording)

    def alarms(*data):
        assert main(["train", "cleaner", *map(str, data), "--out", str(model)]) == 0
        return len(gridsieve.replay(archive, model=model).events)

    assert alarms(archive, "--corrections", corrections.folder) == alarms(corrections.folder) == 1
    corrections.undo(verdict.id)
    assert alarms(archive, "--corrections", corrections.folder) == alarms(corrections.folder) == 0
    assert main(["train", "cleaner", str(archive), "--corrections", str(archive), "--out", str(model)]) == 2


def test_a_few_faults_that_an_archive_labels_junk_lose_none(faults, tmp_path, capsys):
    archive = tmp_path / "archive"
    archive.mkdir()
    for number, (_, recording) in enumerate(faults.likeliest_mistakes()):
        (archive / f"{number}.cff").write_bytes(recording.cff())
    (archive / "labels.csv").write_text("file,label\n" + "".join(f"{n}.cff,junk\n" for n in range(4)))
    assert main(["train", "cleaner", str(archive), "--out", str(tmp_path / "model")]) == 0
    assert ".cff': too like a known fault" in capsys.readouterr().out
    assert faults.lost(CleanerModel.load(tmp_path / "model")) == {"faults": 0, "recordings": 0}
