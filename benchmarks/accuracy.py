"""Measures the figures in docs/accuracy.md: `python benchmarks/accuracy.py DATA [PART...]`.

DATA holds field-recordings/ and tree-contact/. The parts are simulated, unseen-junk, field, persistence
and tree. All of them take about 25 minutes on two cores. Each line of output is JSON.
"""

import json
import multiprocessing
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from gridsieve.config.settings import CleanerSettings
from gridsieve.config.tables import read_table
from gridsieve.config.topology import Topology
from gridsieve.evaluation import baselines
from gridsieve.evaluation.scoring import Score, score
from gridsieve.formats.comtrade import write_pair
from gridsieve.formats.labels import Truth, read_labels
from gridsieve.formats.sources import Upload, find_sources, read_sources
from gridsieve.models.waveform import faults
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.simulation.junk import JUNK_KINDS
from gridsieve.streams.results import Result
from gridsieve.training import fitting
from gridsieve.training.archive import read_archive
from gridsieve.training.corpus import Corpus, measured_examples, simulated_corpus
from gridsieve.training.examples import healthy_stretch, junk_over
from gridsieve.workers.cleaner import Cleaner
from gridsieve.workers.encoder import Encoder

DAY = DayPlan(seed=101, faults=1200)
FOLDS = 4
ROUNDS = 7
"""Each round leaves four kinds of junk out of training."""
FAINT = ("204.cfg", "205.cfg", "206.cfg")
JUNK_PER_FOLD = 1400


def report(part, method, **figures):
    print(json.dumps({"part": part, "method": method, **figures}), flush=True)


def clean(model, uploads, topology=None, use_physics=True):
    topology = topology or Topology()
    features = Encoder(model, topology, {}, use_physics).step(uploads)
    output = Cleaner(CleanerSettings(), topology).step(features)
    return Result.of(output.events, output.verdicts)


def variants(model, corpus):
    """The default and the two that lack a part of it."""
    linear = fitting.fit(corpus, 0, {}, autoencoder=False)
    return {
        "default": partial(clean, model),
        "without the autoencoder": partial(clean, linear),
        "without the physics": partial(clean, model, use_physics=False),
    }


def published(uploads, truths):
    recordings = list(baselines.triggered(uploads, {}))
    return {
        "the paper's method": baselines.as_published(recordings, truths),
        "the file rules": baselines.by_file_rules(recordings),
    }


def total(scores):
    return Score(
        *(sum((getattr(one, f.name) for one in scores), getattr(Score(), f.name)) for f in fields(Score))
    )


def in_parallel(work, items):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), initializer=one_thread) as pool:
        return list(pool.map(work, items))


def one_thread():
    torch.set_num_threads(1)
    threadpool_limits(1)


def read_day(day):
    sources = find_sources([day / "recordings"])
    truths = read_labels(day / "labels.csv", [source.name for source in sources])
    return sources, truths, Topology.load(day / "topology.csv")


def simulated(day, corpus):
    sources, truths, topology = read_day(day)
    for method, run in variants(CleanerModel.load(), corpus).items():
        result = run(read_sources(sources), topology)
        scored = score(result, truths, topology)
        false_alarms = (event for event in result.events if event.id in scored.false_alarms)
        capacitors = sum(truths[event.representative].subtype == "capacitor_on" for event in false_alarms)
        report("simulated", method, **scored.figures(), capacitor_alarms=capacitors, recordings=len(sources))
    bare = clean(CleanerModel.load(), read_sources(sources))
    report("simulated", "default, no topology", **score(bare, truths).figures())
    for method, result in published(read_sources(sources), truths).items():
        report("simulated", method, **score(result, truths).figures())


def without_kinds(day, corpus, kinds):
    """Scores the day's junk of these kinds, and all of its real recordings."""
    sources, truths, topology = read_day(day)
    sources = [
        one for one in sources if truths[one.name].label != "junk" or truths[one.name].subtype in kinds
    ]
    corpus = corpus.select(~np.isin(corpus.flaws, kinds))
    methods = variants(fitting.fit(corpus, 0, {}), corpus)
    return {method: score(run(read_sources(sources), topology), truths) for method, run in methods.items()}


def unseen_junk(day, corpus):
    truths = read_day(day)[1]
    sent = Counter(truth.subtype for truth in truths.values())
    groups = [JUNK_KINDS[first::ROUNDS] for first in range(ROUNDS)]
    rounds = in_parallel(partial(without_kinds, day, corpus), groups)
    for method in rounds[0]:
        scored = total([one[method] for one in rounds])
        kept = Counter(truths[source].subtype for source in scored.junk_kept)
        removed = sorted((round(100 - 100 * kept[kind] / sent[kind], 1), kind) for kind in kept)
        report("unseen-junk", method, **scored.figures(), worst=removed[:5])


def as_upload(name, waveform, station, device, start_us):
    files = write_pair(
        waveform, station=station, device=device, start_us=start_us, trigger_us=start_us + 60_000
    )
    return Upload(name, start_us, files)


def blanked(upload, waveform, rows):
    samples, recording = waveform.samples.copy(), upload.recording()
    samples[rows] = np.nan
    return as_upload(
        upload.name,
        replace(waveform, samples=samples),
        recording.station,
        recording.device,
        recording.start_us,
    )


def field_junk(examples, fold, count):
    rng = np.random.default_rng([101, fold])
    stretches = [stretch for one in examples if (stretch := healthy_stretch(one.waveform, rng))]
    return [
        as_upload(f"junk-{fold}-{at}", one.waveform, f"J{fold}-{at}", "J", 1_800_000_000_000_000)
        for at, one in enumerate(junk_over(stretches, JUNK_KINDS, count, rng))
    ]


def field_fold(folder, simulation, fold):
    examples, truths = read_archive(folder, folder / "labels.csv", {}, 0)
    tested = {name for name in examples if int(truths[name].event) % FOLDS == fold}
    trained_on = [example for name, example in examples.items() if name not in tested]
    corpus = Corpus.joined([simulation, Corpus.of(measured_examples(trained_on, 0))])
    methods = variants(fitting.fit(corpus, 0, {}), corpus)

    real = [upload for upload in read_sources(find_sources([folder])) if upload.name in tested]
    junk = field_junk([examples[name] for name in sorted(tested)], fold, JUNK_PER_FOLD)
    results = {method: run(real + junk) for method, run in methods.items()}
    for method, rows in (("default, voltages only", slice(3, 6)), ("default, currents only", slice(0, 3))):
        results[method] = methods["default"](
            [blanked(one, examples[one.name].waveform, rows) for one in real]
        )
    return results


def report_field(folder, method, results):
    verdicts = [verdict for result in results for verdict in result.verdicts]
    truths = field_truths(folder, [verdict.source for verdict in verdicts])
    plain = {name: truth for name, truth in truths.items() if name not in FAINT}
    scored = total([score(result, plain) for result in results])
    faint = sum(verdict.event is not None for verdict in verdicts if verdict.source in FAINT)
    inrush = [verdict.verdict for verdict in verdicts if truths[verdict.source].label == "disturbance"]
    report("field", method, **scored.figures(), dropped=len(scored.dropped), faint_kept=faint, inrush=inrush)


def field_truths(folder, sources):
    return dict.fromkeys(sources, Truth("junk")) | read_labels(folder / "labels.csv", sources)


def field(folder, simulation):
    folds = in_parallel(partial(field_fold, folder, simulation), range(FOLDS))
    for method in folds[0]:
        report_field(folder, method, [fold[method] for fold in folds])


def field_published(folder, examples):
    """With less junk: the paper's method labels whole clusters, so it is lost if junk is most of each."""
    uploads = [*read_sources(find_sources([folder])), *field_junk(examples, 0, 2 * len(JUNK_KINDS))]
    for method, result in published(uploads, field_truths(folder, [one.name for one in uploads])).items():
        report_field(folder, method, [result])


def persistence(folder):
    """Leaves out each event in turn, and judges it with the threshold that suits the other events best."""
    uploads = [upload for upload in read_sources(find_sources([folder])) if upload.name not in FAINT]
    rows = read_table(folder / "labels.csv", {"file": (), "label": (), "event": ()}, ())
    labels = {row.cells["file"]: row.cells for row in rows if row.cells["label"].endswith("_fault")}
    answers = {}
    for threshold in (0.98, 0.96, 0.94, 0.92, 0.9, 0.88, 0.85, 0.8):
        with mock.patch.object(faults, "LINGERING", threshold):
            result = clean(CleanerModel.load(), uploads)
        alarms = {event.id: event.persistence for event in result.events}
        pairs = defaultdict(list)
        for verdict in result.verdicts:
            if label := labels.get(verdict.source):
                pairs[label["event"]].append((label["label"].removesuffix("_fault"), alarms[verdict.event]))
        answers[threshold] = {event: Counter(both).most_common(1)[0][0] for event, both in pairs.items()}

    def right_without(left_out, answer):
        return sum(truth == given for event, (truth, given) in answer.items() if event != left_out)

    held_out = Counter(max(answers.values(), key=partial(right_without, event))[event] for event in pairs)
    report("persistence", "default", **{" as ".join(pair): count for pair, count in held_out.items()})


def tree(folder, corpus):
    uploads = list(read_sources(find_sources([folder])))
    results = {method: run(uploads) for method, run in variants(CleanerModel.load(), corpus).items()}
    for method, result in (results | published(uploads, {})).items():
        report(
            "tree",
            method,
            kept=sum(one.event is not None for one in result.verdicts),
            alarms=len(result.events),
        )


def main(data, parts):
    folder = data / "field-recordings"
    if "persistence" in parts:
        persistence(folder)
    if parts == ["persistence"]:
        return
    simulation = simulated_corpus(0, fitting.SIMULATED_FAULTS, 2)
    examples, _ = read_archive(folder, folder / "labels.csv", {}, 0)
    corpus = Corpus.joined([simulation, Corpus.of(measured_examples(list(examples.values()), 0))])
    if "tree" in parts:
        tree(data / "tree-contact", corpus)
    if "field" in parts:
        field(folder, simulation)
        field_published(folder, examples.values())
    with TemporaryDirectory() as scratch:
        if {"simulated", "unseen-junk"} & set(parts):
            write_day(DAY, Path(scratch))
        if "simulated" in parts:
            simulated(Path(scratch), corpus)
        if "unseen-junk" in parts:
            unseen_junk(Path(scratch), corpus)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["simulated", "unseen-junk", "field", "persistence", "tree"])
