"""The encoder stage: uploads in, a small account of each out. It keeps no state."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from math import isnan
from pathlib import PurePosixPath
from typing import Protocol

import numpy as np
from xxhash import xxh3_64_digest

from gridsieve.config.topology import Topology
from gridsieve.errors import InputError
from gridsieve.formats.comtrade import Recording, roles, waveforms
from gridsieve.models.waveform.frames import require_judgeable
from gridsieve.models.waveform.grid_signs import rises
from gridsieve.models.waveform.judge import Finding, judge
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.waveform import Waveform
from gridsieve.workers.messages import Features, Origin

_LONGEST_NAME = 200
_HELD_SAMPLES = 2_500_000
_DATES = re.compile(r"(?<=/)(19|20)\d\d[-_./]?[01]\d([-_./]?[0-3]\d([-_./T]?[0-2]\d)?)?/")


class Upload(Protocol):
    """A recording as it arrived, not yet opened."""

    @property
    def name(self) -> str: ...
    @property
    def received_us(self) -> int: ...
    @property
    def contents(self) -> tuple[bytes, ...]: ...
    @property
    def key(self) -> str:
        """The device, if the sender named it."""

    def recording(self) -> Recording: ...


@dataclass(slots=True)
class _Opened:
    """An upload without its bytes, waiting for its finding."""

    source: str
    received_us: int
    origin: Origin
    start_us: int | None
    digest: bytes
    notes: tuple[str, ...]
    neutral_rises: bool = False

    def features(self, finding: Finding | None) -> Features:
        if finding and self.neutral_rises:
            finding = finding.doubted("the neutral's voltage rises, though the currents show little")
        time_us = self.start_us
        if time_us is not None and finding and finding.description:
            time_us += round(finding.description.onset_s * 1e6)
        identity = f"{self.source}\0{self.origin.device}\0{finding is None}".encode() + self.digest
        key = blake2b(identity, digest_size=10).hexdigest()
        return Features(
            key, self.source, self.origin, self.received_us, time_us, self.digest, finding, self.notes
        )


@dataclass(frozen=True, slots=True)
class Encoder:
    model: CleanerModel
    topology: Topology
    channels: Mapping[str, str]
    use_physics: bool = True

    def step(self, uploads: Iterable[Upload]) -> list[Features]:
        """Features for every upload, readable or not, in the order given."""
        done: list[Features] = []
        waiting: list[tuple[_Opened, list[Waveform]]] = []
        held = 0
        for upload in uploads:
            waiting.append(self._open(upload))
            held += sum(circuit.samples.shape[1] for circuit in waiting[-1][1])
            if held > _HELD_SAMPLES:
                done += self._judge(waiting)
                waiting, held = [], 0
        return done + self._judge(waiting)

    def _open(self, upload: Upload) -> tuple[_Opened, list[Waveform]]:
        try:
            recording = upload.recording()
        except InputError as error:
            origin, digest = Origin(upload.key, "", None, "", ""), xxh3_64_digest(b"".join(upload.contents))
            return _Opened(upload.name, upload.received_us, origin, None, digest, (str(error),)), []
        notes = recording.notes
        try:
            circuits = judgeable_waveforms(recording, self.channels)
        except InputError as error:
            circuits, notes = [], (str(error),)
        origin = identify(self.topology, upload.name, recording.station, recording.device, upload.key)
        rising = bool(circuits) and _neutral_rises(recording, circuits[0], self.channels)
        opened = _Opened(
            upload.name, upload.received_us, origin, recording.start_us, recording.digest, notes, rising
        )
        return opened, circuits

    def _judge(self, waiting: list[tuple[_Opened, list[Waveform]]]) -> list[Features]:
        readable = [circuits for _, circuits in waiting if circuits]
        findings = iter(judge(self.model, readable, use_physics=self.use_physics))
        return [opened.features(next(findings) if circuits else None) for opened, circuits in waiting]


def judgeable_waveforms(recording: Recording, channels: Mapping[str, str]) -> list[Waveform]:
    """At least one waveform, or an InputError that says why there is none."""
    usable, refusals = [], []
    for waveform in waveforms(recording, channels):
        try:
            require_judgeable(waveform)
            usable.append(waveform)
        except InputError as error:
            refusals.append(error)
    if not usable:
        raise refusals[0]
    return usable


def _neutral_rises(recording: Recording, circuit: Waveform, channels: Mapping[str, str]) -> bool:
    """Many relays measure the currents and the neutral's voltage alone, which no waveform has a row for."""
    if not (isnan(circuit.samples[0, 0]) and np.isnan(circuit.samples[:3, 0]).all()):
        return False
    rows = [row for row, role in enumerate(roles(recording, channels)) if role == "U0"]
    return any(rises(recording.values[row], circuit.samples_per_cycle) for row in rows)


def identify(topology: Topology, source: str, station: str, nameplate: str, key: str = "") -> Origin:
    """A whole fleet may write one name in its headers, so the sender's key or a folder comes first."""
    station, nameplate = station[:_LONGEST_NAME], nameplate[:_LONGEST_NAME]
    *folders, file = source.split("/")
    for name in (key, *reversed(folders), nameplate):
        if indicator := topology.find(name.removesuffix(".zip")):
            return Origin(
                indicator.device, indicator.substation, indicator.bus, topology.bus_key(indicator), nameplate
            )

    own = (nameplate, station, PurePosixPath(file).stem) if folders else ()
    undated = _DATES.sub("", "/".join(["", *folders, ""])).split("/")
    device = key or "/".join(
        [*(name for name in undated if name and name.removesuffix(".zip") not in own), nameplate]
    )
    pool = topology.only_bus(station) or (f"station:{station.casefold()}" if station else f"device:{device}")
    return Origin(device, station, None, pool, nameplate)
