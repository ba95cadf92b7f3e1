"""A histogram that forgets, for the quantiles, IQR and MAD of values of about unit size."""

import numpy as np

from streamguard.compiled import Record, step

BINS = 128
MEMORY = 2000.0  # values; an older one counts 1/e as much
_KNEE = 3.0  # bins are narrowest at 0, and four times as wide here

SKETCH = np.dtype([("counts", "f4", BINS), ("below", "f4", BINS + 1), ("fresh", "i8")], align=True)


@step
def add(sketch: Record, value: float) -> None:
    sketch["counts"][min(int(_place(value)), BINS - 1)] += 1
    sketch["fresh"] += 1


@step
def sum_up(sketch: Record) -> None:
    """Bring the quantiles up to date, and forget a little for each value added since the last time."""
    kept, total = np.exp(-sketch["fresh"] / MEMORY), 0.0
    for i in range(BINS):
        total += sketch["counts"][i]
        sketch["below"][i + 1] = total
        sketch["counts"][i] *= kept
    sketch["fresh"] = 0


@step
def quantile(sketch: Record, share: float) -> float:
    below = sketch["below"]
    rank, low, high = share * below[BINS], 0, BINS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if below[middle] < rank else (low, middle)
    squeezed = 2 * (low + (rank - below[low]) / max(below[high] - below[low], 1e-30)) / BINS - 1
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


@step
def _rank(sketch: Record, value: float) -> float:
    place = _place(value)
    i = min(int(place), BINS - 1)
    return sketch["below"][i] + (place - i) * (sketch["below"][i + 1] - sketch["below"][i])
