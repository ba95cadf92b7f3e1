"""A series' open events, one on each track, and the records of them that wait to be written.

The steps that take one event, and no journal, also serve groups, whose events are written when their rows are.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import EVENT, TRACKS
from streamguard.core.vocabulary import NO_ALERT, NO_CAUSE, NO_KIND, NO_TIME, NOT_ENDED

OUTBOX = 8  # the most records that one reading can cause

JOURNAL = np.dtype(
    [("waiting", "i8"), ("open", "u1", TRACKS), ("events", EVENT, TRACKS), ("outbox", EVENT, OUTBOX)], align=True
)


@rare
def open_event(journal: Record, track: int, kind: int, time: int, position: int) -> Record:
    """Start an event at this reading. Nothing is written until `publish`."""
    event = journal["events"][track]
    journal["open"][track] = True
    start(event, track, kind, time, position)
    return event


@step
def start(event: Record, track: int, kind: int, time: int, position: int) -> None:
    event["track"], event["kind"], event["severity"], event["closed"] = track, kind, NO_ALERT, False
    event["key"] = position if time == NO_TIME else time // 2 + position  # several readings can share a time
    event["start_time"], event["start_position"] = time, position
    event["score"], event["cause"], event["ended"] = 0.0, NO_CAUSE, NOT_ENDED
    event["usual"] = event["excess"] = event["seen"] = event["low"] = event["high"] = np.nan
    event["magnitude"] = event["rate"] = event["value"] = event["expected"] = event["lower"] = event["upper"] = np.nan
    extend(event, time, position)


@step
def extend(event: Record, time: int, position: int) -> None:
    event["end_time"], event["end_position"] = time, position
    event["points"] = position - event["start_position"] + 1


@step
def include(event: Record, row: Record, usual: float) -> bool:
    """Make the event reach this row. True if the row is now quoted, as the most telling yet."""
    extend(event, row["time"], row["position"])
    miss, quoted = abs(row["value"] - row["expected"]), abs(event["value"] - event["expected"])
    is_telling = miss > quoted or (np.isnan(quoted) and row["score"] > event["score"])
    if is_telling:
        quote(event, row, usual)
    if row["score"] > event["score"]:
        event["score"] = row["score"]
    return is_telling


@step
def quote(event: Record, row: Record, usual: float) -> None:
    event["value"], event["expected"], event["usual"] = row["value"], row["expected"], usual
    event["lower"], event["upper"] = row["lower"], row["upper"]


@step
def escalate(event: Record, row: Record, severity: int) -> bool:
    """Let the row alert, if that makes its event graver."""
    is_graver = severity > event["severity"]
    if is_graver:
        event["severity"], row["alert"] = severity, max(severity, row["alert"])
    return is_graver


@step
def end(event: Record, why: int) -> None:
    event["closed"], event["ended"] = True, why


@rare
def publish(journal: Record, track: int) -> None:
    """Queue the event as it stands, in place of any record of it that this same reading has queued."""
    event, outbox, place = journal["events"][track], journal["outbox"], 0
    while place < journal["waiting"] and (outbox[place]["track"] != track or outbox[place]["closed"]):
        place += 1
    place = min(place, OUTBOX - 1)
    outbox[place] = event
    journal["waiting"] = max(journal["waiting"], place + 1)


@step
def rename(journal: Record, track: int, kind: int) -> None:
    if journal["events"][track]["kind"] != kind:
        journal["events"][track]["kind"] = kind
        publish(journal, track)


@step
def close(journal: Record, track: int, why: int) -> None:
    if journal["open"][track]:
        journal["open"][track] = False
        end(journal["events"][track], why)
        publish(journal, track)


@step
def kind_on(journal: Record, track: int) -> int:
    return journal["events"][track]["kind"] if journal["open"][track] else NO_KIND
