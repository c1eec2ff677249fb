"""`gridsieve diagnose pd`."""

import json
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from gridsieve.cli.console import printable
from gridsieve.errors import InputError
from gridsieve.formats.pd import Pattern, find_pattern_files, load_pattern
from gridsieve.models.pd.canonical import picture
from gridsieve.models.pd.model import Finding, PdModel, PdVerdict

_BATCH = 64
_SHADES = " .:-=+*#%@"


class _Examined(NamedTuple):
    path: Path
    pattern: Pattern
    finding: Finding


class _Unreadable(NamedTuple):
    path: Path
    error: InputError


def run(args: Namespace) -> None:
    model = PdModel.load(args.model)
    method = model.method(args.method).name
    files = find_pattern_files(args.paths)
    if not files:
        raise InputError(f"no PD files (.csv, .tsv, .txt, .xlsx, .xls) in {', '.join(map(str, args.paths))}")
    with threadpool_limits(1):
        limit = 1.0
        if args.batch_otsu:
            results = _examined(files, model, args)
            limit = model.batch_limit((r.finding for r in results if isinstance(r, _Examined)), method)
        unreadable = []
        for place, result in enumerate(_examined(files, model, args), 1):
            if isinstance(result, _Unreadable):
                unreadable.append(result.error)
                _report_error(result, args)
                continue
            verdict = model.verdict(result.finding, [], limit)
            plot = (
                _plot(result, verdict, args.plot, f"{place:0{len(str(len(files)))}}") if args.plot else None
            )
            if args.json:
                print(
                    json.dumps(_line(result, verdict, model, method) | ({"plot": str(plot)} if plot else {}))
                )
            else:
                _report(result, verdict, drawn=len(files) == 1)
    if len(unreadable) == len(files):
        raise (
            unreadable[0]
            if len(files) == 1
            else InputError(f"none of the {len(files):,} files could be read")
        )


def _examined(files: list[Path], model: PdModel, args: Namespace) -> Iterator[_Examined | _Unreadable]:
    """In the files' order, holding only a batch of them at a time."""
    for start in range(0, len(files), _BATCH):
        paths = files[start : start + _BATCH]
        read = [_read(path, args.layout) for path in paths]
        findings = iter(model.examine((p.counts for p in read if isinstance(p, Pattern)), args.method))
        for path, pattern in zip(paths, read, strict=True):
            yield _Examined(path, pattern, next(findings)) if isinstance(pattern, Pattern) else pattern


def _read(path: Path, layout: str | None) -> Pattern | _Unreadable:
    try:
        return load_pattern(path, layout)
    except InputError as error:
        return _Unreadable(path, error)


def _line(result: _Examined, verdict: PdVerdict, model: PdModel, method: str) -> dict[str, object]:
    return {
        "source": str(result.path),
        "label": verdict.label,
        "score": verdict.score,
        "dangerous": verdict.dangerous,
        "summary": verdict.summary,
        "nearest": result.finding.nearest,
        "activity": result.finding.activity,
        "method": method,
        "trained_on": "simulated" if model.simulated else "library",
        "layout": result.pattern.layout,
        "transformer": result.pattern.transformer,
        "time": result.pattern.time,
        "warning": result.pattern.warning,
    }


def _report_error(result: _Unreadable, args: Namespace) -> None:
    if args.json:
        print(
            json.dumps({"source": str(result.path), "label": None, "score": None, "error": str(result.error)})
        )
    elif len(args.paths) > 1 or result.path != args.paths[0]:  # Alone, it ends the command.
        print(printable(str(result.error)))


def _report(result: _Examined, verdict: PdVerdict, drawn: bool) -> None:
    print(printable(f"{result.path}: {verdict.label}, score {verdict.score:.2f}. {verdict.summary}"))
    if result.pattern.warning:
        print(f"  Warning: {result.pattern.warning}")
    if drawn:
        levels = np.array(picture(result.pattern.counts)).reshape(16, 2, -1).max(axis=1)
        for row in levels[::-1]:
            print("|" + "".join(_SHADES[-(-level * (len(_SHADES) - 1) // 255)] for level in row))
        print("+" + "".join(f"{degrees:-<16}" for degrees in (0, 90, 180, 270)) + "360 degrees")


def _plot(result: _Examined, verdict: PdVerdict, folder: Path, number: str) -> Path:
    """The number keeps apart files of one name from different folders."""
    from gridsieve.plots.pd import draw_pattern

    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "_", result.path.stem)[:50]
    out = folder / f"{number}-{stem}.png"
    draw_pattern(
        result.pattern.counts,
        printable(f"{result.path.name}: {verdict.label}"),
        printable(verdict.summary),
        out,
    )
    return out
