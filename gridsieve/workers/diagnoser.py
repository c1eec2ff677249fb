"""The diagnoser stage: gas samples and PD files in, diagnoses out.

A diagnosis takes its id from its transformer, time and content, so one that is sent again is known. A gas
sample is judged with those taken before it, so one that comes late can revise the later ones.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from types import MappingProxyType

import msgspec
from msgspec.structs import replace

from gridsieve.config.topology import Topology, name_key
from gridsieve.errors import InputError
from gridsieve.formats.pd import read_pattern
from gridsieve.gases import GASES, GasSample, flaw_in
from gridsieve.models.dga.model import DgaModel
from gridsieve.models.pd.model import PdModel
from gridsieve.models.waveform.arrays import Floats
from gridsieve.workers import diagnoser_placing as placing
from gridsieve.workers.diagnoses import Diagnosis, Kind, Measurement, Sample, time_text, time_us
from gridsieve.workers.history import History, Taken
from gridsieve.workers.transformers import Transformers

_LONGEST_NAME = 200
_PATTERNS_HELD = 100
_NEWEST_KEPT = 200
_UNSURE_AXES = "; its file's axes had to be guessed"


@dataclass(slots=True)
class Output:
    diagnoses: list[Diagnosis] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)
    """Why an input could not be diagnosed, by its place in the batch."""


class Diagnoser:
    def __init__(
        self,
        dga: DgaModel,
        pd: PdModel,
        topology: Topology,
        stored: Mapping[str, bytes] = MappingProxyType({}),
    ) -> None:
        """Given what an earlier diagnoser `stored`, it carries on where that one stopped."""
        self._dga, self._pd, self._transformers = dga, pd, Transformers(topology)
        self._history, self._now_us = History(stored), 0

    def step(self, batch: Iterable[Sample | Measurement], now_us: int = 0) -> Output:
        """What is new or has changed. `now_us` only stamps what is remembered, for `expire`."""
        output, self._now_us = Output(), now_us
        samples: list[Diagnosis] = []
        patterns: list[tuple[Diagnosis, Floats]] = []
        for place, item in enumerate(batch):
            try:
                if isinstance(item, Sample):
                    samples.append(self._sampled(item))
                else:
                    patterns.append(self._measured(item))
            except InputError as error:
                output.refusals[place] = str(error).removeprefix(item.source).lstrip(":, ")
            if len(patterns) == _PATTERNS_HELD:
                output.diagnoses += self._judge_patterns(patterns)
                patterns = []
        output.diagnoses += [*self._judge_patterns(patterns), *self._judge_samples(samples)]
        return output

    def expire(self, before_us: int) -> None:
        """Forgets what was last touched before then, but for each transformer's newest."""
        self._history.expire(before_us, _NEWEST_KEPT)

    def take_changes(self) -> dict[str, bytes | None]:
        return self._history.ledger.take_changes()

    def _sampled(self, sample: Sample) -> Diagnosis:
        given = {formula.upper(): ppm for formula, ppm in sample.gases.items()}
        gases = {gas: float(given[gas]) for gas in GASES if gas in given}
        if flaw := flaw_in(gases):
            raise InputError(flaw)
        if not sample.transformer.strip():
            raise InputError("it names no transformer")
        transformer = self._transformers.name(sample.transformer, sample.substation)
        content = msgspec.msgpack.encode(gases)
        blank = _blank("dga", transformer, time_us(sample.time), sample.source, content)
        return replace(blank, gases=gases, age_years=sample.age_years)

    def _measured(self, measurement: Measurement) -> tuple[Diagnosis, Floats]:
        pattern = read_pattern(measurement.content, measurement.source)
        transformer = placing.transformer_of(measurement, pattern, self._transformers)
        moment_us = placing.time_of(measurement, pattern)
        blank = _blank("pd", transformer, moment_us, measurement.source, pattern.counts.tobytes())
        return replace(blank, summary=_UNSURE_AXES if pattern.warning else ""), pattern.counts

    def _admit(self, blank: Diagnosis) -> bool:
        """False for a repeat. Of a sample's several names, the same one stands whichever came first."""
        earlier = self._history.get(blank.id)
        if earlier and _precedence(earlier) <= _precedence(blank):
            return False
        self._history.put(replace(blank, revision=earlier.revision if earlier else 0), self._now_us)
        return True

    def _judge_patterns(self, patterns: list[tuple[Diagnosis, Floats]]) -> Iterator[Diagnosis]:
        new = {blank.id: counts for blank, counts in patterns if self._admit(blank)}
        for key, verdict in zip(new, self._pd.diagnose(list(new.values())) if new else (), strict=True):
            blank = self._history.ledger.entries[key].diagnosis
            diagnosis = replace(
                blank,
                label=verdict.label,
                dangerous=verdict.dangerous,
                summary=verdict.summary.removesuffix(".") + blank.summary + ".",
                score=round(verdict.score, 3),
            )
            yield replace(self._revise(diagnosis), pattern=verdict.pattern)

    def _judge_samples(self, samples: list[Diagnosis]) -> Iterator[Diagnosis]:
        new = {blank.id for blank in samples if self._admit(blank)}
        since_us: dict[str, int] = {}
        for taken in map(self._history.ledger.entries.__getitem__, new):
            key = name_key(taken.diagnosis.transformer)
            since_us[key] = min(since_us.get(key, taken.start_us), taken.start_us)
        series = [
            (key, taken)
            for key in sorted(since_us)
            for taken in sorted(self._history.of("dga", key), key=lambda one: one.diagnosis.id)
        ]
        assessments = self._dga.diagnose([_gas_sample(*one) for one in series]) if series else []
        for (key, taken), assessment in zip(series, assessments, strict=True):
            if taken.start_us < since_us[key]:
                continue
            diagnosis = replace(
                taken.diagnosis,
                label=assessment.label,
                dangerous=assessment.dangerous,
                summary=assessment.summary,
                confidence=assessment.confidence,
                methods=assessment.methods,
                runner_up=assessment.runner_up,
                status=assessment.status,
                rates_ppm_per_year=assessment.rates_ppm_per_year,
            )
            if diagnosis != taken.diagnosis:
                yield self._revise(diagnosis)

    def _revise(self, diagnosis: Diagnosis) -> Diagnosis:
        revised = replace(diagnosis, revision=diagnosis.revision + 1)
        self._history.put(revised, self._now_us)
        return revised


def _blank(kind: Kind, transformer: str, moment_us: int, source: str, content: bytes) -> Diagnosis:
    """A diagnosis that has yet to be judged."""
    if len(transformer) > _LONGEST_NAME:
        raise InputError(f"a transformer's name may have at most {_LONGEST_NAME} characters")
    time = time_text(moment_us)
    identity = blake2b(f"{name_key(transformer)}\0{time}\0".encode() + content, digest_size=8)
    return Diagnosis(
        id=f"{kind}-{identity.hexdigest()}",
        transformer=transformer,
        kind=kind,
        time=time,
        source=source,
        label="",
        dangerous=False,
        summary="",
    )


def _precedence(diagnosis: Diagnosis) -> tuple[str, str, float]:
    return diagnosis.source, diagnosis.transformer, -(diagnosis.age_years or 0)


def _gas_sample(asset: str, taken: Taken) -> GasSample:
    diagnosis = taken.diagnosis
    return GasSample(ppm=diagnosis.gases, asset=asset, time_us=taken.start_us, age_years=diagnosis.age_years)
