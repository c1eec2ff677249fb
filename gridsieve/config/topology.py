"""Where each indicator hangs: its substation, bus and feeder, and the next indicator upstream."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from gridsieve.config.tables import read_table
from gridsieve.errors import InputError

COLUMNS = {
    "device": (
        *("device id", "device name", "indicator", "indicator id", "fault indicator"),
        *("设备", "设备名称", "设备编号", "装置", "装置名称", "指示器", "指示器编号", "故障指示器"),
    ),
    "substation": ("station", "substation name", "变电站", "变电站名称", "所属变电站", "厂站", "站名"),
    "bus": ("busbar", "bus name", "bus section", "母线", "母线名称", "所属母线", "母线段"),
    "feeder": ("feeder name", "line", "馈线", "馈线名称", "所属馈线", "线路", "线路名称", "所属线路"),
    "parent": (
        *("parent id", "parent device", "upstream", "upstream device"),
        *("上级", "上级设备", "上级指示器", "上游", "上游设备", "上游指示器", "父节点"),
    ),
    "transformer": ("transformer name", "main transformer", "变压器", "主变", "主变压器", "所属主变"),
}
REQUIRED = ("device", "substation", "bus", "feeder", "parent")
# What people and database exports write in a cell to say that there is nothing.
_NOTHING = frozenset({"", "-", "--", "—", "–", "/", "n/a", "na", "#n/a", "none", "null", "nan", "\\n", "无"})


@dataclass(frozen=True, slots=True)
class Indicator:
    """A fault indicator. `parent` is the next one upstream, None at the head of a feeder."""

    device: str
    substation: str
    bus: str
    feeder: str
    parent: str | None = None
    transformer: str | None = None


class Topology:
    """A forest of indicators, checked when it is built. Names match whatever their case and padding.

    Each `parent` is respelled as that device's own row has it, so it can be compared with `device`.
    """

    def __init__(self, indicators: Iterable[Indicator] = (), *, lines: Sequence[int] | None = None) -> None:
        """`lines` gives each indicator's row for error messages; by default they count from 1."""
        self._indicators: dict[str, Indicator] = {}
        self._bus_keys: dict[str, dict[str, str]] = {}
        rows: dict[str, int] = {}
        for position, indicator in enumerate(indicators):
            self._add(indicator, lines[position] if lines else position + 1, rows)
        reached = _from_the_heads(self._link(rows))
        if len(reached) < len(self._indicators):
            raise self._loop_error(rows, set(reached))
        self._buses: dict[str, list[Indicator]] = {}
        for device in reached:
            indicator = self._indicators[device]
            self._buses.setdefault(self.bus_key(indicator), []).append(indicator)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a CSV or Excel table with a row for each indicator."""
        rows = read_table(path, COLUMNS, REQUIRED)
        if not rows:
            raise InputError(f"{path}: no indicators under the header")
        devices = {name_key(row.cells["device"]) for row in rows} - {""}

        def indicator(cells: dict[str, str]) -> Indicator:
            parent, transformer = cells["parent"], cells["transformer"]
            return Indicator(
                cells["device"],
                cells["substation"],
                cells["bus"],
                cells["feeder"],
                parent if name_key(parent) not in _NOTHING or name_key(parent) in devices else None,
                transformer if name_key(transformer) not in _NOTHING else None,
            )

        try:
            return cls((indicator(row.cells) for row in rows), lines=[row.line for row in rows])
        except InputError as error:
            raise InputError(f"{path}, {error}") from None

    def __len__(self) -> int:
        return len(self._indicators)

    def __iter__(self) -> Iterator[Indicator]:
        return iter(self._indicators.values())

    def find(self, name: str) -> Indicator | None:
        """The indicator of this name, if there is one."""
        return self._indicators.get(name_key(name))

    def bus_key(self, indicator: Indicator) -> str:
        """A name for the indicator's bus that no bus of another substation has, such as "north/i"."""
        return _bus_key(indicator.substation, indicator.bus)

    def bus_of(self, device: str) -> Sequence[Indicator]:
        """Every indicator on a listed device's bus, each after its parent."""
        return self._buses[self.bus_key(self._indicators[name_key(device)])]

    def path(self, name: str) -> list[str]:
        """The device and those upstream of it, nearest first. Empty if it is not listed."""
        path: list[str] = []
        while indicator := self.find(name):
            path.append(indicator.device)
            name = indicator.parent or ""
        return path

    def only_bus(self, substation: str) -> str | None:
        """The `bus_key` of a substation that has exactly one bus."""
        buses = self._bus_keys.get(name_key(substation), {})
        return next(iter(buses.values())) if len(buses) == 1 else None

    def _add(self, indicator: Indicator, row: int, rows: dict[str, int]) -> None:
        device, substation, bus = (
            name_key(indicator.device),
            name_key(indicator.substation),
            name_key(indicator.bus),
        )
        for column, name in (("device", device), ("substation", substation), ("bus", bus)):
            if not name:
                raise InputError(f"row {row}: the {column} is empty; every row needs its own")
        if earlier := self._indicators.get(device):
            for column in COLUMNS:
                if name_key(getattr(earlier, column) or "") != name_key(getattr(indicator, column) or ""):
                    raise InputError(
                        f"row {row}: {indicator.device!r} is also in row {rows[device]}, "
                        f"with another {column}"
                    )
            return
        self._indicators[device], rows[device] = indicator, row
        buses = self._bus_keys.setdefault(substation, {})
        if bus not in buses:
            buses[bus] = _bus_key(substation, bus)

    def _link(self, rows: dict[str, int]) -> dict[str | None, list[str]]:
        """Check every parent, and list each device's children. Feeder heads are listed under None."""
        children: dict[str | None, list[str]] = {}
        for device, indicator in self._indicators.items():
            above = name_key(indicator.parent or "") or None
            children.setdefault(above, []).append(device)
            if above is None:
                continue
            parent = self._indicators.get(above)
            if parent is None:
                raise InputError(
                    f"row {rows[device]}: the parent {indicator.parent!r} of {indicator.device!r} is not "
                    "a listed device; leave the parent empty at the head of a feeder"
                )
            if name_key(parent.substation) != name_key(indicator.substation) or name_key(
                parent.bus
            ) != name_key(indicator.bus):
                raise InputError(
                    f"row {rows[device]}: {indicator.device!r} is on bus {indicator.bus!r} of "
                    f"{indicator.substation!r}, but its parent {parent.device!r} (row {rows[above]}) "
                    f"is on bus {parent.bus!r} of {parent.substation!r}"
                )
            if indicator.parent != parent.device:
                self._indicators[device] = replace(indicator, parent=parent.device)
        return children

    def _loop_error(self, rows: dict[str, int], reached: set[str]) -> InputError:
        """Climb from a device that no feeder head reaches until the path meets itself."""
        device = next(device for device in self._indicators if device not in reached)
        climbed: dict[str, int] = {}
        while device not in climbed:
            climbed[device] = len(climbed)
            device = name_key(self._indicators[device].parent or "")
        loop = [self._indicators[step].device for step in list(climbed)[climbed[device] :]]
        shown = loop if len(loop) <= 8 else [*loop[:8], "..."]
        return InputError(f"row {rows[device]}: the parents form a loop: {' -> '.join([*shown, loop[0]])}")


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """A name without its case, padding or width: a Chinese keyboard types bus II in several ways."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\0", "").split()).casefold()


@lru_cache(maxsize=1 << 14)
def _bus_key(substation: str, bus: str) -> str:
    escaped = name_key(substation).replace("%", "%25").replace("/", "%2f")
    return f"{escaped}/{name_key(bus)}"


def _from_the_heads(children: dict[str | None, list[str]]) -> list[str]:
    """Every device that a feeder head reaches, each after its parent."""
    reached = list(children.get(None, ()))
    for device in reached:
        reached += children.get(device, ())
    return reached
