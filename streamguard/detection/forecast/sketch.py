"""A histogram that forgets, for the quantiles, IQR and MAD of values of about unit size."""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, step

_LEVELS = 7
BINS = 1 << _LEVELS
EDGES = BINS + 1
MEMORY = 2000.0  # values; an older one counts 1/e as much
_KNEE = 3.0  # bins are narrowest at 0, and four times as wide here

SKETCH = np.dtype([("counts", "f4", BINS), ("fresh", "i8")], align=True)


@step
def add(sketch: Record, value: float) -> None:
    sketch["counts"][np.uintp(min(int(_place(value)), BINS - 1))] += np.float32(1)
    sketch["fresh"] += 1


@step
def sum_up(sketch: Record, below: np.ndarray) -> None:
    """Count what lies `below` each edge of a bin, and forget a little for each value added since the last time."""
    counts, total, below[0] = sketch["counts"], 0.0, 0.0
    for i in range(0, BINS, 2):  # in pairs, so that fewer additions wait for another
        below[i + 1] = total + counts[i]
        below[i + 2] = total = total + (np.float64(counts[i]) + counts[i + 1])
    lanes.store(counts, lanes.load(counts, BINS) * np.exp(-sketch["fresh"] / MEMORY))
    sketch["fresh"] = 0


@inlined
def quantile(below: np.ndarray, share: float) -> float:
    rank, low = share * below[BINS], 0
    for level in range(_LEVELS - 1, -1, -1):
        low += (below[np.uintp(low + (1 << level))] < rank) << level
    start, end = below[np.uintp(low)], below[np.uintp(low + 1)]
    squeezed = 2 * (low + (rank - start) / max(end - start, 1e-30)) / BINS - 1
    return _KNEE * squeezed / max(1 - abs(squeezed), 1e-3)


@inlined
def mad(below: np.ndarray) -> float:
    """The median distance from the median, which lies between the distances to the two quartiles."""
    centre = quantile(below, 0.5)
    one, other = centre - quantile(below, 0.25), quantile(below, 0.75) - centre
    low, high = min(one, other), max(one, other)
    for _ in range(6):
        middle = (low + high) / 2
        inside = _rank(below, centre + middle) - _rank(below, centre - middle)
        low, high = (middle, high) if inside < 0.5 * below[BINS] else (low, middle)
    return (low + high) / 2


@step
def _place(value: float) -> float:
    squeezed = value / (abs(value) + _KNEE)
    return BINS / 2 * (1 + squeezed) if abs(squeezed) <= 1 else BINS / 2  # NaN must never become an index


@inlined
def _rank(below: np.ndarray, value: float) -> float:
    place = _place(value)
    i = min(int(place), BINS - 1)
    start, end = below[np.uintp(i)], below[np.uintp(i + 1)]
    return start + (place - i) * (end - start)
