"""A lab's table of gas samples and a folder of PD files, as the diagnoser's inputs; and its models."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.gases import read_gas_table
from gridsieve.formats.pd import find_pattern_files
from gridsieve.formats.pd.files import SUFFIXES
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.pd.model import PdModel
from gridsieve.streams.model_folder import holding
from gridsieve.workers.diagnoses import Measurement, Rejection, Sample, time_text
from gridsieve.workers.transformers import Transformers


class Feeds:
    """Raises InputError at once if the table or the path is of no use at all."""

    def __init__(self, dga: Path | None, pd: Path | None, topology: Topology) -> None:
        self._rows = list(_samples(dga)) if dga else []
        self._files = _pattern_files(pd, Transformers(topology)) if pd else {}
        if dga and not any(isinstance(row, Sample) for row in self._rows):
            first = next(
                (f"; {row.source}: {row.cause}" for row in self._rows if isinstance(row, Rejection)), ""
            )
            raise InputError(f"{dga}: no row is a sample with its gases, transformer and time{first}")

    def read(self, max_bytes: int) -> Iterator[Sample | Measurement | Rejection]:
        """Every row and file. One that cannot be read, or is larger than this, gives a Rejection."""
        yield from self._rows
        for source, path in self._files.items():
            try:
                yield Measurement(source, _content(path, max_bytes))
            except InputError as error:
                yield Rejection("pd", source, str(error))


def load_models(folder: str | os.PathLike[str] | None) -> tuple[DgaModel, PdModel]:
    return DgaModel.load(holding("dga", folder)), PdModel.load(holding("pd", folder))


def _text(path: PurePath) -> str:
    """A name that can be written as UTF-8, whatever bytes it has on disk."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _samples(path: Path) -> Iterator[Sample | Rejection]:
    name = _text(PurePath(path.name))
    for row in read_gas_table(path).rows:
        source = f"{name}, row {row.line}"
        if row.error or not row.asset:
            yield Rejection("dga", source, row.error or "it names no transformer")
        elif row.time_us is None:
            yield Rejection("dga", source, "; ".join(filter(None, ("it has no time", row.warning))))
        else:
            yield Sample(
                transformer=row.asset,
                time=time_text(row.time_us),
                gases=row.ppm,
                substation=row.site,
                age_years=row.age_years,
                source=source,
            )


def _pattern_files(path: Path, transformers: Transformers) -> dict[str, Path]:
    """By their names under the path, or with its own folder in front if that is a listed transformer's."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (files := find_pattern_files([path])):
        raise InputError(f"{path} holds no PD files ({', '.join(SUFFIXES)})")
    top = path if path.is_dir() else path.parent
    folder = top.resolve()
    if transformers.find(folder.name):
        front = PurePath(folder.name)
    elif transformers.find(folder.name, folder.parent.name):
        front = PurePath(folder.parent.name, folder.name)
    else:
        front = PurePath()
    return {_text(front / file.relative_to(top)): file for file in files}


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError("it is not a regular file")
        if (size_bytes := path.stat().st_size) > max_bytes:
            raise InputError(f"it is too large: {size_bytes:,} bytes, where the limit is {max_bytes:,}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None
