"""What the commands print for people."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gridsieve.progress import Progress

if TYPE_CHECKING:
    from gridsieve.streams.results import Caveat, Result
    from gridsieve.workers.diagnoses import Rejection

_REASONS_SHOWN = 5
_LINES_SHOWN = 20


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def progress_bar(doing: str, unit: str = "recordings") -> Iterator[Progress]:
    """A bar on standard error, which is told how many are done and of how many. Quick jobs show none."""
    from tqdm import tqdm

    with tqdm(desc=doing, unit=f" {unit}", delay=0.5, mininterval=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_result(result: "Result") -> None:
    from gridsieve.workers.diagnoses import recency

    summary = result.summary()
    print_summary(summary)
    for kind, what in (("dga", "gas samples"), ("pd", "PD measurements")):
        counts = summary["diagnoses"][kind]
        if counts["diagnosed"] or counts["rejected"]:
            states = ", ".join(f"{count:,} {state}" for state, count in counts["alarms"].items())
            print(f"{counts['diagnosed']:,} {what} diagnosed, {counts['dangerous']:,} dangerous", end="")
            print(f"; for the alarms: {states}, {counts['follow_ups']:,} followed up")
    newest = {(one.transformer, one.kind): one for one in result.diagnoses if one.dangerous}.values()
    _print_some(
        "Dangerous, the newest of each transformer",
        [
            f"{one.transformer}  {one.time[:16]}  {one.summary}"
            for one in sorted(newest, key=recency, reverse=True)
        ],
        "diagnoses.jsonl",
    )
    _print_some(
        "Joined to no alarm, since the topology lists no such transformer, or several",
        summary["unlisted_transformers"],
        "summary.json",
    )
    print_left_out(result.rejected, result.warnings, "rejected.jsonl", "warnings.jsonl")


def print_left_out(
    rejected: Sequence["Rejection"], warnings: Sequence["Caveat"], rejected_in: str, warnings_in: str
) -> None:
    """Each kind has lists of its own, so that a long table does not crowd out the PD files."""
    for kind, what in (("dga", "Gas rows"), ("pd", "PD files")):
        doubts = _by_cause((one.source, one.warning) for one in warnings if one.kind == kind)
        _print_some(f"{what} read with a warning", doubts, warnings_in)
        causes = _by_cause((one.source, one.cause) for one in rejected if one.kind == kind)
        _print_some(f"{what} not diagnosed", causes, rejected_in)


def _by_cause(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each cause, with its first source. The commonest come first."""
    sources: dict[str, list[str]] = {}
    for source, cause in remarks:
        sources.setdefault(cause, []).append(source)
    return [
        f"{first} and {len(rest):,} more: {cause}" if rest else f"{first}: {cause}"
        for cause, (first, *rest) in sorted(sources.items(), key=lambda group: -len(group[1]))
    ]


def _print_some(title: str, lines: Sequence[str], where: str) -> None:
    if lines:
        print(f"{title}:")
    for line in lines[:_LINES_SHOWN]:
        print(f"  {printable(line)}")
    if rest := len(lines[_LINES_SHOWN:]):
        print(f"  and {rest:,} more, in {where}")


def print_summary(summary: dict[str, Any]) -> None:
    severities = ", ".join(f"{count:,} {name}" for name, count in summary["severities"].items() if count)
    uncertain = f"; {summary['uncertain']:,} uncertain" if summary["uncertain"] else ""
    print(f"{summary['recordings']:,} recordings in, {summary['alarms']:,} alarms out", end="")
    print(f" ({severities}{uncertain})" if severities else "")
    for outcome, count in summary["verdicts"].items():
        print(f"{count:>9,}  {outcome}")
        reasons = [] if outcome == "representative" else list(summary["reasons"][outcome].items())
        for reason, times in reasons[:_REASONS_SHOWN]:
            print(f"{times:>18,}  {printable(reason)}")
        if rest := sum(times for _, times in reasons[_REASONS_SHOWN:]):
            print(f"{rest:>18,}  other reasons")


def print_figures(figures: dict[str, float | None]) -> None:
    for name, value in figures.items():
        if value is not None:
            unit = "%" if name.endswith("_percent") else " "
            print(f"{value:>9,}{unit} {name.removesuffix('_percent').replace('_', ' ')}")
