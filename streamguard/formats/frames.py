"""Readings from a table that is already in memory."""

import polars as pl

from streamguard.core.records import READINGS, Batch, joined
from streamguard.core.settings import Settings
from streamguard.formats import tidy
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.decoding.table import Table
from streamguard.formats.history.inputs import Typed
from streamguard.formats.history.timeline import History, histories
from streamguard.formats.planning.plan import Plan


def read_frame(frame: pl.DataFrame, settings: Settings, known: KnownSeries = NO_KNOWN_SERIES) -> Batch:
    """`origin` is the index of each reading's row, and a reject's position is that index plus one."""
    if (readings := tidy.as_named(frame, settings)) is not None:
        return Batch(readings)
    if (readings := tidy.as_planned(frame, table := _table(frame), settings)) is not None:
        return Batch(readings)
    batches = []
    for batch, cells, taken in _history(table, settings).read(known=known):
        batch.readings = batch.readings.with_columns(origin=cells.records.lines(taken.records) - 1)
        batches.append(batch)
    return joined(batches) if batches else Batch(pl.DataFrame(schema={**READINGS, "origin": pl.Int64}))


def survey_frame(frame: pl.DataFrame, settings: Settings) -> tuple[Plan, Settings, bool] | None:
    """How a table is read: its plan, the settings with what it settles, and whether its newest row is first."""
    history = _history(_table(frame), settings)
    plans = (cells.records.plan(taken.records[0]) for _, cells, taken in history.read() if len(taken.records))
    return (plan, history.survey.settings, history.survey.descending) if (plan := next(plans, None)) else None


def _table(frame: pl.DataFrame) -> Table:
    return Table.of(frame.cast({pl.Float32: pl.Float64}), "a frame")  # a caller gets back the very numbers that it gave


def _history(table: Table, settings: Settings) -> History:
    return histories([Typed(table, "the frame")], settings, None)[0]
