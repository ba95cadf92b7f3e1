"""A table whose columns have types: a data frame, or what a binary file holds."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from streamguard.core.settings import Settings
from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.typed import Columns, Keys, leaves
from streamguard.formats.kernels.faults import MAX_NAME, SKIPPED
from streamguard.formats.planning.columns import distinct, plan_of_table
from streamguard.formats.planning.heading import Heading
from streamguard.formats.planning.plan import Plan

Slices = Callable[[int], Iterable[pl.DataFrame]]  # all rows, so many at a time

_CELLS, _ROWS = 1 << 18, 1024  # in a slice, at least: each column costs a call, however few its rows
_MOST_CELLS = 1 << 22
_TEXT_BYTES = 8 << 20
_SAMPLE_CELLS, _SAMPLES, _FEW_SAMPLES = 4000, 200, 8
_OPENING = 1 << 13  # rows that mostly settle all that is asked of a table before it is read


class Table:
    """Its plan is made as that of a CSV file is, from the names and the first rows."""

    def __init__(
        self, origin: str, slices: Slices, shape: tuple[int, int], keys: Keys, numbering: np.ndarray | None = None
    ) -> None:
        """Rejects name the rows by their `numbering`, or else count them from 1."""
        self.height, width = shape[0], max(1, shape[1] + sum(map(len, keys.values())))
        rows = min(max(_ROWS, _CELLS // width), _MOST_CELLS // width + 1)
        self._slices, self._keys, self._numbering = lambda: iter(slices(rows)), keys, numbering
        first = _flat(next(self._slices(), pl.DataFrame()), keys)
        self._first = list(first.values())
        self.types = {name: column.dtype for name, column in first.items()}
        count = max(_FEW_SAMPLES, min(_SAMPLES, _SAMPLE_CELLS // width))
        samples = [list(row) for row in zip(*(_samples(column.head(count)) for column in self._first), strict=True)]
        self.heading = Heading(",", list(first), samples, 0, [list(first)], origin)
        self._opened: tuple[tuple[Settings, str | None], Columns] | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame, origin: str, numbering: np.ndarray | None = None) -> "Table":
        if any(kind.is_nested() for kind in frame.dtypes):
            frame = pl.DataFrame(_flat(frame, None))
        return cls(origin, frame.iter_slices, frame.shape, {}, numbering)

    def plan(self, settings: Settings, label: str | None) -> Plan:
        return plan_of_table(self.heading.names, self.heading.samples, self.heading, settings, label)

    def records(self, settings: Settings, label: str | None) -> Iterator[Columns]:
        if not self.heading.samples:
            return
        yield (opening := self._opening(settings, label))
        line = 1 + len(opening)
        for columns in self._after(len(opening)):
            for part in _parts(columns):
                yield self._records(part, opening.plan_table, line)
                line += len(part[0])

    def _opening(self, settings: Settings, label: str | None) -> Columns:
        """The first rows. They are cached, as the survey reads them several times."""
        if not self._opened or self._opened[0] != (settings, label):
            plan_table = PlanTable()
            plan_table.add(self.plan(settings, label))
            first = self._first if len(self._first[0]) < 2 * _OPENING else [each[:_OPENING] for each in self._first]
            self._opened = (settings, label), self._records(next(_parts(first)), plan_table, 1)
        return self._opened[1]

    def _after(self, rows: int) -> Iterator[list[pl.Series]]:
        if rows < len(self._first[0]):
            yield [column[rows:] for column in self._first]
        if len(self._first[0]) < self.height:
            next(slices := self._slices())
            yield from (list(_flat(frame, self._keys).values()) for frame in slices)

    def _records(self, columns: list[pl.Series], plan_table: PlanTable, line: int) -> Columns:
        records = Columns.of(columns, plan_table, 0, line)
        records.numbering = self._numbering
        # Where there is nothing but numbers, an empty row is still a point in each series.
        if all(each.has_nulls() for each in columns) and not all(each.dtype.is_numeric() for each in columns):
            records.faults[np.all([each.is_null().to_numpy() for each in columns], axis=0)] = SKIPPED
        return records


def _flat(frame: pl.DataFrame, keys: Keys | None) -> dict[str, pl.Series]:
    found = [leaf for leaf in leaves(frame, keys) if not leaf.column.dtype.is_nested()]
    return dict(zip(distinct([".".join(leaf.path) for leaf in found]), (leaf.column for leaf in found), strict=True))


def _parts(columns: list[pl.Series]) -> Iterator[list[pl.Series]]:
    """Split until the text is small. Rows may share one long string, which is copied for each when it is parsed."""
    size = sum(column.estimated_size() for column in columns if column.dtype == pl.String)
    if size <= _TEXT_BYTES or (middle := len(columns[0]) // 2) == 0:
        yield columns
    else:
        yield from _parts([column[:middle] for column in columns])
        yield from _parts([column[middle:] for column in columns])


def _samples(column: pl.Series) -> list[str]:
    """A few cells tell all that there is to know of times, and of numbers with fractions."""
    is_float = column.dtype.is_float()
    cells = (column if column.dtype.is_numeric() else column.cast(pl.String)).to_list()
    few = cells[:_FEW_SAMPLES]
    if (is_float and any(cell and cell % 1 > 0 for cell in few)) or (column.dtype.is_temporal() and all(few)):
        cells = few + [None] * (len(cells) - len(few))
    return ["" if cell is None else str(cell)[:MAX_NAME] for cell in cells]
