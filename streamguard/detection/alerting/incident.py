"""An incident lasts from its alert until the series is back, though the forecast has long adopted its new level."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.vocabulary import BACK, EXPIRED, NOT_ENDED

_BACK = 0.33  # of the distance at the alert
_BACK_FOR = 3  # readings

INCIDENT = np.dtype(
    [
        ("open", "?"),
        ("expired", "?"),  # it ran out, and the series has not come back since
        ("since", "f8"),
        ("base", "f8"),  # the distance from the usual course when the series was last calm
        ("size", "f8"),  # how much further it was at the alert
        ("back", "i8"),  # readings in a row
    ],
    align=True,
)


@step
def begin(incident: Record, stray: float, steady: float) -> None:
    incident["open"], incident["since"], incident["size"], incident["back"] = True, steady, stray - incident["base"], 0


@step
def is_away(incident: Record, stray: float) -> bool:
    size = incident["size"]
    return size != 0 and min((stray - incident["base"]) / size, stray / size * 2) > _BACK


@step
def follow(incident: Record, away: bool, alarmed: bool, overdue: bool) -> int:
    """Take in a reading of an open incident. Returns why that has ended, if it has."""
    incident["back"] = 0 if away else incident["back"] + 1
    ended = BACK if incident["back"] >= _BACK_FOR and not alarmed else EXPIRED if overdue else NOT_ENDED
    incident["open"], incident["expired"] = ended == NOT_ENDED, ended == EXPIRED
    return ended


@step
def is_return(incident: Record, miss: float) -> bool:
    """Whether a step undoes an incident that ran out."""
    return incident["expired"] and not incident["open"] and abs(miss + incident["size"]) < _BACK * abs(incident["size"])
