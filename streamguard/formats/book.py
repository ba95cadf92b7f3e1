"""Records as a scanner hands them on, and the book of the plans by which they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from streamguard.formats.fields import Field
from streamguard.formats.plan import Plan
from streamguard.formats.sheet import COMMA, NEWLINE, POINT
from streamguard.formats.times import UNITS

# A plan as compiled code sees it. From `at`, the book's `cells` list its time, naming and value cells.
PLAN = np.dtype([(name, "i4") for name in ("fault", "least", "most", "unit", "mark", "at", "times", "names", "values")])

_MAX_FIELDS = 1 << 20


class Growing:
    """An array to append to. `items` moves as it grows, and ends in unused zeros."""

    def __init__(self, layout: np.dtype | type) -> None:
        self.items = np.zeros(64, layout)
        self.size = 0

    def extend(self, items: Sequence) -> int:
        start = self.size
        self.grow_to(start + len(items))
        self.items[start : self.size] = items
        return start

    def grow_to(self, size: int) -> None:
        if size > len(self.items):
            self.items = np.concatenate([self.items, np.zeros(size, self.items.dtype)])
        self.size = size


class Book:
    def __init__(self) -> None:
        self.plans: list[Plan] = []
        self.records = Growing(PLAN)
        self.cells = Growing(np.int32)
        self._fields = 0

    @property
    def crowded(self) -> bool:
        return self._fields > _MAX_FIELDS

    def add(self, plan: Plan) -> int:
        groups = plan.timing.fields, plan.naming, [value.field for value in plan.values]
        at = self.cells.extend([each.cell for group in groups for each in group])
        mark = COMMA if plan.decimal == "comma" else POINT
        limits = plan.widths.start, plan.widths.stop - 1
        self.plans.append(plan)
        self._fields += len(plan.fields) + 2
        return self.records.extend([(plan.fault, *limits, UNITS.index(plan.timing.unit), mark, at, *map(len, groups))])


@dataclass
class Records:
    """Where some records and their cells lie in `data`. Valid until the scanner goes on."""

    data: bytearray
    line: int  # the number of the line with which `data` begins
    book: Book
    starts: np.ndarray
    ends: np.ndarray
    first: np.ndarray
    counts: np.ndarray
    faults: np.ndarray
    plans: np.ndarray
    cell_starts: np.ndarray
    cell_ends: np.ndarray
    syntax: str = "a format that is known"

    EACH = ("starts", "ends", "first", "counts", "faults", "plans")

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice) -> "Records":
        return replace(self, **{name: np.ascontiguousarray(getattr(self, name)[part]) for name in self.EACH})

    @property
    def bytes(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    def plan(self, record: int) -> Plan:
        return self.book.plans[self.plans[record]]

    def text(self, record: int, cell: int) -> str:
        """A cell as it was written."""
        if cell >= self.counts[record]:
            return ""
        cell += self.first[record]
        return self.data[self.cell_starts[cell] : self.cell_ends[cell]].decode(errors="replace")

    def joined(self, record: int, fields: Sequence[Field]) -> str:
        """Some cells without their quotes."""
        return " ".join(self.text(record, each.cell).strip('" \t') for each in fields)

    def texts(self, records: np.ndarray, cells: np.ndarray | int) -> pl.Series:
        """Many cells as they were written."""
        present = cells < self.counts[records]
        at = np.where(present, self.first[records] + cells, 0)
        starts, ends = (np.where(present, side[at], 0).tolist() for side in (self.cell_starts, self.cell_ends))
        data = bytes(self.data)
        return pl.Series(
            [data[start:end].decode(errors="replace") for start, end in zip(starts, ends, strict=True)], dtype=pl.String
        )

    def lines(self, records: np.ndarray) -> np.ndarray:
        return self.line + np.searchsorted(np.flatnonzero(self.bytes == NEWLINE), self.starts[records])
