"""A fast path for data frames that need no parsing: their columns become readings as they are."""

import re
from dataclasses import fields

import numpy as np
import polars as pl

from streamguard.core.records import READINGS, TIME
from streamguard.core.settings import Settings
from streamguard.core.settings.reading import Reading
from streamguard.formats.decoding.table import Table
from streamguard.formats.decoding.typed import times_of
from streamguard.formats.kernels.readings import THE_VALUE
from streamguard.formats.kernels.times import LOCAL

_PLAIN = re.compile(r"(?! )[\w ./:-]{1,100}(?<! )", re.ASCII)  # a name that needs no tidying
_DEFAULTS = {each.name: each.default for each in fields(Reading) if each.name != "timezone"}


def as_named(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame | None:
    """Our own column names need no plan, which for a short series would take as long as judging it."""
    if frame.columns != READINGS.names() or frame.is_empty():
        return None
    times, names, values = frame.get_columns()
    if not isinstance(times.dtype, pl.Datetime) or names.dtype != pl.String:
        return None
    if any(getattr(settings, name) != default for name, default in _DEFAULTS.items()):
        return None
    return _long(_instants(times, "auto", settings.timezone), names, values)


def as_planned(frame: pl.DataFrame, table: Table, settings: Settings) -> pl.DataFrame | None:
    """Every column is the time, the name or readings."""
    if frame.is_empty() or table.heading.names != frame.columns or settings.only_series or settings.ignore_series:
        return None
    plan, columns = table.plan(settings, None), frame.get_columns()
    timing, values = plan.timing, [columns[value.field.cell] for value in plan.values]
    if plan.fault or plan.tags or len(timing.fields) > 1 or not values:
        return None
    if len(timing.fields) + len(plan.heads) + len(values) < frame.width:  # the rest may tell series apart
        return None
    if timing.fields:
        times = _instants(columns[timing.fields[0].cell], timing.unit, timing.zone)
    else:
        times = pl.repeat(None, len(frame), dtype=TIME, eager=True).alias("timestamp")
    if not plan.heads:
        return _wide(times, list(plan.series_names([])), values)
    if len(plan.heads) > 1 or len(values) > 1 or plan.values[0].suffix or plan.values[0].certainty != THE_VALUE:
        return None
    return _long(times, columns[plan.heads[0].cell].cast(pl.String), values[0])


def _instants(column: pl.Series, unit: str, zone: str | int) -> pl.Series | None:
    read = None if column.has_nulls() else times_of(column, unit)
    if read is None or (read[1] == LOCAL and zone != "UTC"):
        return None
    return pl.Series("timestamp", read[0]).cast(TIME)


def _long(times: pl.Series | None, names: pl.Series, values: pl.Series) -> pl.DataFrame | None:
    if times is None or names.has_nulls() or not values.dtype.is_numeric():
        return None
    is_first = names == names[0]
    if not (times.is_sorted() or _rises(times.filter(is_first))):  # it may have its newest row first
        return None
    if not all(map(_PLAIN.fullmatch, [names[0]] if is_first.all() else names.unique().to_list())):
        return None
    return _readings(times, names, values.cast(pl.Float64).to_numpy(), np.arange(len(names)))


def _wide(times: pl.Series | None, names: list[str], values: list[pl.Series]) -> pl.DataFrame | None:
    if times is None or not all(column.dtype.is_numeric() for column in values):
        return None
    if not (times.has_nulls() or _rises(times)) or not all(map(_PLAIN.fullmatch, names)):  # a column may be a key
        return None
    numbers = np.column_stack([column.cast(pl.Float64).to_numpy() for column in values])
    if not np.isfinite(numbers[0]).all():  # a series begins with its first number
        return None
    rows = np.arange(len(times)).repeat(len(names))
    turns = np.tile(np.arange(len(names), dtype=np.uint32), len(times))
    return _readings(times.gather(rows), pl.Series(names).gather(turns), numbers.ravel(), rows)


def _rises(times: pl.Series) -> bool:
    counts = times.to_physical().to_numpy()
    return len(counts) > 1 and bool((counts[1:] > counts[:-1]).all())


def _readings(times: pl.Series, names: pl.Series, numbers: np.ndarray, origins: np.ndarray) -> pl.DataFrame:
    finite = np.isfinite(numbers)
    values = pl.Series("value", numbers if finite.all() else np.where(finite, numbers, np.nan), nan_to_null=True)
    return pl.DataFrame([times, names.alias("series"), values, pl.Series("origin", origins)])
