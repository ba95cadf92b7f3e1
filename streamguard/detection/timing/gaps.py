"""Events for readings that stay away."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import GAP_TRACK
from streamguard.core.vocabulary import BACK, GAP, MISSING, NO_ALERT, NO_TIME, WARNING
from streamguard.detection.naming import journal as journals
from streamguard.detection.timing import clock as clocks
from streamguard.detection.timing.lateness import ABSURD

_LATEST = 9.2e18
_DROPOUT_CADENCES, _DROPOUT_SECONDS = 12.0, 3600.0  # a gap that is shorter than both is recorded, and wakes nobody


@step
def patience(clock: Record, zone: np.ndarray) -> float:
    """The seconds of silence that deserve an alert."""
    return max(clocks.allowance(clock, zone), _dropout(clock))


@step
def _dropout(clock: Record) -> float:
    return min(_DROPOUT_CADENCES * clocks.cadence(clock), _DROPOUT_SECONDS)


@step
def _severity(clock: Record, silence: float, alerts: bool) -> int:
    return WARNING if alerts and _dropout(clock) < silence < max(ABSURD, 100 * clocks.cadence(clock)) else NO_ALERT


@rare
def open_gap(journal: Record, clock: Record, silence: float, alerts: bool) -> Record:
    """Open the gap that follows the last good reading. Its key is the same however early it is noticed."""
    heard, cadence = clock["heard_time"], clocks.cadence(clock)
    event = journals.open_event(journal, GAP_TRACK, GAP, heard, clock["heard_position"] + 1)
    event["start_time"] = _later(heard, cadence)
    event["severity"] = _severity(clock, silence, alerts)
    _measure(event, clock, silence)
    return event


@step
def follow(journal: Record, clock: Record, row: Record, alerts: bool) -> None:
    """Open, extend or close a gap at a row that has just been admitted."""
    silence = clock["steady"] - clock["heard"]
    event = journal["events"][GAP_TRACK]
    if clocks.is_overdue(clock) and not journal["open"][GAP_TRACK]:
        open_gap(journal, clock, silence, False)
        journals.publish(journal, GAP_TRACK)
        clock["opened_gap"] = True
    if not journal["open"][GAP_TRACK]:
        return
    if not event["severity"] and _severity(clock, silence, alerts) and clocks.is_overdue(clock):
        row["alert"] = event["severity"] = WARNING
        journals.publish(journal, GAP_TRACK)
    missing = row["status"] == MISSING
    _measure(event, clock, silence if missing else silence - clocks.cadence(clock))
    event["end_position"] = max(row["position"] - (not missing), event["start_position"])
    if missing or row["alert"]:
        row["kind"] = GAP
    if not missing:
        journals.close(journal, GAP_TRACK, BACK)


@rare
def withdraw(journal: Record) -> None:
    """The last gap was only a wild timestamp. Its last record says so by having no points."""
    event = journal["events"][GAP_TRACK]
    event["points"], event["severity"], event["end_time"] = 0, NO_ALERT, event["start_time"]
    journal["open"][GAP_TRACK] = True
    journals.close(journal, GAP_TRACK, BACK)


@step
def _measure(event: Record, clock: Record, silence: float) -> None:
    cadence = clocks.cadence(clock)
    event["points"] = max(int(min(silence / cadence, _LATEST) + 0.5), 1)
    event["end_time"] = _later(clock["heard_time"], max(silence, cadence))
    event["score"] = max(event["score"], silence / (clock["allowance"] or clocks.gap_after(clock)), 1.0)


@step
def _later(time: int, seconds: float) -> int:
    """To the millisecond, or the microsecond for a fast series, as a learned cadence is never quite round."""
    if time == NO_TIME:
        return time
    unit = 1_000_000 if seconds > 0.1 else 1000
    return time + int(min(seconds * 1e9, _LATEST - max(time, 0)) / unit + 0.5) * unit
