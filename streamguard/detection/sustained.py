"""Notices a running mean that is far out, though each reading is inside the band that follows it."""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import peaks
from streamguard.detection.options import matters
from streamguard.detection.views import LONG_LEVEL, LONG_MISS, LONG_OFF_WEEK

# How many times its usual peak each mean must be. Healthy noise stays below; a level wanders the most.
_MISS = 3.65
_STRAY = 2.7
_LEVEL = 16.0
_LINGER = 0.6
_YOUTH = 48.0  # readings; a usual peak that rests on few must be exceeded by more
_MOST_WANDER = 16.0
_CATCH_UP = 160  # readings until the peaks know a new spread

SUSTAINED = np.dtype(
    [
        ("size", "f8"),  # of the largest mean that is far out, or 0
        ("calm_time", "i8"),  # the last reading at which none was above its usual peak
        ("calm_position", "i8"),
        ("excused_until", "i8"),
        ("lingers", "?"),  # one is far enough out to keep an event open
    ],
    align=True,
)


@step
def follow(sustained: Record, sight: Record, options: Record, row: Record, stretch: float) -> None:
    seen, sustained["size"] = sight["views"], 0.0
    miss, level = peaks.rarity(sight, LONG_MISS) * (1 / _MISS), peaks.rarity(sight, LONG_LEVEL) / _LEVEL
    stray = peaks.rarity(sight, LONG_OFF_WEEK) * (0.5 / _STRAY if sight["second_day"] else 1 / _STRAY)
    farthest = max(miss, level, stray) * options["sensitivity"]
    sustained["lingers"] = farthest > _LINGER
    if farthest < 1 / 3:
        sustained["calm_time"], sustained["calm_position"] = row["time"], row["position"]
    if farthest <= 1:
        return
    if row["position"] < sustained["excused_until"]:
        sustained["excused_until"] = max(sustained["excused_until"], row["position"] + _CATCH_UP // 4)
        return
    # A smooth series that wanders has shown little of itself, even in many readings.
    wander = min(max((sight["range"] / (sight["unrest"] + 1e-30)) ** 2, 1.0), _MOST_WANDER)
    needed = caution(sight["count"] / wander) / options["sensitivity"]
    # The forecast gives way to a departure, so the mean miss shows only about half of it.
    for share, view in ((miss, LONG_MISS), (stray, LONG_OFF_WEEK), (level, LONG_LEVEL)):
        size = 2 * seen[view] if view == LONG_MISS else seen[view]
        if share > needed and abs(size) > abs(sustained["size"]) and matters(options, seen[view] * stretch):
            sustained["size"] = size


@step
def caution(readings: float) -> float:
    return 1 + _YOUTH / readings


@step
def excuse(sustained: Record, position: int) -> None:
    """An incident has proved to be a wider spread, so for a while large means are no news."""
    sustained["excused_until"] = position + _CATCH_UP
