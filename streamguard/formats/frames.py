"""Readings from a table that is already in memory."""

from collections.abc import Container

import polars as pl

from streamguard.formats.decoding.table import Table
from streamguard.formats.history.inputs import Typed
from streamguard.formats.history.timeline import History, histories
from streamguard.formats.planning.plan import Plan
from streamguard.records import READINGS, Batch, joined
from streamguard.settings import Settings


def read_frame(frame: pl.DataFrame, settings: Settings, known: Container[str] = ()) -> Batch:
    """`origin` is the index of each reading's row, and a reject's position is that index plus one.

    The `known` series began in earlier input, so an empty cell of theirs is a missing reading.
    """
    batches = []
    for batch, cells, taken in _history(frame, settings).read(known=known):
        batch.readings = batch.readings.with_columns(origin=cells.records.lines(taken.records) - 1)
        batches.append(batch)
    return joined(batches) if batches else Batch(pl.DataFrame(schema={**READINGS, "origin": pl.Int64}))


def survey_frame(frame: pl.DataFrame, settings: Settings) -> tuple[Plan, Settings, bool] | None:
    """How a table is read: its plan, the settings with what it settles, and whether its newest row is first."""
    history = _history(frame, settings)
    plans = (cells.records.plan(taken.records[0]) for _, cells, taken in history.read() if len(taken.records))
    return (plan, history.survey.settings, history.survey.descending) if (plan := next(plans, None)) else None


def _history(frame: pl.DataFrame, settings: Settings) -> History:
    exact = frame.cast({pl.Float32: pl.Float64})  # a caller gets back the very numbers that it gave
    return histories([Typed(Table.of(exact, "a frame"), "the frame")], settings, None)[0]
