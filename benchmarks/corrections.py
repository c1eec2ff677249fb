"""Measures the figures in docs/corrections.md: `python -m benchmarks.corrections DATA`.

DATA holds field-recordings/. It takes about two minutes on one core. Each line of output is JSON.
"""

import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.unknown_junk import KINDS, spoilt
from gridsieve.cli import main
from gridsieve.config.settings import CleanerSettings
from gridsieve.config.topology import Topology
from gridsieve.evaluation.scoring import score
from gridsieve.formats.comtrade import write_pair
from gridsieve.formats.corrections import Corrections
from gridsieve.formats.labels import read_labels
from gridsieve.formats.sources import Upload, find_sources, read_sources
from gridsieve.models.waveform.atlas import FAULT, FLAWED
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.models.waveform.physics import PROVES_GRID
from gridsieve.simulation.day import DayPlan, simulate_day, write_day
from gridsieve.streams.results import Result
from gridsieve.training.corpus import Corpus
from gridsieve.training.examples import Example, healthy_stretch
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder, judgeable_waveforms

CORRECTIONS, MISTAKES, SCORED, SEARCHED = 20, 4, 200, 300
DAY = DayPlan(seed=411, faults=200, junk=200)
START_US = 1_781_524_800_000_000
SHIPPED = CleanerModel.load()


def clean(model, uploads, topology=None):
    topology = topology or Topology()
    output = Cleaner(CleanerSettings(), topology).step(Encoder(model, topology, {}).step(uploads))
    return Result.of(output.events, output.verdicts)


def healthy_lines(seed, buses=20):
    plan = DayPlan(seed, faults=0, disturbances=0, junk=200, buses=buses, junk_kinds=("false_trigger",))
    return [one.waveform for one in simulate_day(plan).recordings()]


def junk(healthy, kind, count, rng):
    """Each at a station of its own, so that each can raise an alarm of its own."""
    uploads = []
    for number in range(count):
        waveform, name = spoilt(healthy[rng.integers(len(healthy))], kind, rng), f"{kind}-{number}"
        files = write_pair(waveform, station=name, device=name, start_us=START_US, trigger_us=START_US)
        uploads.append(Upload(f"{name}.cfg", START_US, files))
    return uploads


def alarming(uploads, result):
    by_name = {upload.name: upload for upload in uploads}
    return [(verdict, by_name[verdict.source]) for verdict in result.verdicts if verdict.event]


def taught(called_junk):
    """The model that `gridsieve train cleaner` makes of these corrections."""
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        corrections = Corrections(Path(folder, "corrections"))
        for verdict, upload in called_junk:
            corrections.add(verdict, "junk", upload)
        assert main(["train", "cleaner", str(corrections.folder), "--out", f"{folder}/model"]) == 0
        return CleanerModel.load(Path(folder, "model"))


class Faults:
    """Labelled recordings, and which of them the shipped model puts in an alarm."""

    def __init__(self, recordings, labels, topology=None):
        self.uploads, self.topology = list(read_sources(find_sources([recordings]))), topology
        self.truths = read_labels(labels, [upload.name for upload in self.uploads])
        result = clean(SHIPPED, self.uploads, topology)
        self.before = score(result, self.truths)
        self.raised = [one for one in alarming(self.uploads, result) if self.is_fault(one[0].source)]

    def is_fault(self, source):
        return source in self.truths and self.truths[source].label == "fault"

    def waveforms(self):
        return [judgeable_waveforms(upload.recording(), {})[0] for _, upload in self.raised]

    def likeliest_mistakes(self):
        """The recordings of faults that physics cannot vouch for, and that are least like known faults."""
        corpus = Corpus.of(Example(waveform, "fault", "") for waveform in self.waveforms())
        strangeness = SHIPPED.atlas.place(SHIPPED.encoder(corpus.forms)).distance[:, [FAULT, FLAWED]].min(1)
        strangeness[np.isin(corpus.signs, PROVES_GRID)] = -1
        return [self.raised[at] for at in np.argsort(-strangeness)[:MISTAKES]]

    def lost(self, model):
        after = score(clean(model, self.uploads, self.topology), self.truths)
        return {
            "faults": len(set(after.missed + after.merged) - set(self.before.missed + self.before.merged)),
            "recordings": len(set(after.dropped) - set(self.before.dropped)),
        }


def report(**figures):
    print(json.dumps(figures), flush=True)


def measure(faults):
    rng = np.random.default_rng(5)
    stretches = (healthy_stretch(waveform, rng) for waveform in faults["measured"].waveforms())
    teaching = healthy_lines(412)
    scoring = {"simulated": healthy_lines(413), "measured": [one for one in stretches if one is not None]}
    mistakes = [one for known in faults.values() for one in known.likeliest_mistakes()]

    def lost(model):
        return {name: known.lost(model) for name, known in faults.items()}

    for name, known in faults.items():
        report(data=name, faults=known.before.faults, recordings=known.before.fault_recordings)
    report(mistakes=len(mistakes), lost=lost(taught(mistakes)))
    everything = []
    for kind in KINDS:
        seen = junk(teaching, kind, SEARCHED, rng)
        corrected = alarming(seen, clean(SHIPPED, seen))[:CORRECTIONS]
        unseen = {name: junk(healthy, kind, SCORED, rng) for name, healthy in scoring.items()}
        before = {name: len(clean(SHIPPED, uploads).events) for name, uploads in unseen.items()}
        if len(corrected) < CORRECTIONS:
            report(kind=kind, alarms_before=before, skipped=f"{len(corrected)} alarms in {SEARCHED}")
            continue
        everything += corrected
        model = taught(corrected)
        report(
            kind=kind,
            learnt=CORRECTIONS - model.card["corrections"]["not_learnt"],
            alarms_before=before,
            alarms_after={name: len(clean(model, uploads).events) for name, uploads in unseen.items()},
            lost=lost(model),
            lost_with_mistakes=lost(taught(corrected + mistakes)),
        )
    report(kind="all together, with the mistakes", lost=lost(taught(everything + mistakes)))


if __name__ == "__main__":
    field = Path(sys.argv[1]) / "field-recordings"
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        day = Path(scratch)
        write_day(DAY, day, workers=1)
        simulated = Faults(day / "recordings", day / "labels.csv", Topology.load(day / "topology.csv"))
        measure({"simulated": simulated, "measured": Faults(field, field / "labels.csv")})
