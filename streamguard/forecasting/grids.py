"""Evenly spaced values: their holes, their spikes and their cycle."""

import numpy as np

_SPIKE = 5  # times the step between neighbours that nine in ten stay below


def gridded(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean at each place from 0, and NaN where there is none."""
    counts = np.bincount(places)
    return np.bincount(places, values) / np.where(counts, counts, np.nan)


def without_spikes(values: np.ndarray, cycles: list[int]) -> np.ndarray:
    """A spike gives way to the median of its neighbours, unless it has its like a cycle earlier or later."""
    count, whole = len(values), filled(values, [])
    steps = np.sort(np.abs(np.diff(values[np.isfinite(values)])))
    medians = np.sort(whole[np.arange(-2, count - 2).clip(0, count - 5)[:, None] + np.arange(5)])[:, 2]
    heights = values - medians
    spikes = np.flatnonzero(np.abs(heights) > _SPIKE * steps[9 * len(steps) // 10])
    for cycle in cycles if len(spikes) else ():
        others = spikes[:, None] + np.add.outer([-cycle, cycle], [-1, 0, 1]).ravel()
        alike = np.take(heights, others, mode="clip") / heights[spikes, None] > 0.3
        spikes = spikes[~(alike & (others >= 0) & (others < count) & (others != spikes[:, None])).any(1)]
    values = values.copy()
    values[spikes] = medians[spikes]
    return values


def filled(values: np.ndarray, cycles: list[int]) -> np.ndarray:
    """A hole gets the usual shape of the cycles, tilted to meet the values on either side."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) == len(values):
        return values
    places, shape = np.arange(len(values)), np.full(len(values), values[known].mean())
    for cycle in cycles:
        totals, seen = (np.bincount(known % cycle, weights, cycle) for weights in ((values - shape)[known], None))
        shape += (totals / np.maximum(seen, 1))[places % cycle]
    return shape + np.interp(places, known, (values - shape)[known])


def own_cycle(values: np.ndarray) -> int:
    """The lag at which the values are most like themselves, if they have come round three times; or else 0."""
    count, whole = len(values), filled(values, [])
    if count < 12:
        return 0
    places = np.arange(count) - (count - 1) / 2
    whole = whole.clip(*np.sort(whole)[[2, -3]])  # or one wild value would be all that there is to see
    rest = whole - whole.mean() - places * (places @ whole) / (places @ places)
    likeness = np.fft.irfft(np.abs(np.fft.rfft(rest, 2 * count)) ** 2)[: count // 3 + 2]
    rise = likeness - np.minimum.accumulate(likeness)
    peaks = 1 + np.flatnonzero((likeness[1:-1] > likeness[:-2]) & (likeness[1:-1] >= likeness[2:]))
    peaks = peaks[(rise[peaks] > 0.2 * likeness[0]) & (likeness[peaks] > 0.2 * likeness[0])]
    return int(peaks[likeness[peaks].argmax()]) if len(peaks) else 0
