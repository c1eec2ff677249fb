"""Groups channels into three-phase sets, and pairs each set of currents with its voltages."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import NamedTuple

from gridsieve.formats.comtrade.header import Channel
from gridsieve.formats.comtrade.naming import Meaning, meanings

Overrides = tuple[tuple[str, str], ...]


class Term(NamedTuple):
    """A channel's row in the recording, and the factor that puts it on its set's scale."""

    row: int
    factor: float


class PhaseSet(NamedTuple):
    """Two or three channels of one quantity at one place, and the zero-sequence channel there."""

    phases: tuple[Term | None, ...]  # a, b, c; or ab, bc, ca if `line_to_line`
    zero: Term | None
    zero_is_sum: bool
    line_to_line: bool
    stem: str
    label: str  # the stem and the header's circuit field

    @property
    def rows(self) -> list[int]:
        return [term.row for term in self.phases if term]


class Circuit(NamedTuple):
    voltages: PhaseSet | None
    currents: PhaseSet | None
    rows: tuple[int, ...] | None  # the six channels, when they can be used as they are


def find_circuits(channels: tuple[Channel, ...], overrides: Overrides) -> tuple[Circuit, ...]:
    """Answers are kept for many small layouts and a few large ones, which bounds their memory."""
    return (_of_few_channels if len(channels) <= 32 else _of_many_channels)(channels, overrides)


def _find_circuits(channels: tuple[Channel, ...], overrides: Overrides) -> tuple[Circuit, ...]:
    found = {row: meaning for row, meaning in enumerate(meanings(channels, dict(overrides))) if meaning}
    named = {name.strip().casefold() for name, _ in overrides}
    forced = {row for row in found if channels[row].name.casefold() in named}

    def sets(*roles: str) -> list[PhaseSet]:
        groups = _groups({row: found[row] for row in found if found[row].role in roles}, channels, forced)
        return [_phase_set(group, roles, found, channels, alone=len(groups) == 1) for group in groups]

    currents, phase_voltages = sets("Ia", "Ib", "Ic"), sets("Ua", "Ub", "Uc")
    voltages = [each for each in phase_voltages if all(each.phases) or each.zero]
    measured = {_without_digits(each.stem) for each in voltages}
    voltages += [each for each in sets("Uab", "Ubc", "Uca") if _without_digits(each.stem) not in measured]

    # Two phase voltages are no circuit by themselves, but beside currents they are better than none.
    candidates = voltages or phase_voltages
    pairs: list[tuple[PhaseSet | None, PhaseSet | None]] = []
    for each in currents:
        # The file's first sets show whether it puts voltages before or after their currents.
        usual_row = each.rows[0] + (1 if candidates and candidates[0].rows > currents[0].rows else -1)
        pairs.append((max(candidates, key=partial(_affinity, each, usual_row), default=None), each))
    paired = {pair[0] for pair in pairs}
    pairs += [(each, None) for each in voltages if each not in paired]
    return tuple(Circuit(*pair, _plain_rows(*pair)) for pair in pairs)


_of_few_channels = lru_cache(maxsize=2048)(_find_circuits)
_of_many_channels = lru_cache(maxsize=128)(_find_circuits)


def _without_digits(stem: str) -> str:
    return re.sub(r"\d", "", stem)


def _groups(left: dict[int, Meaning], channels: Sequence[Channel], forced: set[int]) -> list[dict[str, int]]:
    """Sets of two or three roles. Names that agree are grouped first, then what is left, in file order."""
    keys: list[tuple[Callable[[int], object], int]] = [
        (lambda row: row in forced or row, 3),
        (lambda row: (left[row].stem, channels[row].circuit), 3),
        (lambda row: left[row].stem, 3),
        (lambda row: left[row].stem or row, 2),
        (lambda row: _without_digits(left[row].stem), 3),
        (lambda row: None, 3),
        (lambda row: _without_digits(left[row].stem), 2),
    ]
    groups = []
    for key, least in keys:
        runs: dict[object, list[dict[str, int]]] = {}
        for row, meaning in left.items():
            run = runs.setdefault(str(key(row)), [{}])
            if meaning.role in run[-1]:
                run.append({})
            run[-1][meaning.role] = row
        for group in (group for run in runs.values() for group in run if len(group) >= least):
            groups.append(group)
            for row in group.values():
                del left[row]
    if not groups and len({meaning.role for meaning in left.values()}) == len(left) == 2:
        groups.append({meaning.role: row for row, meaning in left.items()})
    return sorted(groups, key=lambda group: min(group.values()))


def _phase_set(
    group: dict[str, int],
    roles: Sequence[str],
    found: dict[int, Meaning],
    channels: Sequence[Channel],
    alone: bool,
) -> PhaseSet:
    first, last = min(group.values()), max(group.values())
    stem = found[first].stem

    def term(row: int | None) -> Term | None:
        return None if row is None else Term(row, found[row].scale / abs(found[first].scale))

    # Among several sets, a zero-sequence channel belongs to the one that it is named like or follows.
    zeros = [row for row in found if found[row].role == roles[0][0] + "0"]
    own = [row for row in zeros if alone or row == last + 1 or found[row].stem == stem]
    zero = min(own, key=lambda row: (found[row].stem != stem, abs(row - last - 1)), default=None)
    return PhaseSet(
        phases=tuple(term(group.get(role)) for role in roles),
        zero=term(zero),
        zero_is_sum=zero is not None and (found[zero].tripled or roles[0][0] == "I"),
        line_to_line=roles[0] == "Uab",
        stem=stem,
        label=f"{stem} {channels[first].circuit.upper()}".strip()[:48],
    )


def _affinity(currents: PhaseSet, usual_row: int, voltages: PhaseSet) -> tuple[int, int]:
    """Higher for likelier partners: the same name and near in the file, or else names that share most."""
    if currents.stem == voltages.stem:
        return 1000 + (currents.label == voltages.label), -abs(voltages.rows[0] - usual_row)
    shared = SequenceMatcher(None, currents.label, voltages.label).find_longest_match().size
    return shared if shared >= 3 else 0, 0


def _plain_rows(voltages: PhaseSet | None, currents: PhaseSet | None) -> tuple[int, ...] | None:
    if voltages is None or currents is None or voltages.line_to_line:
        return None
    terms = (*voltages.phases, *currents.phases)
    rows = tuple(term.row for term in terms if term and term.factor == 1)
    return rows if len(rows) == 6 else None
