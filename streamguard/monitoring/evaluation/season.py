"""Finds the cycle of a series with hindsight, from its autocorrelation."""

import numpy as np
from scipy import signal

DAY = 86_400
_CLEAR = 0.15  # how far a peak of the autocorrelation must rise above the troughs beside it


def find_season(grid: np.ndarray, cadence: float) -> int:
    """Steps in the cycle of evenly spaced values, or 0. A day or a week wins over a cycle of nearly that length."""
    correlation, longest, chance = _autocorrelation(grid), len(grid) // 3, 5 / np.sqrt(len(grid))
    peaks = signal.find_peaks(correlation[: longest + 2], height=_CLEAR, prominence=max(_CLEAR, chance))[0]
    # A wandering series has peaks by chance, but they do not come round again.
    peaks = peaks[correlation[2 * peaks] > np.maximum(correlation[peaks] / 3, correlation[peaks + peaks // 2])]
    day = round(DAY / cadence) if cadence else 0
    if not len(peaks):
        # A step or a trend can drown a daily cycle's peak, but readings a day apart still agree better.
        seen = 4 <= day <= longest
        return day if seen and correlation[day] - correlation[day // 2] > max(0.05, chance) else 0
    # Multiples of the cycle peak too, so take the first that is nearly the best.
    heights = correlation[peaks]
    found = int(peaks[np.argmax(heights >= 0.8 * heights.max())])
    steps = next((steps for steps in (day, 7 * day) if abs(found - steps) <= 0.05 * steps), found)
    return steps if steps <= longest else 0


def _autocorrelation(grid: np.ndarray) -> np.ndarray:
    low, middle, high = np.nanquantile(grid, [0.02, 0.5, 0.98])
    tamed = signal.detrend(np.nan_to_num(grid.clip(low, high) - middle))
    products = signal.fftconvolve(tamed, tamed[::-1])[len(grid) - 1 :]
    return products / products[0] if products[0] > 0 else np.zeros(len(grid))
