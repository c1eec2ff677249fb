"""The in-process runner: the stages called one after another, with no services."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from gridsieve.config.settings import Settings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.sources import find_sources
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.progress import Progress
from gridsieve.streams import results
from gridsieve.streams.crew import crew, unpack
from gridsieve.streams.model_folder import holding
from gridsieve.streams.results import Result, Run
from gridsieve.workers.annotator import Annotator
from gridsieve.workers.diagnoses import Kind, Measurement, Rejection, Sample
from gridsieve.workers.encoder import Encoder

PathLike = str | os.PathLike[str]


def replay(
    paths: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    topology: PathLike | None = None,
    dga: PathLike | None = None,
    pd: PathLike | None = None,
    model: PathLike | None = None,
    settings: Settings | None = None,
    processes: int = 1,
    progress: Progress | None = None,
) -> Result:
    """Clean the recordings under `paths`, and write the result into the folder `out` if one is given.

    Each alarm is joined to its transformer's diagnoses, from the table of gas samples `dga` and the PD
    files under `pd`.

    Raises InputError if a path, the topology or the model cannot be used. A recording that cannot be
    read raises nothing: it gets an `unreadable` verdict. Such a sample or PD file is listed in `rejected`.
    """
    settings = settings or Settings()
    grid = Topology.load(Path(topology)) if topology else Topology()
    encoder = Encoder(CleanerModel.load(holding("cleaner", model)), grid, settings.channels)
    places = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    with crew(encoder, settings.cleaner, processes) as clean:
        sources = find_sources(places)
        if not sources:
            raise InputError(f"no .cfg, .cff or .zip files in {', '.join(map(str, places))}")
        diagnosed = _diagnose(dga, pd, model, grid, settings) if dga or pd else Result([], [])
        if out is not None:
            results.clear(Path(out))
        cleaned = clean(sources, progress)
    del sources
    output = unpack(cleaned)
    absolute = [os.fsencode(place.absolute()).decode(errors="backslashreplace") for place in places]
    run = Run(paths=absolute, topology=list(grid), channels=settings.channels)
    events = Annotator(settings.diagnosis, grid).step(output.events, diagnosed.diagnoses)
    result = Result.of(events, output.verdicts, diagnosed.diagnoses)
    result = replace(result, rejected=diagnosed.rejected, run=run, warnings=diagnosed.warnings)
    if out is not None:
        results.write(result, Path(out))
    return result


def _diagnose(
    dga: PathLike | None, pd: PathLike | None, model: PathLike | None, topology: Topology, settings: Settings
) -> Result:
    from gridsieve.formats.pd.grid import MAX_FILE_BYTES
    from gridsieve.streams.feeds import Feeds, load_models
    from gridsieve.workers.diagnoser import Diagnoser

    feeds = Feeds(Path(dga) if dga else None, Path(pd) if pd else None, topology, settings.diagnosis)
    given: list[tuple[Kind, str]] = []
    rejected: list[Rejection] = []

    def inputs() -> Iterator[Sample | Measurement]:
        for item in feeds.read(MAX_FILE_BYTES):
            if isinstance(item, Rejection):
                rejected.append(item)
            else:
                given.append(("dga" if isinstance(item, Sample) else "pd", item.source))
                yield item

    with threadpool_limits(1):
        output = Diagnoser(*load_models(model), topology).step(inputs())
    rejected += (Rejection(*given[place], cause) for place, cause in output.refusals.items())
    return Result([], [], output.diagnoses, rejected, warnings=feeds.warnings)
