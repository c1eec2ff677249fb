"""`gridsieve train dga`."""

import sys
from argparse import Namespace

from gridsieve.formats.gases import read_gas_table
from gridsieve.training import dga


def run(args: Namespace) -> None:
    settings = args.settings.diagnosis
    table = read_gas_table(args.data, decimal=settings.dga_decimal, date_order=settings.dga_date_order)
    for row in table.rows:
        if row.error:
            print(f"gridsieve: {args.data}, {row.place} is left out: {row.error}", file=sys.stderr)
    ppm, labels = dga.labelled(table, args.data)
    card = {"data": args.data.name} | ({"credit": args.credit} if args.credit else {})
    model = dga.fit(ppm, labels, args.seed % 2**32, card)
    model.save(args.out)

    counts, scores = model.card["samples"], model.card["scores"]
    tally = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    print(f"Of {len(table.rows):,} rows, {sum(counts.values()):,} are labelled and distinct: {tally}")
    print(
        f"In cross-validation {scores['right_percent']}% are right, "
        f"and {scores['family_right_percent']}% by family."
    )
    print(f"Wrote a DGA model to {args.out}.")
