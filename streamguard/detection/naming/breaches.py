"""Events for readings that break a rule: out of range, frozen, called faulty, or beyond a real limit."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import FAULT_TRACK, LIMIT_TRACK
from streamguard.core.vocabulary import BACK, BY_CODE, BY_LOGBOOK, BY_RULE, LIMIT, MARK_FAULTY, OUT_OF_RANGE, STUCK
from streamguard.detection.naming import journal as journals

_INSIDE_FOR = 5  # readings back inside a limit, so that noise about it makes one alert


@rare
def out_of_range(journal: Record, options: Record, row: Record, usual: float) -> None:
    event, opens = journal["events"][FAULT_TRACK], _enter(journal, row, OUT_OF_RANGE)
    low, high = options["valid_min"], options["valid_max"]
    if row["mark"] == MARK_FAULTY or low <= row["value"] <= high:
        if journals.include(event, row, usual) or opens:
            event["cause"] = BY_LOGBOOK if row["mark"] == MARK_FAULTY else BY_CODE
            event["value"], event["magnitude"] = row["value"], row["value"] - row["expected"]
    else:
        _pass(event, row, low, high, usual)
    if opens:
        journals.publish(journal, FAULT_TRACK)


@rare
def stuck(journal: Record, repeats: Record, row: Record, usual: float) -> None:
    event, opens = journal["events"][FAULT_TRACK], _enter(journal, row, STUCK)
    if opens:
        event["start_time"], event["start_position"] = repeats["start_time"], repeats["start_position"]
        journals.include(event, row, usual)
        event["value"], event["magnitude"] = row["value"], row["value"] - row["expected"]
        journals.publish(journal, FAULT_TRACK)
    journals.extend(event, row["time"], row["position"])
    event["score"] = row["score"] if row["score"] > event["score"] else event["score"]


@step
def is_past_limit(options: Record, value: float) -> bool:
    return value > options["alert_above"] or value < options["alert_below"]


@rare
def limit(journal: Record, options: Record, row: Record, usual: float) -> None:
    """Take in a reading that is beyond a limit, or follows one that was."""
    event, opens = journal["events"][LIMIT_TRACK], not journal["open"][LIMIT_TRACK]
    if not is_past_limit(options, row["value"]):
        if row["position"] - event["end_position"] >= _INSIDE_FOR:
            journals.close(journal, LIMIT_TRACK, BACK)
        return
    if opens:
        journals.open_event(journal, LIMIT_TRACK, LIMIT, row["time"], row["position"])["excess"] = 0.0
    row["kind"] = LIMIT
    event["excess"] += row["value"] - usual
    _pass(event, row, options["alert_below"], options["alert_above"], usual)
    if opens:
        journals.publish(journal, LIMIT_TRACK)


@step
def _enter(journal: Record, row: Record, kind: int) -> bool:
    """Give the row this kind. True if that has opened an event."""
    opens, row["kind"] = journals.kind_on(journal, FAULT_TRACK) != kind, kind
    if opens:
        journals.close(journal, FAULT_TRACK, BACK)
        journals.open_event(journal, FAULT_TRACK, kind, row["time"], row["position"])
    return opens


@step
def _pass(event: Record, row: Record, low: float, high: float, usual: float) -> None:
    """Add a reading that is outside these bounds. The one that is furthest out is quoted."""
    beyond = row["value"] - (high if row["value"] > high else low)
    journals.extend(event, row["time"], row["position"])
    event["score"] = max(event["score"], row["score"])
    if event["cause"] != BY_RULE or np.isnan(event["magnitude"]) or abs(beyond) > abs(event["magnitude"]):
        journals.quote(event, row, usual)
        event["cause"], event["magnitude"], event["low"], event["high"] = BY_RULE, beyond, low, high
