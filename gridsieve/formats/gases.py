"""Tables of gas samples, as labs keep them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from gridsieve.config.tables import read_table
from gridsieve.gases import FAULT_GASES, GASES, GasSample


class GasRow(GasSample, frozen=True, kw_only=True, gc=False):
    line: int
    error: str | None = None
    """Why the row cannot be diagnosed."""
    warning: str | None = None
    label: str = ""


@dataclass(frozen=True, slots=True)
class GasTable:
    rows: list[GasRow]

    @property
    def samples(self) -> list[GasRow]:
        """The rows that can be diagnosed."""
        return [row for row in self.rows if row.error is None]


def read_gas_table(path: Path) -> GasTable:
    columns = dict.fromkeys(GASES, ()) | {"asset": ("transformer",), "time": ("date",)}
    rows = []
    for line, cells in read_table(path, columns, FAULT_GASES):
        try:
            ppm = {gas: float(cells[gas]) for gas in GASES if cells[gas] or gas in FAULT_GASES}
            since = datetime.fromisoformat(cells["time"]) - datetime(1970, 1, 1) if cells["time"] else None
            time_us = None if since is None else since // timedelta(microseconds=1)
            rows.append(GasRow(line=line, asset=cells["asset"], time_us=time_us, ppm=ppm))
        except ValueError as error:
            rows.append(GasRow(line=line, asset=cells["asset"], ppm={}, error=str(error)))
    return GasTable(rows)
