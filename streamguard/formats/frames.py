"""Readings from a table that is already in memory."""

from collections.abc import Container

import polars as pl

from streamguard.formats.decoding.table import Table
from streamguard.formats.history.inputs import Typed
from streamguard.formats.history.timeline import histories
from streamguard.records import READINGS, Batch, joined
from streamguard.settings import Settings


def read_frame(frame: pl.DataFrame, settings: Settings, known: Container[str] = ()) -> Batch:
    """`origin` is the index of each reading's row, and a reject's position is that index plus one.

    The `known` series began in earlier input, so an empty cell of theirs is a missing reading.
    """
    exact = frame.cast({pl.Float32: pl.Float64})  # a caller gets back the very numbers that it gave
    source, batches = Typed(Table.of(exact, "a frame"), "the frame"), []
    for batch, cells, taken in histories([source], settings, None)[0].read(known=known):
        batch.readings = batch.readings.with_columns(origin=cells.records.lines(taken.records) - 1)
        batches.append(batch)
    return joined(batches) if batches else Batch(pl.DataFrame(schema={**READINGS, "origin": pl.Int64}))
