"""Sixteen ways of looking at a series. Each is a signed number that is small while nothing happens.

One incident shows best as a single miss, another as a slow sag against last week, a third as unrest.
"""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import peaks
from streamguard.detection.baseline import CYCLE, DAY, WEEK
from streamguard.detection.model import familiar_jump

MISS, SCALED_MISS, CHANGE, LEVEL = range(4)
_SHORT_MISS, LONG_MISS = 4, 5  # running means of the miss
_LEVELS, LONG_LEVEL = 6, 8  # the first and the last of three running means of the level
_SWELL = 9  # their difference
_UNRESTS = 10  # two running means of the size of a change
OFF_DAY, OFF_WEEK, _LONG_OFF_DAY, LONG_OFF_WEEK = range(12, 16)  # how far the series has strayed from each season

_LEVEL_RATES = (0.25, 0.08, 0.02)
_UNREST_RATES = (0.25, 0.05)
_NORM_RATE = 0.001
_NORM_CLIP = 20.0  # times its range: the long-run level is not dragged by a failed sensor
_NORM_YOUTH = 200
_STRAY_KEPT = 0.99
_ECHO_LIMIT = 1000.0  # times the record miss: a larger one would echo in the running means for months, so they skip it

SIGHT = np.dtype(
    [
        *peaks.FIELDS,
        ("last", "f8"),
        ("level", "f8"),  # these three are long-run means: of the value, of its distance from that, and of its change
        ("range", "f8"),
        ("unrest", "f8"),
        ("second_day", "?"),  # the daily profile is as yet only yesterday, with all its accidents
    ],
    align=True,
)


@step
def observe(sight: Record, model: Record, value: float) -> None:
    """Take in the value that the model has just forecast."""
    views, outlook, baseline = sight["views"], model["outlook"], model["baseline"]
    jump, expected = baseline["jump"], outlook["baseline"]
    if abs(value - expected) > outlook["below"] and not model["held_count"]:
        familiar = familiar_jump(model, value - expected)
        if not np.isnan(familiar):
            jump, expected = familiar, expected + familiar - jump
    views[MISS], limit = value - expected, 4 * _ECHO_LIMIT * outlook["deviation"]
    views[SCALED_MISS] = views[MISS] / outlook["deviation"]
    if abs(views[MISS]) > limit:
        limit = max(limit, _ECHO_LIMIT * peaks.record(sight, MISS, 3))
    miss = views[MISS]
    if abs(miss) > limit:
        miss, value = 0.0, expected
    if not sight["count"]:
        sight["last"] = sight["level"] = value
    sight["count"] += 1
    youth = 1 / sight["count"]
    change = views[CHANGE] = value - sight["last"]
    sight["last"] = value
    views[_SHORT_MISS] += 0.4 * (miss - views[_SHORT_MISS])
    views[LONG_MISS] += 0.12 * (miss - views[LONG_MISS])
    views[LEVEL] = _against_norm(sight, views, value, abs(change), youth)
    views[_SWELL] = views[_LEVELS] - views[LONG_LEVEL]

    seasons = baseline["seasons"]
    sight["second_day"] = seasons[DAY]["known"] and not seasons[DAY]["tried"]
    smooth = change - jump - (0.0 if seasons[WEEK]["known"] else seasons[CYCLE]["change"])
    unseen = baseline["motion"]["doubt"] > 0 and not model["held_count"]  # the seasons speak only of the last step
    for which in (DAY, WEEK):
        strayed = miss if unseen else smooth - seasons[which]["change"]
        views[OFF_DAY + which] = _STRAY_KEPT * views[OFF_DAY + which] + strayed
        views[_LONG_OFF_DAY + which] += 0.2 * (views[OFF_DAY + which] - views[_LONG_OFF_DAY + which])
    sight["rarity"] = peaks.mean_rarity(sight)


@step
def restart(sight: Record) -> None:
    """Forget how far the series has strayed, as the last readings have proved to be no measurements."""
    for view in (_SHORT_MISS, LONG_MISS, OFF_DAY, OFF_WEEK, _LONG_OFF_DAY, LONG_OFF_WEEK):
        sight["views"][view] = 0.0


@step
def _against_norm(sight: Record, views: np.ndarray, value: float, unrest: float, youth: float) -> float:
    """Move the running means, each of which is kept as its distance from the long-run one. Returns the value's own."""
    rate = max(_NORM_RATE, youth)
    reach = _NORM_CLIP * sight["range"] if sight["count"] > _NORM_YOUTH and sight["range"] else np.inf
    level_step, unrest_step = rate * min(max(value - sight["level"], -reach), reach), rate * (unrest - sight["unrest"])
    for i in range(3):
        gain = max(_LEVEL_RATES[i], youth) * (value - sight["level"] - views[_LEVELS + i])
        views[_LEVELS + i] += gain - level_step
    for i in range(2):
        gain = max(_UNREST_RATES[i], youth) * (unrest - sight["unrest"] - views[_UNRESTS + i])
        views[_UNRESTS + i] += gain - unrest_step
    sight["level"] += level_step
    sight["unrest"] += unrest_step
    sight["range"] += rate * (min(abs(value - sight["level"]), reach) - sight["range"])
    return value - sight["level"]
