"""A freeze or an error code that a person has called normal raises no further alert."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import BY_CODE, NO_TIME, STUCK

_REMEMBERED = 4  # faults, and accepted codes
_LONGER = 2.0

_FAULT = np.dtype(
    [
        ("first", "i8"),  # times, or else positions
        ("last", "i8"),
        ("number", "i8"),  # 1 + the position at which it began
        ("frozen_for", "i8"),  # readings; 0 for a code
        ("code", "f8"),
        ("is_accepted", "?"),
    ],
    align=True,
)
ACCEPTED_FAULTS = np.dtype(
    [
        ("frozen_for", "i8"),  # the longest freeze that was fine
        ("codes", "f8", _REMEMBERED),
        ("code_count", "i8"),
        ("recent", _FAULT, _REMEMBERED),  # which may be called normal later; the latest first
    ],
    align=True,
)


@rare
def covers(accepted: Record, event: Record, row: Record, is_normal: bool) -> bool:
    """Take in a reading of a fault's event. True if it is like one that was fine, or `is_normal` itself."""
    if event["kind"] != STUCK and event["cause"] != BY_CODE:
        return is_normal
    recent, is_timed = accepted["recent"], row["time"] != NO_TIME
    fault = recent[0]
    if fault["number"] != event["start_position"] + 1:
        for i in range(_REMEMBERED - 1, 0, -1):
            recent[i] = recent[i - 1]
        fault["number"], fault["is_accepted"] = event["start_position"] + 1, False
        fault["first"] = event["start_time"] if is_timed else event["start_position"]
    fault["last"], fault["code"] = row["time"] if is_timed else row["position"], row["value"]
    fault["frozen_for"] = event["points"] if event["kind"] == STUCK else 0
    if is_normal or (fault["is_accepted"] and fault["frozen_for"]):  # a freeze is fine for as long as it lasts
        _accept(accepted, fault)
    if fault["frozen_for"]:
        return fault["frozen_for"] <= _LONGER * accepted["frozen_for"]
    return _has_code(accepted, row["value"])


@rare
def accept_between(accepted: Record, start: int, end: int, is_ongoing: bool) -> None:
    """Accept the faults of a span. If the latest `is_ongoing`, it lasts into the span."""
    for i, fault in enumerate(accepted["recent"]):
        if fault["number"] and fault["first"] <= end and (fault["last"] >= start or (is_ongoing and i == 0)):
            _accept(accepted, fault)


@step
def _accept(accepted: Record, fault: Record) -> None:
    fault["is_accepted"], accepted["frozen_for"] = True, max(accepted["frozen_for"], fault["frozen_for"])
    if not fault["frozen_for"] and not _has_code(accepted, fault["code"]):
        accepted["codes"][accepted["code_count"] % _REMEMBERED] = fault["code"]
        accepted["code_count"] += 1


@step
def _has_code(accepted: Record, value: float) -> bool:
    found = False
    for i in range(min(accepted["code_count"], _REMEMBERED)):
        found |= accepted["codes"][i] == value
    return found
