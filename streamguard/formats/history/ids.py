"""Finds in a file whether an `id` names series or, as it never repeats, numbers rows."""

import numpy as np
import polars as pl

from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.kernels.faults import NO_FAULT
from streamguard.formats.planning.fields import Field
from streamguard.formats.planning.plan import Plan

_ROWS_TO_JUDGE = 500_000  # more than there can be series
_FEW = 4


class RowIds:
    def __init__(self) -> None:
        self._ids: dict[str, _Id] = {}

    @property
    def is_open(self) -> bool:
        return any(each.is_open for each in self._ids.values())

    def see(self, cells: Cells) -> None:
        records = cells.records
        for number in sorted({number for numbers in records.plan_table.ids.values() for number in numbers}):
            rows, plan = (
                np.flatnonzero((records.plans == number) & (cells.faults == NO_FAULT)),
                records.plan_table.plans[number],
            )
            for field in plan.ids if len(rows) else ():
                found = self._ids.setdefault(field.name, _Id(field, plan))
                if found.is_open:
                    others = [each.cell for each in plan.naming if each not in plan.ids]
                    names = records.hashes(rows, others).sum(axis=1) if others else np.zeros(len(rows), np.uint64)
                    found.add(
                        pl.DataFrame({"id": records.texts(rows, field.cell), "name": names, "time": cells.times[rows]})
                    )

    def not_tags(self) -> list[str]:
        return [name for name, each in self._ids.items() if each.runs()]


class _Id:
    def __init__(self, field: Field, plan: Plan) -> None:
        self.is_open = True
        self._is_likely, self._is_plain = plan.likely_runs(field), field.word == "id"
        self._parts: list[pl.DataFrame] = []
        self._rows = self._next_look = 0

    def add(self, rows: pl.DataFrame) -> None:
        self._parts.append(rows)
        self._rows += len(rows)
        if self._rows > self._next_look:
            self._next_look = min(2 * self._rows, _ROWS_TO_JUDGE)
            self.is_open = self._rows < _ROWS_TO_JUDGE and not self._repeats(self._messages())

    def runs(self) -> bool:
        rows = self._messages()
        if self._repeats(rows):
            return False
        is_timed = (rows["time"] != NO_TIME).any()
        clashes = len(rows) - rows.n_unique(["name", "time"]) if is_timed else 0
        if clashes > len(rows) / 10:  # another column may tell the series apart, unless this is one sweep of devices
            return self._is_plain and len(rows) > _FEW and rows["time"].n_unique() > 1
        steps = rows["id"].str.strip_chars('" ').cast(pl.Int64, strict=False).diff().drop_nulls()
        counts = len(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all())
        return self._is_likely or counts or rows["id"].n_unique() > _FEW * (1 if self._is_plain else 5)

    def _messages(self) -> pl.DataFrame:
        """A row that is there twice, as where exports overlap, counts once."""
        rows = pl.concat(self._parts)
        return rows.filter(pl.struct(pl.all()).is_first_distinct() | (pl.col("time") == NO_TIME))

    def _repeats(self, rows: pl.DataFrame) -> bool:
        """Beside the name of a device, it may also be a counter that began again."""
        return len(rows) > rows.n_unique(["id", "name"]) * (2 if self._is_likely else 1)
