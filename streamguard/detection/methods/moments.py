"""The mean and variance of a series' last readings, at a constant cost for each."""

import numpy as np

from streamguard.core.compiled import step

# The sums are of distances from the anchor, a recent reading, so that a large offset costs no precision.
_SUMS = np.dtype([("seen", "i8"), ("anchor", "f8"), ("sum", "f8"), ("squares", "f8"), ("peak", "f8")])
_MOST_CANCELLED = 1e6  # how far the squares may shrink before their rounding errors could matter


def layout(capacity: int) -> np.dtype:
    return np.dtype([("sums", _SUMS), ("values", "f8", capacity)])


@step
def remember(sums: np.void, values: np.ndarray, size: int, value: float) -> None:
    """Add a reading in place of the oldest. The sums are made afresh once a lap, and when a large value leaves."""
    at = sums["seen"] % size
    old, new = values[at] - sums["anchor"] if sums["seen"] >= size else 0.0, value - sums["anchor"]
    values[at] = value
    sums["seen"] += 1
    sums["sum"] += new - old
    sums["squares"] += new * new - old * old
    sums["peak"] = max(sums["peak"], sums["squares"])
    count = min(sums["seen"], size)
    if at == 0 or not _scatter(sums, count) * _MOST_CANCELLED >= sums["peak"]:
        total = squares = 0.0
        for i in range(count):
            total += values[i] - value
            squares += (values[i] - value) ** 2
        sums["anchor"], sums["sum"], sums["squares"], sums["peak"] = value, total, squares, squares


@step
def mean(sums: np.void, count: int) -> float:
    return sums["anchor"] + sums["sum"] / count


@step
def deviation(sums: np.void, count: int) -> float:
    return np.sqrt(max(_scatter(sums, count), 0.0) / (count - 1))


@step
def root_mean_square(sums: np.void, count: int) -> float:
    return np.sqrt(max(_scatter(sums, count), 0.0) / count + mean(sums, count) ** 2)


@step
def _scatter(sums: np.void, count: int) -> float:
    return sums["squares"] - sums["sum"] * (sums["sum"] / count)
