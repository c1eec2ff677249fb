"""COMTRADE (IEEE C37.111) recordings, as vendors write them."""

from gridsieve.formats.comtrade.writer import Encoding, write_pair

__all__ = ["Encoding", "write_pair"]
