"""Naive forecasts of evenly spaced values: each is a shape taken from earlier cycles, moved to meet the present."""

import numpy as np


class Naive:
    """`cycles` are lengths in steps, such as a day and a week. `values` has no holes, and is longer than each."""

    def __init__(self, values: np.ndarray, cycles: list[int]) -> None:
        count = len(values)
        self._while = cycles[0] if cycles else max(min(count // 8, 12), 1)  # what counts as "lately"
        past = np.r_[values, np.zeros(max([1, *cycles]))]
        # Flat shapes: the last value, the mean of late, and the mean of all.
        shapes = [(1, _earlier_mean(past, 1, span, values)) for span in (1, self._while, count)]
        fallback = shapes[0][1]
        for cycle in cycles:
            spans = (1, 3, 7) if count > 5 * cycle else (1, 3)
            shapes += [(cycle, _earlier_mean(past, cycle, span, fallback)) for span in spans]
            fallback = shapes[-1][1]
            shapes.append((cycle, _earlier_median(past, cycle, fallback)))
        self._cycles = np.array([cycle for cycle, _ in shapes])[:, None]
        self._shapes = np.array([shape for _, shape in shapes])
        self._misses = values - self._shapes[:, :count]
        self._totals = np.c_[np.zeros(len(shapes)), self._misses.cumsum(1)]

    def __call__(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """A row for each forecast, from each origin so many steps on."""
        rounds, within = np.divmod(steps - 1, self._cycles)
        shape = np.take_along_axis(self._shapes, origins + 1 + within, 1)
        last, lately, drift = self._misses[:, origins], self._offset(origins, 1), self._offset(origins, 7)
        rounds = np.minimum(rounds, self._misses.shape[1] // self._cycles) + 1  # no trend lasts longer than it was seen
        fading = np.exp(-3 * steps / self._while)
        offsets = [0, last * fading, last, lately + (last - lately) * fading]
        trends = [lately * rounds, drift * rounds + (last - drift) * fading]
        return np.concatenate([shape + move for move in offsets + trends])

    def _offset(self, origins: np.ndarray, whiles: int) -> np.ndarray:
        """By how much the values lay above each shape, on average, up to each origin."""
        firsts = np.maximum(origins + 1 - whiles * self._while, 0)
        return (self._totals[:, origins + 1] - self._totals[:, firsts]) / (origins + 1 - firsts)


def _earlier_mean(values: np.ndarray, cycle: int, span: int, fallback: np.ndarray) -> np.ndarray:
    """For each place, the mean at the same place in up to `span` earlier cycles. The first cycle has the fallback."""
    rounds = -(-len(values) // cycle) + 1
    totals = np.zeros(rounds * cycle)
    totals[cycle : cycle + len(values)] = values
    totals = totals.reshape(rounds, cycle).cumsum(0)
    totals[span:] -= totals[:-span].copy()
    means = (totals / np.minimum(np.maximum(np.arange(rounds), 1), span)[:, None]).ravel()[: len(values)]
    means[:cycle] = fallback[:cycle]
    return means


def _earlier_median(values: np.ndarray, cycle: int, fallback: np.ndarray) -> np.ndarray:
    """Of the three cycles before, so that one odd day or week is not expected again."""
    medians, count = fallback.copy(), max(len(values) - 3 * cycle, 0)
    a, b, c = (values[start : start + count] for start in (0, cycle, 2 * cycle))
    medians[3 * cycle :] = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return medians
