"""A lab's table of gas samples and a folder of PD files, as the diagnoser's inputs; and its models."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from gridsieve.config.settings import DiagnosisSettings
from gridsieve.config.tables import is_workbook
from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.gases import GasRow, read_gas_table
from gridsieve.formats.pd import find_pattern_files, read_pattern
from gridsieve.formats.pd.files import SUFFIXES
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.pd.model import PdModel
from gridsieve.streams.model_folder import holding
from gridsieve.streams.results import Caveat
from gridsieve.workers.diagnoses import Kind, Measurement, Rejection, Sample, time_text
from gridsieve.workers.transformers import Transformers

Item = Sample | Measurement | Rejection
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


class FeedFile(NamedTuple):
    kind: Kind
    source: str
    path: Path

    def ends_mid_row(self) -> bool:
        """It is a text table with no line end after its last row, which may therefore be half written."""
        if self.kind == "dga" or self.path.suffix.lower() in _TEXT_SUFFIXES:
            with suppress(OSError):
                if self.path.is_file():
                    with self.path.open("rb") as file:
                        head = file.read(4)
                        file.seek(-4, os.SEEK_END)
                        tail = file.read().rstrip(b"\0")  # UTF-16 and UTF-32 pad their line ends.
                    return not is_workbook(head) and not tail.endswith((b"\n", b"\r"))
        return False


class Feeds:
    """Only a path that does not exist is an InputError: what is in the files must never stop the alarms."""

    def __init__(
        self, dga: Path | None, pd: Path | None, topology: Topology, settings: DiagnosisSettings | None = None
    ) -> None:
        for path in filter(None, (dga, pd)):
            if not path.exists():
                raise InputError(f"{path} does not exist")
        self._dga, self._pd, self._transformers = dga, pd, Transformers(topology)
        self._settings = settings or DiagnosisSettings()
        self.warnings: list[Caveat] = []
        """What was left out of, or guessed about, the samples and PD files that were read."""
        self.rows: dict[str, GasRow] = {}
        """The gas rows that were read, by source."""

    def read(self, max_bytes: int) -> Iterator[Item]:
        """Every row and PD file. One that cannot be read, or is larger than this, gives a Rejection."""
        patterns = False
        try:
            for file in self.files():
                patterns |= file.kind == "pd"
                yield from self.read_file(file, max_bytes)
            if self._pd and not patterns:
                raise InputError(f"it holds no PD files ({', '.join(SUFFIXES)})")
        except InputError as error:
            yield _rejection("pd", self._pd or Path(), error)

    def files(self) -> Iterator[FeedFile]:
        """Raises InputError if a folder of PD files cannot be listed."""
        if self._dga:
            yield FeedFile("dga", _text(PurePath(self._dga.name)), self._dga)
        if self._pd:
            yield from _pattern_files(self._pd, self._transformers)

    def read_file(self, file: FeedFile, max_bytes: int) -> Iterator[Item]:
        try:
            if file.kind == "dga":
                yield from _samples(file, self._settings, self.warnings, self.rows)
            else:
                yield _measurement(file, max_bytes, self.warnings)
        except InputError as error:
            gases = file.kind == "dga"
            yield _rejection("dga", file.path, error) if gases else Rejection("pd", file.source, str(error))


def load_models(folder: str | os.PathLike[str] | None) -> tuple[DgaModel, PdModel]:
    return DgaModel.load(holding("dga", folder)), PdModel.load(holding("pd", folder))


def _text(path: PurePath) -> str:
    """A name that can be written as UTF-8, whatever bytes it has on disk."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _rejection(kind: Kind, path: Path, error: InputError) -> Rejection:
    return Rejection(kind, _text(path), str(error).removeprefix(str(path)).lstrip(":, "))


def _samples(
    file: FeedFile, settings: DiagnosisSettings, warnings: list[Caveat], rows: dict[str, GasRow]
) -> Iterator[Item]:
    table = read_gas_table(file.path, decimal=settings.dga_decimal, date_order=settings.dga_date_order)
    for row in table.rows:
        source = f"{file.source}, {row.place}"
        rows[source] = row
        if row.error or not row.asset:
            doubt = None if row.in_trend else row.warning
            yield Rejection("dga", source, row.error or doubt or "it names no transformer")
        elif row.time_us is None:
            yield Rejection("dga", source, "; ".join(filter(None, ("it has no time", row.warning))))
        else:
            if row.warning:
                warnings.append(Caveat("dga", source, row.warning))
            yield Sample(
                transformer=row.asset,
                time=time_text(row.time_us),
                gases=row.ppm,
                substation=row.site,
                age_years=row.age_years,
                source=source,
            )


def _pattern_files(path: Path, transformers: Transformers) -> list[FeedFile]:
    """By their names under the path, or with its own folder in front if that is a listed transformer's."""
    files = find_pattern_files([path])
    top = path if path.is_dir() else path.parent
    folder = top.resolve()
    if transformers.find(folder.name):
        front = PurePath(folder.name)
    elif transformers.find(folder.name, folder.parent.name):
        front = PurePath(folder.parent.name, folder.name)
    else:
        front = PurePath()
    return [FeedFile("pd", _text(front / file.relative_to(top)), file) for file in files]


def _measurement(file: FeedFile, max_bytes: int, warnings: list[Caveat]) -> Measurement:
    content = _content(file.path, max_bytes)
    with suppress(InputError):  # The diagnoser says why.
        if warning := read_pattern(content, file.source).warning:
            warnings.append(Caveat("pd", file.source, warning))
    return Measurement(file.source, content)


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError("it is not a regular file")
        if (size_bytes := path.stat().st_size) > max_bytes:
            raise InputError(f"it is too large: {size_bytes:,} bytes, where the limit is {max_bytes:,}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None
