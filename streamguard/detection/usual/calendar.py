"""The week in half hours, from Monday. A holiday has been moved to its Sunday before it gets here."""

import numpy as np

from streamguard.core.compiled import step

HALF_HOUR = 1800.0
WEEK_SLOTS = 168
_IN_A_DAY = 48
DAY_SLOTS = 2 * _IN_A_DAY  # those of a working day, then those of a day of rest
_THURSDAY = 3 * _IN_A_DAY  # on which the epoch began
_IN_A_WEEK = 7 * _IN_A_DAY
_LONG_AGO = _IN_A_WEEK << 20  # whole weeks before any time
_DAY_SLOT_OF = np.array([at % _IN_A_DAY + _IN_A_DAY * (at >= 5 * _IN_A_DAY) for at in range(_IN_A_WEEK)], "u1")


@step
def place(local: float) -> float:
    """Half hours since a Monday long ago."""
    return local / HALF_HOUR + _THURSDAY


@step
def week_slot(half_hour: int) -> np.uintp:
    return _in_week(half_hour) >> np.uintp(1)


@step
def day_slot(half_hour: int) -> np.uintp:
    return np.uintp(_DAY_SLOT_OF[_in_week(half_hour)])


@step
def _in_week(half_hour: int) -> np.uintp:
    """Without a sign, as that remainder is far cheaper."""
    return np.uintp(half_hour + _LONG_AGO) % np.uintp(_IN_A_WEEK)


@step
def share(place: float, cadence: float) -> float:
    """How far a reading lies after the mean time of the readings in its half hour, in half hours."""
    slack = 1 - cadence / HALF_HOUR
    return place - np.floor(place) - slack / 2 if slack > 0 else 0.0


@step
def leeway(cadence: float) -> int:
    """The half hours by which a habit may be early or late: one, or two for an hourly series."""
    return 1 if cadence < 1.2 * HALF_HOUR else 2
