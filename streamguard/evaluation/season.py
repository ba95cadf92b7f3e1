"""Finds the cycle of a series with hindsight, from its autocorrelation."""

import numpy as np
from scipy import signal

DAY = 86_400
_CLEAR = 0.15  # how far a peak of the autocorrelation must rise above the troughs beside it


def find_season(grid: np.ndarray, cadence: float) -> int:
    """Steps in the cycle of evenly spaced values, or 0. A day or a week wins over a cycle of nearly that length."""
    correlation = _autocorrelation(grid)[: len(grid) // 3 + 2]
    peaks, about = signal.find_peaks(correlation, height=_CLEAR, prominence=max(_CLEAR, 5 / np.sqrt(len(grid))))
    day = round(DAY / cadence) if cadence else 0
    if not len(peaks):
        # A step or a trend can drown a daily cycle's peak, but readings a day apart still agree better.
        seen = 4 <= day < len(correlation) - 1
        return day if seen and correlation[day] - correlation[day // 2] > max(0.05, 5 / np.sqrt(len(grid))) else 0
    # Multiples of the cycle peak too, so take the first that is nearly the best.
    heights = about["peak_heights"]
    found = int(peaks[np.argmax(heights >= 0.8 * heights.max())])
    steps = next((steps for steps in (day, 7 * day) if abs(found - steps) <= 0.05 * steps), found)
    return steps if steps <= len(grid) // 3 else 0


def _autocorrelation(grid: np.ndarray) -> np.ndarray:
    low, middle, high = np.nanquantile(grid, [0.02, 0.5, 0.98])
    tamed = signal.detrend(np.nan_to_num(grid.clip(low, high) - middle))
    products = signal.fftconvolve(tamed, tamed[::-1])[len(grid) - 1 :]
    return products / products[0] if products[0] > 0 else np.zeros(len(grid))
