"""`--emit table`: the input's own table, with a flag column and any treated one beside each series."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamguard.core.errors import SettingsError
from streamguard.core.records import ROWS
from streamguard.core.vocabulary import KINDS
from streamguard.formats import qartod
from streamguard.formats.decoding.decoder import Decoded
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.typed import Columns
from streamguard.formats.encode import Dialect
from streamguard.formats.history.timeline import History
from streamguard.formats.kernels.faults import NO_FAULT, SKIPPED
from streamguard.formats.planning.columns import distinct
from streamguard.formats.planning.fields import kind_of
from streamguard.formats.planning.heading import Heading

_BARE = r"^[0-9.:+\-TZ]+$"  # a number or a time, which has nothing to unquote


@dataclass
class _Block:
    """Rows of the input that wait for the verdicts on their readings."""

    cells: dict[str, pl.Series]
    height: int
    origin: int  # of the first reading
    rows: np.ndarray  # for each reading
    columns: np.ndarray
    verdicts: dict[str, np.ndarray]  # for each added column, as numbers; NaN while there is none
    waiting: int


class AnnotatedTable:
    """One thread may `add` while another calls `fill`."""

    def __init__(self, treats: bool, flags: str = "outlier") -> None:
        self._is_qartod = flags == "qartod"
        self._added = ["flag", *["kind"] * self._is_qartod, *["clean"] * treats]
        self._columns: dict[str, int] = {}
        self._judged: set[str] = set()
        self._blocks: deque[_Block] = deque()
        self._readings = 0
        self._dialect = Dialect()
        self._types: dict[str, pl.DataType] = {}

    def dialect(self) -> Dialect:
        """That of the input, so that the program which saved it can open the result. Known after `lay_out`."""
        return self._dialect

    def lay_out(self, files: list[History]) -> None:
        """Find every column beforehand, as a field may first appear in the last row."""
        if all(history.source.types == files[0].source.types for history in files):
            self._types = dict(files[0].source.types)
        for history in files:
            if history.source.size is None:
                raise SettingsError(
                    f"--emit table reads its input twice, so it needs a file, not {history.source.name}."
                )
            for decoded in history.read():
                for number in _plans_used(decoded):
                    plan, form = decoded.cells.records.plan_table.plans[number], history.source.form
                    if isinstance(form, Heading) and form.separator in ",;|" and not self._columns:
                        self._dialect = Dialect(form.separator, plan.decimal.endswith("comma"))
                    for each in plan.fields:
                        self._columns.setdefault(each.column_name, len(self._columns))
                names = list(self._columns)
                self._judged |= {names[column] for column in np.unique(self._columns_of(decoded)).tolist()}

    def add(self, decoded: Decoded) -> pl.DataFrame:
        """Keep these rows. Returns the readings, each with the `origin` by which its verdict finds its way back."""
        records, extracted = decoded.cells.records, decoded.extracted
        kept = np.flatnonzero(_are_rows(decoded))
        cells: dict[str, pl.Series] = {}
        for number in _plans_used(decoded):
            plan, rows = records.plan_table.plans[number], np.flatnonzero(records.plans[kept] == number)
            for each in plan.fields:
                if isinstance(records, Columns) and self._types:
                    cells[each.column_name] = records.cells(kept, each.cell)
                else:
                    blank = pl.repeat(None, len(kept), dtype=pl.String, eager=True)
                    cells.setdefault(each.column_name, blank).scatter(rows, _texts(records, kept[rows], each.cell))
        count, origin = len(extracted.records), self._readings
        rows, verdicts = (
            np.searchsorted(kept, extracted.records),
            {name: np.full(count, np.nan) for name in self._added},
        )
        self._blocks.append(_Block(cells, len(kept), origin, rows, self._columns_of(decoded), verdicts, count))
        self._readings += count
        return decoded.batch.readings.with_columns(origin=np.arange(origin, origin + count))

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Take verdicts, and return the rows of the table that are now complete."""
        origins = rows["origin"].to_numpy() if len(rows) else np.empty(0, np.int64)
        verdicts = {name: self._verdicts(rows, name) for name in self._added} if len(rows) else {}
        for block in self._blocks.copy():
            own = np.flatnonzero((origins >= block.origin) & (origins < block.origin + len(block.rows)))
            if len(own):
                for name, numbers in verdicts.items():
                    block.verdicts[name][origins[own] - block.origin] = numbers[own]
                block.waiting -= len(own)
        ready = []
        while self._blocks and not self._blocks[0].waiting:
            ready.append(self._blocks.popleft())
        return self._table(ready)

    def finish(self) -> pl.DataFrame:
        """The remaining rows, as they stand."""
        return self._table([self._blocks.popleft() for _ in range(len(self._blocks))])

    def _verdicts(self, rows: pl.DataFrame, name: str) -> np.ndarray:
        if name == "flag":
            return (qartod.flags(rows) if self._is_qartod else rows["outlier"]).to_numpy()
        return rows[name].to_physical().to_numpy()

    def _columns_of(self, decoded: Decoded) -> np.ndarray:
        return decoded.for_each_reading(lambda value: self._columns.get(value.field.column_name, -1))

    def _table(self, blocks: list[_Block]) -> pl.DataFrame:
        none = np.empty(0, np.int64)
        return pl.concat(
            map(self._rows_of, blocks or [_Block({}, 0, 0, none, none, dict.fromkeys(self._added, none), 0)])
        )

    def _rows_of(self, block: _Block) -> pl.DataFrame:
        columns: list[pl.Series] = []
        for name, number in self._columns.items():
            blank = pl.repeat(None, block.height, dtype=self._types.get(name, pl.String), eager=True)
            columns.append(cells := block.cells.get(name, blank).alias(name))
            own = np.flatnonzero(block.columns == number)
            for suffix in self._added if name in self._judged else ():
                spread = np.full(block.height, np.nan)
                spread[block.rows[own]] = block.verdicts[suffix][own]
                columns.append(
                    self._shown(pl.Series(spread, nan_to_null=True), suffix, cells).alias(f"{name}_{suffix}")
                )
        return pl.DataFrame(dict(zip(distinct([column.name for column in columns]), columns, strict=True)))

    def _shown(self, numbers: pl.Series, suffix: str, cells: pl.Series) -> pl.Series:
        if suffix == "kind":
            return pl.Series(KINDS[1:], dtype=ROWS["kind"]).gather(numbers.cast(pl.UInt32))
        if suffix == "flag":
            return _for_every_cell(numbers, cells) if self._is_qartod else numbers.cast(pl.Boolean)
        return numbers


def _for_every_cell(flags: pl.Series, cells: pl.Series) -> pl.Series:
    """A cell that gave no reading is missing, unless it holds a number that was rejected or left out."""
    flags, rest = flags.cast(pl.UInt8), flags.is_null().arg_true()
    texts = cells.gather(rest).cast(pl.String).fill_null("")
    numbers = [text for text in texts.unique() if kind_of(text) in ("number", "epoch")]
    return flags.scatter(rest, np.where(texts.is_in(numbers), qartod.NOT_JUDGED, qartod.MISSING))


def _texts(records: Records, rows: np.ndarray, cell: int) -> pl.Series:
    texts, unquote = records.texts(rows, cell), records.plan(rows[0]).syntax.unquote
    written = texts.filter(~texts.str.contains(_BARE)).unique()
    return texts.replace(written, pl.Series([unquote(text).strip() or None for text in written], dtype=pl.String))


def _are_rows(decoded: Decoded) -> np.ndarray:
    """Records that have their cells, be they readable or not."""
    return (decoded.cells.records.faults == NO_FAULT) & (decoded.cells.faults != SKIPPED)


def _plans_used(decoded: Decoded) -> list[int]:
    return np.unique(decoded.cells.records.plans[_are_rows(decoded)]).tolist()
