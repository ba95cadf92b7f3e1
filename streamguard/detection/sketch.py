"""A histogram that forgets, for the quantiles, IQR and MAD of values of about unit size."""

import numpy as np

from streamguard.compiled import Record, inlined, lanes, step

_LEVELS = 7
BINS = 1 << _LEVELS
MEMORY = 2000.0  # values; an older one counts 1/e as much
_KNEE = 3.0  # bins are narrowest at 0, and four times as wide here

SKETCH = np.dtype([("counts", "f4", BINS), ("below", "f4", BINS + 1), ("fresh", "i8")], align=True)


@step
def add(sketch: Record, value: float) -> None:
    sketch["counts"][np.uintp(min(int(_place(value)), BINS - 1))] += np.float32(1)
    sketch["fresh"] += 1


@step
def sum_up(sketch: Record) -> None:
    """Bring the quantiles up to date, and forget a little for each value added since the last time."""
    counts, total = sketch["counts"], 0.0
    for i in range(0, BINS, 4):  # in fours, so that few additions wait for another
        two = np.float64(counts[i]) + counts[i + 1]
        for place, part in enumerate((np.float64(counts[i]), two, two + counts[i + 2])):
            sketch["below"][i + place + 1] = total + part
        total += two + counts[i + 2] + counts[i + 3]
        sketch["below"][i + 4] = total
    lanes.store(counts, lanes.load(counts, BINS) * np.exp(-sketch["fresh"] / MEMORY))
    sketch["fresh"] = 0


@inlined
def quantile(sketch: Record, share: float) -> float:
    below = sketch["below"]
    rank, low = share * below[BINS], 0
    for level in range(_LEVELS - 1, -1, -1):
        low += (below[np.uintp(low + (1 << level))] < rank) << level
    start, end = below[np.uintp(low)], below[np.uintp(low + 1)]
    squeezed = 2 * (low + (rank - start) / max(end - start, 1e-30)) / BINS - 1
    return _KNEE * squeezed / max(1 - abs(squeezed), 1e-3)


@step
def mad(sketch: Record) -> float:
    """The median distance from the median, which lies between the distances to the two quartiles."""
    centre = quantile(sketch, 0.5)
    one, other = centre - quantile(sketch, 0.25), quantile(sketch, 0.75) - centre
    low, high = min(one, other), max(one, other)
    for _ in range(6):
        middle = (low + high) / 2
        inside = _rank(sketch, centre + middle) - _rank(sketch, centre - middle)
        low, high = (middle, high) if inside < 0.5 * sketch["below"][BINS] else (low, middle)
    return (low + high) / 2


@step
def _place(value: float) -> float:
    squeezed = value / (abs(value) + _KNEE)
    return BINS / 2 * (1 + squeezed) if abs(squeezed) <= 1 else BINS / 2  # NaN must never become an index


@inlined
def _rank(sketch: Record, value: float) -> float:
    place = _place(value)
    i = min(int(place), BINS - 1)
    start, end = sketch["below"][np.uintp(i)], sketch["below"][np.uintp(i + 1)]
    return start + (place - i) * (end - start)
