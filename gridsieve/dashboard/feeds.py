"""Where a served page's day comes from, and the simpler of the two: a replay's folder."""

import asyncio
from pathlib import Path
from typing import Any, Protocol

from gridsieve.config.settings import Settings
from gridsieve.dashboard.day import Day
from gridsieve.dashboard.originals import Files, relocated
from gridsieve.errors import InputError
from gridsieve.formats.corrections import Correction, Corrections
from gridsieve.formats.sources import Upload
from gridsieve.models.waveform.model import CleanerModel
from gridsieve.streams import results
from gridsieve.workers.annotator import Annotator
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Verdict
from gridsieve.workers.rescue import rescued_event


class Feed(Protocol):
    """Only the event loop touches `day`."""

    day: Day
    corrections: Corrections
    channels: dict[str, str]

    def original(self, verdict: Verdict) -> Upload:
        """Blocks. Raises InputError if the recording cannot be had."""

    def state(self) -> dict[str, Any]:
        """Whether it is `live` or still `loading`, and its `warnings`."""

    async def announce(self, correction: Correction) -> None:
        """Raises or withdraws the alarm that a stored correction calls for."""

    async def run(self) -> None:
        """Keeps the day up to date until it is cancelled."""


class FolderFeed:
    def __init__(self, folder: Path, settings: Settings) -> None:
        result = results.Result.read(folder, verdicts=False)
        self.day, self.channels = Day.of(result), result.run.channels
        for verdicts in results.read_verdicts(folder):
            self.day.table.upsert(verdicts)
        self.corrections = Corrections(Path(settings.dashboard.corrections or folder / "corrections"))
        self._files = Files([relocated(path, folder) for path in result.run.paths])
        self._name = folder.resolve().name
        self._encoder = Encoder(CleanerModel.load(), self.day.topology, self.channels)
        self._annotator = Annotator(settings.diagnosis, self.day.topology)
        self._annotator.step([], result.diagnoses)
        for correction in self.corrections.all():
            # A shared folder also holds other days' corrections.
            if verdict := self.day.table.find(correction.id):
                self._apply(self.corrections.keep_up_with(verdict) or correction)

    def original(self, verdict: Verdict) -> Upload:
        """Recorders reuse their files' names, and a verdict's id stands for the contents too."""
        upload = self._files(verdict)
        if self._encoder.step([upload])[0].id != verdict.id:
            raise InputError("the file has changed since the replay")
        return upload

    def state(self) -> dict[str, Any]:
        return {"live": False, "loading": False, "warnings": [], "name": self._name}

    async def announce(self, correction: Correction) -> None:
        self._apply(correction)

    async def run(self) -> None:
        await asyncio.Future()

    def _apply(self, correction: Correction) -> None:
        self.day.add_correction(correction)
        if event := rescued_event(correction, self.corrections.upload(correction), self._encoder):
            self.day.add_event(event)
            for annotated in self._annotator.step([event], []):
                self.day.add_annotated(annotated)
