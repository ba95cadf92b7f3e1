"""Makes one alert of many causes in a row. To sound again, an alarm needs calm readings."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import CRITICAL, NO_ALERT, WARNING

ALARM = np.dtype([("until", "i8")])


@step
def admit(alarms: Record, severity: int, position: int, calm: int) -> int:
    """The alert that a cause raises, given a `warning` and a `critical` alarm: none if it is no news."""
    warns = trips(alarms["warning"], position, calm)
    critical = severity == CRITICAL and trips(alarms["critical"], position, calm)
    return CRITICAL if critical else WARNING if warns else NO_ALERT


@step
def trips(alarm: Record, position: int, calm: int) -> bool:
    """Take in a cause, and say whether it is news."""
    news = not is_on(alarm, position)
    hold(alarm, position, calm)
    return news


@step
def is_on(alarm: Record, position: int) -> bool:
    return position < alarm["until"]


@step
def hold(alarm: Record, position: int, calm: int) -> None:
    alarm["until"] = max(alarm["until"], position + calm)
