"""The junk pass: says of each recording, alone, whether it is a fault, a disturbance or junk."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import msgspec
import numpy as np

from gridsieve.models.waveform import direction, faults, likeness, physics
from gridsieve.models.waveform.arrays import VOLTAGES, Flags, Floats, Ints
from gridsieve.models.waveform.atlas import DISTURBANCE, FAULT, FLAWED, JUNK, Placement
from gridsieve.models.waveform.canonical import canonical_form
from gridsieve.models.waveform.changes import Changes, find_changes
from gridsieve.models.waveform.frames import CYCLE, Frames, frames_of
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.models.waveform.physics import Sign
from gridsieve.waveform import ROLES, Waveform

Standing = Literal["junk", "suspect", "disturbance", "transient", "doubt", "fault", "proven"]
STANDINGS: tuple[Standing, ...] = ("junk", "suspect", "disturbance", "transient", "doubt", "fault", "proven")
"""From the least alarming to the most.

junk: physics shows a failing sensor. suspect: only the atlas says junk, and neighbours may overrule it.
transient: resembles switching, but is a fault unless a neighbour saw what was switched.
doubt: nothing explains it, so it raises an uncertain alarm. fault: by the atlas. proven: by physics.
"""
_JUNK, _SUSPECT, _DISTURBANCE, _TRANSIENT, _DOUBT, _FAULT, _PROVEN = range(len(STANDINGS))

_MARGIN = 1.5
_WIDE_MARGIN = 4.0
_REACH = 6.0
_UNMOVED = 0.035
_SAID = {
    Sign.NEUTRAL_SHIFT: "the phase voltages shift together, as only a path to earth makes them",
    Sign.OVERCURRENT: "a phase's current surges while its voltage falls",
    Sign.STANDING_FAULT: "a phase is held near earth, or two together, from the first cycle",
    Sign.OPEN_PHASE: "one phase's current stops and the other two answer, as when a conductor breaks",
    Sign.BLACKOUT: "every channel dies and stays dead",
    Sign.LOAD_STEP: "a grid event but no fault: the load steps on all three phases",
    Sign.NO_SIGNAL: "false trigger: no channel carries anything at power frequency",
    Sign.SAG: "the voltage falls on several phases",
    Sign.UNBALANCE: "the currents change unequally and stay so, as when a conductor breaks or two touch",
    Sign.TRANSIENT: "voltages and currents answer each other on several phases",
    Sign.LEAK: "one phase alone draws more current, in a way that no sensor's gain explains",
    Sign.QUIET: "false trigger: no channel changes",
    Sign.ONE_CHANNEL: "sensor failure: only {channel} changes, and no other channel answers",
    Sign.ONE_UNIT: "sensor failure: phase {phase}'s unit drops out, and no other phase answers",
}


class Description(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a recording shows, taking it to be real. Phases are named as the device names them."""

    onset_s: float
    kind: int
    phases: int
    persistence: int
    underway: bool
    flawed: bool
    mirrored: bool
    direction: int
    response: tuple[float, ...]
    signature: bytes
    """float16 values; empty for a device with no voltages."""
    like_switching: bool = False
    """Far nearer to known switching than to any known fault."""
    lean: float = 0.0
    """The log of the odds that the fault lies beyond the device. `direction` is its sign, if that is sure."""
    leaking: bool = False
    """One phase alone draws more current, or its sensor's gain has jumped."""


class Finding(msgspec.Struct, frozen=True, array_like=True, gc=False):
    standing: Standing
    reason: str
    description: Description | None = None
    place: tuple[float, ...] = ()
    """Where to draw it on the PCA map and the decision graph."""

    def doubted(self, reason: str) -> "Finding":
        """This finding if it raises an alarm already, or else one that raises an uncertain earth fault."""
        if STANDINGS.index(self.standing) >= _DOUBT:
            return self
        earthed = Description(0, faults.EARTH, 0, 1, False, False, False, 0, (0, 0), b"")
        return Finding("doubt", reason, earthed, self.place)


def judge(
    model: CleanerModel, recordings: Sequence[Sequence[Waveform]], *, use_physics: bool = True
) -> list[Finding]:
    """A finding for each recording, which has a waveform for each of its circuits.

    Of several circuits, or several stretches of a long recording, the most alarming one speaks.
    """
    waveforms = [waveform for circuits in recordings for waveform in circuits]
    recording_of = [index for index, circuits in enumerate(recordings) for _ in circuits]
    best: dict[int, tuple[tuple[float, ...], Finding]] = {}
    for frames in frames_of(waveforms):
        frequency_hz = np.array([waveforms[owner].frequency_hz for owner in frames.owner])
        for owner, (rank, finding) in zip(
            frames.owner.tolist(), _judge_frames(model, frames, frequency_hz, use_physics), strict=True
        ):
            index = recording_of[owner]
            if index not in best or (*rank, -owner) > best[index][0]:
                best[index] = (*rank, -owner), finding
    return [best[index][1] for index in range(len(recordings))]


def _judge_frames(
    model: CleanerModel, frames: Frames, frequency_hz: Floats, use_physics: bool
) -> Iterator[tuple[tuple[float, ...], Finding]]:
    changes = find_changes(frames)
    evidence = physics.weigh(changes)
    if not use_physics:
        evidence = evidence.ignored()
    codes = model.encoder(canonical_form(changes))
    placed = model.atlas.place(codes)
    standing = _standing(evidence, changes.has_voltages, placed)
    leaking = evidence.leaks.shown & (standing <= _SUSPECT)
    standing = np.where(leaking, _DOUBT, np.maximum(standing, _SUSPECT * evidence.leaks.possible))
    sign = np.where(leaking, Sign.LEAK, evidence.sign)

    onset_s = (frames.first_cycle + changes.onset / CYCLE) / frequency_hz
    kept = standing != _JUNK
    flawed = placed.clearly([FLAWED, JUNK], [FAULT], 1.2, np.inf) & ~evidence.leaks.shown
    like_switching = placed.clearly([DISTURBANCE], [FAULT, FLAWED], _WIDE_MARGIN, _REACH)
    # Voltages that hardly move hold more noise than news.
    unmoved = evidence.leaks.possible & (changes.peak_activity[:, VOLTAGES].max(axis=1) < _UNMOVED)
    told = changes.select(kept).without_voltages(unmoved[kept])
    traits = (onset_s, flawed, like_switching, evidence.leaks.possible)
    descriptions = _describe(told, *(trait[kept] for trait in traits))
    resembled = np.select([standing <= _SUSPECT, standing == _DISTURBANCE], [JUNK, DISTURBANCE], FAULT)
    names = model.atlas.names[placed.nearest[np.arange(len(changes)), resembled]]
    # A stretch that ends just after the onset shows too little; the next one overlaps it.
    whole = changes.onset < frames.samples.shape[-1] - 6 * CYCLE
    places = np.column_stack([codes[:, :2], np.maximum(placed.decision, 0)]).astype(np.float64).round(3)
    columns = (standing, sign, evidence.loudest, names, whole, frames.first_cycle, places)
    for level, shown, loudest, name, fits, start, place in zip(*(c.tolist() for c in columns), strict=True):
        description = next(descriptions) if level != _JUNK else None
        plain = description and level >= _FAULT and not (description.underway or description.flawed)
        harm = max(description.kind, faults.EARTH) if description and plain else faults.EARTH
        rank = (min(level, _DOUBT), fits, harm, -start, level, description.direction if description else 0)
        reason = _reason(level, shown, ROLES[loudest], name)
        yield rank, Finding(STANDINGS[level], reason, description, tuple(place))


def _standing(evidence: physics.Evidence, has_voltages: Flags, placed: Placement) -> Ints:
    def among(signs: tuple[Sign, ...]) -> Flags:
        return np.isin(evidence.sign, signs)

    # Many faults are a spike in the currents, and only the voltages' answer sets them apart from junk.
    margin = np.where(has_voltages, _MARGIN, 2 * _MARGIN)
    clear_fault = placed.clearly([FAULT, FLAWED], [JUNK], _MARGIN, _REACH)
    switching = placed.clearly([DISTURBANCE], [FAULT, FLAWED], _MARGIN, _REACH) & ~among((Sign.UNBALANCE,))
    junk = placed.clearly([JUNK], [FAULT], margin, _REACH) & (placed.distance.argmin(axis=1) == JUNK)
    rulings = [
        (among(physics.PROVES_FAULT), _PROVEN),
        (placed.taught_fault, _FAULT),
        (evidence.faint_short & ~clear_fault, _DOUBT),
        (evidence.faint_short, _FAULT),
        (
            among(physics.SHOWS_SENSOR) & evidence.faint_answer & (placed.distance.argmin(axis=1) <= FLAWED),
            _DOUBT,
        ),
        (among(physics.SHOWS_SENSOR) & evidence.phase_dips, _SUSPECT),
        (among(physics.SHOWS_SENSOR), _JUNK),
        (among((Sign.LOAD_STEP,)), _DISTURBANCE),
        (junk & ~among(physics.PROVES_GRID), _SUSPECT),
        (switching & evidence.switched, _DISTURBANCE),
        (switching & ~among((Sign.SAG, Sign.BLACKOUT)), _TRANSIENT),
        (clear_fault, _FAULT),
    ]
    return np.select([holds for holds, _ in rulings], [standing for _, standing in rulings], _DOUBT)


@lru_cache(maxsize=4096)
def _reason(standing: int, sign: int, channel: str, name: str) -> str:
    name = name.replace("_", " ")
    explained_by = {
        _JUNK: physics.SHOWS_SENSOR,
        _SUSPECT: physics.SHOWS_SENSOR,
        _DISTURBANCE: (Sign.LOAD_STEP,),
    }
    if standing != _TRANSIENT and sign in explained_by.get(standing, (*physics.PROVES_GRID, Sign.LEAK)):
        return _SAID[Sign(sign)].format(channel=channel, phase=channel[1].upper())
    if standing == _SUSPECT:
        return f"resembles known junk ({name}), most in {channel}, and no neighbour heard the same"
    if standing == _DISTURBANCE:
        return f"a grid event but no fault: resembles {name}"
    if standing == _TRANSIENT:
        return "a transient between phases, and no device saw any switching to explain it"
    return "resembles known faults" if standing == _FAULT else "nothing shows it to be junk"


def _describe(
    changes: Changes, onsets_s: Floats, flawed: Flags, like_switching: Flags, leaking: Flags
) -> Iterator[Description]:
    if not len(changes):
        return iter(())
    named = faults.name_faults(changes)
    flawed = flawed & ~named.broken
    leans = direction.leans(changes, named) * np.where(flawed, 0.5, 1)
    sides = np.sign(leans).astype(int) * (np.abs(leans) >= direction.SURE) * ~named.underway
    signatures = zip(likeness.signatures(changes).astype(np.float16), changes.has_voltages, strict=True)
    traits = (named.kind, named.phases, named.persistence, named.underway, flawed, likeness.mirrored(changes))
    return map(
        Description,
        onsets_s.tolist(),
        *(trait.tolist() for trait in (*traits, sides)),
        map(tuple, likeness.responses(changes).round(2).tolist()),
        (signature.tobytes() if has_voltages else b"" for signature, has_voltages in signatures),
        like_switching.tolist(),
        leans.astype(np.float64).round(1).tolist(),
        leaking.tolist(),
    )
