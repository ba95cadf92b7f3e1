"""What the alert rule is told of a reading. Every feature is a ratio, squeezed into 0 to 1."""

import numpy as np

from streamguard.core.compiled import Record, lanes, step
from streamguard.detection import views as v
from streamguard.detection.alerting.peaks import RANKS
from streamguard.detection.views import VIEWS

# Where each block of features starts. Each view is set against four things, and three of those blocks are summed up.
# Then come the size of the reading as a whole, the age of the series, and its character.
OVER_UNIT, OVER_USUAL, OVER_RECORD, OVER_FIFTH, SUMMARIES = range(0, 5 * VIEWS, VIEWS)
_SUMMARY = 7
SIZE = SUMMARIES + 3 * _SUMMARY
AGE = SIZE + 4
CHARACTER = AGE + 5
FEATURES = CHARACTER + 7
_FIFTH = 1.5  # times that peak, at which its feature is a half
_PLAINLY = 3.0  # times its record
_WELL_BEYOND, _WELL_BEYOND_FIFTH = 1.25, 1.6
_PASSING = 0.7
_UNLIKE = 1.35
_VISIBLE, _LARGE = 0.13, 0.4  # of the range
_LASTING = (v.LONG_LEVEL, v.SLOW_LEVEL, v.LONG_STRAY, v.REACH_OUTSIDE, v.DWELL)
_OTHER_SIDE = 0.25  # a series that has risen far may fall somewhat


@step
def describe(peaks: Record, comparison: Record, sample: Record, out: np.ndarray) -> None:
    views, highest, usual = comparison["views"], peaks["highest"], peaks["usual"]
    sizes, last = abs(lanes.load(views, VIEWS)), _last_rank(peaks)
    _squeeze(out, OVER_USUAL, sizes / (lanes.load(usual, VIEWS) * 3))
    _squeeze(out, OVER_UNIT, sizes / (lanes.load(peaks["units"], VIEWS) * _LARGE))
    _squeeze(out, OVER_RECORD, _over_rank(peaks, views, 0))
    _squeeze(out, OVER_FIFTH, _over_rank(peaks, views, last) / _FIFTH)
    for i, block in enumerate((OVER_USUAL, OVER_RECORD, OVER_FIFTH)):
        _sum_up(out, block, SUMMARIES + i * _SUMMARY)
    level = abs(comparison["usual"]) + abs(sample["value"]) + 1e-37
    whole = (
        _over(sample["score"], 1.5),
        _over(abs(comparison["beyond"]), 1.0),
        min(abs(views[v.STRAY]) / level, 1.0),
        min(abs(views[v.MISS]) / level, 1.0),
        _over(comparison["readings"], 300.0),
        _over(comparison["readings"], 6000.0),
        _over(comparison["days"], 2.0),
        _over(comparison["days"], 14.0),
        _over(comparison["visits"], 3.0),
        # How well its course and its forecast explain it, and how much of its range it uses every day:
        _over(usual[v.LEVEL], 2 * usual[v.STRAY]),
        _over(usual[v.LEVEL], 3 * usual[v.MISS]),
        _over(usual[v.LEVEL], 0.2 * comparison["range"]),
    )
    for i, feature in enumerate(whole):
        out[SIZE + i] = feature
    for i, view in enumerate((v.MISS, v.LEVEL, v.STRAY, v.OUTSIDE)):  # how heavy its tails are
        out[SIZE + len(whole) + i] = _over(max(highest[0, last, view], highest[1, last, view]), 4 * usual[view])


@step
def passes_peaks(peaks: Record, views: np.ndarray) -> bool:
    """A cheap first look: whether any views are beyond their fifth highest peaks."""
    return lanes.total(lanes.greatest(_over_rank(peaks, views, _last_rank(peaks)) - 1, 0.0)) > _PASSING


@step
def record_margin(peaks: Record, views: np.ndarray) -> float:
    """Above 1 if some view, in the series' units, is well beyond both its record and its fifth highest peak."""
    margins, largest = lanes.room(VIEWS), 0.0
    over_fifth = _over_rank(peaks, views, _last_rank(peaks)) / _WELL_BEYOND_FIFTH
    lanes.store(margins, lanes.least(_over_rank(peaks, views, 0) / _WELL_BEYOND, over_fifth))
    for view in range(v.SCALED_MISS):
        largest = max(largest, margins[view])
    return largest


@step
def is_broken_habit(features: np.ndarray) -> bool:
    """Whether the series has stayed far outside its envelope, and far further than ever."""
    found = False
    for view in (v.REACH_OUTSIDE, v.LASTING):
        found |= features[OVER_UNIT + view] > 0.5 and features[OVER_RECORD + view] > _over(_PLAINLY, 1.0)
    return found


@step
def _last_rank(peaks: Record) -> int:
    """The fifth, once there have been enough blocks for that to be a high one."""
    return min(RANKS - 1, peaks["blocks"] // 4)


@step
def is_unlike_before(features: np.ndarray, is_outlier: bool) -> bool:
    """Whether some view is well beyond its fifth highest peak. A reading inside its band proves nothing alone."""
    ratios, lasting, largest = features[OVER_FIFTH:SUMMARIES], 0.0, 0.0
    for view in _LASTING:
        lasting = max(lasting, ratios[view] * (features[OVER_UNIT + view] > _over(_VISIBLE, _LARGE)))
    for view in range(v.SCALED_MISS):
        largest = max(largest, ratios[view])
    is_lasting = lasting > max(ratios[v.MISS], ratios[v.JOLT], ratios[v.CHANGE])
    return max(lasting if is_lasting else 0.0, largest if is_outlier else 0.0) > _over(_UNLIKE, _FIFTH)


@step
def _sum_up(out: np.ndarray, block: int, start: int) -> None:
    """How many views are large, and the largest: of the sudden ones, the lasting ones, those outside, and all."""
    sizes = lanes.load(out, VIEWS, block)
    out[start] = min(lanes.total(sizes) * (2 / VIEWS), 1.0)
    out[start + 1] = min(lanes.total(lanes.greatest(sizes - 0.4, 0.0)) / 3, 1.0)
    out[start + 2] = min(lanes.total(lanes.greatest(sizes - 0.5, 0.0)), 1.0)
    for i, (first, stop) in enumerate(((v.MISS, v.LEVEL), (v.LEVEL, v.BEYOND), (v.BEYOND, v.SCALED_MISS), (0, VIEWS))):
        largest = 0.0
        for view in range(first, stop):
            largest = max(largest, out[block + view])
        out[start + 3 + i] = min(max(2 * largest - 0.6, 0.0), 1.0)


@step
def _over_rank(peaks: Record, views: np.ndarray, rank: int) -> lanes.Lanes:
    sizes, floors = lanes.load(views, VIEWS), lanes.load(peaks["floors"], VIEWS)
    up, down = lanes.load(peaks["highest"][0, rank], VIEWS), lanes.load(peaks["highest"][1, rank], VIEWS)
    mixed = (down - up) * _OTHER_SIDE
    return lanes.greatest(sizes / (up + mixed + floors), sizes * -1 / (down - mixed + floors))


@step
def _squeeze(out: np.ndarray, start: int, ratios: lanes.Lanes) -> None:
    bounded = lanes.least(ratios, 1e6)
    lanes.store(out, bounded / (bounded + 1), start)


@step
def _over(size: float, reference: float) -> float:
    return 1 - (reference + 1e-37) / (size + reference + 1e-37)
