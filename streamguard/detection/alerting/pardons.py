"""What a person has called normal raises no further alert, unless it is clearly larger."""

import numpy as np

from streamguard.core.compiled import Record, rare, step

_REMEMBERED = 8  # alerts
_LARGER = 1.8
_STRONGER = 0.5  # in log odds

_CASE = np.dtype([("first", "i8"), ("last", "i8"), ("belief", "f8"), ("size", "f8")])
PARDONS = np.dtype([("belief", "f8"), ("size", "f8"), ("alerts", _CASE, _REMEMBERED)], align=True)  # the latest first


@step
def covers(pardons: Record, belief: float, size: float, far: bool) -> bool:
    """Beliefs are of the rule's own making, so the size has the last word."""
    return (
        pardons["size"] > 0 and size <= _LARGER * pardons["size"] and (far or belief <= pardons["belief"] + _STRONGER)
    )


@step
def latest_size(pardons: Record) -> float:
    return pardons["alerts"][0]["size"]


@step
def has_precedents(pardons: Record, size: float) -> bool:
    """Whether three recent alerts were about this large."""
    alike = 0
    for alert in pardons["alerts"]:
        alike += size <= _LARGER * alert["size"]
    return alike >= 3


@step
def grant(pardons: Record, belief: float, size: float) -> None:
    pardons["belief"], pardons["size"] = max(pardons["belief"], belief), max(pardons["size"], size)


@rare
def remember(pardons: Record, moment: int, is_new: bool, belief: float, size: float) -> None:
    """Note a cause for alarm, which may be called normal later. `moment` is its time, or else its position."""
    alerts = pardons["alerts"]
    if is_new:
        for i in range(_REMEMBERED - 1, 0, -1):
            alerts[i] = alerts[i - 1]
        alerts[0]["first"], alerts[0]["belief"], alerts[0]["size"] = moment, belief, size
    latest = alerts[0]
    latest["last"], latest["belief"], latest["size"] = moment, max(latest["belief"], belief), max(latest["size"], size)


@rare
def grant_between(pardons: Record, start: int, end: int, ongoing: bool) -> None:
    """Pardon the alerts of a span. If the latest is `ongoing`, it counts whenever it began."""
    for i, alert in enumerate(pardons["alerts"]):
        if alert["size"] and ((alert["first"] <= end and alert["last"] >= start) or (ongoing and i == 0)):
            grant(pardons, alert["belief"], alert["size"])
