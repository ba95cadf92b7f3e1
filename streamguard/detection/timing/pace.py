"""How often a series' readings come, and how long a silence is a gap."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.detection.timing import pauses

INTERVALS = 15
_GAP_CADENCES = 6.0
_GAP_LONGEST = 4.0
_RISE, _FALL = 1.4, 0.9975  # these steps hold `longest` where about one interval in 130 exceeds it
_GAP_SKIPS, _MOST_SKIPPED = 4.0, 15.5  # a series that skips a few readings now and then may skip up to so many
_SKIP_FALL = 0.9998
_YOUNG = 100  # intervals, in which it follows at once any that is no gap
_CLOSE = 50  # readings, within which a second gap shows an unsteady link
_SLOWEST = 86_400.0  # seconds; a longer gap is not taken for the first interval of a slower cadence
_ALIKE = 1.5

# Fields of the clock.
PACE = [
    ("intervals", "f8", INTERVALS),
    ("interval_count", "i8"),
    ("cadence", "f8"),
    ("unsettled", "?"),  # it has just changed
    ("longest", "f8"),  # the longest ordinary interval of late
    ("skip", "f8"),  # the longest interval that was no gap, over a longer time
    ("pause", "f8"),  # the last interval, if it was long: it is learned once the next reading bears its time out
    ("pause_start", "f8"),  # on the wall clock
    ("last_gap", "f8"),
    ("last_gap_count", "i8"),
    ("pauses", pauses.PAUSES),
]


@step
def cadence(clock: Record) -> float:
    return clock["cadence"] if clock["cadence"] > 0 else 1.0


@step
def longest_step(clock: Record) -> float:
    """The seconds between two readings beyond which time has leapt. An irregular series earns a long allowance."""
    if clock["interval_count"] < INTERVALS:
        return np.inf
    skipped = min(_GAP_SKIPS * clock["skip"], _MOST_SKIPPED * clock["cadence"])
    return max(_GAP_CADENCES * clock["cadence"], _GAP_LONGEST * clock["longest"], skipped)


@rare
def gap_after(clock: Record) -> float:
    """The seconds of silence, from the last good reading, that make a gap."""
    seconds = longest_step(clock)
    if seconds < np.inf and clock["pauses"]["born"]:
        seconds = pauses.allowance(clock["pauses"], clock["heard_local"], seconds)
    if clock["last_gap_count"] == clock["interval_count"] and clock["pause"] <= _SLOWEST:
        return max(seconds, _ALIKE * clock["pause"])  # the series may only have slowed down
    return seconds


@step
def learn(clock: Record, seconds: float) -> None:
    """Take in the time since the last good reading."""
    if clock["pause"] or (seconds > _GAP_CADENCES * clock["cadence"] and clock["interval_count"] > 1):
        _learn_pause(clock, seconds)
    else:
        _stretch(clock, seconds)
    count = clock["interval_count"] = clock["interval_count"] + 1
    place = np.uintp(count - 1) % np.uintp(INTERVALS)
    clock["intervals"][place] = seconds
    if count < INTERVALS or place == INTERVALS - 1:
        usual = median(clock["intervals"], min(count, INTERVALS))
        settled = count > INTERVALS and 0.6 < usual / clock["cadence"] < 1.7
        clock["cadence"] += (usual - clock["cadence"]) * (0.1 if settled else 1.0)
        long = clock["intervals"][INTERVALS - 2]
        # Neither a hole among the first readings, nor the time before a new cadence, is a guide to the rest.
        if count == INTERVALS or (clock["unsettled"] and long < _ALIKE * clock["intervals"][1]):
            clock["longest"] = clock["skip"] = max(long, usual)
        clock["unsettled"] = count > INTERVALS and not settled


@step
def _stretch(clock: Record, seconds: float) -> None:
    is_ordinary = seconds <= longest_step(clock)
    rises_freely = is_ordinary and clock["interval_count"] < _YOUNG
    clock["skip"] = max(_SKIP_FALL * clock["skip"], min(seconds, _MOST_SKIPPED * clock["cadence"]) * is_ordinary)
    clock["longest"] = max(
        _FALL * clock["longest"], seconds if rises_freely else min(seconds, _RISE * clock["longest"])
    )


@rare
def _learn_pause(clock: Record, seconds: float) -> None:
    """This interval is long, or the last one was."""
    habits, count, last = clock["pauses"], clock["interval_count"], clock["pause"]
    is_gap, clock["pause"] = seconds > gap_after(clock), 0.0
    if last and clock["last_gap_count"] == count and 1 / _ALIKE < seconds / last < _ALIKE:
        clock["cadence"] = clock["longest"] = seconds
        for place in range(INTERVALS):
            clock["intervals"][place] = seconds
        return
    if last and habits["born"]:
        pauses.learn(habits, clock["pause_start"], last)
    if seconds <= _GAP_CADENCES * clock["cadence"]:
        _stretch(clock, seconds)
        return
    clock["pause"], clock["pause_start"] = seconds, clock["heard_local"]
    if habits["born"]:
        seconds = pauses.unrested(habits, clock["heard_local"], seconds)
    _stretch(clock, seconds)
    if is_gap:
        if count - clock["last_gap_count"] < _CLOSE:
            clock["longest"] = max(clock["longest"], min(seconds, clock["last_gap"]) / 2)
        clock["last_gap"], clock["last_gap_count"] = seconds, count + 1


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
