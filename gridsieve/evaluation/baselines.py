"""What the default is compared with: the published method as written, and its four file rules.

Li, Liu, Lu, Zhang and Zhang clean fault indicators' recordings with a sparse autoencoder, PCA and CFSFDP.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gridsieve.errors import InputError
from gridsieve.formats.labels import Truth
from gridsieve.formats.sources import Upload
from gridsieve.models.cfsfdp import CFSFDP
from gridsieve.models.waveform.arrays import Floats, rms
from gridsieve.streams.results import Result
from gridsieve.training.fitting import with_pca
from gridsieve.waveform import Waveform
from gridsieve.workers.encoder import judgeable_waveforms
from gridsieve.workers.messages import Event, Outcome, Verdict

_PERCENT = 0.5
_CLUSTERS = 3
"""As many as the paper read from its decision graph. Fewer are never taken."""
_CURRENT_LIMIT_A = 630
"""A feeder's usual rating. The paper's 2 to 16 A would drop every loaded line."""


@dataclass(frozen=True, slots=True)
class Triggered:
    source: str
    waveform: Waveform | None
    trigger_sample: float = 0


def triggered(uploads: Iterable[Upload], channels: Mapping[str, str]) -> Iterator[Triggered]:
    for upload in uploads:
        try:
            recording = upload.recording()
            waveform = judgeable_waveforms(recording, channels)[0]
        except InputError:
            yield Triggered(upload.name, None)
        else:
            yield Triggered(
                upload.name, waveform, (recording.trigger_us - recording.start_us) * waveform.rate_hz / 1e6
            )


def as_published(recordings: Iterable[Triggered], truths: Mapping[str, Truth], seed: int = 0) -> Result:
    """One clustering for the day. The labels play the person who looks at each centre, and never errs."""
    from gridsieve.training.autoencoder import train_autoencoder

    inputs = {
        one.source: _three_cycles(one.waveform, one.trigger_sample) if one.waveform else None
        for one in recordings
    }
    rulings: dict[str, tuple[Outcome, str | None]] = dict.fromkeys(inputs, ("unreadable", None))
    sources = np.array([source for source, form in inputs.items() if form is not None])
    forms = np.array([form for form in inputs.values() if form is not None])
    if len(forms) < 10:
        raise InputError("the published method needs 10 or more recordings with voltages")
    epochs = max(20, 300_000 // len(forms))
    points = with_pca(train_autoencoder(forms, None, widths=(50,), epochs=epochs, seed=seed), forms, 2)(forms)

    first = CFSFDP(percent=_PERCENT).fit(points)
    isolated = (first.rho_ < 0.2) & (first.delta_ > first.dc_)
    rulings |= dict.fromkeys(sources.tolist(), ("junk", None))
    sources, second = sources[~isolated], CFSFDP(percent=_PERCENT).fit(points[~isolated])
    if len(second.peaks_) < _CLUSTERS <= len(sources):
        second = CFSFDP(_CLUSTERS, percent=_PERCENT).fit(points[~isolated])
    for source, centre in zip(sources.tolist(), sources[second.peaks_[second.labels_]].tolist(), strict=True):
        if centre not in truths or truths[centre].label != "junk":
            rulings[source] = ("representative" if source == centre else "duplicate", centre)
    return _result(rulings)


def by_file_rules(recordings: Iterable[Triggered]) -> Result:
    """Every recording that passes is an alarm: the rules know nothing of duplicates."""
    return _result(
        {one.source: ("representative", one.source) if _passes(one) else ("junk", None) for one in recordings}
    )


def _three_cycles(waveform: Waveform, trigger_sample: float) -> Floats | None:
    """256 samples of each voltage, from 1.5 cycles before the trigger to 1.5 after, scaled to their peak."""
    at = trigger_sample + np.linspace(-1.5, 1.5, 256) * waveform.samples_per_cycle
    voltages = np.nan_to_num(waveform.samples[:3])
    form = np.concatenate([np.interp(at, np.arange(len(voltage)), voltage) for voltage in voltages])
    return (form / np.abs(form).max()).astype(np.float32) if form.any() else None


def _passes(recording: Triggered) -> bool:
    """Paired; 12 cycles of 80 samples; no overcurrent; a change in the cycle before the trigger."""
    if (waveform := recording.waveform) is None:
        return False
    samples, cycle = np.nan_to_num(waveform.samples), round(waveform.samples_per_cycle)
    if cycle < 80 or samples.shape[1] < 12 * cycle - 1 or rms(samples[3:]).max() > _CURRENT_LIMIT_A:
        return False
    change = (np.abs(samples[:, cycle:] - samples[:, :-cycle]) / (rms(samples)[:, None] + 1e-9)).max(axis=0)
    first = cycle + int((change > 0.3 * change.max()).argmax())
    return bool(recording.trigger_sample - cycle <= first <= recording.trigger_sample)


def _result(rulings: Mapping[str, tuple[Outcome, str | None]]) -> Result:
    """These methods say nothing of a fault but that it is one."""
    verdicts = [
        Verdict(source, 1, source, outcome, "", event, "", "", None)
        for source, (outcome, event) in rulings.items()
    ]
    events = [
        Event(source, 1, "", "", "unknown", "", "permanent", "high", False, False, "", None, source, (), 1, 1)
        for source, (outcome, _) in rulings.items()
        if outcome == "representative"
    ]
    return Result.of(events, verdicts)
