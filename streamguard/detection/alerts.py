"""Decides which departures deserve a person's attention."""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.vocabulary import CRITICAL, NO_ALERT, WARNING

ALERTS = np.dtype([("record", "f8"), ("quiet_until", "i8"), ("raised", "u1")], align=True)


@step
def assess(alerts: Record, model: Record, value: float, score: float) -> tuple[float, int]:
    """The row's score, and the severity that it deserves."""
    miss = abs(value - model["outlook"]["baseline"])
    novel = miss > 1.2 * alerts["record"]
    alerts["record"] = max(miss, 0.9995 * alerts["record"])
    return score, NO_ALERT if score < 1.3 else CRITICAL if novel else WARNING


@step
def admit(alerts: Record, severity: int, position: int) -> bool:
    """Whether an alert is news, and not more of an incident that has been raised."""
    if position > alerts["quiet_until"]:
        alerts["raised"] = NO_ALERT
    news = severity > alerts["raised"]
    alerts["raised"], alerts["quiet_until"] = max(alerts["raised"], severity), position + 20
    return news
