import csv

import numpy as np

import gridsieve
from gridsieve.cli import main
from gridsieve.evaluation.scoring import score_against
from gridsieve.models.waveform.model import CleanerModel
from tests.scenes import MODEL, Scene, upload, write_uploads


def sagging_phase(seed):
    """One voltage alone falls, which physics takes for a failing sensor."""
    scene = Scene(seed)
    scene.volts[0, 500 + seed :] *= 0.6
    return upload(scene, at_s=1000 * seed)


def test_labelling_the_clusters_of_an_archive_changes_the_verdicts(tmp_path):
    archive = write_uploads([sagging_phase(seed) for seed in range(9)], tmp_path / "archive")
    unseen = write_uploads([sagging_phase(20), upload(Scene(), name="quiet.cfg")], tmp_path / "unseen")
    model, command = tmp_path / "model", ["train", "cleaner", str(archive), "--out", str(tmp_path / "model")]
    assert main(command) == 0
    assert gridsieve.replay(unseen, model=model).events == []

    rows = list(csv.DictReader((model / "clusters.csv").read_text("utf-8-sig").splitlines()))
    assert [(model / row["drawing"]).read_bytes()[1:4] for row in rows] == [b"PNG"] * 3
    answers = "cluster;label\n" + "".join(f"{row['cluster']};Fault\n" for row in rows)
    (model / "clusters.csv").write_text(answers)
    assert main(command) == 0
    assert [one.verdict for one in gridsieve.replay(unseen, model=model).verdicts] == [
        "representative",
        "junk",
    ]
    assert (model / "clusters.csv").read_text() == answers


def test_a_plain_fault_is_never_learnt_as_junk(tmp_path):
    archive = write_uploads([upload(Scene().earth(), name="x.cfg")], tmp_path / "archive")
    (archive / "labels.csv").write_text("file,label\nx.cfg,junk\n")
    assert main(["train", "cleaner", str(archive), "--out", str(tmp_path / "model")]) == 0
    assert not CleanerModel.load(tmp_path / "model").atlas.taught.any()
    assert len(gridsieve.replay(archive, model=tmp_path / "model").events) == 1


def test_a_retrained_encoder_cleans_a_day_that_it_never_saw(tmp_path, day):
    archive = write_uploads(
        [upload(Scene(seed).earth(), at_s=seed) for seed in range(3)], tmp_path / "archive"
    )
    options = ["--out", str(tmp_path / "model"), "--encoder", "--simulated-faults", "60"]
    assert main(["train", "cleaner", str(archive), *options]) == 0
    trained = CleanerModel.load(tmp_path / "model")
    assert not np.allclose(trained.encoder.layers[0][0], MODEL.encoder.layers[0][0])
    result = gridsieve.replay(day / "recordings", topology=day / "topology.csv", model=tmp_path / "model")
    score = score_against(result, day / "labels.csv")
    assert score.missed == []
    assert score.figures()["junk_removed_percent"] > 90
