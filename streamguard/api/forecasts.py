"""Forecasts as users ask for them, and as a table."""

from datetime import datetime, timedelta
from numbers import Integral

import numpy as np
import polars as pl

from streamguard.api.points import nanoseconds
from streamguard.core.errors import SettingsError
from streamguard.core.records import TIME
from streamguard.core.settings import Settings
from streamguard.core.settings.declare import period
from streamguard.core.vocabulary import NO_TIME
from streamguard.forecasting import Course

Horizon = int | str | timedelta | np.timedelta64 | datetime | np.datetime64

_MOST_STEPS = 1_000_000
_EDGES = ("expected", "lower", "upper")


def ahead(course: Course, horizon: Horizon, level: float, settings: Settings) -> dict[str, np.ndarray]:
    """The arrays `time`, `position`, `expected`, `lower` and `upper`."""
    if not 0 < level < 1:
        raise SettingsError(f"The level of a band is a share between 0 and 1, such as 0.95, not {level!r}.")
    if isinstance(horizon, Integral) and not isinstance(horizon, bool | np.timedelta64):
        count, until = int(horizon), None
    elif not course.timed:
        raise SettingsError("A series without times is forecast by a count of readings, such as 48.")
    else:
        until = _until(horizon, course.time, settings)
        count = int((until - course.time) / 1e9 / course.step * 1.1) + 2  # some to spare, as months differ
    if not 1 <= count <= _MOST_STEPS or (course.timed and course.time / 1e9 + count * course.step > 9e9):
        raise SettingsError(f"A forecast reaches from 1 to {_MOST_STEPS:,} readings ahead, and not past the year 2250.")
    times = course.times(count) if course.timed else np.full(count, NO_TIME)
    if until is not None:  # at least the next reading
        times = times[: max(np.searchsorted(times, until, "right"), 1)]
    positions = course.position + 1 + np.arange(len(times))
    return {"time": times, "position": positions} | dict(zip(_EDGES, course.at(times, positions, level), strict=True))


def table_of(forecasts: dict[str, dict[str, np.ndarray]]) -> pl.DataFrame:
    def joined(column: str) -> np.ndarray:
        return np.concatenate([part[column] for part in forecasts.values()])

    lengths = [len(part["time"]) for part in forecasts.values()]
    names = pl.Series(list(forecasts))[np.arange(len(lengths), dtype=np.uint32).repeat(lengths)]
    times = pl.Series(joined("time").view("datetime64[ns]")).cast(TIME)  # NO_TIME is numpy's NaT
    return pl.DataFrame({"timestamp": times, "series": names} | {edge: joined(edge) for edge in _EDGES})


def _until(horizon: Horizon, last: int, settings: Settings) -> int:
    """The time at which a duration ends, or else the time given."""
    if isinstance(horizon, timedelta | np.timedelta64):
        until = last + round(horizon / np.timedelta64(1, "us")) * 1000
    elif isinstance(horizon, datetime | np.datetime64) or (isinstance(horizon, str) and "-" in horizon[1:]):
        until = nanoseconds(horizon, settings)
    else:
        try:
            until = last + round(period(horizon if str(horizon)[-1:].isalpha() else "") * 1e9)
        except ValueError:
            raise SettingsError(
                f"Cannot forecast {horizon!r} ahead: give a count of readings, a duration such as '6h', or a time."
            ) from None
    if until <= last:
        raise SettingsError(f"A forecast must end after the series' last reading, and {horizon!r} does not.")
    return until
