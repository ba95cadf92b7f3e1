"""Records from typed columns. Numbers and times are taken as they are, and only text is parsed."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.records import Records
from streamguard.formats.kernels.faults import MAX_COLUMNS, TOO_MANY_COLUMNS
from streamguard.formats.kernels.numerals import as_meant
from streamguard.formats.kernels.times import EARLIEST, INSTANT, LATEST, LOCAL, SCALES, UNITS, epoch_unit
from streamguard.formats.planning.fields import Path
from streamguard.formats.planning.plan import Plan

_NANOSECONDS = {"ms": 10**6, "us": 10**3, "ns": 1}
_PLAIN_ARROW = pl.CompatLevel.oldest()  # in which texts lie end to end
_DAY = 86_400 * 10**9

Keys = dict[Path, list]  # of each map


class Leaf(NamedTuple):
    """A column that has no columns inside it."""

    path: Path
    column: pl.Series
    absent: pl.Series | None  # the rows whose map lacks its key, or whose struct is null


def leaves(frame: pl.DataFrame, keys: Keys | None = None) -> list[Leaf]:
    """Each field of a struct and each key of a map is a column. Without `keys`, those that the frame has."""
    keys = map_keys(frame, {}) if keys is None else keys
    return [leaf for column in frame for leaf in _leaves(Leaf((column.name,), column, None), keys)]


def _leaves(leaf: Leaf, keys: Keys) -> Iterator[Leaf]:
    path, column, absent = leaf
    kind = column.dtype
    if isinstance(kind, pl.Struct):
        for each in column.struct.unnest():
            yield from _leaves(Leaf((*path, each.name), each, column.is_null()), keys)
    elif isinstance(kind, pl.Map):
        for key in keys.get(path, ()):
            lacks = ~column.map.contains_key(key).fill_null(False)
            yield from _leaves(Leaf((*path, str(key)), column.map.get(key), lacks), keys)
    elif isinstance(kind, pl.Duration):
        yield Leaf(path, column.dt.total_seconds(fractional=True), absent)
    elif isinstance(kind, pl.Categorical | pl.Enum):
        yield Leaf(path, column.cast(pl.String), absent)
    elif not isinstance(kind, pl.Binary | pl.Object | pl.BaseExtension):
        yield leaf


def map_keys(frame: pl.DataFrame, known: Keys) -> Keys:
    """The `known` keys, and those that this frame adds."""
    keys = dict(known)
    columns: list[tuple[Path, pl.Series]] = [((each.name,), each) for each in frame if each.dtype.is_nested()]
    while columns:
        path, column = columns.pop()
        if isinstance(column.dtype, pl.Struct):
            columns += [((*path, each.name), each) for each in column.struct.unnest()]
        elif isinstance(column.dtype, pl.Map):
            keys[path] = sorted({*keys.get(path, ()), *column.map.keys().explode().drop_nulls().unique()})
    if sum(map(len, keys.values())) > MAX_COLUMNS:
        raise StreamguardError(TOO_MANY_COLUMNS)
    return keys


@dataclass
class Columns(Records):
    """Rows of `columns`, which share one plan. `starts` has their indexes, and `data` the cells that must be parsed."""

    columns: list[pl.Series] = field(default_factory=list)
    parsed: frozenset[int] = frozenset()
    times: tuple[np.ndarray, int] | None = None  # in nanoseconds, and whether they are local
    numbering: np.ndarray | None = None  # of the whole table's rows, where some were left out

    @classmethod
    def of(cls, columns: list[pl.Series], plan_table: PlanTable, number: int, line: int) -> "Columns":
        """`number` is that of their plan, and `line` that of the first row."""
        plan, height, width = plan_table.plans[number], len(columns[0]), len(columns)
        times = _times(columns, plan)
        parsed = {each.cell for each in [*plan.naming, *(() if times else plan.timing.fields)]}
        parsed |= {value.field.cell for value in plan.values if not columns[value.field.cell].dtype.is_numeric()}
        data, (cell_starts, cell_ends) = bytearray(), np.zeros((2, height, width), np.int32)
        for cell in parsed:
            text, bounds = _laid_out(columns[cell])
            cell_starts[:, cell], cell_ends[:, cell] = bounds[:-1] + len(data), bounds[1:] + len(data)
            data += text
        data += b"\n"
        rows, counts = np.arange(height, dtype=np.int32), np.full(height, min(width, plan.widths.stop - 1), np.int32)
        faults, plans = np.zeros(height, np.uint8), np.full(height, number, np.int32)
        where = rows, rows, rows * width, counts, faults, plans, cell_starts.ravel(), cell_ends.ravel()
        return cls(data, line, plan_table, *where, columns=columns, parsed=frozenset(parsed), times=times)

    def numbers(self, cell: int) -> np.ndarray:
        column = self.columns[cell]
        numbers = (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy().take(self.starts)
        return as_meant(numbers) if column.dtype == pl.Float32 else numbers

    def text(self, record: int, cell: int) -> str:
        if cell in self.parsed:
            return super().text(record, cell)
        return self.columns[cell].slice(int(self.starts[record]), 1).cast(pl.String)[0] or ""

    def cells(self, records: np.ndarray, cell: int) -> pl.Series:
        return self.columns[cell].gather(self.starts[records])

    def texts(self, records: np.ndarray, cell: int) -> pl.Series:
        return self.cells(records, cell).cast(pl.String).fill_null("")

    def hashes(self, records: np.ndarray, cells: Sequence[int]) -> np.ndarray:
        return np.column_stack([self.cells(records, cell).hash() for cell in cells])

    def raw(self, record: int) -> bytes:
        return self._rows[int(self.starts[record])].encode()

    @functools.cached_property
    def _rows(self) -> pl.Series:
        cells = (column.cast(pl.String).fill_null("") for column in self.columns)
        return pl.select(pl.concat_str(cells, separator=",")).to_series()

    def lines(self, records: np.ndarray) -> np.ndarray:
        lines = self.line + self.starts[records].astype(np.int64)
        return lines if self.numbering is None else self.numbering[lines - 1]


def _laid_out(column: pl.Series) -> tuple[Any, np.ndarray]:
    """The cells' text end to end, and its bounds."""
    texts = column.cast(pl.String)
    _, bounds, text = (
        (texts.fill_null("") if texts.has_nulls() else texts).to_arrow(compat_level=_PLAIN_ARROW).buffers()
    )
    return memoryview(text), np.frombuffer(bounds, np.int64, len(texts) + 1)


def _times(columns: list[pl.Series], plan: Plan) -> tuple[np.ndarray, int] | None:
    fields = plan.timing.fields
    return times_of(columns[fields[0].cell], plan.timing.unit) if len(fields) == 1 else None


def times_of(column: pl.Series, unit_name: str) -> tuple[np.ndarray, int] | None:
    """Nanoseconds, and whether they are local. None where mixed units or their range call for the rules of text."""
    kind, counts, unit = column.dtype, column.to_physical(), UNITS.index(unit_name)
    if not (isinstance(kind, pl.Datetime | pl.Date) or (kind.is_integer() and unit < len(SCALES))):
        return None
    low, high = (int(str(each or 0)) for each in (counts.min(), counts.max()))
    if isinstance(kind, pl.Datetime):
        scale, found = _NANOSECONDS[kind.time_unit], INSTANT if kind.time_zone else LOCAL
    elif kind == pl.Date:
        scale, found = _DAY, LOCAL
    elif low >= 0 and epoch_unit(low) == epoch_unit(high):
        scale, found = SCALES[unit or epoch_unit(low)], INSTANT
    else:
        return None
    if low * scale < EARLIEST * 10**9 or high * scale >= LATEST * 10**9:
        return None
    if counts.has_nulls():
        return (counts.cast(pl.Int64) * scale).fill_null(NO_TIME).to_numpy(), found
    return np.multiply(counts.cast(pl.Int64).to_numpy(), scale), found
