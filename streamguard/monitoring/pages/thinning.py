"""Which rows of a long series a plot keeps."""

import numpy as np

_CONTEXT = 30  # readings on each side of an event


def thinned(values: np.ndarray, outlier: np.ndarray, spans: np.ndarray, limit: int) -> np.ndarray:
    """About `limit` rows: the outline of the whole, the outliers, and what lies round the ends of each span of rows.

    Every span keeps its ends and its lowest and highest row, however small the limit.
    """
    if len(values) <= limit:
        return np.arange(len(values))
    kept, lows, highs = np.zeros(len(values), bool), *_comparable(values)
    for first, last in spans.tolist():
        kept[[first, last, first + lows[first : last + 1].argmin(), first + highs[first : last + 1].argmax()]] = True
    outliers = np.flatnonzero(outlier)
    kept[np.flatnonzero(np.isfinite(values))[-1:]] = True
    kept[outliers[_extremes(values[outliers], limit // 4)]] = True
    context = min(limit // (8 * len(spans) + 1), _CONTEXT) or 1
    kept[(spans.reshape(-1, 1) + np.arange(-context, context + 1)).clip(0, len(values) - 1)] = True
    kept[_extremes(values, max(limit - int(kept.sum()), limit // 2))] = kept[[0, -1]] = True
    return np.flatnonzero(kept)


def _comparable(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies in which a missing value is never the lowest, and never the highest."""
    return np.fmin(values, np.inf), np.fmax(values, -np.inf)


def _extremes(values: np.ndarray, limit: int) -> np.ndarray:
    """The lowest and highest row of each stretch, which draw the same outline as all of them."""
    if len(values) <= limit:
        return np.arange(len(values))
    width = -(-2 * len(values) // max(limit, 2))
    lows, highs = _comparable(np.r_[values, np.full(-len(values) % width, np.nan)].reshape(-1, width))
    return (np.array([lows.argmin(1), highs.argmax(1)]) + width * np.arange(len(lows))).ravel()
