"""What a person has called normal raises no further alert, unless it is clearly larger."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import BY_CODE, STUCK

_REMEMBERED = 8  # alerts
_ALIKE = 1.8
_LARGER = 2.0
_MOST = 3.0  # times the size, however little the rule thinks of it
_STRONGER = 1.0  # in log odds

_CASE = np.dtype([("first", "i8"), ("last", "i8"), ("belief", "f8"), ("size", "f8")])
PARDONS = np.dtype(
    [
        ("belief", "f8"),
        ("size", "f8"),
        ("frozen_for", "i8"),  # the readings in the longest freeze that was fine, ...
        ("frozen_since", "i8"),  # ... and the position at which the last such began
        ("has_code", "?"),
        ("code", "f8"),  # a value that only looked like an error code
        ("alerts", _CASE, _REMEMBERED),  # the latest first
    ],
    align=True,
)


@step
def covers(pardons: Record, belief: float, size: float, far: bool) -> bool:
    """The rule's belief says little of a reading that is `far` beyond the range, so there the size alone decides."""
    is_alike = size <= _LARGER * pardons["size"] if far else belief <= pardons["belief"] + _STRONGER
    return is_alike and 0 < size <= _MOST * pardons["size"]


@step
def covers_fault(pardons: Record, event: Record) -> bool:
    """Of a freeze or an error code. A freeze that was called fine as it began is fine for as long as it lasts."""
    if event["kind"] != STUCK:
        return pardons["has_code"] and event["cause"] == BY_CODE and event["value"] == pardons["code"]
    if pardons["frozen_for"] and event["start_position"] == pardons["frozen_since"]:
        grant_fault(pardons, event)
    return event["points"] <= _LARGER * pardons["frozen_for"]


@step
def grant_fault(pardons: Record, event: Record) -> None:
    if event["kind"] == STUCK:
        pardons["frozen_for"] = max(pardons["frozen_for"], event["points"])
        pardons["frozen_since"] = event["start_position"]
    elif event["cause"] == BY_CODE:
        pardons["has_code"], pardons["code"] = True, event["value"]


@step
def latest_size(pardons: Record) -> float:
    return pardons["alerts"][0]["size"]


@step
def has_precedents(pardons: Record, size: float) -> bool:
    """Whether three recent alerts were about this large."""
    alike = 0
    for alert in pardons["alerts"]:
        alike += size <= _ALIKE * alert["size"]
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
