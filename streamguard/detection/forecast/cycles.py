"""Finds a cycle that the calendar does not explain, as the lag at which the series best matches itself."""

import numpy as np

from streamguard.core.compiled import Record, lanes, step

HISTORY = 848
MAX_PERIOD = 336
_LAGS = 64  # that are measured at once
_MOST_LAGS = (MAX_PERIOD + 2) // _LAGS * _LAGS + _LAGS
_MATCH = 0.6  # a cycle's mismatch is below this share of the mean mismatch at shorter lags
_FIRST_SEARCH = 32

CYCLES = np.dtype(
    [
        ("history", "f4", HISTORY + _LAGS),  # measuring runs past the end, for lags that are not used
        ("count", "i8"),
        ("tick", "f8"),
        ("next_search", "i8"),
        ("offset", "f8"),  # keeps a large level from eating the precision of the history
    ],
    align=True,
)


@step
def remember(cycles: Record, value: float, tick: float) -> None:
    """Add a reading, once for each cadence since the last."""
    if cycles["count"] == 0:
        cycles["offset"] = value
    ticks = tick - cycles["tick"]
    cycles["tick"] = tick
    while cycles["count"] < HISTORY:
        cycles["history"][np.uintp(cycles["count"])] = value - cycles["offset"]
        cycles["count"], ticks = cycles["count"] + 1, ticks - 1
        if not ticks >= 1:
            return


@step
def due(cycles: Record) -> bool:
    return cycles["count"] >= min(max(cycles["next_search"], _FIRST_SEARCH), HISTORY)


@step
def search(cycles: Record) -> float:
    """The period of the readings that are remembered, or 0."""
    count = cycles["count"]
    cycles["next_search"] = min(count + count // 2, HISTORY)
    if count == HISTORY:
        cycles["count"] = 0
    longest = min(count * 2 // 5, MAX_PERIOD)
    mismatch = lanes.room(_MOST_LAGS)
    _measure(cycles["history"], count, mismatch, longest + 2)
    return _best_lag(mismatch, longest)


@step
def _measure(history: np.ndarray, count: int, mismatch: np.ndarray, lags: int) -> None:
    for lag in range(0, lags, _LAGS):
        sums = abs(lanes.load(history, _LAGS, lag) - history[0])
        for i in range(1, count - lags):
            sums += abs(lanes.load(history, _LAGS, i + lag) - history[i])
        lanes.store(mismatch, sums, lag)


@step
def _best_lag(mismatch: np.ndarray, longest: int) -> float:
    """The first deep dip: a later one must be clearly deeper, as every multiple of a period dips too."""
    best, depth, total = 0, _MATCH, 0.0
    for lag in range(1, longest + 1):
        total += mismatch[lag]
        dips = mismatch[lag - 1] > mismatch[lag] <= mismatch[lag + 1]
        if dips and mismatch[lag] * lag < depth * total:
            multiple = best > 0 and abs(lag / best - np.rint(lag / best)) * best <= lag / best / 2 + 1
            best, depth = (
                (best, depth)
                if multiple and mismatch[lag] > 0.6 * mismatch[best]
                else (lag, mismatch[lag] * lag / total)
            )
    return _refine(mismatch, best, longest) if best else 0.0


@step
def _refine(mismatch: np.ndarray, lag: int, longest: int) -> float:
    """Follow the dip through its multiples, which pins down a period that is not a whole number of points."""
    period, multiple = float(lag), 1
    while multiple * period < longest - 1 and abs(period - lag) < 1:  # else it could shrink for ever
        at = int(np.rint(multiple * period))
        at += 1 if mismatch[at + 1] < mismatch[at] else -1 if mismatch[at - 1] < mismatch[at] else 0
        before, here, after = mismatch[at - 1], mismatch[at], mismatch[at + 1]
        if here <= min(before, after) and here < max(before, after):
            period = (at + (before - after) / (2 * (max(before, after) - here))) / multiple
        multiple += 1
    return np.rint(period) if abs(period - np.rint(period)) * max(multiple - 1, 1) < 0.4 else period
