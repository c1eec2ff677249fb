"""What the commands print for people."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_REASONS_SHOWN = 5


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def progress_bar(doing: str, unit: str = "recordings") -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, which is told how many are done and of how many. Quick jobs show none."""
    with tqdm(desc=doing, unit=f" {unit}", delay=0.5, mininterval=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


def print_summary(summary: dict[str, Any]) -> None:
    severities = ", ".join(f"{count:,} {name}" for name, count in summary["severities"].items() if count)
    uncertain = f"; {summary['uncertain']:,} uncertain" if summary["uncertain"] else ""
    print(f"{summary['recordings']:,} recordings in, {summary['alarms']:,} alarms out", end="")
    print(f" ({severities}{uncertain})" if severities else "")
    for outcome, count in summary["verdicts"].items():
        print(f"{count:>9,}  {outcome}")
        reasons = [] if outcome == "representative" else list(summary["reasons"][outcome].items())
        for reason, times in reasons[:_REASONS_SHOWN]:
            print(f"{times:>18,}  {reason if reason.isprintable() else ascii(reason)}")
        if rest := sum(times for _, times in reasons[_REASONS_SHOWN:]):
            print(f"{rest:>18,}  other reasons")


def print_figures(figures: dict[str, float | None]) -> None:
    for name, value in figures.items():
        if value is not None:
            unit = "%" if name.endswith("_percent") else " "
            print(f"{value:>9,}{unit} {name.removesuffix('_percent').replace('_', ' ')}")
