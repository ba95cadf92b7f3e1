"""Records as a scanner hands them on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.kernels.cells import hash_cells
from streamguard.formats.kernels.scan_buffer import NEWLINE
from streamguard.formats.planning.fields import Field
from streamguard.formats.planning.plan import Plan

_FOR_EACH_RECORD = ("starts", "ends", "first", "counts", "faults", "plans")


@dataclass
class Records:
    """Where some records and their cells lie in `data`. Valid until the scanner goes on."""

    data: bytearray
    line: int  # the number of the line with which `data` begins
    plan_table: PlanTable
    starts: np.ndarray
    ends: np.ndarray
    first: np.ndarray
    counts: np.ndarray
    faults: np.ndarray
    plans: np.ndarray
    cell_starts: np.ndarray
    cell_ends: np.ndarray
    syntax: str = ""  # what a malformed record should have been

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice) -> Self:
        each: dict[str, Any] = {name: np.ascontiguousarray(getattr(self, name)[part]) for name in _FOR_EACH_RECORD}
        return replace(self, **each)

    def detached(self) -> Self:
        """A copy without the scan buffer's spare room and without the plan table, so that it can be pickled."""
        cells = slice(max(1, int((self.first + self.counts).max())))
        parts: dict[str, Any] = {"cell_starts": self.cell_starts[cells], "cell_ends": self.cell_ends[cells]}
        parts["plan_table"] = None
        return replace(self, **parts)

    def raw(self, record: int) -> bytes:
        return bytes(self.data[self.starts[record] : self.ends[record]])

    @property
    def bytes(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    @property
    def where(self) -> tuple[np.ndarray, ...]:
        """The places of the cells, as kernels take them."""
        return self.first, self.counts, self.cell_starts, self.cell_ends

    def plan(self, record: int) -> Plan:
        return self.plan_table.plans[self.plans[record]]

    def text(self, record: int, cell: int) -> str:
        """A cell as it was written."""
        if cell >= self.counts[record]:
            return ""
        cell += self.first[record]
        return self.data[self.cell_starts[cell] : self.cell_ends[cell]].decode(errors="replace")

    def joined(self, record: int, fields: Sequence[Field]) -> str:
        """Some cells without their quotes."""
        unquote = self.plan(record).syntax.unquote
        return " ".join(unquote(self.text(record, each.cell).strip()).strip('" \t') for each in fields)

    def texts(self, records: np.ndarray, cell: int) -> pl.Series:
        """Many cells of sound records, as they were written."""
        present = cell < self.counts[records]
        at = np.where(present, self.first[records] + cell, 0)
        starts, ends = (np.where(present, side[at], 0) for side in (self.cell_starts, self.cell_ends))
        whole = pl.Series([bytes(self.data)]).new_from_index(0, len(starts))  # shared, not copied
        return pl.select(pl.lit(whole).bin.slice(pl.lit(starts), pl.lit(ends - starts))).to_series().cast(pl.String)

    def hashes(self, records: np.ndarray, cells: Sequence[int]) -> np.ndarray:
        """A hash of each of these cells, in each of these records."""
        return hash_cells(self.bytes, self.where, records, np.array(cells))

    def lines(self, records: np.ndarray) -> np.ndarray:
        return self.line + np.searchsorted(np.flatnonzero(self.bytes == NEWLINE), self.starts[records])
