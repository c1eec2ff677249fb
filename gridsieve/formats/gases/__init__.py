"""Tables of gas samples, as labs keep them."""

from gridsieve.formats.gases.names import class_named
from gridsieve.formats.gases.table import GasRow, GasTable, read_gas_table

__all__ = ["GasRow", "GasTable", "class_named", "read_gas_table"]
