"""The rows that analyses and their controller exchange, as native/exchange/ declares them.

A row that is read is a tuple whose columns are also its attributes. A list in it is a tuple too.
One that is written is a dictionary by the columns' names, or a sequence in their order.
"""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, Iterable

from usample import _native
from usample.errors import Error
from usample.names import Module

TableRow = Any

# As `enum column_rule`.
_PLAIN, _APPEND = 0, 5


def malformed() -> Error:
    """For rows that are well formed, and make no sense."""
    return Error("the replay sent malformed results; the recording may be damaged")


def summed(*values: Any) -> Any:
    """Numbers, or tuples item by item. Items that one lacks count as 0."""
    if not isinstance(values[0], tuple):
        return sum(values)
    return type(values[0])(list(map(sum, zip_longest(*values, fillvalue=0))))


def is_row(row: TableRow, name: str) -> bool:
    """Whether it is of the type with that name."""
    return type(row).__name__ == name


def module_of(row: TableRow) -> Module:
    """For a module_file."""
    if not is_row(row, "module_file"):
        raise malformed()
    return Module(row.blob, row.path, bool(row.is_program))


class Contract:
    """The types of rows that ANALYSIS_LIST gives one analysis."""

    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, row_type: str, **columns: object) -> bytes:
        """One row. An answer is any number of them, joined."""
        return _native.encode_row(self.name, row_type, columns)

    def options(self, **columns: object) -> bytes:
        """The row NAME_options."""
        return self.encode(f"{self.name}_options", **columns)

    def read(self, row_type: str | None, data: bytes) -> list[TableRow]:
        """This analysis's rows of one type, or of all."""
        rows, _, used = _native.read_rows(self.name, row_type, data, False)
        if used != len(data):
            raise malformed()
        return rows

    def size(self, row_type: str) -> int:
        """Of its C structure."""
        return _native.describe_row(self.name, row_type)[0]

    def add_up(self, row_type: str, slices: Iterable[Tables]) -> list[TableRow]:
        """One table of several slices or processes, in order, by the rules of its columns."""
        rules = _native.describe_row(self.name, row_type)[1]
        if _PLAIN in rules:
            raise ValueError(f"rows of {row_type} do not add up")
        if _APPEND in rules:
            return [row for tables in slices for row in tables[row_type]]
        return _native.add_up_rows(self.name, row_type, tuple(each.encoded() for each in slices))


class Tables:
    """What one replay has sent. A table is decoded each time that it is asked for."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self._parts: list[bytes] = []

    def add(self, data: bytes) -> None:
        """The rows may be cut anywhere."""
        self._parts.append(data)

    def encoded(self) -> bytes:
        self._parts = [b"".join(self._parts)]
        return self._parts[0]

    def of(self, contract: Contract) -> Tables:
        """Those of another analysis that ran in the same replay."""
        tables = Tables(contract)
        tables.add(self.encoded())
        return tables

    def __getitem__(self, row_type: str) -> list[TableRow]:
        return self.contract.read(row_type, self.encoded())

    def only(self, row_type: str) -> TableRow:
        """The row of a table that has one."""
        rows = self[row_type]
        if len(rows) != 1:
            raise malformed()
        return rows[0]

    def take_packed(self, row_type: str) -> bytes:
        """Drops the rows that are whole, and gives those of one type as an array for C."""
        data = self.encoded()
        _, packed, used = _native.read_rows(self.contract.name, row_type, data, True)
        self._parts = [data[used:]]
        return packed
