"""Forecasts evenly spaced values by a blend of naive forecasts, each weighted by how it would have done of late.

The same trials give the band: it is as wide as the blend's own errors, that far ahead and at that point of a cycle.
"""

from statistics import NormalDist

import numpy as np

from streamguard.forecasting.grids import filled, without_spikes
from streamguard.forecasting.naive import Naive

_HORIZONS, _TRIALS = 6, 80  # how many distances ahead are tried, and how often each
_MEMORY = 0.25  # the mean age of a trial, as a share of the values
_SHARPNESS = 8  # a forecast's weight is the inverse of this power of its mean error
_PHASES, _PRIOR = 12, 16  # parts of a cycle with a width of their own, and the trials at which one is half believed
_MARGIN = 1.1  # the blend was fitted to the very trials that measure it
_FEW = 4  # a band that rests on few independent trials is wider
_TINY = 1e-300


class Blend:
    def __init__(self, values: np.ndarray, cycles: list[int]) -> None:
        """`values` has NaN in its holes, but not at either end."""
        count = self._count = len(values)
        usual = filled(without_spikes(values, cycles), cycles)
        self._cycle, self._range, self._naive = cycles[0] if cycles else 1, np.ptp(usual), Naive(usual, cycles)
        self.reach = max(count // 4, 1)  # the furthest that was tried
        self._horizons = np.unique(np.rint(self.reach ** np.linspace(0, 1, _HORIZONS)).astype(np.int64))
        known = count // 3 + np.flatnonzero(np.isfinite(values[count // 3 :]))
        targets, steps = _spread(known, len(self._horizons) * _TRIALS, _MEMORY * count), self._horizons.repeat(_TRIALS)
        misses = (usual[targets] - self._naive(targets - steps, steps)).reshape(-1, len(self._horizons), _TRIALS)
        # A trial that all forecasts failed, as in a storm, counts for no more than an ordinary one.
        sizes, floor = np.abs(misses), 1e-9 * self._range + _TINY
        hardness = sizes.mean(0) + floor
        ordinary = np.sort(hardness)[:, _TRIALS // 2, None]
        self._errors = (sizes * np.minimum(ordinary / hardness, 1)).mean(2) + floor

        misses = np.einsum("fh,fht->ht", _weights(self._errors), misses)
        scales = np.abs(misses).mean(1) + floor
        self._scales, self._known = np.maximum.accumulate(scales), len(known)
        ratios, phases = np.abs(misses / scales[:, None]).ravel(), self._phase(targets)
        self._by_phase = (np.bincount(phases, ratios, _PHASES) + _PRIOR) / (np.bincount(phases, None, _PHASES) + _PRIOR)
        # Spikes are not forecast, but they are among the readings that the band is to hold.
        misses = np.abs(misses.ravel() + (values - usual)[targets])
        with np.errstate(over="ignore"):
            self._ratios = np.sort(misses / scales.repeat(_TRIALS) / self._by_phase[phases]).clip(max=1e300)

    def expected(self, ahead: np.ndarray) -> np.ndarray:
        """So many steps after the last value, which need not be a whole number."""
        whole = np.floor(ahead).astype(np.int64)
        steps, places = np.unique(np.maximum(np.r_[whole, whole + 1], 1), return_inverse=True)
        share, below = np.modf(np.interp(np.log(steps), np.log(self._horizons), np.arange(len(self._horizons))))
        below = below.astype(np.int64)
        weights = _weights(self._errors[:, below] * (1 - share) + self._errors[:, below + (share > 0)] * share)
        blended = (weights * self._naive(np.full(len(steps), self._count - 1), steps)).sum(0)
        before, after = blended[places].reshape(2, -1)
        return before + (after - before) * (ahead - whole)

    def half_width(self, ahead: np.ndarray, level: float) -> np.ndarray:
        """Beyond its reach, the band goes on growing as it did, up to the whole range of the values."""
        ahead = np.maximum(ahead, 1)
        scales = np.exp(np.interp(np.log(ahead), np.log(self._horizons), np.log(self._scales)))
        phases = self._by_phase[self._phase(self._count - 1 + np.rint(ahead).astype(np.int64))]
        doubt = _MARGIN * np.sqrt(1 + _FEW * (2 + np.minimum(ahead, self.reach)) / self._known)
        tried = scales * phases * doubt * self._multiple(level)
        return np.minimum(tried * np.maximum(ahead / self.reach, 1) ** self._growth(), np.maximum(tried, self._range))

    def _multiple(self, level: float) -> float:
        """Of the mean error. Trials say little of the far tail, so it is taken to be no lighter than normal."""
        normal = NormalDist().inv_cdf(0.5 + level / 2) * np.sqrt(np.pi / 2)
        return max(self._ratios[int(level * len(self._ratios))], normal if level > 0.9 else 0)

    def _growth(self) -> float:
        """The power of the distance with which errors grow: 0 for a series that keeps its place, 0.5 if it wanders."""
        if len(self._horizons) < 3:
            return 0.5
        return min(np.log(self._scales[-1] / self._scales[-3]) / np.log(self.reach / self._horizons[-3]), 0.5)

    def _phase(self, places: np.ndarray) -> np.ndarray:
        return places % self._cycle * _PHASES // self._cycle


def _weights(errors: np.ndarray) -> np.ndarray:
    weights = (errors.min(0) / errors) ** _SHARPNESS
    return weights / weights.sum(0)


def _spread(places: np.ndarray, count: int, mean_age: float) -> np.ndarray:
    """Some of the places, crowding towards the last. The golden ratio keeps them out of step with any cycle."""
    shares = np.arange(count) * 0.6180339887 % 1
    ages = -mean_age * np.log1p(shares * np.expm1(-len(places) / mean_age))
    return places[-1 - np.minimum(ages.astype(np.int64), len(places) - 1)]
