"""`gridsieve inspect`: shows what is understood of a COMTRADE file."""

import argparse
import json
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridsieve.cli.console import printable
from gridsieve.errors import InputError
from gridsieve.formats.comtrade import Recording, roles, waveforms
from gridsieve.formats.sources import find_sources, read_sources


def run(args: argparse.Namespace) -> None:
    """Describe the file, or each recording of a folder or an archive."""
    sources = find_sources([args.file])
    if not sources:
        raise InputError(f"{args.file} holds no COMTRADE recording (.cfg with .dat, or .cff)")
    failures = []
    for upload in read_sources(sources):
        try:
            recording = upload.recording()
        except InputError as error:
            failures.append(printable(f"{upload.name}: {error}"))
            continue
        facts = {"source": upload.name, **_describe(recording, args.settings.channels)}
        print(json.dumps(facts, allow_nan=False) if args.json else _as_text(facts))
    if failures:
        raise InputError("\n".join(failures))


def _describe(recording: Recording, overrides: Mapping[str, str]) -> dict[str, Any]:
    channels = zip(recording.channels, roles(recording, overrides), recording.values, strict=True)
    try:
        found, problem = waveforms(recording, overrides), None
    except InputError as error:
        found, problem = [], str(error)
    return {
        "station": recording.station,
        "device": recording.device,
        "revision": recording.revision,
        "encoding": recording.encoding,
        "start": _iso_time(recording.start_us, recording.utc_offset_s),
        "trigger": _iso_time(recording.trigger_us, recording.utc_offset_s),
        "frequency_hz": recording.frequency_hz,
        "rate_hz": found[0].rate_hz if found else recording.rate_hz or None,
        "samples": recording.samples,
        "declared_samples": recording.declared_samples,
        "channels": [
            {"name": channel.name, "phase": channel.phase, "unit": channel.unit, "role": role, **_range(row)}
            for channel, role, row in channels
        ],
        "status_channels": recording.status_count,
        "circuits": len(found),
        "problem": problem,
        "notes": list(recording.notes),
    }


def _iso_time(time_us: int, utc_offset_s: int | None) -> str:
    """The time as the device's clock showed it, with its offset from UTC if that is known."""
    moment = datetime(1970, 1, 1) + timedelta(microseconds=time_us)
    if time_us and utc_offset_s is not None:
        offset = timedelta(seconds=utc_offset_s)
        moment = (moment + offset).replace(tzinfo=timezone(offset))
    return moment.isoformat(timespec="microseconds")


def _range(values: NDArray[np.float32]) -> dict[str, float | None]:
    present = values[~np.isnan(values)]
    # Going through text drops the digits that a float32 does not have.
    low, high = (float(str(present.min())), float(str(present.max()))) if len(present) else (None, None)
    return {"min": low, "max": high, "missing": len(values) - len(present)}


def _as_text(facts: dict[str, Any]) -> str:
    rate = f"{facts['rate_hz']:.6g} Hz" if facts["rate_hz"] else "no even rate"
    summary = [
        ("station", facts["station"]),
        ("device", facts["device"]),
        ("format", f"COMTRADE {facts['revision']}, {facts['encoding']}"),
        ("start", facts["start"]),
        ("trigger", facts["trigger"]),
        ("samples", f"{facts['samples']:,} at {rate}, on a {facts['frequency_hz']:g} Hz grid"),
        ("channels", f"{len(facts['channels'])} analog, {facts['status_channels']} status"),
        ("circuits", facts["circuits"] or f"none to judge: {facts['problem']}"),
        *(("note", note) for note in facts["notes"]),
    ]
    lines = [facts["source"], *(f"  {label:<9} {value}" for label, value in summary), ""]
    lines.append(f"  {'role':<5}{'min':>13}{'max':>13}  {'unit':<7}{'missing':>7}  name")
    for channel in facts["channels"]:
        low, high = ("-" if channel[end] is None else f"{channel[end]:.6g}" for end in ("min", "max"))
        lines.append(
            f"  {channel['role'] or '-':<5}{low:>13}{high:>13}  {channel['unit']:<7}"
            f"{channel['missing']:>7}  {channel['name']}"
        )
    return "\n".join(map(printable, [*lines, ""]))
