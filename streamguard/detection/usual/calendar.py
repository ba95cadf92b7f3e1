"""The week in half hours, from Monday. A holiday has been moved to its Sunday before it gets here."""

import numpy as np

from streamguard.core.compiled import step

HALF_HOUR = 1800.0
WEEK_SLOTS = 168
_IN_A_DAY = 48
DAY_SLOTS = 2 * _IN_A_DAY  # those of a working day, then those of a day of rest
_THURSDAY = 3 * _IN_A_DAY  # on which the epoch began


@step
def place(local: float) -> float:
    """Half hours since a Monday long ago."""
    return local / HALF_HOUR + _THURSDAY


@step
def week_slot(half_hour: int) -> int:
    return half_hour // 2 % WEEK_SLOTS


@step
def day_slot(half_hour: int) -> int:
    at = half_hour % (2 * WEEK_SLOTS)
    return at % _IN_A_DAY + _IN_A_DAY * (at >= 5 * _IN_A_DAY)


@step
def share(place: float, cadence: float) -> float:
    """How far a reading lies after the mean time of the readings in its half hour, in half hours."""
    slack = 1 - cadence / HALF_HOUR
    return place - np.floor(place) - slack / 2 if slack > 0 else 0.0


@step
def leeway(cadence: float) -> int:
    """The half hours by which a habit may be early or late: one, or two for an hourly series."""
    return 1 if cadence < 1.2 * HALF_HOUR else 2
