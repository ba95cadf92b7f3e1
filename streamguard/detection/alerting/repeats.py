"""A shock that keeps coming at the same size, more than once a day, is a habit however sudden it is."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.detection.durations import DAY

_REMEMBERED = 8
_ALIKE = 1.15
_ECHO = 10  # readings for which the views still show a shock
_ENOUGH, _WITHIN = 4, 3 * DAY

SHOCKS = np.dtype(
    [
        ("sizes", "f8", _REMEMBERED),  # the latest first
        ("times", "f8", _REMEMBERED),
        ("until", "i8"),  # the position up to which readings belong to the latest
        ("is_habit", "?"),
    ],
    align=True,
)


@step
def is_habit(shocks: Record, sample: Record, position: int, is_shock: bool) -> bool:
    """Whether a reading belongs to one of many shocks that are alike."""
    if position < shocks["until"] or not is_shock:
        return position < shocks["until"] and shocks["is_habit"] and abs(sample["miss"]) < 2 * abs(shocks["sizes"][0])
    sizes, times, alike = shocks["sizes"], shocks["times"], 0
    for i in range(_REMEMBERED - 1, -1, -1):
        alike += 1 / _ALIKE < sizes[i] / sample["miss"] < _ALIKE and sample["steady"] - times[i] < _WITHIN
        sizes[i], times[i] = (sizes[i - 1], times[i - 1]) if i else (sample["miss"], sample["steady"])
    shocks["until"], shocks["is_habit"] = position + _ECHO, alike >= _ENOUGH
    return shocks["is_habit"]
