"""`gridsieve diagnose dga`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import msgspec
from threadpoolctl import threadpool_limits

from gridsieve.cli.console import printable
from gridsieve.config.topology import name_key
from gridsieve.errors import InputError
from gridsieve.formats.gases import GasRow, read_gas_table
from gridsieve.models.dga.methods import method_named
from gridsieve.models.dga.model import Assessment, DgaModel

_PICTURES = (".png", ".svg", ".pdf")
_PROBLEMS_SHOWN = 10
_EPOCH = datetime(1970, 1, 1)
_UNDIAGNOSED: dict[str, object] = dict.fromkeys(Assessment.__struct_fields__)
_UNDIAGNOSED |= {"methods": {}, "rates_ppm_per_year": {}}

_Results = list[tuple[GasRow, Assessment | None]]


def run(args: Namespace) -> None:
    method = method_named(args.method)
    if args.plot and args.plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot needs a name that ends in {', '.join(_PICTURES)}")
    model = DgaModel.load(args.model)
    settings = args.settings.diagnosis
    rows = read_gas_table(args.file, decimal=settings.dga_decimal, date_order=settings.dga_date_order).rows
    if args.asset is not None:
        rows = [row for row in rows if name_key(row.asset) == name_key(args.asset)]
    if not rows:
        of_asset = "" if args.asset is None else f" of {args.asset!r}"
        raise InputError(f"{args.file}: there is no sample{of_asset} under the header")
    samples = [row for row in rows if row.error is None]
    with threadpool_limits(1):  # The products are small, and threads that wait for them only burn time.
        assessments = model.diagnose(samples, method)
    in_order = iter(assessments)
    results = [(row, None if row.error else next(in_order)) for row in rows]

    if args.json:
        sys.stdout.buffer.writelines(_json_lines(results, method))
    else:
        _print_report(results)
    sys.stdout.flush()
    _print_problems(args.file, rows)
    if not samples:
        raise InputError(f"{args.file}: no row could be diagnosed")
    if args.plot:
        from gridsieve.plots.dga import draw

        draw(samples, assessments, args.plot)


def _json_lines(results: _Results, method: str) -> Iterator[bytes]:
    encode = msgspec.json.Encoder().encode
    for row, found in results:
        record = {
            "line": row.line,
            "sheet": row.sheet or None,
            "asset": row.asset or None,
            "site": row.site or None,
            "time": _time(row.time_us),
            "method": method,
            **(msgspec.structs.asdict(found) if found else _UNDIAGNOSED),
            "gases": row.ppm,
            "error": row.error,
            "warning": row.warning,
            "format_version": 1,
        }
        yield encode(record) + b"\n"


def _print_report(results: _Results) -> None:
    names = {(row.site, row.asset): printable(f"{row.site} {row.asset}".strip()) for row, _ in results}
    width = min(max(map(len, names.values())), 30)
    dated = 10 * any(row.time_us is not None for row, _ in results)
    for row, found in results:
        name, day = names[row.site, row.asset].ljust(width), (_time(row.time_us) or "")[:10].ljust(dated)
        where = " ".join(filter(None, (f"row {row.line:<5}", name, day)))
        if found is None:
            print(f"{where}  not diagnosed: {row.error}")
            continue
        mark = "!" if found.dangerous else " "
        print(f"{where} {mark} {found.label:<6} {found.confidence:4.0%}  {found.summary}")
        if len(results) == 1:
            for method, answer in found.methods.items():
                print(f"    {method:<18}{answer or '-'}")
    if len(results) > 1:
        counts = Counter(found.label if found else "not diagnosed" for _, found in results)
        dangerous = sum(found.dangerous for _, found in results if found)
        tally = ", ".join(f"{count:,} {label}" for label, count in counts.most_common())
        print(f"{len(results):,} samples: {tally}. Needing attention (!): {dangerous:,}.")


def _print_problems(path: Path, rows: list[GasRow]) -> None:
    troubled = [row for row in rows if row.error or row.warning]
    for row in troubled[:_PROBLEMS_SHOWN]:
        print(f"gridsieve: {path}, {row.place}: {row.error or row.warning}", file=sys.stderr)
    if len(troubled) > _PROBLEMS_SHOWN:
        print(f"gridsieve: and {len(troubled) - _PROBLEMS_SHOWN:,} more such rows", file=sys.stderr)


@lru_cache(maxsize=16_384)
def _time(time_us: int | None) -> str | None:
    if time_us is None:
        return None
    return (_EPOCH + timedelta(microseconds=time_us)).isoformat(timespec="milliseconds")
