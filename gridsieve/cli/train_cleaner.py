"""`gridsieve train cleaner`."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from itertools import compress

from gridsieve.cli.console import cores
from gridsieve.errors import InputError
from gridsieve.formats.corrections import holds_corrections
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.training import clusters, corrections, fitting
from gridsieve.training.archive import read_archive
from gridsieve.training.corpus import UNLABELLED, Corpus, measured_examples, simulated_corpus
from gridsieve.training.examples import Example

_FEWEST_SIMULATED = 20


def run(args: Namespace) -> None:
    has_archive = not holds_corrections(args.data)
    if args.encoder and not find_spec("torch"):
        raise InputError("--encoder needs torch: install gridsieve with its `train` extra")
    if args.simulated_faults is not None and args.simulated_faults < _FEWEST_SIMULATED:
        raise InputError(f"--simulated-faults must be {_FEWEST_SIMULATED} or more")
    if not has_archive and (args.encoder or args.labels):
        raise InputError(f"--encoder and --labels need an archive: give one, and --corrections {args.data}")
    if args.corrections and not holds_corrections(args.corrections):
        raise InputError(f"{args.corrections} is not a folder of corrections: it has no corrections.json")

    shipped = CleanerModel.load()
    folders = {path.resolve() for path in (args.corrections, args.data) if path and holds_corrections(path)}
    lessons, unusable = corrections.read_lessons(sorted(folders), shipped, args.settings.channels)
    examples, occasions = _read_archive(args, lessons) if has_archive else ({}, [])
    counts = Counter(example.label or "unlabelled" for example in examples.values())
    base = _retrain(list(examples.values()), args.seed, args.simulated_faults) if args.encoder else shipped
    model = replace(base, card={"seed": args.seed, "data": dict(counts), "built_on": base.card})
    if examples:
        print(f"Read {len(examples):,} recordings: {_listed(counts)}")
        archive = Corpus.of(examples.values())
        doubtful = corrections.doubtful_junk(model, archive, occasions)
        _report([(source, corrections.ALONE) for source in compress(examples, doubtful)])
        model = fitting.teach(model, archive.select(~doubtful), model.card)
    taught = int(model.atlas.taught.sum())
    if folders:
        model, learnt = _correct(model, lessons, unusable, args.seed)
        taught += learnt
    model.save(args.out)
    print(f"Wrote a model to {args.out}, with {taught:,} of your recordings in its atlas.")

    unlabelled = {source: example for source, example in examples.items() if not example.label}
    questions = args.out / clusters.QUESTIONS
    if unlabelled and not questions.exists():
        codes = model.encoder(archive.forms[archive.labels == UNLABELLED])
        count = clusters.ask(model, unlabelled, codes, args.out)
        print(f"The unlabelled recordings form {count} clusters, drawn in {args.out / 'clusters'}.")
        print(f"Write fault, disturbance or junk in the label column of {questions}, and run this again.")


def _read_archive(args: Namespace, lessons: list[corrections.Lesson]) -> tuple[dict[str, Example], list[str]]:
    """Its examples and their occasions. Corrected recordings are left out, since a correction overrules."""
    beside = args.data / "labels.csv"
    labels = args.labels or (beside if beside.is_file() else None)
    examples, truths = read_archive(args.data, labels, args.settings.channels, args.seed)
    for source, (label, cluster) in clusters.answers(args.out).items():
        if source in examples and not examples[source].label:
            examples[source] = replace(
                examples[source], label=label, name=f"cluster {cluster} of the archive"
            )
    corrected = {lesson.example.waveform.samples.tobytes() for lesson in lessons}
    kept = {name: one for name, one in examples.items() if one.waveform.samples.tobytes() not in corrected}
    return kept, [(truths[name].event if name in truths else "") or name for name in kept]


def _correct(
    model: CleanerModel, lessons: list[corrections.Lesson], unusable: list[corrections.Refusal], seed: int
) -> tuple[CleanerModel, int]:
    """The model, and how many of the corrections it learnt."""
    counts = Counter(lesson.example.label for lesson in lessons)
    print(f"Read {len(lessons):,} corrections: {_listed(counts) or 'none stands'}")
    model, doubted = corrections.teach(model, lessons, seed)
    _report([*unusable, *doubted])
    card = model.card | {"corrections": {**counts, "not_learnt": len(doubted)}}
    return replace(model, card=card), len(lessons) - len(doubted)


def _report(refusals: list[corrections.Refusal]) -> None:
    for source, why in refusals:
        print(f"Not learnt: {source!r}: {why}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())


def _retrain(archive: list[Example], seed: int, faults: int | None) -> CleanerModel:
    faults = faults or fitting.SIMULATED_FAULTS
    print(f"Simulating {faults:,} faults and training the autoencoder. This takes some minutes.", flush=True)
    corpus = Corpus.joined(
        [simulated_corpus(seed, faults, cores()), Corpus.of(measured_examples(archive, seed))]
    )
    return fitting.fit(
        corpus, seed, {"seed": seed, "data": {"simulated_faults": faults, "archive": len(archive)}}
    )
