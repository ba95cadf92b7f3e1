"""Finds the reading of one season ago, by time or by count."""

import numpy as np

from streamguard.core.compiled import step
from streamguard.core.errors import SettingsError
from streamguard.core.settings import Settings
from streamguard.core.settings.methods import LONGEST_WINDOW
from streamguard.core.vocabulary import MISSING, NO_TIME, OK

LAG = np.dtype([("points", "i8"), ("nanoseconds", "i8"), ("size", "i8")])  # all 0: there is none

_PLACE = np.dtype([("ticks", "i8"), ("moment", "i8"), ("step", "i8"), ("next", "i8"), ("count", "i8")])
_DAY = 86_400
_KEPT_OF_A_DAY, _KEPT_OF_LONGER = 1440, 2016  # each minute of a day; each five minutes of a week
_SPARE = 2  # the ring reaches just past both ends of the season
SHORTEST_RING = 1 + _SPARE


def lag_of(settings: Settings) -> tuple[int, int, int]:
    """A season in time falls back on `points`, the reading before, where readings have no time."""
    season, naive = settings.season, settings.method == "seasonal-naive"
    points, seconds = season or (0, _DAY if naive else 0)
    if settings.counter or not (points or seconds):
        return (1, 0, SHORTEST_RING) if naive or settings.counter or settings.circular else (0, 0, 0)
    if points > 5 * LONGEST_WINDOW:
        raise SettingsError(f"A rule's season is at most {5 * LONGEST_WINDOW:,} points; give it as a duration.")
    if points:
        return points, 0, points + _SPARE
    return 1, min(round(seconds * 1e9), 2**62), (_KEPT_OF_A_DAY if seconds <= _DAY else _KEPT_OF_LONGER) + _SPARE


def layout(capacity: int) -> np.dtype:
    return np.dtype([("place", _PLACE), ("moments", "i8", capacity), ("values", "f8", capacity)])


@step
def exchange(history: np.void, lag: np.void, row: np.void, value: float) -> float:
    """Note a row's value, unless it is NaN, and return the value of one season before the row, or NaN."""
    place, size = history["place"], lag["size"]
    if row["status"] != OK and row["status"] != MISSING:
        return np.nan
    place["ticks"] += 1
    timed = lag["nanoseconds"] > 0 and row["time"] != NO_TIME
    now, period = (row["time"], lag["nanoseconds"]) if timed else (place["ticks"], lag["points"])
    spacing = max(-(-period // (size - _SPARE)), 1)
    while place["count"] and history["moments"][(place["next"] - 1) % size] > now:  # the clock went back
        place["next"], place["count"] = place["next"] - 1, place["count"] - 1
    elapsed = now - place["moment"]
    pace = min(elapsed, place["step"])  # which a single hole does not change
    reach = max(spacing, min(elapsed, period // 8) // 2, pace // 2 + 1)
    # Readings that are further apart than the season, such as monthly ones, fall back on the one before.
    before = _nearest(history, size, place["moment"] if pace > period else now - period, reach)
    place["moment"], place["step"] = now, elapsed
    is_next = not place["count"] or history["moments"][(place["next"] - 1) % size] // spacing != now // spacing
    if is_next and not np.isnan(value):
        history["moments"][place["next"] % size], history["values"][place["next"] % size] = now, value
        place["next"], place["count"] = place["next"] + 1, min(place["count"] + 1, size)
    return before


@step
def _nearest(history: np.void, size: int, moment: int, reach: int) -> float:
    """The value noted nearest to a moment, if that is less than `reach` away."""
    moments, end = history["moments"], history["place"]["next"]
    first = end - history["place"]["count"]
    low, high = first, end
    while low < high:  # the first that is not before the moment; in a steady series it is among the oldest
        middle = low + min((high - low) // 2, low - first + _SPARE)
        low, high = (middle + 1, high) if moments[middle % size] < moment else (low, middle)
    found = np.nan
    for i in range(max(low - 1, first), min(low + 1, end)):
        if 0 <= abs(moments[i % size] - moment) < reach:
            found, reach = history["values"][i % size], abs(moments[i % size] - moment)
    return found
