"""The range that a series has truly covered. An incident is no precedent, so an excursion far beyond it stays out."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.detection.durations import DAY, HOUR, WEEK, readings

_FAR = 0.9  # ranges beyond the range
_SURPRISE = 9.0  # deviations
_WILD = 10.0
FEWEST = 12  # readings, before any can be far out
_DEAD = 0.1  # of the lowest reading
_REMEMBERED = 4  # excursions
_ON_TIME = 0.75 * HOUR
_HALF_LIFE = 90 * DAY
_REVIEW = 16  # periods

EXTENT = np.dtype(
    [
        ("count", "i8"),
        ("low", "f8"),
        ("high", "f8"),
        ("lows", "f8", 3),  # of this period and the last, which wait so that no drift drags the range; since the review
        ("highs", "f8", 3),
        ("period_end", "i8"),
        ("periods", "i8"),
        ("grown", "?"),  # it has seen a whole day
        ("far_count", "i8"),  # readings in the last excursion
        ("far_until", "i8"),
        ("starts", "f8", _REMEMBERED),  # of the last excursions on the wall clock, latest first
    ],
    align=True,
)


@step
def follow(extent: Record, sample: Record, comparison: Record) -> None:
    """Take in a reading, and say in the comparison how it stands to the range."""
    value = sample["value"]
    if not extent["count"]:
        extent["low"] = extent["high"] = extent["lows"][0] = extent["lows"][1] = value
        extent["highs"][0] = extent["highs"][1] = value
    extent["count"] += 1
    comparison["beyond"], comparison["far"], comparison["dead"] = 0.0, False, False
    if not extent["low"] <= value <= extent["high"]:
        _go_beyond(extent, sample, comparison)
    if not comparison["far"]:
        extent["lows"][0], extent["highs"][0] = min(extent["lows"][0], value), max(extent["highs"][0], value)
    if extent["count"] >= extent["period_end"]:
        _close_period(extent, sample)
    comparison["low"], comparison["high"], comparison["grown"] = extent["low"], extent["high"], extent["grown"]
    comparison["range"] = width(extent)


@step
def width(extent: Record) -> float:
    """Never 0: a constant may move by a tenth before that is much."""
    size, covered = max(abs(extent["low"]), abs(extent["high"])), extent["high"] - extent["low"]
    return max(covered, 1e-12 * size, 1e-25) if covered else max(0.1 * size, 1e-25) if size else 1.0


@step
def covered(extent: Record) -> tuple[float, float]:
    """The range with the readings that still wait their turn."""
    lows, highs = extent["lows"], extent["highs"]
    return min(extent["low"], lows[0], lows[1]), max(extent["high"], highs[0], highs[1])


@step
def _admit(extent: Record, value: float) -> None:
    extent["low"], extent["high"] = min(extent["low"], value), max(extent["high"], value)


@rare
def _go_beyond(extent: Record, sample: Record, comparison: Record) -> None:
    value, low, count, grown = sample["value"], extent["low"], extent["count"], extent["grown"]
    beyond = comparison["beyond"] = (value - (low if value < low else extent["high"])) / width(extent)
    dead = grown and abs(value) < _DEAD * low and 3 * low > extent["high"]
    # Few readings show little of a range, so until then the forecast must be surprised too.
    if not dead and (abs(beyond) < _FAR or not (grown or abs(sample["miss"]) > _SURPRISE * sample["deviation"])):
        return
    habit = False
    if count > extent["far_until"]:
        again = extent["starts"][0] != 0
        extent["far_count"], habit = 0, _is_habit(extent["starts"], sample) or (again and not grown)
    extent["far_count"] += 1
    extent["far_until"] = count + int(readings(sample, HOUR / 2, 3, 30))
    stays = extent["far_count"] >= (readings(sample, 6 * HOUR, 40, 400) if grown else 4) and not dead
    if habit or stays or count < FEWEST:
        _admit(extent, value)
        comparison["far"] = abs(beyond) > _WILD and not grown and count >= FEWEST
    else:
        comparison["far"], comparison["dead"] = True, dead


@step
def _is_habit(starts: np.ndarray, sample: Record) -> bool:
    """Note an excursion. A habit is what comes for the third day or week running, or many times a day."""
    now = sample["local"]
    habit = starts[-1] != 0 and 0 <= now - starts[-1] < readings(sample, DAY, 24, 1440) * sample["cadence"]
    for period in (DAY, WEEK):
        habit |= _was_at(starts, now - period) and _was_at(starts, now - 2 * period)
    for i in range(_REMEMBERED - 1, 0, -1):
        starts[i] = starts[i - 1]
    starts[0] = now
    return habit


@step
def _was_at(starts: np.ndarray, time: float) -> bool:
    found = False
    for start in starts:
        found |= start != 0 and abs(start - time) < _ON_TIME
    return found


@rare
def _close_period(extent: Record, sample: Record) -> None:
    lows, highs, count = extent["lows"], extent["highs"], extent["count"]
    period = min(count / 24, readings(sample, DAY / 2, 100, 720))
    extent["period_end"], extent["grown"] = count + int(period), count > readings(sample, DAY, 48, 1440)
    fade = np.log(2) * period / readings(sample, _HALF_LIFE, 4000, 2e5)
    extent["low"] = min(extent["low"] + fade * (lows[1] - extent["low"]), lows[1])
    extent["high"] = max(extent["high"] + fade * (highs[1] - extent["high"]), highs[1])
    fresh = extent["periods"] % _REVIEW == 0
    lows[2], highs[2] = lows[1] if fresh else min(lows[2], lows[1]), highs[1] if fresh else max(highs[2], highs[1])
    extent["periods"] += 1
    if extent["periods"] % _REVIEW == 0 and highs[2] > lows[2] and extent["grown"]:
        # A fault that lasted long enough to get in must not blind the series for months after it has gone.
        room = 4 * (highs[2] - lows[2])
        extent["low"] = max(extent["low"], lows[2] - np.sqrt(room * max(lows[2] - extent["low"], 0.0)))
        extent["high"] = min(extent["high"], highs[2] + np.sqrt(room * max(extent["high"] - highs[2], 0.0)))
    lows[1], highs[1] = lows[0], highs[0]
    lows[0] = highs[0] = min(max(sample["value"], extent["low"]), extent["high"])
