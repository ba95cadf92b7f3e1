"""Readings from a table that is already in memory."""

import re
from dataclasses import Field, fields

import numpy as np
import polars as pl

from streamguard.formats.decoding.courses import NO_COURSES, Courses
from streamguard.formats.decoding.table import Table
from streamguard.formats.history.inputs import Typed
from streamguard.formats.history.timeline import History, histories
from streamguard.formats.planning.plan import Plan
from streamguard.records import READINGS, TIME, Batch, joined
from streamguard.settings import Settings
from streamguard.settings.reading import Reading

_PLAIN = re.compile(r"[\w.-]{1,100}", re.ASCII)


def read_frame(frame: pl.DataFrame, settings: Settings, known: Courses = NO_COURSES) -> Batch:
    """`origin` is the index of each reading's row, and a reject's position is that index plus one."""
    if (readings := _one_plain_series(frame, settings)) is not None:
        return Batch(readings)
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


def _one_plain_series(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """A Series with its times in order leaves nothing to work out, which would take longer than judging it."""
    if (
        frame.columns != READINGS.names()
        or frame.is_empty()
        or any(_is_set(settings, each) for each in fields(Reading))
    ):
        return None
    times, names, values = frame.get_columns()
    is_typed = isinstance(times.dtype, pl.Datetime) and names.dtype == pl.String and values.dtype.is_numeric()
    if not (is_typed and (times.dtype.time_zone or settings.timezone == "UTC") and _PLAIN.fullmatch(names[0] or "")):  # type: ignore[attr-defined]
        return None
    if not (names.eq_missing(names[0]).all() and not times.has_nulls() and times.is_sorted()):
        return None
    if not 1970 < times[0].year <= times[-1].year < 2200:
        return None
    numbers = values.cast(pl.Float64).to_numpy()
    values = pl.Series("value", np.where(np.isfinite(numbers), numbers, np.nan), nan_to_null=True)
    return pl.DataFrame([times.cast(TIME), names, values, pl.Series("origin", np.arange(len(frame)))])


def _is_set(settings: Settings, field: Field) -> bool:
    return field.name != "timezone" and getattr(settings, field.name) != field.default


def _history(frame: pl.DataFrame, settings: Settings) -> History:
    exact = frame.cast({pl.Float32: pl.Float64})  # a caller gets back the very numbers that it gave
    return histories([Typed(Table.of(exact, "a frame"), "the frame")], settings, None)[0]
