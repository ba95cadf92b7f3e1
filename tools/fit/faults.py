"""Plants faults in healthy series, and works out with hindsight from when each is plain to see."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from tools.fit.corpus import DUE, EITHER, Series
from tools.fit.habits import DAY, HOUR

KINDS = ("idle", "idle", "idle", "busy", "busy", "offset", "gain", "ramp", "ramp", "spike", "outage", "unrest")
_LEEWAY = 0.75 * HOUR  # by which a habit may be early or late
_DELAY = 1.5 * HOUR  # after a fault is plain, by which its alert is due


def planted(series: Series, random: np.random.Generator) -> Series:
    """A copy with a few faults, days or weeks apart. The last may be for good, and is then no news after a day."""
    cadence = float(np.median(np.diff(series.seconds)))
    day, values, truth = max(round(DAY / cadence), 12), series.values.copy(), series.truth.copy()
    norm, pause = _Norm(series, cadence), random.choice([4, 10, 14])
    at = int(
        day * random.uniform(0.5, np.clip(len(values) / day - 5, 0.5, random.choice([5, 2.5 * pause], p=(0.2, 0.8))))
    )
    while at < len(values) - 5 * day:
        kind = random.choice(KINDS)
        lasts = kind in ("offset", "gain") and at > len(values) - 14 * day and random.random() < 0.7
        lengths = {
            "spike": random.integers(1, 5),
            "outage": random.integers(3, 30),
            "ramp": day * random.choice([0.3, 0.7, 1.5, 4]),
        }
        length = int(lengths.get(kind, day * random.uniform(0.15, 0.7)))
        for start in at + random.integers(day, size=5):  # a machine that is off cannot fail to run
            stop, tried = len(values) if lasts else start + length, values.copy()
            tried[start:stop] = _spoiled(kind, series.values, slice(start, stop), random)
            plain = start + np.flatnonzero(norm.is_plain(tried, start, min(stop, start + 3 * day)))
            if len(plain):
                values = tried
                truth[start : plain[0] + day if lasts else stop + day // 3] = EITHER
                truth[start : min(plain[0] + max(int(_DELAY / cadence), 4), stop + 2) + 1] = DUE
                at = stop
                break
        at += int(day * pause * random.uniform(0.6, 1.4))
    return series._replace(values=values, truth=truth)


def _spoiled(kind: str, healthy: np.ndarray, where: slice, random: np.random.Generator) -> np.ndarray:
    part, (low, high), side = healthy[where], np.quantile(healthy, [0.001, 0.999]), random.choice([-1, 1])
    size = side * (high - low) * np.exp(random.uniform(np.log(0.1), np.log(2.5)))
    onset = np.minimum(np.arange(1, len(part) + 1) / random.choice([1, random.uniform(1, len(part) / 3 + 1)]), 1)
    if kind in ("idle", "busy"):  # it stays where it often is, with the noise that it has there
        level = np.quantile(healthy, random.uniform(0.02, 0.15) if kind == "idle" else random.uniform(0.9, 0.995))
        near = np.argsort(np.abs(healthy[:-2] - level))[: len(healthy) // 30]
        bends = healthy[near] - 2 * healthy[near + 1] + healthy[near + 2]
        noise = random.normal(0, 0.6 * np.median(np.abs(bends)), len(part))
        return part + onset * (level + noise - part)
    if kind == "gain":
        return part * random.uniform(1.3, 3) ** (side * onset)
    if kind == "ramp":
        return part + 2 * size * np.linspace(0, 1, len(part))
    if kind == "outage":
        return np.full(len(part), random.choice([0, low - abs(size)]))
    if kind == "unrest":
        return part + random.normal(0, abs(size) / 2, len(part))
    return part + size * (onset if kind == "offset" else 1)


class _Norm:
    """All that the healthy series does at each time of day, on working days and at weekends."""

    def __init__(self, series: Series, cadence: float) -> None:
        width = max(cadence, 900)
        slots, days = max(int(DAY // width), 1), series.seconds // DAY
        self._slot = (series.seconds % DAY * slots // DAY + slots * ((days + 3) % 7 >= 5)).astype(int)
        self._windows = sorted({max(round(seconds / cadence), 1) for seconds in (0, HOUR / 2, 2 * HOUR)})
        self._range, self._bounds, reach = np.ptp(series.values), [], 1 + 2 * round(_LEEWAY / width)
        for window in self._windows:
            mean, low, high = _trailing(series.values, window), np.full(2 * slots, np.inf), np.full(2 * slots, -np.inf)
            np.minimum.at(low, self._slot, mean)
            np.maximum.at(high, self._slot, mean)
            low = minimum_filter1d(low.reshape(2, -1), reach, mode="wrap").ravel()
            self._bounds.append((low, maximum_filter1d(high.reshape(2, -1), reach, mode="wrap").ravel()))

    def is_plain(self, values: np.ndarray, start: int, stop: int) -> np.ndarray:
        plain, slot = np.zeros(stop - start, bool), self._slot[start:stop]
        for window, (low, high) in zip(self._windows, self._bounds, strict=True):
            mean = _trailing(values[start - window : stop], window)[window:]
            margin = np.maximum(0.5 * (high - low), 0.06 * self._range)[slot]
            plain |= (mean > high[slot] + margin) | (mean < low[slot] - margin)
        return plain


def _trailing(values: np.ndarray, window: int) -> np.ndarray:
    return uniform_filter1d(values, window, origin=(window - 1) // 2, mode="nearest")
