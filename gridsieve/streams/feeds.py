"""A lab's table of gas samples and a folder of PD files, as the diagnoser's inputs; and its models."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from gridsieve.config.settings import DiagnosisSettings
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.gases import read_gas_table
from gridsieve.formats.pd import find_pattern_files
from gridsieve.formats.pd.files import SUFFIXES
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.pd.model import PdModel
from gridsieve.streams.model_folder import holding
from gridsieve.workers.diagnoses import Kind, Measurement, Rejection, Sample, time_text
from gridsieve.workers.transformers import Transformers


class Feeds:
    """Only a path that does not exist is an InputError: what is in the files must never stop the alarms."""

    def __init__(
        self, dga: Path | None, pd: Path | None, topology: Topology, settings: DiagnosisSettings | None = None
    ) -> None:
        for path in filter(None, (dga, pd)):
            if not path.exists():
                raise InputError(f"{path} does not exist")
        self._dga, self._pd, self._topology = dga, pd, topology
        self._settings = settings or DiagnosisSettings()
        self.warnings: list[str] = []
        """What `read` has left out of the gas samples that it gave."""

    def read(self, max_bytes: int) -> Iterator[Sample | Measurement | Rejection]:
        """Every row and PD file. One that cannot be read, or is larger than this, gives a Rejection."""
        if self._dga:
            try:
                yield from _samples(self._dga, self._settings, self.warnings)
            except InputError as error:
                yield _rejection("dga", self._dga, error)
        if self._pd:
            try:
                yield from _measurements(_pattern_files(self._pd, Transformers(self._topology)), max_bytes)
            except InputError as error:
                yield _rejection("pd", self._pd, error)


def load_models(folder: str | os.PathLike[str] | None) -> tuple[DgaModel, PdModel]:
    return DgaModel.load(holding("dga", folder)), PdModel.load(holding("pd", folder))


def _text(path: PurePath) -> str:
    """A name that can be written as UTF-8, whatever bytes it has on disk."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _rejection(kind: Kind, path: Path, error: InputError) -> Rejection:
    return Rejection(kind, _text(path), str(error).removeprefix(str(path)).lstrip(":, "))


def _samples(path: Path, settings: DiagnosisSettings, warnings: list[str]) -> Iterator[Sample | Rejection]:
    name = _text(PurePath(path.name))
    for row in read_gas_table(path, decimal=settings.dga_decimal, date_order=settings.dga_date_order).rows:
        source = f"{name}, {row.place}"
        if row.error or not row.asset:
            doubt = None if row.in_trend else row.warning
            yield Rejection("dga", source, row.error or doubt or "it names no transformer")
        elif row.time_us is None:
            yield Rejection("dga", source, "; ".join(filter(None, ("it has no time", row.warning))))
        else:
            if row.warning:
                warnings.append(f"{source}: {row.warning}")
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
    if not (files := find_pattern_files([path])):
        raise InputError(f"it holds no PD files ({', '.join(SUFFIXES)})")
    top = path if path.is_dir() else path.parent
    folder = top.resolve()
    if transformers.find(folder.name):
        front = PurePath(folder.name)
    elif transformers.find(folder.name, folder.parent.name):
        front = PurePath(folder.parent.name, folder.name)
    else:
        front = PurePath()
    return {_text(front / file.relative_to(top)): file for file in files}


def _measurements(files: dict[str, Path], max_bytes: int) -> Iterator[Measurement | Rejection]:
    for source, path in files.items():
        try:
            yield Measurement(source, _content(path, max_bytes))
        except InputError as error:
            yield Rejection("pd", source, str(error))


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError("it is not a regular file")
        if (size_bytes := path.stat().st_size) > max_bytes:
            raise InputError(f"it is too large: {size_bytes:,} bytes, where the limit is {max_bytes:,}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None
