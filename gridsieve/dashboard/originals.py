"""Finds a verdict's recording again among the files that a replay was given."""

import io
import re
import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from gridsieve.errors import InputError
from gridsieve.formats.sources import Source, Upload, find_sources, paired, read_sources
from gridsieve.workers.messages import Verdict


class Files:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = [Path(path) for path in paths]
        self._folders = [path for path in self._paths if path.is_dir()]

    def __call__(self, verdict: Verdict) -> Upload:
        """Raises InputError if it is no longer there."""
        if not self._paths:
            raise InputError(
                "this folder does not say where its recordings are; run `gridsieve replay` again"
            )
        source = self._in_a_folder(verdict.source) or self._sources.get(verdict.source)
        if source is None:
            raise InputError("the recording is no longer where the replay found it")
        (upload,) = read_sources([source])
        return upload

    def _in_a_folder(self, name: str) -> Source | None:
        """Most names are a plain path, which spares listing a whole day's files."""
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            return None
        names = [name, name[:-3] + "dat", name[:-3] + "DAT"] if relative.suffix.lower() == ".cfg" else [name]
        for folder in self._folders:
            files = [(one, str(folder / one)) for one in names if (folder / one).is_file()]
            source = next(paired(files, None), None)
            if source and source.name == name and not source.problem:
                return source
        return None

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return {one.name: one for one in find_sources([path for path in self._paths if path.exists()])}


def relocated(path: str, folder: Path) -> str:
    """Where a replay's input is now, if it was moved along with the replay's folder, inside or beside it."""
    parts, here = Path(path).parts, folder.resolve()
    moved = (root.joinpath(*parts[at:]) for at in range(1, len(parts)) for root in (here, here.parent))
    return next((str(one) for one in (Path(path), *moved) if one.exists()), path)


def as_one_file(upload: Upload) -> tuple[str, bytes]:
    """A name and bytes to download: the .cff, or a zip of the .cfg and its .dat, untouched."""
    if upload.problem:
        raise InputError(upload.problem)
    stem = re.sub(r"[^\w.()+ -]", "_", PurePosixPath(upload.name).stem)[:150].strip(". ") or "recording"
    if len(upload.contents) == 1:
        return f"{stem}.cff", upload.contents[0]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for suffix, content in zip((".cfg", ".dat"), upload.contents, strict=True):
            archive.writestr(stem + suffix, content)
    return f"{stem}.zip", packed.getvalue()
