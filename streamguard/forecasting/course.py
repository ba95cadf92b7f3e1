"""The course that one series is expected to take, from what is remembered of it."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.core.records import TIME
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import NO_TIME
from streamguard.forecasting.blend import Blend
from streamguard.forecasting.grids import gridded, own_cycle
from streamguard.forecasting.memory import EARLY, FEWEST, HOUR, HOURS, RECENT

_DAY = 24 * HOUR
_CALENDAR = {"1mo": 30.4, "3mo": 91.3, "1y": 365.25}  # steps that are not all equally long, in days


class _View(NamedTuple):
    """The series on one even grid."""

    blend: Blend
    step: float
    end: float  # the time of its last value


class Course:
    """Near at hand it goes by the last readings, and further off by the hours of the last weeks."""

    def __init__(self, memory: np.void, settings: Settings) -> None:
        self._memory, self._settings = memory, settings
        self.time, self.position = int(memory["time"]), int(memory["position"])  # of its last row
        self.timed = self.time != NO_TIME
        self._zone = settings.timezone if self.timed else "UTC"
        order = np.arange(max(memory["count"] - RECENT, 0), memory["count"]) % RECENT
        values, strides = memory["values"][order].astype(float), memory["strides"][order[1:]].astype(float)
        self.step = _usual(strides)
        self._lowest = min(values.min(), np.fmin.reduce(memory["means"], initial=np.inf)) + memory["base"]
        self._hours = self._by_hour(strides) if self.step < 1.5 * HOUR else None
        is_hourly = self._hours and self.step > 0.75 * HOUR
        self._readings = None if is_hourly else self._by_reading(values, strides)

    def times(self, count: int) -> np.ndarray:
        """Of the next readings, in nanoseconds. From a day up, steps follow the calendar."""
        last, steps, days = self.time, np.arange(1, count + 1), self.step / _DAY
        unit = next((unit for unit, length in _CALENDAR.items() if abs(days / length - 1) < 0.04), None)
        if not unit and days % 1:
            return last + steps * round(self.step * 1e9)
        size, unit = (int(unit[0]), unit[1:]) if unit else (int(days), "d")
        start = pl.Series([last], dtype=TIME).dt.convert_time_zone(self._zone)
        times = start.gather([0] * count).dt.offset_by(pl.Series([f"{step * size}{unit}" for step in steps]))
        at_end = unit != "d" and (start.dt.month_end() == start).item()
        return (times.dt.month_end() if at_end else times).to_physical().to_numpy()

    def at(self, times: np.ndarray, positions: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The expected value at each time, and the edges of the band that holds `level` of the readings."""
        seconds = times * 1e-9 if self.timed else positions * HOUR
        if not self._hours:
            expected, half = self._of_readings(seconds, level)
        elif not self._readings:
            expected, half = self._of_hours(self._hours, seconds, level)
        else:
            (near, near_half), (far, far_half) = (
                self._of_readings(seconds, level),
                self._of_hours(self._hours, seconds, level),
            )
            # The narrower band counts for more, but the readings only as far ahead as they were tried.
            reach = max(self._readings.blend.reach * self.step, HOUR)
            trust = np.clip(2 - 2 * (seconds - self._readings.end) / reach, 0, 1)
            share = trust / (1 + np.minimum((near_half + 1e-300) / (far_half + 1e-300), 1e6) ** 4)
            expected, half = far + share * (near - far), far_half + share * (near_half - far_half)
        return self._bounded(expected + self._memory["base"], half)

    def _of_readings(self, seconds: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        assert self._readings
        blend, step, end = self._readings
        ahead = np.maximum(np.rint((seconds - end) / step), 1)
        return blend.expected(ahead), blend.half_width(ahead, level)

    def _of_hours(self, view: _View, seconds: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """A reading strays from the mean of its hour, and that from its forecast."""
        memory = self._memory
        ahead = (seconds + self._offsets(seconds) - view.end) / HOUR
        of_day = (memory["hour"] + _hour(seconds) - _hour(memory["seconds"])) % 24
        scatter = memory["scatter"] if memory["hour"] >= 24 else np.full(24, memory["scatter"].max())
        within = NormalDist().inv_cdf(0.5 + level / 2) * scatter[of_day]
        return view.blend.expected(ahead), np.hypot(view.blend.half_width(ahead, level), within)

    def _by_reading(self, values: np.ndarray, strides: np.ndarray) -> _View:
        places = np.r_[0, np.minimum(np.rint(strides / self.step), RECENT).cumsum()].astype(np.int64)
        grid = gridded(places, values)[-3 * RECENT :]
        grid = grid[np.isfinite(grid).argmax() :]
        grid = grid if len(grid) >= FEWEST else values
        return _View(Blend(grid, self._cycles(grid, self.step)), self.step, float(self._memory["seconds"]))

    def _by_hour(self, strides: np.ndarray) -> _View | None:
        """On the wall clock. An hour that is still under way is left out."""
        memory, back = self._memory, np.arange(HOURS)[::-1]
        means = memory["means"][(memory["hour"] - back) % HOURS].astype(float)
        if _hour(memory["seconds"] + self.step) == _hour(memory["seconds"]):
            means[-1] = np.nan
        known = np.isfinite(means)
        if known.sum() < FEWEST:
            return None
        starts = (_hour(memory["seconds"]) - back[known]) * HOUR
        local = starts + self._offsets(starts)
        grid = gridded(np.rint((local - local[0]) / HOUR).astype(np.int64), means[known])
        times = memory["seconds"] - np.r_[0, strides[::-1].cumsum()]
        # Where in its hour a mean stands: in the middle, unless readings are few and keep to their minutes.
        centre = np.mean((times + EARLY) % HOUR) - EARLY if self.step >= 600 else (HOUR - self.step) / 2
        return _View(Blend(grid, self._cycles(grid, HOUR)), HOUR, local[-1] + centre)

    def _cycles(self, grid: np.ndarray, step: float) -> list[int]:
        """The season that was set; or else the day, the week and the series' own cycle, where enough was seen."""
        if (season := self._settings.season) is not None:
            lengths = [(season.points * self.step or season.seconds) / step]
            lengths += [7 * lengths[0]] if lengths[0] * step == _DAY else []
        else:
            lengths, own = [_DAY / step, 7 * _DAY / step, 365.25 * _DAY / step], own_cycle(grid)
            lengths += [own] if all(abs(own - length) > 0.03 * length for length in lengths) else []
        return sorted(round(length) for length in lengths if 1.5 <= length <= 0.7 * len(grid))

    def _offsets(self, seconds: np.ndarray) -> np.ndarray | float:
        if self._zone == "UTC":
            return 0.0
        times = pl.Series((seconds * 1e3).astype(np.int64), dtype=pl.Datetime("ms", "UTC")).dt.convert_time_zone(
            self._zone
        )
        return (times.dt.base_utc_offset() + times.dt.dst_offset()).dt.total_seconds().to_numpy()

    def _bounded(self, expected: np.ndarray, half: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Within the valid range. What has never been negative is not expected to become so."""
        settings = self._settings
        half = half + 1e-6 * (np.abs(expected - self._memory["base"]) + half)  # the memory's own precision
        if turn := settings.circular:
            half = np.minimum(half, 0.499 * turn)
            return expected % turn, (expected - half) % turn, (expected + half) % turn
        never_negative = settings.counter or self._lowest >= -1e-6 * abs(self._memory["base"])
        low = settings.valid_min if settings.valid_min is not None else 0 if never_negative else -np.inf
        high = np.inf if settings.valid_max is None else settings.valid_max
        expected = expected.clip(low, high)
        return expected, np.maximum(expected - half, low), np.minimum(expected + half, high)


def _usual(strides: np.ndarray) -> float:
    """The median step, without the noise of single precision. It is an hour for readings that all have one time."""
    strides = np.sort(strides[strides > 0])
    return float(f"{strides[len(strides) // 2]:.6g}") if len(strides) else HOUR


def _hour(seconds: np.ndarray) -> np.ndarray:
    return np.floor((seconds + EARLY) / HOUR).astype(np.int64)
