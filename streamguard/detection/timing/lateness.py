"""Tells apart three reasons for a time that has passed: a repeat, a backlog, and a clock that was set back."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import DUPLICATE, LATE, OK
from streamguard.detection.timing import pace, seen

ABSURD = 400 * 86_400.0  # seconds; a time that is this far out is wrong
HOLE = 1.5e9  # nanoseconds for each second of the cadence, beyond which an interval has room for a reading
_RUN = 8  # readings that must follow each other before the clock follows them
# A sequential test of whether a run's readings are new, as a repeat can be told from a new one only by chance.
_NEW, _NEW_IN_SAMPLE, _REPEAT, _SURE = 5, 15, -2, 30
_SETTLED = 100  # readings, before which a device may well send what it has stored
_BACKLOG = 10_000  # readings that are waited out, where the run does not carry on from the last value
_JUMP = 6.0  # mean changes, beyond which a value does not carry on from the last

# Readings from the past that follow each other in time.
RUN = np.dtype(
    [
        ("start", "i8"),
        ("time", "i8"),
        ("doubt", "i4"),  # of their being repeats or a backlog
        ("astray", "?"),  # it began where no backlog was awaited
        ("may_lead", "?"),  # it began as the readings of a clock that was set back would
        ("repeats", "?"),  # it began with a repeat
    ],
    align=True,
)


@rare
def status_of(clock: Record, time: int, value: float, known: int) -> int:
    """Of a reading older than the newest, given what is `known` of it. OK means that the clock was set back."""
    run = clock["run"]
    if clock["late_run"] and time == run["time"] and known == seen.REPEAT:
        return DUPLICATE
    if not (clock["late_run"] and run["time"] <= time and _seconds(run["time"], time) <= pace.longest_step(clock)):
        _begin_run(clock, time, value, known)
    run["time"], clock["late_run"] = time, min(clock["late_run"] + 1, _RUN)
    weight = _weight(run, known)
    run["doubt"] = min(max(run["doubt"] + weight, 0), _SURE)
    if run["may_lead"] and weight > 0 and run["doubt"] == _SURE and clock["late_run"] == _RUN:
        return OK
    if known != seen.IN_HOLE and weight <= 0 and run["doubt"] < _NEW_IN_SAMPLE:
        return DUPLICATE
    seen.add_late(clock["seen_times"], time, value, clock["time"], HOLE * pace.cadence(clock))
    return LATE


@step
def _weight(run: Record, known: int) -> int:
    if known == seen.IN_HOLE:
        return _NEW if run["astray"] else 0
    if known == seen.FORGOTTEN:
        return _NEW if run["astray"] and not run["repeats"] else 0
    if known == seen.NEW_IN_SAMPLE:
        return _NEW_IN_SAMPLE
    return _REPEAT if known == seen.REPEAT else 0 if known == seen.NOT_SAMPLED else _NEW


@step
def _begin_run(clock: Record, time: int, value: float, known: int) -> None:
    run, back, cadence = clock["run"], _seconds(time, clock["time"]), pace.cadence(clock)
    run["start"], run["doubt"], run["repeats"], clock["late_run"] = time, 0, known == seen.REPEAT, 0
    carries_on = not abs(value - clock["heard_value"]) > _JUMP * clock["change"]
    is_wrong = back > max(ABSURD, 100 * cadence) or not clock["interval_count"]
    if known == seen.IN_HOLE:
        is_wrong = run["astray"] = _ran_ahead(clock, time)
    else:
        run["astray"] = known == seen.BEFORE_ALL or (known == seen.FORGOTTEN and (carries_on or is_wrong))
    may_be_stored = not carries_on or (known == seen.BEFORE_ALL and clock["interval_count"] < _SETTLED)
    run["may_lead"] = is_wrong or not may_be_stored or back > _BACKLOG * cadence


@step
def _ran_ahead(clock: Record, time: int) -> bool:
    """Whether the hole that this reading is in was made by a wrong clock, which has now been put right."""
    hole, cadence = clock["seen_times"]["holes"][seen.hole_at(clock["seen_times"], time)], pace.cadence(clock)
    length, skipped = _seconds(hole["start"], hole["end"]), _seconds(hole["start"], time)
    if length > max(ABSURD, 100 * cadence) or (hole["end"] == clock["time"] and length > 1000 * cadence):
        return True
    # A backlog begins where the hole does. A clock that ran ahead goes on from as far in as it was away.
    away = _seconds(hole["end"], clock["time"]) + 2 * cadence
    return length > 10 * skipped and abs(skipped - away) < 0.75 * cadence + 0.02 * away


@step
def _seconds(start: int, end: int) -> float:
    return (float(end) - float(start)) * 1e-9
