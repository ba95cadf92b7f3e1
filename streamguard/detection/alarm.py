"""Makes one alert of one incident. To sound again, an alarm needs calm readings, and for a while a larger cause."""

import numpy as np

from streamguard.compiled import Record, rare, step

_HOLD = 22.0  # calm readings that end an incident
# The bar is a logarithm of how far a cause exceeds its threshold.
_BAR_STEP = 0.43
_BAR_SHARE = 0.14
_BAR_MEMORY = 100.0  # readings

ALARM = np.dtype([("bar", "f8"), ("raised", "i8"), ("until", "i8")])


@rare
def sounds(alarm: Record, excess: float, position: int) -> bool:
    """Whether a cause is news. One with no excess only keeps an incident going."""
    bar, ongoing = alarm["bar"] * np.exp((alarm["raised"] - position) / _BAR_MEMORY), is_on(alarm, position)
    if ongoing or excess > bar:
        hold(alarm, position)
    if excess > 0:
        alarm["bar"], alarm["raised"] = max(bar, _BAR_STEP + _BAR_SHARE * min(excess, 2.0)), position
    return excess > bar and not ongoing


@step
def trips(alarm: Record, position: int) -> bool:
    """The same for a cause that has no size, such as a broken rule."""
    ongoing = is_on(alarm, position)
    hold(alarm, position)
    return not ongoing


@step
def is_on(alarm: Record, position: int) -> bool:
    return position < alarm["until"]


@step
def hold(alarm: Record, position: int) -> None:
    alarm["until"] = max(alarm["until"], position + int(_HOLD))
