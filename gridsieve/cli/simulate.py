"""`gridsieve simulate`."""

from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from gridsieve.simulation.day import DayPlan, write_day


def run(args: Namespace) -> None:
    simulate(DayPlan(args.seed, args.faults, args.disturbances, args.junk), args.out)
    print(f"Wrote recordings/, pd/, dga.csv, topology.csv and labels.csv to {args.out}")


def simulate(plan: DayPlan, out: Path) -> None:
    def advance(recordings: int) -> None:
        bar.update(recordings)

    with tqdm(desc="Simulating", unit=" recordings", delay=0.5, mininterval=0.5) as bar:
        day = write_day(plan, out, advance)
    print(
        f"Simulated {day.faults:,} faults, {day.disturbances:,} disturbances and {day.junk:,} junk "
        f"recordings on {day.buses:,} buses with {day.devices:,} indicators"
    )
