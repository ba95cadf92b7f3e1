"""A series' own clock, which only readings in their turn move."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import DUPLICATE, LATE, NO_TIME, OK
from streamguard.detection.durations import DAY, HOUR
from streamguard.detection.timing import lateness, pace, seen
from streamguard.detection.timing.pace import cadence, gap_after, median

__all__ = ["CLOCK", "POINT", "admit", "cadence", "gap_after", "hear", "is_overdue", "median", "place", "stamp"]

_REST = 3 * HOUR  # a longer allowance is for hours of rest
_CHANGE_MEMORY = 1 / 64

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
        ("repeated", "i8"),  # how many of those were duplicates
        ("timed", "?"),
        ("leapt", "?"),  # the last reading came after a pause, or has a wild time: the next one tells which
        ("opened_gap", "?"),  # the last reading did
        ("withdrawn", "?"),  # the reading in hand showed that the last gap was only a wild time
        ("switched", "?"),  # the reading in hand took the clock to another line of times, which is no gap
        ("late_run", "i4"),
        ("time", "i8"),
        ("time_before_leap", "i8"),
        ("heard", "f8"),  # the last good reading, on the steady axis
        ("heard_time", "i8"),
        ("heard_local", "f8"),
        ("heard_position", "i8"),
        ("heard_value", "f8"),
        ("heard_before_leap", "f8"),
        ("allowance", "f8"),  # the silence since then that is a gap; 0 until it matters
        ("excused", "i8"),  # silence before this time is no gap; 0 again from the next good reading
        ("change", "f8"),  # the mean change from one good reading to the next
        ("value", "f8"),
        ("steady", "f8"),
        ("local", "f8"),
        ("skew", "f8"),  # steady less epoch seconds
        ("left", "i8"),  # the time from which the clock last went back, until it is there again; else 0
        ("left_value", "f8"),
        ("run", lateness.RUN),
        *pace.PACE,
        ("seen_times", seen.SEEN),
    ],
    align=True,
)


@step
def admit(clock: Record, time: int, value: float) -> int:
    """The status that a reading's time gives it. An OK reading moves the clock."""
    clock["withdrawn"] = clock["switched"] = False
    if time == NO_TIME:
        clock["steady"], clock["leapt"] = clock["steady"] + cadence(clock), False
        return OK
    if not clock["timed"]:  # what was counted in points says nothing of seconds
        clock["interval_count"], clock["heard"], clock["pause"] = 0, 0.0, 0.0
        clock["skew"] = clock["steady"] + cadence(clock) - time * 1e-9
    elif time <= clock["time"] or (clock["left"] and time >= clock["left"]):
        status = _look_back(clock, time, value)
        if status != OK:
            clock["repeated"] += status == DUPLICATE
            return status
    _remember(clock, time, value)
    steady = max(time * 1e-9 + clock["skew"], clock["steady"])
    clock["leapt"] = steady - clock["steady"] > pace.longest_step(clock)
    clock["time_before_leap"] = time if clock["switched"] else clock["time"]
    clock["time"], clock["value"], clock["opened_gap"] = time, value, False
    clock["steady"], clock["heard_before_leap"], clock["timed"], clock["late_run"] = steady, clock["heard"], True, 0
    return OK


@step
def _remember(clock: Record, time: int, value: float) -> None:
    times, least = clock["seen_times"], lateness.HOLE * cadence(clock)
    if not times["begun"]:
        seen.begin(times, time, value)
    elif float(time) - float(clock["heard_time"]) > least and _was_heard_in_time(clock) and not np.isnan(value):
        seen.add_hole(times, max(clock["heard_time"], times["first"]), time, time, least)
    seen.add(times, time, value, time)


@rare
def _look_back(clock: Record, time: int, value: float) -> int:
    """The status of a reading whose time the clock has shown before."""
    if time > clock["time"]:
        return _catch_up(clock, time, value)
    if time == clock["time"] and _is_same(value, clock["value"]):
        return DUPLICATE
    known = seen.recall(clock["seen_times"], time, value)
    if time == clock["time"]:  # several readings may share a time
        return DUPLICATE if clock["late_run"] and known == seen.REPEAT else OK
    if clock["leapt"] and time >= clock["time_before_leap"] and known != seen.REPEAT:
        if (float(time) - float(clock["time_before_leap"])) * 1e-9 <= pace.longest_step(clock):
            _take_back_leap(clock)
            return OK
        clock["leapt"] = False
    if _was_heard_in_time(clock) and clock["heard_time"] < time and known != seen.REPEAT and not np.isnan(value):
        return LATE  # in place of a missing reading
    status = lateness.status_of(clock, time, value, known)
    if status == OK:
        _set_back(clock, time)
    return status


@step
def _take_back_leap(clock: Record) -> None:
    """The last reading had a wild time, or has overtaken a backlog."""
    seen.drop_hole(clock["seen_times"], clock["time"] - 1)
    clock["left"], clock["left_value"], clock["withdrawn"] = clock["time"], clock["value"], clock["opened_gap"]
    if clock["pause"] and clock["heard_time"] == clock["time"]:
        clock["heard_local"], clock["last_gap"] = clock["pause_start"], 0.0
    clock["time"] = clock["heard_time"] = clock["time_before_leap"]
    clock["steady"], clock["heard"] = clock["time"] * 1e-9 + clock["skew"], clock["heard_before_leap"]
    clock["pause"] = clock["allowance"] = 0.0


@step
def _set_back(clock: Record, time: int) -> None:
    """Follow the run of late readings, for which time has passed all the same."""
    clock["skew"] = clock["steady"] + cadence(clock) - clock["run"]["start"] * 1e-9
    clock["left"], clock["left_value"], clock["switched"] = clock["time"], clock["value"], True
    clock["seen_times"]["begun"] = False


@step
def _catch_up(clock: Record, time: int, value: float) -> int:
    """The clock is again where it went back from. If it leaps there, the times that it left were true."""
    left, longest = clock["left"], pace.longest_step(clock) * 1e9
    if time == left and _is_same(value, clock["left_value"]):
        return DUPLICATE
    clock["left"] = 0
    if float(time) - float(left) <= longest:
        clock["switched"] = float(time) - float(clock["time"]) > longest
        seen.add_hole(clock["seen_times"], clock["time"], left, time, lateness.HOLE * cadence(clock))
        clock["heard_time"] = left if not np.isnan(value) else clock["heard_time"]
    return OK


@step
def _was_heard_in_time(clock: Record) -> bool:
    return clock["heard"] != 0 and clock["heard_time"] != NO_TIME


@step
def _is_same(value: float, other: float) -> bool:
    return value == other or (np.isnan(value) and np.isnan(other))


@step
def place(clock: Record, time: int, zone: np.ndarray) -> None:
    """Move the wall clock to an admitted reading."""
    clock["local"] = clock["local"] + cadence(clock) if time == NO_TIME else on_wall(time, zone)


@step
def on_wall(time: int, zone: np.ndarray) -> float:
    return time * 1e-9 + zone[1, _entry(time * 1e-9, zone)]


@rare
def allowance(clock: Record, zone: np.ndarray) -> float:
    """The silence that makes a gap. A series that rests at weekends may rest through holidays too."""
    seconds, is_extended = gap_after(clock), False
    if zone.shape[0] <= 2 or clock["pauses"]["longest"][0] < 1.5 * DAY or not _REST < seconds < np.inf:
        return seconds
    while True:
        end = clock["heard_time"] * 1e-9 + seconds
        entry = _entry(end, zone)
        is_weekend = (end + zone[1, entry]) // DAY % 7 in (2.0, 3.0)  # day 0 was a Thursday
        if not (zone[2, entry] or (is_extended and is_weekend)):
            return seconds
        seconds, is_extended = seconds + DAY, True


@step
def _entry(seconds: float, zone: np.ndarray) -> int:
    low, high = 0, zone.shape[1]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if zone[0, middle] <= seconds else (low, middle)
    return low


@step
def excuse(clock: Record, until: int) -> None:
    """Silence before this time is no gap."""
    clock["excused"] = max(clock["excused"], until) if until != NO_TIME else 2**63 - 1


@step
def stamp(clock: Record, point: Record, zone: np.ndarray) -> None:
    """Give an admitted point its place on the steady and the local axis."""
    place(clock, point["time"], zone)
    point["steady"], point["local"] = clock["steady"], clock["local"]


@step
def is_overdue(clock: Record) -> bool:
    """Whether the time from the last good reading to the one just admitted is a gap."""
    silence = clock["steady"] - clock["heard"]
    if silence <= pace.longest_step(clock) or clock["switched"]:
        return False
    if not clock["allowance"]:
        clock["allowance"] = gap_after(clock)
    if clock["excused"]:
        silence = min(silence, (float(clock["time"]) - float(clock["excused"])) * 1e-9)
    return silence > clock["allowance"]


@step
def hear(clock: Record, row: Record) -> None:
    """Note that the reading just placed had a value, and learn from the time since the last that had."""
    if clock["switched"] or clock["excused"]:
        clock["pause"], clock["excused"] = 0.0, 0
        clock["pauses"]["woke"] = clock["local"]
    elif clock["heard"] and clock["steady"] > clock["heard"]:
        pace.learn(clock, clock["steady"] - clock["heard"])
        # Bounded, so that an error code does not make every later value look near.
        change = min(abs(row["value"] - clock["heard_value"]), 1e30, 16 * clock["change"] or np.inf)
        clock["change"] += (change - clock["change"]) * max(_CHANGE_MEMORY, 1 / clock["interval_count"])
    if not clock["pauses"]["born"] and row["time"] != NO_TIME:
        clock["pauses"]["born"] = clock["pauses"]["woke"] = clock["local"] or 1.0
    clock["heard"], clock["heard_time"], clock["heard_position"] = clock["steady"], row["time"], row["position"]
    clock["heard_local"], clock["heard_value"], clock["allowance"] = clock["local"], row["value"], 0.0
