"""What the downstream model may know when it predicts a reading: the calendar, and the variant's past."""

import numpy as np
import pandas as pd

from streamguard.monitoring.evaluation.history import History
from streamguard.monitoring.evaluation.season import DAY
from streamguard.monitoring.evaluation.variants import Variant

LAGS = 3
_RECENT = 12  # readings in the moving mean
_HARMONICS = 3
_READINGS_PER_COLUMN = 24  # so that the first fold, a sixth of the series, has four for each

Columns = dict[str, np.ndarray]


def lags(history: History, variant: Variant) -> Columns:
    """Row t holds only what was final before reading t arrived. NaN where nothing was yet."""
    known = pd.Series(variant.inputs).ffill()
    now = np.arange(len(known))
    newest = np.r_[-1, variant.settled[:-1]]

    def at(values: pd.Series, rows: np.ndarray) -> np.ndarray:
        return np.append(values.to_numpy(), np.nan)[np.maximum(np.minimum(rows, newest), -1)]

    columns = {f"lag {lag}": at(known, now - lag) for lag in range(1, LAGS + 1)}
    columns[f"mean of last {_RECENT}"] = at(known.rolling(_RECENT, min_periods=1).mean(), now - 1)
    if history.season > LAGS:
        cycle_ago = np.searchsorted(history.steps, history.steps - history.season, side="right") - 1
        columns[f"lag {history.season}"] = at(known, cycle_ago)
    return columns


def calendar(history: History) -> Columns:
    """The parts of the calendar that repeat within the series, as whole numbers from 0."""
    parts: Columns = {}
    if history.cadence:
        days = history.cadence * len(history.rows) / DAY
        if history.cadence < DAY and days >= 6:
            parts["hour"] = history.clock.hour.to_numpy()
        if history.cadence < 7 * DAY and days >= 6 * 7:
            parts["weekday"] = history.clock.day_of_week.to_numpy()
        if history.cadence < 32 * DAY and days >= 6 * 365:
            parts["month"] = history.clock.month.to_numpy() - 1
    if history.season:
        parts["place in cycle"] = history.steps % history.season
    return parts


def indicators(history: History) -> Columns:
    """The calendar as a linear model needs it: waves for the cycle, and a column for each hour, weekday and month."""
    parts = calendar(history)
    columns: Columns = {}
    room = len(history.rows) // _READINGS_PER_COLUMN
    place = parts.pop("place in cycle", None)
    for part, values in parts.items():
        levels = np.flatnonzero(np.bincount(values))[1:]
        if len(columns) + len(levels) <= room:
            columns |= {_level_name(part, level): values == level for level in levels}
    daily = abs(history.season * history.cadence - DAY) < history.cadence
    if place is not None and not (daily and any(name.startswith("hour") for name in columns)):
        for harmonic in range(1, min(_HARMONICS, (history.season - 1) // 2, (room - len(columns)) // 2) + 1):
            angle = 2 * np.pi * harmonic * place / history.season
            columns |= {f"cycle sine {harmonic}": np.sin(angle), f"cycle cosine {harmonic}": np.cos(angle)}
    return columns


def _level_name(part: str, level: int) -> str:
    return f"hour {level:02}" if part == "hour" else f"{part} {level + 1}"
