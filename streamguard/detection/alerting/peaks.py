"""What each view has reached before: its usual peak in a block of about two hours, and its highest few.

A block is closed only once the series is calm, so an incident is not its own precedent and counts once.
"""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, rare, step
from streamguard.detection import views as v
from streamguard.detection.durations import DAY, HOUR, readings
from streamguard.detection.views import VIEWS

RANKS = 5
_LANES = 8
_RARITY_CAP = 12.0  # no one view decides
_CALM = 3  # readings
_LONGEST = 8  # times its usual length: a block that never calms down ends all the same
_FIRST_BLOCKS = 5  # before which nobody knows what calm is
_MOST_WANDER = 4.0
_USUAL_BLOCKS = 128
_HALF_LIFE = 60 * DAY

# What counts as a large size of each view, in the series' range or outright; and a size too small to speak of.
_IN_RANGES = (np.arange(VIEWS) < v.SCALED_MISS).astype("f4")
_OUTRIGHT = np.array([0] * v.SCALED_MISS + [8, 8, 1, 1], "f4")
_LEAST = np.full(VIEWS, 0.002, "f4")
_LEAST[v.SCALED_OUTSIDE] = 0.1
# The views that are 0 at first, or mostly, are small until they are this share of a usual miss.
_LEAST_MISSES = np.zeros(VIEWS, "f4")
_LEAST_MISSES[v.STRAY : v.BEYOND] = 0.6, 0.4, 0.25
_LEAST_MISSES[v.BEYOND : v.LASTING + 1] = 0.4, 0.4, 0.15, 0.15, 0.15, 0.15
# The weights of the views that rise with an incident and soon fall after it, and so best tell its readings from others.
_SHARP = np.zeros(VIEWS, "f4")
_SHARP[[v.MISS, v.CHANGE, v.SHORT_LEVEL, v.SHORT_UNREST, v.LONG_UNREST, v.STRAY, v.OUTSIDE, v.LASTING]] = 1 / 8

PEAKS = np.dtype(
    [
        ("block", "f4", (2, VIEWS)),  # the peaks so far in this block, up and down
        ("per_usual", "f4", VIEWS),
        ("count", "i8"),
        ("length", "i8"),
        ("calm", "i8"),
        ("blocks", "i8"),
        ("usual", "f4", VIEWS),
        ("units", "f4", VIEWS),
        ("floors", "f4", VIEWS),
        ("highest", "f4", (2, RANKS, VIEWS)),
    ],
    align=True,
)


@step
def rarity(peaks: Record, views: np.ndarray) -> tuple[float, float]:
    """How many times its usual peak a view now is: on average, and on average over the sharp ones."""
    first, second, third = _ratios(peaks, views, 0), _ratios(peaks, views, _LANES), _ratios(peaks, views, 2 * _LANES)
    sharp = first * lanes.load(_SHARP, _LANES) + second * lanes.load(_SHARP, _LANES, _LANES)
    sharp += third * lanes.load(_SHARP, _LANES, 2 * _LANES)
    return lanes.total(first + second + third) * (1 / VIEWS), lanes.total(sharp)


@inlined
def _ratios(peaks: Record, views: np.ndarray, at: int) -> lanes.Lanes:
    return lanes.least(abs(lanes.load(views, _LANES, at)) * lanes.load(peaks["per_usual"], _LANES, at), _RARITY_CAP)


@step
def record(peaks: Record, view: int) -> float:
    return max(peaks["highest"][0, 0, view], peaks["highest"][1, 0, view])


@step
def wander(peaks: Record) -> float:
    """The variance of slow moves off the course, over that of the noise."""
    highest = peaks["highest"]
    strays = highest[0, 2, v.STRAY] + highest[1, 2, v.STRAY]
    misses = highest[0, 2, v.MISS] + highest[1, 2, v.MISS] + peaks["floors"][v.MISS]
    return min((strays / misses) ** 2 - 1, _MOST_WANDER)


@step
def forget(peaks: Record) -> None:
    peaks["blocks"] = 0
    for view in range(VIEWS):
        peaks["usual"][view] = 0.0
        for rank in range(RANKS):
            peaks["highest"][0, rank, view] = peaks["highest"][1, rank, view] = 0.0


@step
def note(peaks: Record, comparison: Record, sample: Record, calm: bool) -> None:
    """Make the views as they stand part of the past."""
    up, down = peaks["block"][0], peaks["block"][1]
    for at in range(0, VIEWS, _LANES):
        sizes = lanes.load(comparison["views"], _LANES, at)
        lanes.store(up, lanes.greatest(lanes.load(up, _LANES, at), sizes), at)
        lanes.store(down, lanes.greatest(lanes.load(down, _LANES, at), sizes * -1), at)
    peaks["count"] += 1
    peaks["calm"] = peaks["calm"] + 1 if calm else 0
    is_over = peaks["calm"] >= _CALM or peaks["blocks"] < _FIRST_BLOCKS
    if peaks["count"] >= peaks["length"] * (1 if is_over else _LONGEST):
        _close_block(peaks, comparison, sample)


@rare
def _close_block(peaks: Record, comparison: Record, sample: Record) -> None:
    block, highest, usual = peaks["block"], peaks["highest"], peaks["usual"]
    peaks["blocks"] += 1
    units = lanes.load(_IN_RANGES, VIEWS) * comparison["range"] + lanes.load(_OUTRIGHT, VIEWS)
    lanes.store(peaks["units"], units)
    lanes.store(peaks["floors"], units * lanes.load(_LEAST, VIEWS) + lanes.load(_LEAST_MISSES, VIEWS) * usual[v.MISS])
    _learn_usual(peaks, 1 / min(peaks["blocks"], _USUAL_BLOCKS))
    kept = 1 - np.log(2) * peaks["count"] / readings(sample, _HALF_LIFE, 3000, 1e5)
    for side in range(2):
        for at in range(0, VIEWS, _LANES):
            peak = lanes.load(block[side], _LANES, at)
            lanes.store(block[side], peak * 0, at)
            for rank in range(RANKS):
                known = lanes.load(highest[side, rank], _LANES, at) * kept
                lanes.store(highest[side, rank], lanes.greatest(known, peak), at)
                peak = lanes.least(known, peak)
    peaks["count"], peaks["length"] = 0, int(min(8 + comparison["readings"] / 16, readings(sample, 2 * HOUR, 12, 120)))


@step
def _learn_usual(peaks: Record, rate: float) -> None:
    """A geometric mean, which an incident barely moves. Fourth roots are near enough for (a - b) / (a + b) to stand
    for half the logarithm of their ratio, and cost far less."""
    block = peaks["block"]
    for at in range(0, VIEWS, _LANES):
        floors = lanes.load(peaks["floors"], _LANES, at)
        peak = lanes.greatest(lanes.load(block[0], _LANES, at), lanes.load(block[1], _LANES, at)) + floors
        new = lanes.sqrt(lanes.sqrt(peak))
        old = lanes.sqrt(lanes.sqrt(lanes.load(peaks["usual"], _LANES, at))) if rate < 1 else new
        move = (new - old) * rate
        root = old * ((new + old + move) / (new + old - move))
        usual = lanes.greatest((root * root) * (root * root), floors)
        lanes.store(peaks["usual"], usual, at)
        lanes.store(peaks["per_usual"], (floors * 0 + 1) / usual, at)
