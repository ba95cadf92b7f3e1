"""What a person has called normal raises no further alert, unless it is clearly larger."""

import numpy as np

from streamguard.core.compiled import Record, rare, step

_REMEMBERED = 8  # alerts
_ALIKE = 1.8
_LARGER = 2.0
_MOST = 3.0  # times the size, however little the rule thinks of it
_STRONGER = 1.0  # in log odds

_CASE = np.dtype([("first", "i8"), ("last", "i8"), ("belief", "f8"), ("size", "f8")])
ACCEPTED = np.dtype(
    [
        ("belief", "f8"),
        ("size", "f8"),
        ("alerts", _CASE, _REMEMBERED),  # the latest first
    ],
    align=True,
)


@step
def covers(accepted: Record, belief: float, size: float, far: bool) -> bool:
    """The rule's belief says little of a reading that is `far` beyond the range, so there the size alone decides."""
    is_alike = size <= _LARGER * accepted["size"] if far else belief <= accepted["belief"] + _STRONGER
    return is_alike and 0 < size <= _MOST * accepted["size"]


@step
def latest_size(accepted: Record) -> float:
    return accepted["alerts"][0]["size"]


@step
def has_precedents(accepted: Record, size: float) -> bool:
    """Whether three recent alerts were about this large."""
    alike = 0
    for alert in accepted["alerts"]:
        alike += size <= _ALIKE * alert["size"]
    return alike >= 3


@step
def accept(accepted: Record, belief: float, size: float) -> None:
    accepted["belief"], accepted["size"] = max(accepted["belief"], belief), max(accepted["size"], size)


@rare
def remember(accepted: Record, moment: int, is_new: bool, belief: float, size: float) -> None:
    """Note a cause for alarm, which may be called normal later. `moment` is its time, or else its position."""
    alerts = accepted["alerts"]
    if is_new:
        for i in range(_REMEMBERED - 1, 0, -1):
            alerts[i] = alerts[i - 1]
        alerts[0]["first"], alerts[0]["belief"], alerts[0]["size"] = moment, belief, size
    latest = alerts[0]
    latest["last"], latest["belief"], latest["size"] = moment, max(latest["belief"], belief), max(latest["size"], size)


@rare
def accept_between(accepted: Record, start: int, end: int, ongoing: bool) -> None:
    """Accept the alerts of a span. If the latest is `ongoing`, it counts whenever it began."""
    for i, alert in enumerate(accepted["alerts"]):
        if alert["size"] and ((alert["first"] <= end and alert["last"] >= start) or (ongoing and i == 0)):
            accept(accepted, alert["belief"], alert["size"])
