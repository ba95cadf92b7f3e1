"""One alert for a fault that hits many members: later alerts are folded into the first."""

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import ADDITIVE, PATTERN
from streamguard.detection.alerting import alarm
from streamguard.detection.groups.ewma import nears_limit

_CLEARLY_OUT = 1.5  # times the distance to the edge of the band
_WANDERED = 1000  # readings in which a member shows how far it wanders
HOLD = 30  # frames after an alert in which another is taken for the same incident


@step
def is_live(group: Record) -> bool:
    return alarm.is_on(group["warning"], group["frames"])


@step
def is_known(group: Record, episode: Record) -> bool:
    """What a member does now is part of an incident that has been raised."""
    return is_live(group) or group["frames"] < episode["quiet_until"]


@step
def is_premature(member: Record, row: Record) -> bool:
    """Among many members, one is now and then near the edge of its band by chance. If it stays, the group will say."""
    if row["kind"] != ADDITIVE and row["kind"] != PATTERN:
        return False
    edge = row["upper"] if row["value"] > row["expected"] else row["lower"]
    out = abs(row["value"] - row["expected"]) / abs(edge - row["expected"])
    drift = member["drift"]
    if out < 1 and (drift["steady"] or drift["steps"] < _WANDERED):
        # A sustained departure that the member's own past suggests needs a second opinion.
        return not nears_limit(drift)
    return drift["steady"] and out < _CLEARLY_OUT


@step
def admit(group: Record, seat: int, severity: int) -> bool:
    """Whether an alert is raised. `seat` is that of a member's own alert, or 0 for a joint one."""
    is_news = alarm.admit(group, severity, group["frames"], HOLD) == severity
    if is_news:
        group["incident_seat"] = seat
    return is_news or 0 < seat == group["incident_seat"]  # whose own detector has found it to be news


@step
def fold(folds: Record, event: Record, folded: int) -> None:
    """Keep a member's own event from showing a severity whose alert was folded, on this row or before."""
    track = event["track"]
    if folds["key"][track] != event["key"]:
        folds["key"][track], folds["shown"][track], folds["hidden"][track] = event["key"], 0, 0
    folds["hidden"][track] = max(folds["hidden"][track], min(folded, event["severity"]))
    if event["severity"] > folds["hidden"][track]:
        folds["shown"][track] = event["severity"]
    event["severity"] = min(event["severity"], folds["shown"][track])
