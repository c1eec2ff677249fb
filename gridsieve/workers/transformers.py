"""Which transformer a name means, and which one fed a fault."""

import re
from collections import Counter, defaultdict

from gridsieve.config.topology import Topology, name_key
from gridsieve.workers.messages import Event

_SUBSTATION = re.compile(r" ?(substation|station|变电站|变电所|站|变)$")


class Transformers:
    """The topology's transformers. Where several substations have a `T1`, each is named as `North/T1`."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        rows = [(row, row.transformer) for row in topology if row.transformer]
        homes: dict[str, set[str]] = defaultdict(set)
        for row, given in rows:
            homes[name_key(given)].add(name_key(row.substation))
        self._names: dict[tuple[str, str], str] = {}
        """By substation, or "" if none is stated, and by each spelling."""
        self._by_device: dict[str, str] = {}
        self._by_place: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for row, given in rows:
            station, key = name_key(row.substation), name_key(given)
            shared = len(homes[key]) > 1
            name = self._names.setdefault((station, key), f"{row.substation}/{given}" if shared else given)
            self._by_device[row.device] = name
            self._by_place[station, name_key(row.bus)].add(name)
            self._by_place[station, None].add(name)
            if not shared:
                self._names["", key] = name
        for (station, key), name in list(self._names.items()):
            for spelling in dict.fromkeys((station, _SUBSTATION.sub("", station))) if station else ():
                self._names.setdefault((spelling, key), name)
                for joint in ("/", " ", "-", "_", ""):
                    self._names.setdefault(("", spelling + joint + key), name)

    def find(self, name: str, substation: str = "") -> str | None:
        """As the topology spells it. None if it lists no such transformer, or several."""
        station, key = name_key(substation), name_key(name)
        return self._names.get((station, key)) or self._names.get((_SUBSTATION.sub("", station), key))

    def name(self, name: str, substation: str = "") -> str:
        """One that is not listed keeps the name that it came with."""
        given = "/".join(filter(None, (substation.strip(), name.strip())))
        return self.find(name, substation) or given

    def of(self, event: Event) -> str | None:
        """That of the devices that heard it, or else the only one of its bus or, failing that, station."""
        if event.bus is not None:
            devices = filter(None, map(self._topology.find, event.devices))
            if votes := Counter(filter(None, (self._by_device.get(row.device) for row in devices))):
                located = event.section and self._by_device.get(event.section.after)
                return located or max(sorted(votes), key=votes.__getitem__)
        place = name_key(event.station), None if event.bus is None else name_key(event.bus)
        names = self._by_place.get(place, ())
        return next(iter(names)) if len(names) == 1 else None
