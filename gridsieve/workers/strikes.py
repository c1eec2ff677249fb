"""The duplicate pass: finds the recordings that heard one and the same strike of a fault.

CFSFDP runs among recordings of one pool that are close in time, on their voltage signatures. Each
cluster is a strike, and its density peak is the recording to look at.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Self

import numpy as np

from gridsieve.config.topology import Indicator
from gridsieve.models.density import local_density, nearest_denser
from gridsieve.models.waveform import faults
from gridsieve.models.waveform.arrays import Floats
from gridsieve.models.waveform.judge import STANDINGS, Description, Standing
from gridsieve.workers.messages import Features

ALIKE = 0.5
"""Signatures no further apart than this are the same waveform."""
_DC = 0.3
_SWITCHING_WITNESSES = 3
_ONE_RECORDING_US = 500_000
_WEIGHT = {
    "proven": 1.0,
    "fault": 0.8,
    "doubt": 0.3,
    "transient": 0.2,
    "disturbance": 0.1,
    "suspect": 0.05,
    "junk": 0.0,
}


@dataclass(slots=True, eq=False)
class Heard:
    """A recording that may be real."""

    features: Features
    standing: Standing
    seen: Description
    path: frozenset[str]
    """The device and those upstream of it. Empty if the topology does not list it."""
    bus: Sequence[Indicator]
    """Likewise, every device of its bus."""
    time_us: int
    clock_set: bool
    """If not, `time_us` is when it was received."""
    device: str = field(init=False)

    def __post_init__(self) -> None:
        self.device = self.features.origin.device

    @property
    def own_clock(self) -> bool:
        return self.time_us == self.features.time_us

    @property
    def weight(self) -> float:
        """How far its word counts."""
        return _WEIGHT[self.standing] * (0.4 if self.seen.flawed else 1)

    @property
    def phases(self) -> int:
        """Named so that they turn in the order A, B, C, whichever way round the device is."""
        return swap_outer(self.seen.phases) if self.seen.mirrored else self.seen.phases

    @property
    def signature(self) -> Floats:
        return np.frombuffer(self.seen.signature, np.float16).astype(np.float64)


def swap_outer(phases: int) -> int:
    return phases & 0b010 | (phases & 0b001) << 2 | phases >> 2


@dataclass(slots=True)
class Whereabouts:
    """What the devices' directions say of where a fault is."""

    beyond: set[str] = field(default_factory=set)
    """Devices between the bus and the fault."""
    elsewhere: set[str] = field(default_factory=set)
    """Devices that are not."""
    path: frozenset[str] = frozenset()
    """The longest known way from the bus towards the fault."""

    @classmethod
    def of(cls, heard: Heard) -> Self:
        # The atlas knows neither a leak nor a broken conductor, so its doubt is no reason to ignore them.
        unlearnt = heard.seen.leaking or heard.seen.kind == faults.UNKNOWN
        direction = heard.seen.direction if heard.standing in ("fault", "proven") or unlearnt else 0
        if direction > 0:
            return cls({heard.device, *heard.path}, set(), heard.path)
        return cls(elsewhere={heard.device} if direction < 0 else set())

    def contradicts(self, other: Self) -> bool:
        return not (
            self.beyond.isdisjoint(other.elsewhere)
            and self.elsewhere.isdisjoint(other.beyond)
            and (self.path <= other.path or other.path <= self.path)
        )

    def add(self, other: Self) -> None:
        self.beyond |= other.beyond
        self.elsewhere |= other.elsewhere
        self.path = max(self.path, other.path, key=len)


class Strike:
    """Recordings of one waveform at one moment, densest first."""

    def __init__(self, members: list[Heard], whereabouts: Whereabouts) -> None:
        self.members, self.whereabouts = members, whereabouts
        self.devices = {heard.device for heard in members}
        self.time_us = median_low(heard.time_us for heard in members)
        self.peak = max(members, key=lambda heard: (heard.weight, bool(heard.seen.signature)))
        self.signature = self.peak.signature
        self.standing = self._standing()
        self.underway = 2 * sum(heard.seen.underway for heard in members) > len(members)

        if self.underway:
            self.whereabouts = Whereabouts()

        kinds: Counter[int] = Counter()
        labels: Counter[tuple[int, int]] = Counter()
        # Far from a short circuit the sag can be too slight to name it, so the devices on its path decide.
        # So they do where none has voltages.
        on_path = [heard for heard in members if heard.seen.direction > 0]
        for heard in members:
            plain = heard.seen.kind > faults.EARTH or not len(self.signature)
            decides = heard.seen.direction > 0 and plain and not heard.seen.flawed
            weight = round(
                100 * heard.weight * (len(members) if decides else 3 if heard.seen.direction > 0 else 1)
            )
            kinds[heard.seen.kind] += weight
            labels[heard.seen.kind, heard.phases] += weight
        self.kind = max(kinds, key=lambda kind: (kind != faults.UNKNOWN, kinds[kind], kind))
        self.phases = max((label for label in labels if label[0] == self.kind), key=labels.__getitem__)[1]
        # Once the breaker opens, the rest of the bus recovers, and only the path shows that the line is dead.
        self.persistence = max(
            median_low([heard.seen.persistence for heard in some if heard.seen.kind == self.kind] or [0])
            for some in (members, on_path)
        )
        if self.standing == "transient":
            self.persistence = faults.SUB_CYCLE

    def _standing(self) -> Standing:
        standings = Counter(heard.standing for heard in self.members)
        best = max(standings, key=STANDINGS.index)
        # Only the devices that feed a switched load or capacitor see what it is; the rest hear a transient.
        faulted = [heard.seen for heard in self.members if heard.standing == "fault"]
        outvoted = standings["disturbance"] + standings["transient"] >= 3 * sum(
            not seen.flawed for seen in faulted
        )
        dead = any(seen.kind == faults.SUPPLY_LOST for seen in faulted)
        witnesses = {heard.device for heard in self.members if heard.seen.like_switching}
        switching = (
            (standings["disturbance"] or len(witnesses) >= _SWITCHING_WITNESSES) and outvoted and not dead
        )
        if switching and best != "proven" and not self.whereabouts.beyond:
            return "disturbance"
        return "doubt" if best == "suspect" and len(self.devices) > 1 else best

    @property
    def blurred(self) -> bool:
        """It has no waveform that can be compared with others'."""
        return (
            self.underway
            or self.standing == "doubt"
            or self.kind == faults.UNKNOWN
            or not len(self.signature)
        )

    @property
    def distinct(self) -> bool:
        """It is a leak or a broken conductor, which its currents name though it may be `blurred`."""
        seen = self.peak.seen
        return seen.leaking or (seen.kind == faults.UNKNOWN and seen.direction > 0)

    @property
    def vague(self) -> bool:
        """What it says of the fault may be wrong."""
        return self.blurred or self.peak.seen.flawed

    @property
    def on_known_bus(self) -> bool:
        return self.peak.features.origin.bus is not None

    def distance(self, other: Self) -> float:
        if not (len(self.signature) and len(other.signature)):
            return np.inf
        return float(np.linalg.norm(self.signature - other.signature))

    def began_with(self, other: Self) -> bool:
        """They began at the same point on the wave."""
        return bool(np.linalg.norm(self.signature[-2:] - other.signature[-2:]) < 0.2)

    def alike_but_for_one_sensor(self, other: Self) -> bool:
        ours, theirs = self.signature[:-2].reshape(3, -1), other.signature[:-2].reshape(3, -1)
        sizes = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        return bool(np.median(np.einsum("ct,ct->c", ours, theirs) / (sizes + 1e-9)) > 0.8)


def nested(phases: int, others: int) -> bool:
    """One set of phases lies within the other, as when a fault spreads."""
    return phases & others in (phases, others)


def runs(heard: Sequence[Heard], gap_us: int) -> Iterator[Sequence[Heard]]:
    """Splits recordings, in time order, wherever they are more than `gap_us` apart."""
    start = 0
    for end in range(1, len(heard) + 1):
        if end == len(heard) or heard[end].time_us - heard[end - 1].time_us > gap_us:
            yield heard[start:end]
            start = end


def find_strikes(heard: Sequence[Heard], tolerance_us: int) -> list[Strike]:
    """`heard` is in time order."""
    comparable = [one for one in heard if one.seen.signature and one.clock_set]
    strikes = [strike for run in runs(comparable, tolerance_us) for strike in _cluster(run, tolerance_us)]
    alone = (one for one in heard if not (one.seen.signature and one.clock_set))
    return strikes + [Strike([one], Whereabouts.of(one)) for one in alone]


@dataclass(slots=True)
class _Cluster:
    members: list[Heard] = field(default_factory=list)
    whereabouts: Whereabouts = field(default_factory=Whereabouts)
    heard_at_us: dict[str, int] = field(default_factory=dict)

    def admits(self, heard: Heard) -> bool:
        """A device hears a strike once, and all who hear it agree on where it is."""
        again_us = abs(heard.time_us - self.heard_at_us.get(heard.device, heard.time_us))
        return again_us <= _ONE_RECORDING_US and not self.whereabouts.contradicts(Whereabouts.of(heard))

    def add(self, heard: Heard) -> None:
        self.members.append(heard)
        self.whereabouts.add(Whereabouts.of(heard))
        self.heard_at_us[heard.device] = heard.time_us


def _cluster(run: Sequence[Heard], tolerance_us: int) -> list[Strike]:
    if len(run) == 1:
        return [Strike([run[0]], Whereabouts.of(run[0]))]
    signatures = np.frombuffer(b"".join(heard.seen.signature for heard in run), np.float16)
    moments = np.array([heard.time_us - run[0].time_us for heard in run]) * (0.6 * ALIKE / tolerance_us)
    points = np.column_stack([signatures.reshape(len(run), -1), moments])
    density = local_density(points, _DC)
    delta, parent = nearest_denser(points, density)

    clusters: list[_Cluster] = []
    cluster_of: dict[int, _Cluster] = {}
    for index in np.argsort(-density, kind="stable").tolist():
        heard, above = run[index], int(parent[index])
        near = (
            above >= 0 and delta[index] <= ALIKE and abs(heard.time_us - run[above].time_us) <= tolerance_us
        )
        if near and cluster_of[above].admits(heard):
            cluster_of[index] = cluster_of[above]
        else:
            cluster_of[index] = _Cluster()
            clusters.append(cluster_of[index])
        cluster_of[index].add(heard)
    return [Strike(cluster.members, cluster.whereabouts) for cluster in clusters]
