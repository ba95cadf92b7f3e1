"""The judged past of one series, in the form that every part of a report works on."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import polars as pl

from streamguard.core.events import Event
from streamguard.core.records import ROW
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import DUPLICATE, LATE, MAINTENANCE, NO_TIME, OUT_OF_RANGE
from streamguard.monitoring.evaluation.season import find_season
from streamguard.monitoring.pages.timeline import is_silence
from streamguard.pipeline.engine import Engine

SHORTEST = 60  # readings; with fewer, a fold of the cross-validation has about as many as the model has features
_LARGEST = 1e60  # the fourth powers in a kurtosis overflow not far above this


@dataclass
class History:
    name: str
    settings: Settings
    rows: np.ndarray  # `ROW` records, without the late and duplicate ones
    events: list[Event]  # the last record of each
    label: np.ndarray | None = None  # true within a known incident
    set_aside: int = 0  # late and duplicate readings

    @cached_property
    def values(self) -> np.ndarray:
        return computable(self.rows["value"])

    @cached_property
    def outlier(self) -> np.ndarray:
        return self.rows["score"] > 1

    @cached_property
    def measured(self) -> np.ndarray:
        """Readings that are present, and that the user's limits, error codes and logbook do not rule out."""
        return np.isfinite(self.values) & (self.rows["kind"] != OUT_OF_RANGE) & (self.rows["status"] != MAINTENANCE)

    @cached_property
    def invalid(self) -> int:
        """How many readings the user's limits and error codes rule out."""
        return int(np.count_nonzero(self.rows["kind"] == OUT_OF_RANGE))

    @cached_property
    def silent_since(self) -> int | None:
        """The time of the last reading, if the series has stopped."""
        heard = self.rows["time"][np.isfinite(self.rows["value"])]
        return int(heard[-1]) if len(heard) and any(map(is_silence, self.events)) else None

    @cached_property
    def cadence(self) -> float:
        """The usual seconds between readings; 0 for a series without usable times."""
        times = self.rows["time"]
        if len(times) < 2 or (times == NO_TIME).any():
            return 0.0
        return max(float(np.median(np.diff(times))) / 1e9, 0.0)

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """Local times. Only for a series that has a cadence."""
        return pd.to_datetime(self.rows["time"].copy(), unit="ns", utc=True).tz_convert(self.settings.timezone)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each reading's place on a regular grid, so that a hole does not put later cycles out of phase."""
        count = len(self.rows)
        if self.cadence:
            strides = np.maximum(np.rint(np.diff(self.rows["time"] / 1e9) / self.cadence), 1)
            if strides.sum() < 3 * count:
                return np.r_[0, strides.cumsum()].astype(np.int64)
        return np.arange(count)

    @cached_property
    def grid(self) -> np.ndarray:
        """The values at their `steps`, with NaN between."""
        grid = np.full(self.steps[-1] + 1, np.nan)
        grid[self.steps] = self.values
        return grid

    @cached_property
    def season(self) -> int:
        """Steps in a cycle; 0 where there is none, or fewer than three were seen."""
        given = self.settings.season
        if given is None:
            return find_season(self.grid, self.cadence)
        steps = given.points or (round(given.seconds / self.cadence) if self.cadence else 0)
        return steps if 2 <= steps <= len(self.rows) // 3 else 0

    def unfit(self) -> str | None:
        """Why the series cannot be evaluated, if it cannot."""
        values = self.values[self.measured]
        if self.invalid and not len(values):
            return "The sensor has failed: every reading is an error code, or out of range."
        if not np.isfinite(self.values).any():
            return "Every reading is missing, so there is nothing to evaluate."
        if len(values) < SHORTEST:
            return f"Too short to evaluate: that takes {SHORTEST} usable readings, and it has {len(values)}."
        if values.min() == values.max():
            return f"The series is constant at {values[0]:.10g}, so there is nothing to model or to treat."
        return None

    def span(self, event: Event) -> tuple[int, int]:
        """The first and last row of an event."""
        if event.start_time != NO_TIME:
            order, times = self._by_time
            first, last = order[np.searchsorted(times, [event.start_time, event.end_time]).clip(max=len(times) - 1)]
        else:
            first, last = np.searchsorted(self.rows["position"], [event.start_position, event.end_position])
            # A monitor counts positions from the series' first reading, which a recent history may no longer hold.
            if not len(_telling(self.rows[first : last + 1], event)) and len(telling := _telling(self.rows, event)):
                first, last = telling[-1], telling[-1] + event.points - 1
        end = len(self.rows) - 1
        return int(min(first, end)), int(min(max(first, last), end))

    @cached_property
    def _by_time(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.rows["time"], kind="stable")
        return order, self.rows["time"][order]


class Histories:
    """A monitor's output, by series. Each `History` is made when asked for, as all at once would double the memory."""

    def __init__(self, rows: pl.DataFrame, events: Iterable[Event], settings: Settings) -> None:
        self.settings = settings
        self._fields = _fields(rows)
        self._label = rows["label"].fill_null(False).to_numpy() if "label" in rows.columns else None
        places = rows.select("series").with_row_index().group_by("series", maintain_order=True).agg("index")
        self._places = {name: index.to_numpy() for name, index in zip(places["series"], places["index"], strict=True)}
        self._events: dict[str, dict[tuple[int, int], Event]] = defaultdict(dict)
        for event in events:
            self._events[event.series][event.track, event.key] = event
        self.names = list(self._places)
        self._end = latest_time(rows)

    def __getitem__(self, name: str) -> History:
        places = self._places[name]
        status = self._fields["status"][places]
        kept = np.flatnonzero((status != LATE) & (status != DUPLICATE))
        rows, chosen = np.zeros(len(kept), ROW), places[kept]
        rows["position"] = kept
        for field, values in self._fields.items():
            rows[field] = values[chosen]
        label = None if self._label is None else self._label[chosen]
        events = [event for event in self._events[name].values() if event.points]  # one of 0 points was withdrawn
        events = [_until(event, self._end) if is_silence(event) else event for event in events]
        history = History(name, self.settings.for_series(name), rows, events, label, len(places) - len(kept))
        if self.settings.entries:  # treatments heed the logbook's marks, which no column holds
            rows["mark"] = rejudged(history).rows["mark"]
        return history


def latest_time(rows: pl.DataFrame) -> int:
    """Where the input ends. It takes two readings of a series to say so, as one may have a wild time."""
    ends = rows.group_by("series").agg(pl.col("timestamp").to_physical().drop_nulls().tail(2).min(), pl.len())
    return cast(int | None, ends.filter(pl.col("len") > 1)["timestamp"].max()) or NO_TIME


def _until(silence: Event, end: int) -> Event:
    """A silence is recorded when it is noticed, and has gone on since."""
    if end <= silence.end_time or silence.points < 2:
        return silence
    step = (silence.end_time - silence.start_time) / (silence.points - 1)
    return silence._replace(end_time=end, points=round((end - silence.start_time) / max(step, 1)) + 1)


def _telling(rows: np.ndarray, event: Event) -> np.ndarray:
    return np.flatnonzero((rows["value"] == event.value) & (rows["expected"] == event.expected))


def rejudged(history: History, **changes: Any) -> History:
    """The series as a monitor with these other settings, starting afresh, would have judged it."""
    engine = Engine(replace(history.settings, rules=(), group=(), group_by=(), treat=None, **changes))
    rows = history.rows.copy()
    rows["slot"] = engine.series.slot(history.name)
    return replace(history, rows=engine.judge(rows)[0], events=[])


def _fields(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """The columns as the fields of the `ROW` records that they were made from."""
    columns = {name: rows[name] for name in ("value", "expected", "lower", "upper", "score")}
    columns["clean"] = rows.get_column("clean", default=rows["value"])
    columns["time"] = rows["timestamp"].to_physical().fill_null(NO_TIME)
    columns["status"] = rows["status"].to_physical()
    columns |= {name: (rows[name].to_physical() + 1).fill_null(0) for name in ("kind", "alert")}
    return {name: column.to_numpy() for name, column in columns.items()}


def computable(values: np.ndarray) -> np.ndarray:
    """A copy in which numbers too large for statistics are missing, and those too small are 0."""
    sizes = np.abs(values)
    return np.where(sizes < _LARGEST, np.where(sizes > 1 / _LARGEST, values, 0), np.nan)
