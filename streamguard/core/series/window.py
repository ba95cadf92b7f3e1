"""A series' last readings, in order of arrival and of size, for moving averages and running quantiles."""

import numpy as np

from streamguard.core.compiled import Record, step

ARRIVED, SORTED = 0, 1


def layout(capacity: int) -> np.dtype:
    fill = np.dtype([("size", "i8"), ("seen", "i8")])
    return np.dtype([("fill", fill), ("values", "f8", (2, max(capacity, 1)))])


@step
def held(fill: Record) -> int:
    return min(fill["seen"], fill["size"])


@step
def remember(fill: Record, values: np.ndarray, slot: int, value: float) -> None:
    """Add a reading in place of the oldest, in order of arrival and in order of size."""
    count, oldest = held(fill), fill["seen"] % fill["size"]
    at = _rank(values, slot, count, values[slot, ARRIVED, oldest]) if count == fill["size"] else count
    while at > 0 and values[slot, SORTED, at - 1] > value:
        values[slot, SORTED, at] = values[slot, SORTED, at - 1]
        at -= 1
    while at + 1 < count and values[slot, SORTED, at + 1] < value:
        values[slot, SORTED, at] = values[slot, SORTED, at + 1]
        at += 1
    values[slot, SORTED, at] = values[slot, ARRIVED, oldest] = value
    fill["seen"] += 1


@step
def quantile(fill: Record, values: np.ndarray, slot: int, share: float) -> float:
    last = held(fill) - 1
    below = int(share * last)
    low, high = values[slot, SORTED, below], values[slot, SORTED, min(below + 1, last)]
    return low + (share * last - below) * (high - low)


@step
def _rank(values: np.ndarray, slot: int, count: int, value: float) -> int:
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        if values[slot, SORTED, middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
