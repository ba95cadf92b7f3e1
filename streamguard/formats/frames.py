"""Readings from a table that is already in memory."""

from collections.abc import Container

import numpy as np
import polars as pl

from streamguard.formats.history.inputs import Frame
from streamguard.formats.history.keys import suspects
from streamguard.formats.history.timeline import histories
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.planning.columns import plan_of_table
from streamguard.formats.planning.heading import Heading
from streamguard.formats.planning.plan import Plan
from streamguard.records import READINGS, TIME, Batch, joined
from streamguard.settings import Settings


def read_frame(frame: pl.DataFrame, settings: Settings, known: Container[str] = ()) -> Batch:
    """`origin` is the index of each reading's row, and a reject's position is that index plus one.

    The `known` series began in earlier input, so an empty cell of theirs is a missing reading.
    """
    source, batches = Frame(frame, "the frame", "a frame"), []
    if isinstance(form := source.form, Heading) and form.samples:
        readings = _as_they_stand(frame, plan_of_table(form.names, form.samples, form, settings, None), settings)
        if readings is not None:
            return Batch(readings)
    for batch, cells, taken in histories([source], settings, None)[0].read(known=known):
        batch.readings = batch.readings.with_columns(origin=cells.records.lines(taken.records) - 1)
        batches.append(batch)
    return joined(batches) if batches else Batch(pl.DataFrame(schema={**READINGS, "origin": pl.Int64}))


def _as_they_stand(frame: pl.DataFrame, plan: Plan, settings: Settings) -> pl.DataFrame | None:
    """A short cut for typed columns that need no rule: no tags, no filters, no empty cells in a wide table."""
    needed = [*plan.timing.fields, *plan.naming, *(value.field for value in plan.values)]
    if plan.tags or settings.only_series or settings.ignore_series or any(each.name not in frame for each in needed):
        return None
    times, columns = _times(frame, plan), [frame[value.field.name] for value in plan.values]
    if times is None or not all(column.dtype.is_numeric() for column in columns):
        return None
    values = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns]).ravel()
    if not (finite := np.isfinite(values)).all():
        if not all(value.certainty == THE_VALUE for value in plan.values) and not finite[: len(columns)].all():
            return None
        values = np.where(finite, values, np.nan)
    rows = np.arange(len(frame)).repeat(len(columns))
    if not plan.heads:
        turns = np.tile(np.arange(len(columns), dtype=np.uint32), len(frame))
        series = pl.Series(list(plan.series_names([]))).gather(turns)
    elif len(plan.heads) == len(columns) == 1 and not plan.values[0].suffix:
        series = frame[plan.heads[0].name].cast(pl.String)
        if series.has_nulls() or (series == "").any():
            return None
    else:
        return None
    times = times.gather(rows) if len(columns) > 1 else times
    readings = pl.DataFrame(
        {"timestamp": times, "series": series, "value": pl.Series(values, nan_to_null=True), "origin": rows}
    )
    step = pl.col("timestamp").to_physical().diff()
    if suspects(plan) and readings.select((step <= 0).over("series").any()).item():
        return None  # another column may tell several series apart
    steps = readings.filter(pl.col("series") == series[0]).head(100).select(step).to_series()
    return None if (steps < 0).sum() > (steps > 0).sum() else readings  # it may have its newest row first


def _times(frame: pl.DataFrame, plan: Plan) -> pl.Series | None:
    fields, unit, zone = plan.timing
    if len(fields) != 1:
        return None if fields else pl.repeat(None, len(frame), dtype=TIME, eager=True)
    times = frame[fields[0].name]
    if isinstance(times.dtype, pl.Datetime) and (times.dtype.time_zone or zone == "UTC"):
        per_second, counts = {"ms": 10**3, "us": 10**6, "ns": 10**9}[times.dtype.time_unit], times.to_physical()
    elif times.dtype.is_integer() and unit in ("auto", "s"):
        per_second, counts = 1, times.cast(pl.Int64, strict=False)
    else:
        return None
    if not counts.is_between(0, 9 * 10**9 * per_second).all():
        return None
    return (counts * (10**9 // per_second)).cast(TIME)
