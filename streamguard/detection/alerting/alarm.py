"""Makes one alert of many causes in a row. To sound again, an alarm needs calm readings."""

import numpy as np

from streamguard.core.compiled import Record, step

ALARM = np.dtype([("until", "i8")])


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
