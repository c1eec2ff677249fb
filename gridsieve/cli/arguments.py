"""Every command's arguments. Nothing heavy is imported here, so `--help` answers at once."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="gridsieve", description="One fault, one alarm, and never none.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--config", type=Path, metavar="FILE", help="settings, as TOML")
        return added

    def cleaning_options(added: ArgumentParser) -> None:
        added.add_argument("--topology", type=Path, metavar="FILE", help="indicators and their buses")
        added.add_argument("--model", type=Path, metavar="DIR", help="a model from `train cleaner`")

    demo = command("demo", "Simulate an alarm day, clean it and score the result.")
    demo.add_argument("--out", type=Path, default=Path("gridsieve-demo"), metavar="DIR")

    replay = command("replay", "Clean recordings into one alarm for each fault.")
    replay.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="files, folders or zip archives")
    replay.add_argument("--out", type=Path, required=True, metavar="DIR")
    cleaning_options(replay)

    inspect = command("inspect", "Show what is understood of a COMTRADE file.")
    inspect.add_argument("file", type=Path, metavar="FILE")
    inspect.add_argument("--json", action="store_true", help="print JSON Lines")

    simulate = command("simulate", "Write a labelled alarm day from a circuit model.")
    simulate.add_argument("--out", type=Path, required=True, metavar="DIR")
    simulate.add_argument("--seed", type=count, default=0, help="chooses the networks and the day")
    simulate.add_argument("--faults", type=count, default=100, help="default 100")
    simulate.add_argument("--disturbances", type=count, help="default half the faults")
    simulate.add_argument("--junk", type=count, help="junk recordings; default 12 for each fault")

    evaluate = command("evaluate", "Clean a labelled day and score the result.")
    evaluate.add_argument("day", type=Path, metavar="DAY", help="a folder of recordings with labels.csv")
    evaluate.add_argument("--labels", type=Path, metavar="FILE", help="default DAY/labels.csv")
    evaluate.add_argument("--json", action="store_true", help="print JSON Lines")
    evaluate.add_argument(
        "--method",
        choices=["default", "paper", "file-rules"],
        default="default",
        help="or the method as published (needs torch), or the four file rules that it was compared with",
    )
    cleaning_options(evaluate)

    train = command("train", "Fit a model to your own archive.")
    train.add_argument("model_kind", choices=["cleaner"])
    train.add_argument("data", type=Path, metavar="DATA", help="a folder or zip archive of recordings")
    train.add_argument("--out", type=Path, required=True, metavar="DIR")
    train.add_argument("--labels", type=Path, metavar="FILE", help="default DATA/labels.csv, if it exists")
    train.add_argument("--encoder", action="store_true", help="retrain the autoencoder too (needs torch)")
    train.add_argument("--simulated-faults", type=count, metavar="N", help="to retrain on; default 1600")
    train.add_argument("--seed", type=count, default=0)

    def live_command(name: str, summary: str) -> ArgumentParser:
        added = command(name, summary)
        added.add_argument("--prefix", help="of the topics and Redis keys; default gridsieve.")
        return added

    run = live_command("run", "Clean the live feed on Kafka.")
    run.add_argument("stages", nargs="*", metavar="STAGE", help="encoder or cleaner; default both")
    run.add_argument("--workers", type=count, default=1, metavar="N", help="processes for each stage")
    cleaning_options(run)

    ingest = live_command("ingest", "Publish recordings to Kafka.")
    ingest.add_argument("path", type=Path, metavar="PATH", help="a file, folder or zip archive")
    pace = ingest.add_mutually_exclusive_group()
    pace.add_argument(
        "--speed", type=float, metavar="N", help="N times as fast as it happened; default flat out"
    )
    pace.add_argument("--watch", action="store_true", help="keep publishing what is written into the folder")
    ingest.add_argument("--journal", type=Path, metavar="FILE", help="where --watch notes what it has sent")
    ingest.add_argument("--topology", type=Path, metavar="FILE", help="indicators and their buses")

    status = live_command("status", "Show lag, throughput and dead letters.")
    status.add_argument("--json", action="store_true", help="print JSON Lines")
    status.add_argument("--resend", action="store_true", help="send the dead letters again")

    rewind = live_command("rewind", "Make the stopped encoder read past recordings again.")
    rewind.add_argument("--hours", type=float, required=True, help="how far back, by time of arrival")
    return parser
