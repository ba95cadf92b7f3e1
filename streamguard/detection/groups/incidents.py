"""One alert for a fault that hits many members: later alerts are folded into the first."""

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import ADDITIVE, PATTERN
from streamguard.detection.groups.drift import leans

_CLEARLY_OUT = 1.5  # times the distance to the edge of the band
_WANDERED = 1000  # readings in which a member shows how far it wanders
HOLD = 30  # frames after an alert in which another is taken for the same incident


@step
def is_live(group: Record) -> bool:
    return group["frames"] < group["incident_until"]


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
        return not leans(drift)  # a sustained departure that the member's own past suggests needs a second opinion
    return drift["steady"] and out < _CLEARLY_OUT


@step
def claim(group: Record, seat: int, severity: int) -> bool:
    """Whether an alert is raised. `seat` is that of a member's own alert, or 0 for a joint one."""
    live = is_live(group)
    if live and severity <= group["incident_severity"] and (seat == 0 or seat != group["incident_seat"]):
        return False
    group["incident_until"], group["incident_seat"] = group["frames"] + HOLD, seat
    group["incident_severity"] = max(severity, group["incident_severity"]) if live else severity
    return True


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
