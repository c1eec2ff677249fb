"""`gridsieve status`."""

import json
from argparse import Namespace

import msgspec

from gridsieve.cli.console import printable
from gridsieve.streams.live.broker import Broker
from gridsieve.streams.live.status import FORMAT_VERSION, DeadLetters, Status, resend, status

_CAUSES_SHOWN = 10


def run(args: Namespace) -> None:
    broker = Broker(args.settings.kafka)
    if args.resend:
        _resend(broker, as_json=args.json)
    elif args.json:
        print(json.dumps(msgspec.to_builtins(status(broker))))  # Unlike msgspec, it escapes every control.
    else:
        _print_status(status(broker))


def _resend(broker: Broker, *, as_json: bool) -> None:
    resent, skipped = resend(broker)
    if as_json:
        print(json.dumps({"format_version": FORMAT_VERSION, "resent": resent, "skipped": skipped}))
        return
    print(f"Sent {resent:,} dead letters again")
    if skipped:
        print(
            f"Skipped {skipped:,} that hold no recording or sample, since ingest could not read or send it; "
            "ingest those files again"
        )


def _print_status(found: Status) -> None:
    print(f"{'stage':<10}{'workers':>8}{'lag':>12}{'oldest waiting':>17}")
    for name, stage in found.stages.items():
        waited = "-" if stage.oldest_waiting_s is None else f"{stage.oldest_waiting_s:,.1f} s"
        print(f"{name:<10}{stage.workers:>8,}{stage.lag:>12,}{waited:>17}")
    counts = ", ".join(f"{count:,} {topic}" for topic, count in found.last_minute.items())
    print(f"\nIn the last minute: {counts}\n")
    _print_dead_letters(found.dead_letters)


def _print_dead_letters(dead: DeadLetters) -> None:
    print(f"Dead letters: {dead.pending:,}")
    causes = list(dead.causes.items())
    for cause, times in causes[:_CAUSES_SHOWN]:
        print(f"{times:>9,}  {printable(cause)}")
    if rest := sum(times for _, times in causes[_CAUSES_SHOWN:]):
        print(f"{rest:>9,}  other causes")
    if dead.latest:
        print("The latest:")
    for one in dead.latest:
        source = one.source or f"a message on {one.topic}"
        print(f"  {one.time}  {printable(source)}: {printable(one.cause)}")
