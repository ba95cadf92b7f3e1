"""A series' own clock: which readings are late or repeated, how often they come, and how long a silence is a gap."""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.vocabulary import DUPLICATE, LATE, NO_TIME, OK

LATE_LIMIT = 8  # this many late readings in a row mean that the clock was set back
_INTERVALS = 15
_GAP_CADENCES = 6.0
_GAP_LONGEST = 4.0

# One reading, as the model sees it.
POINT = np.dtype(
    [
        ("time", "i8"),
        ("position", "i8"),
        ("steady", "f8"),  # seconds on an axis that never runs back
        ("local", "f8"),  # seconds on the wall clock, for daily and weekly seasons
        ("value", "f8"),
        ("miss", "f8"),  # value less the forecast that ignores suspect readings
        ("spike", "?"),  # a lone bad reading among held ones
    ],
    align=True,
)

CLOCK = np.dtype(
    [
        ("seen", "i8"),
        ("timed", "?"),
        ("leapt", "?"),  # the last reading came after a gap, or has a wild time: the next one tells which
        ("withdrawn", "?"),  # the reading in hand showed that the last had a wild time
        ("late_run", "i4"),
        ("time", "i8"),
        ("time_before_leap", "i8"),
        ("heard", "f8"),  # the last good reading, on the steady axis
        ("heard_time", "i8"),
        ("heard_position", "i8"),
        ("heard_before_leap", "f8"),
        ("value", "f8"),
        ("steady", "f8"),
        ("local", "f8"),
        ("skew", "f8"),  # steady less epoch seconds
        ("intervals", "f8", _INTERVALS),
        ("interval_count", "i8"),
        ("cadence", "f8"),
        ("longest", "f8"),  # the longest ordinary interval of late
    ],
    align=True,
)


@step
def cadence(clock: Record) -> float:
    return clock["cadence"] if clock["cadence"] > 0 else 1.0


@step
def gap_after(clock: Record) -> float:
    """The seconds of silence that make a gap. An irregular series earns a long allowance."""
    if clock["interval_count"] < _INTERVALS:
        return np.inf
    return max(_GAP_CADENCES * clock["cadence"], _GAP_LONGEST * clock["longest"])


@step
def admit(clock: Record, time: int, value: float) -> int:
    """The status that a reading's time gives it. An OK reading moves the clock."""
    leapt, clock["leapt"], clock["withdrawn"] = clock["leapt"], False, False
    if time == NO_TIME:
        clock["steady"] += cadence(clock)
        return OK
    same_value = value == clock["value"] or (np.isnan(value) and np.isnan(clock["value"]))
    if clock["timed"] and time == clock["time"] and same_value:
        clock["leapt"] = leapt
        return DUPLICATE
    if leapt and clock["time_before_leap"] <= time < clock["time"]:
        clock["time"], clock["heard_time"], clock["withdrawn"] = (
            clock["time_before_leap"],
            clock["time_before_leap"],
            True,
        )
        clock["steady"], clock["heard"] = clock["time"] * 1e-9 + clock["skew"], clock["heard_before_leap"]
    set_back = clock["timed"] and time < clock["time"]
    clock["late_run"] = clock["late_run"] + 1 if set_back else 0
    if 0 < clock["late_run"] < LATE_LIMIT:
        return LATE
    if not clock["timed"]:  # what was counted in points says nothing of seconds
        clock["interval_count"], clock["heard"] = 0, 0.0
    if set_back or not clock["timed"]:
        clock["skew"] = clock["steady"] + cadence(clock) - time * 1e-9
    steady = max(time * 1e-9 + clock["skew"], clock["steady"])
    clock["leapt"] = steady - clock["steady"] > gap_after(clock)
    clock["time_before_leap"], clock["time"], clock["value"] = clock["time"], time, value
    clock["steady"], clock["heard_before_leap"], clock["timed"], clock["late_run"] = steady, clock["heard"], True, 0
    return OK


@step
def stamp(clock: Record, point: Record, zone: np.ndarray) -> None:
    """Give an admitted point its place on the steady and the local axis."""
    if point["time"] == NO_TIME:
        clock["local"] += cadence(clock)
    else:
        seconds = point["time"] * 1e-9
        low, high = 0, zone.shape[1]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if zone[0, middle] <= seconds else (low, middle)
        clock["local"] = seconds + zone[1, low]
    point["steady"], point["local"] = clock["steady"], clock["local"]


@step
def hear(clock: Record, row: Record) -> None:
    """Note that the reading just admitted had a value, and learn from the time since the last that had."""
    seconds = clock["steady"] - clock["heard"] if clock["heard"] else 0.0
    clock["heard"], clock["heard_time"], clock["heard_position"] = clock["steady"], row["time"], row["position"]
    if seconds <= 0:
        return
    if seconds > gap_after(clock):
        clock["longest"] *= 1.4  # so that gaps which keep coming, such as nights, become ordinary
    else:
        clock["longest"] = max(seconds, 0.999 * clock["longest"])
    count = clock["interval_count"] = clock["interval_count"] + 1
    clock["intervals"][(count - 1) % _INTERVALS] = seconds
    if count < _INTERVALS or count % _INTERVALS == 0:
        usual = median(clock["intervals"], min(count, _INTERVALS))
        settled = count > _INTERVALS and 0.6 < usual / clock["cadence"] < 1.7
        clock["cadence"] += (usual - clock["cadence"]) * (0.1 if settled else 1.0)
        if count == _INTERVALS:  # a hole among the first readings is no guide to the rest
            clock["longest"] = max(clock["intervals"][_INTERVALS - 2], usual)


@step
def median(values: np.ndarray, count: int) -> float:
    """Sorts the first few values in place, and returns the middle one."""
    for i in range(1, count):
        value, j = values[i], i
        while j > 0 and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value
    return values[count // 2]
