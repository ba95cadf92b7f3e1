"""Finds the key columns, which tell series apart, from the data rather than from their names."""

import numpy as np
import polars as pl

from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.decoding.records import Records
from streamguard.formats.kernels.faults import NO_FAULT
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.planning.fields import DATE_PARTS, Field
from streamguard.formats.planning.plan import Plan

_CELLS_TO_JUDGE = 5_000_000
_MAX_SUSPECTS = 12
_SAMPLES = 20
_PERIODS = (*DATE_PARTS, "quarter", "week", "doy", "period")


class KeyColumns:
    """If time repeats or restarts within a series, finds the fewest columns that would make it rise in each.

    The true series are either interleaved, so that times repeat throughout, or in blocks, between which the key
    changes.
    """

    def __init__(self) -> None:
        self.is_open = True
        self._plan: Plan | None = None
        self._suspects: list[Field] = []
        self._times: list[np.ndarray] = []
        self._hashes: list[np.ndarray] = []  # of the naming cells, and then of the suspects
        self._varied = np.zeros(1, bool)
        self._cells = 0

    def see(self, cells: Cells) -> None:
        records, rows = cells.records, np.flatnonzero((cells.faults == NO_FAULT) & (cells.times != NO_TIME))
        if not self.is_open or not (cells.faults == NO_FAULT).any():
            return
        if self._plan is None and len(rows):
            self._plan = records.plan(rows[0])
            self._suspects = _suspects(self._plan, records, rows[records.plans[rows] == records.plans[rows[0]]])
        if not (self._suspects and self._plan and len(rows)):
            self.is_open = False
            return
        plans = {number: records.plan_table.plans[number] for number in np.unique(records.plans[rows]).tolist()}
        if any(_names(plan) != _names(self._plan) for plan in plans.values()):
            self._times = self._times if self._plan.syntax.is_table else []  # other messages may have other tags
            self.is_open = False
            return
        fields = [each.cell for each in self._plan.naming + self._suspects]
        self._times.append(cells.times[rows])
        self._hashes.append(records.hashes(rows, fields))
        self._varied = self._varied | (self._hashes[-1] != self._hashes[0][0]).any(axis=0)[-len(self._suspects) :]
        self._cells += len(rows) * (len(fields) + 1)
        self.is_open = not self._varied.all() and self._cells < _CELLS_TO_JUDGE // (
            1 if self._plan.syntax.is_table else 10
        )

    def tags(self, ignored: list[str]) -> list[str]:
        """The plan's own tags with the keys, or none if there is no key."""
        if not (self._plan and self._times):
            return []
        names = [str(each.cell) for each in self._plan.naming + self._suspects]
        rows = pl.DataFrame(np.concatenate(self._hashes), names, orient="row")
        rows = rows.with_columns(time=np.concatenate(self._times))
        naming = [each for each in self._plan.naming if each.name not in ignored]
        keys = _keys(rows, naming, self._suspects)
        return [each.name for each in [tag for _, tag in self._plan.tags if tag in naming] + keys] if keys else []


def _names(plan: Plan) -> list[str]:
    return [each.name for each in plan.fields]


def _suspects(plan: Plan, records: Records, rows: np.ndarray) -> list[Field]:
    """The columns that could be keys, the likeliest first. Of whole numbers alone, the last stays a reading."""
    if not plan.timing.fields or (not plan.syntax.is_table and any(each.declared for each in plan.fields)):
        return []

    def has_fractions(field: Field) -> bool:
        if plan.syntax.is_table or not field.is_number:
            return field.has_fractions
        return any("." in records.text(record, field.cell) for record in rows[:_SAMPLES].tolist())

    numbers = [value.field for value in plan.values if value.field.is_number or value.certainty == THE_VALUE]
    sure = [value.field for value in plan.values if value.certainty == THE_VALUE or has_fractions(value.field)]
    taken = {*plan.timing.fields, *plan.naming, *(sure or numbers[-1:])}
    found = [
        each
        for each in plan.fields
        if each.kind in ("words", "number") and each.name and each not in taken and each.word not in _PERIODS
    ]
    found = [each for each in found if not has_fractions(each)]
    return sorted(found, key=lambda each: (each.is_number, each.is_remark))[:_MAX_SUSPECTS]


def _keys(rows: pl.DataFrame, naming: list[Field], suspects: list[Field]) -> list[Field]:
    def within(fields: list[Field], what: pl.Expr) -> pl.Series:
        names = [str(each.cell) for each in naming + fields]
        return rows.select(what.over(names) if names else what).to_series()

    step = (pl.col("time") // 2).diff()
    steps = within([], step)
    is_break = step <= 0 if (steps > 0).sum() >= (steps < 0).sum() else step >= 0
    breaks = within([], is_break).fill_null(False)
    if not (count := breaks.sum()):
        return []
    most = 3 * rows["time"].unique_counts().to_numpy().max()  # or else a column of readings would pass for a key
    if count < len(rows) / 4:  # blocks, or mere strays
        changes = {each: within([], pl.col(str(each.cell)).diff() != 0) for each in suspects}
        suspects = [each for each in suspects if (changes[each] & ~breaks).sum() <= changes[each].sum() / 4]
        most = len(rows)
    keys = [each for each in suspects if rows[str(each.cell)].n_unique() <= most]
    if not keys or (left := within(keys, is_break).sum()) > count / 10:
        return []
    for each in keys[::-1]:
        others = [key for key in keys if key is not each]
        keys = others if within(others, is_break).sum() <= max(left, count / 50) else keys
    return keys if rows.n_unique([str(each.cell) for each in keys]) <= most else []
