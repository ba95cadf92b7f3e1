"""A series' last readings, for the moving average and the running quantiles."""

import numpy as np

from streamguard.compiled import step
from streamguard.treatment.circle import nearest, wrapped

_ARRIVED, _SORTED = 0, 1


def layout(capacity: int) -> np.dtype:
    fill = np.dtype([("size", "i8"), ("seen", "i8")])
    return np.dtype([("fill", fill), ("values", "f8", (2, max(capacity, 1)))])


@step
def held(fill: np.void) -> int:
    return min(fill["seen"], fill["size"])


@step
def remember(fill: np.void, values: np.ndarray, slot: int, value: float) -> None:
    """Add a reading in place of the oldest, in order of arrival and in order of size."""
    count, oldest = held(fill), fill["seen"] % fill["size"]
    at = _rank(values, slot, count, values[slot, _ARRIVED, oldest]) if count == fill["size"] else count
    while at > 0 and values[slot, _SORTED, at - 1] > value:
        values[slot, _SORTED, at] = values[slot, _SORTED, at - 1]
        at -= 1
    while at + 1 < count and values[slot, _SORTED, at + 1] < value:
        values[slot, _SORTED, at] = values[slot, _SORTED, at + 1]
        at += 1
    values[slot, _SORTED, at] = values[slot, _ARRIVED, oldest] = value
    fill["seen"] += 1


@step
def mean(fill: np.void, values: np.ndarray, slot: int, turn: float) -> float:
    count, total = held(fill), 0.0
    for i in range(count):
        total += nearest(values[slot, _ARRIVED, i], values[slot, _ARRIVED, 0], turn) / count
    return wrapped(total, turn) if count else np.nan


@step
def quantile(fill: np.void, values: np.ndarray, slot: int, share: float) -> float:
    last = held(fill) - 1
    below = int(share * last)
    low, high = values[slot, _SORTED, below], values[slot, _SORTED, min(below + 1, last)]
    return low + (share * last - below) * (high - low)


@step
def _rank(values: np.ndarray, slot: int, count: int, value: float) -> int:
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        if values[slot, _SORTED, middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
