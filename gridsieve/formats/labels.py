"""Tables that say what each recording, or each cluster of recordings, really is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gridsieve.config.tables import Row, read_table
from gridsieve.errors import InputError

_COLUMNS = {
    "file": ("source", "recording", "文件"),
    "label": ("class", "标签"),
    "subtype": (),
    "event": ("事件",),
    "kind": (),
    "phases": (),
    "persistence": (),
    "section_after": (),
}
_SPELLINGS = {
    "故障": "fault",
    "扰动": "disturbance",
    "干扰": "junk",
    "disturbance": "disturbance",
    "junk": "junk",
}


@dataclass(frozen=True, slots=True)
class Truth:
    label: str
    """fault, disturbance or junk."""
    subtype: str = ""
    event: str = ""
    """Shared by the recordings of one fault."""
    kind: str = ""
    phases: str = ""
    persistence: str = ""
    section_after: str = ""
    """The last indicator upstream of the fault."""


def label_of(row: Row, path: Path) -> str:
    """Any label that ends in `fault`, such as `permanent_fault`, is a fault. Empty if there is none."""
    text = row.cells["label"].strip().casefold()
    if text.endswith("fault") and not text.startswith(("no", "false")):
        return "fault"
    if text and text not in _SPELLINGS:
        raise InputError(f"{path}, row {row.line}: the label {text!r} is not fault, disturbance or junk")
    return _SPELLINGS.get(text, "")


def read_labels(path: Path, sources: list[str]) -> dict[str, Truth]:
    """The truth of each source that the table labels. `file` may leave out the suffix or leading folders."""
    by_ending = _index(sources)
    truths: dict[str, Truth] = {}
    for row in read_table(path, _COLUMNS, ("file", "label")):
        if not (label := label_of(row, path)):
            continue
        cells = row.cells
        matches = by_ending.get(_stem(cells["file"]), [])
        if len(matches) != 1:
            found = f"{len(matches)} recordings" if matches else "no recording"
            raise InputError(f"{path}, row {row.line}: {cells['file']!r} names {found}")
        truth = Truth(
            label,
            cells["subtype"],
            cells["event"],
            _term(cells["kind"]),
            "".join(phase for phase in "ABC" if phase in cells["phases"].upper()),
            _term(cells["persistence"]),
            cells["section_after"],
        )
        if truths.setdefault(matches[0], truth) != truth:
            raise InputError(f"{path}, row {row.line}: {cells['file']!r} is labelled twice, differently")
    return truths


def _term(text: str) -> str:
    """`Phase-to-ground` is `phase_to_ground`."""
    return "_".join(text.casefold().replace("-", " ").split())


def _stem(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/").casefold())
    return str(path.with_suffix("") if path.suffix in (".cfg", ".cff", ".dat") else path)


def _index(sources: list[str]) -> Mapping[str, list[str]]:
    stems = {source: _stem(source) for source in sources}
    endings: dict[str, list[str]] = {}
    whole: dict[str, list[str]] = {}
    for source, stem in stems.items():
        whole.setdefault(stem, []).append(source)
        while stem := stem.partition("/")[2]:
            endings.setdefault(stem, []).append(source)
    return endings | whole
