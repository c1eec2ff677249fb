"""COMTRADE (IEEE C37.111) recordings, as vendors write them.

`read_pair` and `read_cff` give a `Recording`, with the channels as the file has them. `waveforms`
finds the three-phase circuits in it. `write_pair` and `to_cff` go the other way.
"""

from gridsieve.formats.comtrade.cff import read_cff, to_cff
from gridsieve.formats.comtrade.header import Channel
from gridsieve.formats.comtrade.phases import roles, waveforms
from gridsieve.formats.comtrade.recording import Recording, read_pair
from gridsieve.formats.comtrade.writer import Encoding, write_pair

__all__ = [
    "Channel",
    "Encoding",
    "Recording",
    "read_cff",
    "read_pair",
    "roles",
    "to_cff",
    "waveforms",
    "write_pair",
]
