"""Rebuilds the shipped model: `python -m gridsieve.training.default FIELD_RECORDINGS`."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from gridsieve.evaluation.scoring import score_against
from gridsieve.models.waveform.model import DEFAULT_MODEL
from gridsieve.simulation.day import DayPlan, write_day
from gridsieve.streams.local import replay
from gridsieve.training import fitting
from gridsieve.training.archive import read_archive
from gridsieve.training.corpus import Corpus, measured_examples, simulated_corpus

SEED = 0
_CHECK = DayPlan(seed=7, faults=200)
_CREDIT = (
    "Xiong, Liu, Fang, Dai, Luo and Jiang, IEEE Transactions on Smart Grid 11(6), 2020; "
    "github.com/xiongsiheng/Incipient-fault-waveform-dataset; MIT licence. The labels are the authors'."
)


def rebuild(field_recordings: Path, out: Path = DEFAULT_MODEL) -> None:
    cores = os.cpu_count() or 1
    examples, _ = read_archive(field_recordings, field_recordings / "labels.csv", {}, SEED)
    measured = Corpus.of(measured_examples(list(examples.values()), SEED))
    corpus = Corpus.joined([simulated_corpus(SEED, fitting.SIMULATED_FAULTS, cores), measured])
    data = {
        "simulated_faults": fitting.SIMULATED_FAULTS,
        "measured_recordings": len(examples),
        "measured_credit": _CREDIT,
        "junk": "all synthetic, laid over simulated and measured healthy cycles",
    }
    model = fitting.fit(corpus, SEED, {"seed": SEED, "data": data})
    model.save(out)
    with TemporaryDirectory() as folder:
        day = Path(folder)
        write_day(_CHECK, day)
        result = replay(day, topology=day / "topology.csv", model=out, processes=cores)
        figures = score_against(result, day / "labels.csv", day / "topology.csv").figures()
    model.card["scores"] = {"data": f"simulated, seed {_CHECK.seed}, networks not trained on"} | figures
    model.save(out)


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]))
