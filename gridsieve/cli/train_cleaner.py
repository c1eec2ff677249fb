"""`gridsieve train cleaner`."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec

from gridsieve.cli.console import cores
from gridsieve.errors import InputError
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.training import clusters, fitting
from gridsieve.training.archive import read_archive
from gridsieve.training.corpus import UNLABELLED, Corpus, measured_examples, simulated_corpus
from gridsieve.training.examples import Example

_FEWEST_SIMULATED = 20


def run(args: Namespace) -> None:
    faults = fitting.SIMULATED_FAULTS if args.simulated_faults is None else args.simulated_faults
    if args.encoder and not find_spec("torch"):
        raise InputError("--encoder needs torch: install gridsieve with its `train` extra")
    if faults < _FEWEST_SIMULATED:
        raise InputError(f"--simulated-faults must be {_FEWEST_SIMULATED} or more")
    beside = args.data / "labels.csv"
    labels = args.labels or (beside if beside.is_file() else None)
    examples, _ = read_archive(args.data, labels, args.settings.channels, args.seed)
    for source, (label, cluster) in clusters.answers(args.out).items():
        if source in examples and not examples[source].label:
            examples[source] = replace(
                examples[source], label=label, name=f"cluster {cluster} of the archive"
            )

    counts = Counter(example.label or "unlabelled" for example in examples.values())
    print(f"Read {len(examples):,} recordings: " + ", ".join(f"{n:,} {label}" for label, n in counts.items()))
    base = _retrain(list(examples.values()), args.seed, faults) if args.encoder else CleanerModel.load()
    archive = Corpus.of(examples.values())
    card = {"seed": args.seed, "data": dict(counts), "built_on": base.card}
    model = fitting.teach(base, archive, card)
    model.save(args.out)
    print(f"Wrote a model to {args.out}, with {model.atlas.taught.sum():,} of your recordings in its atlas.")

    unlabelled = {source: example for source, example in examples.items() if not example.label}
    questions = args.out / clusters.QUESTIONS
    if unlabelled and not questions.exists():
        codes = model.encoder(archive.forms[archive.labels == UNLABELLED])
        count = clusters.ask(model, unlabelled, codes, args.out)
        print(f"The unlabelled recordings form {count} clusters, drawn in {args.out / 'clusters'}.")
        print(f"Write fault, disturbance or junk in the label column of {questions}, and run this again.")


def _retrain(archive: list[Example], seed: int, faults: int) -> CleanerModel:
    print(f"Simulating {faults:,} faults and training the autoencoder. This takes some minutes.", flush=True)
    corpus = Corpus.joined(
        [simulated_corpus(seed, faults, cores()), Corpus.of(measured_examples(archive, seed))]
    )
    return fitting.fit(
        corpus, seed, {"seed": seed, "data": {"simulated_faults": faults, "archive": len(archive)}}
    )
