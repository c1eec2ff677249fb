"""`gridsieve train pd`."""

import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from threadpoolctl import threadpool_limits

from gridsieve.cli.console import printable
from gridsieve.errors import InputError
from gridsieve.formats.pd import find_pattern_files, load_pattern
from gridsieve.models.pd.methods import L2_VAE
from gridsieve.models.waveform.arrays import Floats
from gridsieve.training.pd import fit

_MOST_IN_A_CLASS = 1000


def run(args: Namespace) -> None:
    if args.method == L2_VAE and not find_spec("torch"):
        raise InputError(f"--method {L2_VAE} needs torch: install gridsieve with its `train` extra")
    library = {label: _read(files, args.layout) for label, files in _classes(args.data).items()}
    with threadpool_limits(1):
        model = fit(library, methods=(args.method,), harmless=args.harmless, seed=args.seed)
    model.save(args.out)

    for label, count in model.card["data"].items():
        unused = count - model.card["used"][label]
        notes = (
            f"; {unused:,} left out: they differ from the rest in showing discharge or not" if unused else ""
        )
        print(f"{count:>7,}  {label} ({'harmless' if label in model.harmless else 'needs attention'}){notes}")
    right = model.card["scores"]["cross_validated_percent_right"][args.method]
    print(f"In cross-validation, {right}% of the discharges were named right. Wrote the model to {args.out}.")


def _classes(data: Path) -> dict[str, list[Path]]:
    classes: dict[str, list[Path]] = {}
    for file in find_pattern_files([data]) if data.is_dir() else []:
        label, *below = file.relative_to(data).parts
        if below:
            classes.setdefault(label, []).append(file)
    if not classes:
        raise InputError(f"{data} should hold a folder of PD files for each class, such as {data / 'corona'}")
    return classes


def _read(files: list[Path], layout: str | None) -> list[Floats]:
    """Of very many files, an even sample."""
    count = min(len(files), _MOST_IN_A_CLASS)
    patterns: list[Floats] = []
    warned: dict[str, list[Path]] = {}
    for place in range(count):
        file = files[place * len(files) // count]
        try:
            pattern = load_pattern(file, layout)
        except InputError as error:
            print(f"gridsieve: skipped {error}", file=sys.stderr)
            continue
        patterns.append(pattern.counts)
        if pattern.warning:
            warned.setdefault(pattern.warning, []).append(file)
    for warning, (first, *others) in warned.items():
        more = f" and {len(others):,} more" if others else ""
        print(printable(f"gridsieve: {first}{more}: {warning}"), file=sys.stderr)
    return patterns
