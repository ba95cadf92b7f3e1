"""The usual course of a series: a robust Holt-Winters level and profile, too slow to follow a fault."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection.usual import calendar
from streamguard.detection.usual.calendar import DAY_SLOTS, WEEK_SLOTS

_DAY_RATE = 0.15
_WEEK_RATE = 0.25
_CLIP = 3.0  # mean distances from the course
_LONG_AWAY = 0.15  # days, after which a departure teaches nothing until it has lasted a whole one

COURSE = np.dtype(
    [
        ("level", "f8"),
        ("distance", "f8"),  # the mean distance of a reading from the course
        ("count", "f8"),
        ("away", "f8"),  # the days for which readings have been far from it
        ("away_sum", "f8"),
        ("before", "f8"),  # the profile in the last half hour, this one and the next
        ("now", "f8"),
        ("after", "f8"),
        ("known", "?"),
        ("sum", "f8"),  # of this half hour's readings, less the level
        ("summed", "f8"),
    ],
    align=True,
)
BINS = np.dtype(
    [("days", "f4", DAY_SLOTS), ("weeks", "f4", WEEK_SLOTS), ("visits", "u1", DAY_SLOTS)],  # weeks add to days
    align=True,
)


@step
def at(course: Record, share: float) -> float:
    """The course at this share of the way from the middle of this half hour to that of the next or the last."""
    other = course["after"] if share > 0 else course["before"]
    return course["level"] + course["now"] + abs(share) * (other - course["now"])


@step
def learn(course: Record, value: float, stray: float, rate: float) -> None:
    """`rate` is the share of a day that a reading stands for."""
    if course["known"]:
        course["count"] += 1
        limit = _CLIP * course["distance"] if course["distance"] and course["count"] * rate > 1 else np.inf
        if abs(stray) <= limit:
            course["level"] += rate * stray
            course["away"] = course["away_sum"] = 0.0
        else:
            course["away"], course["away_sum"] = course["away"] + rate, course["away_sum"] + rate * stray
        if course["away"] >= 1:  # a level is no fault once it has lasted a day
            course["level"] += course["away_sum"] / course["away"]
            course["away"] = course["away_sum"] = 0.0
            course["distance"] *= 2
        if course["away"] > _LONG_AWAY:
            return
        course["distance"] += max(rate, 1 / course["count"]) * (min(abs(stray), limit) - course["distance"])
    course["sum"] += value - course["level"]
    course["summed"] += 1


@step
def turn(course: Record, bins: Record, last: int, now: int, fallback: float) -> None:
    """Go on to another half hour. `fallback` stands in for a time that has not been seen."""
    course["known"] = bins["visits"][calendar.day_slot(now)] > 0
    here = course["now"] = _read(bins, now, fallback - course["level"])
    course["before"], course["after"] = _read(bins, now - 1, here), _read(bins, now + 1, here)
    if course["summed"]:
        day, week = calendar.day_slot(last), calendar.week_slot(last)
        visits = bins["visits"][day] = min(bins["visits"][day] + 1, 255)
        miss = course["sum"] / course["summed"] - bins["days"][day] - bins["weeks"][week]
        limit = 2 * _CLIP * course["distance"] if visits > 2 and course["distance"] else np.inf
        miss = min(max(miss, -limit), limit)
        rate = max(_DAY_RATE, 1 / visits)
        bins["days"][day] += rate * miss
        bins["weeks"][week] += _WEEK_RATE * (1 - rate) * miss
    course["sum"] = course["summed"] = 0.0


@step
def look_up(course: Record, bins: Record, half_hour: int, fallback: float) -> float:
    return course["level"] + _read(bins, half_hour, fallback - course["level"])


@step
def _read(bins: Record, half_hour: int, fallback: float) -> float:
    slot = calendar.day_slot(half_hour)
    return bins["days"][slot] + bins["weeks"][calendar.week_slot(half_hour)] if bins["visits"][slot] else fallback
