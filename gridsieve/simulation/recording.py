"""What the simulator hands out: a recording with the truth about it."""

from dataclasses import dataclass
from typing import Literal

from gridsieve.formats.comtrade import to_cff, write_pair
from gridsieve.waveform import Waveform


@dataclass(frozen=True, slots=True)
class SimulatedRecording:
    """One upload. The fields from `label` on are the truth, and are empty where they do not apply."""

    source: str
    waveform: Waveform
    station: str
    device: str
    start_us: int  # by the device's clock, as is trigger_us
    trigger_us: int
    received_us: int  # the true time of arrival at the master station
    encoding: Literal["BINARY", "ASCII"]
    label: str  # "fault", "disturbance" or "junk"
    subtype: str
    event: str = ""
    kind: str = ""  # this, phases and persistence are the worst of the whole event
    phases: str = ""
    persistence: str = ""
    section_after: str = ""
    on_path: bool = False
    flaw: str = ""
    occurred_us: int = 0  # the true time of this strike, disturbance or failure
    repeat_of: str = ""  # the source of the upload that has the same bytes

    def files(self) -> dict[str, bytes]:
        """The COMTRADE files by relative name: a .dat and its .cfg, or one .cff."""
        cfg, dat = write_pair(
            self.waveform,
            station=self.station,
            device=self.device,
            start_us=self.start_us,
            trigger_us=self.trigger_us,
            encoding=self.encoding,
        )
        if self.source.endswith(".cff"):
            return {self.source: to_cff(cfg, dat)}
        return {self.source.removesuffix(".cfg") + ".dat": dat, self.source: cfg}
