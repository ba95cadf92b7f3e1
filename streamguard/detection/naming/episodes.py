"""Tells the story of a departure: opens its event at the first flag, renames it as its shape shows, and closes it.

An event with an alert stands until its incident ends. If its own story is over sooner, later departures take the other
of two tracks, so that each still has an event of its own.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import DEPARTURE_TRACKS, FAULT_TRACK
from streamguard.core.vocabulary import (
    ADDITIVE,
    BACK,
    EXPIRED,
    INNOVATIONAL,
    LEVEL_SHIFT,
    NO_KIND,
    PATTERN,
    STUCK,
    VARIANCE_CHANGE,
)
from streamguard.detection.naming import journal as journals

LONGEST_SPIKE = 8  # readings
_RENAME_AFTER = 5  # held readings before an unsettled shape is worth telling
_PROBATION = 40  # readings after a shift in which a return makes it a pattern
_ALERT_WAIT = 200  # readings for which a departure that has left the series unusual may yet raise an alert
_SMOOTH_CLAIM = 40  # readings for which a smooth departure claims any outliers

_MOMENT = np.dtype([("time", "i8"), ("position", "i8"), ("total", "f8")])
EPISODE = np.dtype(
    [
        ("track", "i8"),  # of the departure in hand
        ("standing", "i8"),  # 1 + the track of the event that began the incident; else 0
        ("keep_until", "i8"),  # a position
        ("smooth", "?"),  # the open event began with an alert, and no reading outside the band
        ("smooth_until", "i8"),
        ("is_told", "?"),  # its story is over, and it is open only in case an alert follows
        ("settled_kind", "u1"),  # the kind that earlier held readings gave this event
        ("total", "f8"),  # of every reading's distance from the usual
        ("stray", "f8"),  # the last of those
        ("totals", "f8", DEPARTURE_TRACKS),  # that, just before each open event
        ("unheld_total", "f8"),  # and just before the readings that are held
        ("calm", _MOMENT),  # the last reading at which nothing was unusual, or it crossed the usual course
    ],
    align=True,
)


@step
def count(episode: Record, row: Record, stray: float, is_calm: bool, is_held: bool) -> None:
    """Take in each reading's distance from the usual, before it can be part of an event."""
    if not is_held:
        episode["unheld_total"] = episode["total"]
    if is_calm or stray * episode["stray"] <= 0:
        calm = episode["calm"]
        calm["time"], calm["position"], calm["total"] = row["time"], row["position"], episode["total"]
    episode["total"], episode["stray"] = episode["total"] + stray, stray


@step
def is_open(episode: Record, journal: Record) -> bool:
    return journal["open"][episode["track"]] != 0


@step
def is_telling(episode: Record, journal: Record) -> bool:
    return is_open(episode, journal) and not episode["is_told"]


@rare
def flag(episode: Record, journal: Record, row: Record, kind: int, usual: float, was_held: bool) -> int:
    """Add a row to the open event, or open one of this kind. Returns the track of its event."""
    if kind == PATTERN and episode["standing"] and not is_open(episode, journal):  # more of the standing incident
        event = journal["events"][episode["standing"] - 1]
        journals.include(event, row, usual)
        _reach(episode, journal, event["track"])
        row["kind"] = event["kind"]
        return event["track"]
    is_stale = episode["smooth"] and row["position"] > episode["smooth_until"]
    over = episode["settled_kind"] == LEVEL_SHIFT or is_stale or episode["is_told"]
    if over and kind == ADDITIVE and (episode["is_told"] or not was_held) and is_open(episode, journal):
        _finish(episode, journal)
    opens = not is_open(episode, journal)
    event = _begin(episode, journal, kind, row) if opens else journal["events"][episode["track"]]
    if opens and kind == PATTERN:
        _backdate(episode, journal, row)
    if journals.include(event, row, usual) and episode["settled_kind"] <= ADDITIVE:
        event["magnitude"] = row["value"] - row["expected"]
    elif episode["smooth"] and event["value"] == row["value"]:
        event["magnitude"] = row["value"] - usual
    _reach(episode, journal, episode["track"])
    if opens:
        journals.publish(journal, episode["track"])
    return episode["track"]


@rare
def make_way(episode: Record, journal: Record, is_outlier: bool) -> None:
    """An event has one alert, so a new one needs another event. More noise explains any reading in its band."""
    event = journal["events"][episode["track"]]
    if is_open(episode, journal) and event["severity"] and (is_outlier or event["kind"] != VARIANCE_CHANGE):
        _finish(episode, journal)


@rare
def _begin(episode: Record, journal: Record, kind: int, row: Record) -> Record:
    episode["settled_kind"], episode["keep_until"], episode["smooth"], episode["is_told"] = NO_KIND, 0, False, False
    episode["totals"][episode["track"]] = episode["unheld_total"]
    return journals.open_event(journal, episode["track"], kind, row["time"], row["position"])


@step
def _backdate(episode: Record, journal: Record, row: Record) -> None:
    """A departure that no reading showed began when the series was last calm, or when the last event ended."""
    event, calm = journal["events"][episode["track"]], episode["calm"]
    event["start_time"], event["start_position"] = calm["time"], calm["position"]
    episode["totals"][episode["track"]] = calm["total"]
    episode["settled_kind"], episode["smooth"], episode["smooth_until"] = PATTERN, True, row["position"] + _SMOOTH_CLAIM


@rare
def name(episode: Record, journal: Record, finding: Record, stretch: float) -> None:
    """Give the open event the shape of the readings that are, or just were, held."""
    track, settled, kind = episode["track"], finding["settled"], finding["kind"]
    event = journal["events"][track]
    if not journal["open"][track] or episode["smooth"] or episode["is_told"]:
        return
    if finding["first_position"] < event["start_position"]:  # the first were held, but inside the band
        event["start_time"], event["start_position"] = finding["first_time"], finding["first_position"]
        journals.extend(event, event["end_time"], event["end_position"])
    if finding["held"] < _RENAME_AFTER and not settled:
        return
    is_later = finding["first_position"] > event["start_position"] + LONGEST_SPIKE
    is_contrary = finding["size"] * (event["value"] - event["expected"]) < 0
    if kind > ADDITIVE and episode["settled_kind"] != VARIANCE_CHANGE and (is_later or is_contrary):
        kind = PATTERN  # the shape is of a part, and does not describe the whole
    elif kind > ADDITIVE and episode["settled_kind"] != VARIANCE_CHANGE:
        journals.extend(event, finding["last_time"], finding["last_position"])
        event["rate"], event["magnitude"] = finding["rate"], finding["size"] * stretch or event["magnitude"]
        _reach(episode, journal, track)
    else:
        kind = max(episode["settled_kind"], ADDITIVE if event["points"] <= LONGEST_SPIKE else PATTERN)
        event["magnitude"] = event["value"] - event["expected"] if kind == ADDITIVE else event["magnitude"]
    if settled:
        episode["settled_kind"] = kind
        if kind == LEVEL_SHIFT:
            episode["keep_until"] = finding["last_position"] + _PROBATION
    if settled or kind == INNOVATIONAL or (kind == LEVEL_SHIFT and finding["held"] >= 2 * _RENAME_AFTER):
        journals.rename(journal, track, kind)


@rare
def name_run(episode: Record, journal: Record, row: Record) -> None:
    """Name a run of another method's outliers, of which no shape is fitted."""
    event = journal["events"][episode["track"]]
    if event["kind"] == ADDITIVE and event["points"] > LONGEST_SPIKE:
        has_stayed = abs(row["value"] - event["value"]) < 0.5 * abs(event["magnitude"])
        journals.rename(journal, episode["track"], LEVEL_SHIFT if has_stayed else PATTERN)


@rare
def freeze(episode: Record, journal: Record, since: int, value: float) -> None:
    """If what was taken for a departure was the start of a freeze, it stays one event."""
    track = episode["track"]
    event = journal["events"][track]
    is_start = event["start_position"] >= since and event["value"] == value
    if journal["open"][track] and is_start and not journal["open"][FAULT_TRACK]:
        event["kind"], event["excess"], journal["open"][track], journal["open"][FAULT_TRACK] = (
            STUCK,
            np.nan,
            False,
            True,
        )
        journal["events"][FAULT_TRACK] = event
        episode["standing"] *= episode["standing"] != 1 + track
        journals.publish(journal, FAULT_TRACK)


@step
def follow(episode: Record, journal: Record, row: Record, finding: Record, verdict: Record) -> None:
    """After each reading: keep a standing event in step with its incident, close one that is over, and name the row."""
    if episode["standing"]:
        _stand(episode, journal, row, verdict)
    if not is_open(episode, journal):
        return
    event, is_holding = journal["events"][episode["track"]], finding["held"] > 0 and not finding["settled"]
    is_holding &= not episode["is_told"]
    if finding["returned"] and event["kind"] == LEVEL_SHIFT:  # it did not last
        event["kind"], episode["keep_until"] = PATTERN, 0
        journals.extend(event, row["time"], row["position"])
    lasts = episode["smooth"] and verdict["away"] and row["position"] <= episode["smooth_until"]
    busy = is_holding or lasts or row["score"] > 1 or row["position"] < episode["keep_until"]
    if not busy and not (finding["unsettled"] and event["kind"] != VARIANCE_CHANGE):
        episode["is_told"] = True
        is_gone = verdict["calm"] and event["kind"] != LEVEL_SHIFT and event["kind"] != VARIANCE_CHANGE
        if is_gone or event["severity"] or row["position"] > event["end_position"] + _ALERT_WAIT:
            _finish(episode, journal)
    elif row["score"] > 1 or lasts or (is_holding and finding["held"] > 1 and event["kind"] != ADDITIVE):
        row["kind"] = event["kind"]


@rare
def _stand(episode: Record, journal: Record, row: Record, verdict: Record) -> None:
    track = episode["standing"] - 1
    event = journal["events"][track]
    is_over = track != episode["track"] or episode["smooth"] or episode["settled_kind"] == LEVEL_SHIFT
    if verdict["away"] and is_over and event["kind"] != VARIANCE_CHANGE:
        journals.extend(event, row["time"], row["position"])
        _reach(episode, journal, track)
    if verdict["ended"]:
        event["ended"], episode["standing"] = verdict["ended"], 0
        if track != episode["track"] or (verdict["ended"] == EXPIRED and not row["score"] > 1):
            journals.close(journal, track, verdict["ended"])


@step
def _reach(episode: Record, journal: Record, track: int) -> None:
    """Bring an event that has just grown up to date."""
    event = journal["events"][track]
    event["excess"] = episode["total"] - episode["totals"][track]
    if event["kind"] == ADDITIVE and event["points"] > LONGEST_SPIKE and track != episode["track"]:
        journals.rename(journal, track, PATTERN)


@rare
def _finish(episode: Record, journal: Record) -> None:
    """The departure's own story is over. Its event ends, unless an incident keeps it standing."""
    track = episode["track"]
    event = journal["events"][track]
    if event["kind"] == ADDITIVE and event["points"] > LONGEST_SPIKE:
        journals.rename(journal, track, PATTERN)
    calm = episode["calm"]
    if calm["position"] <= event["end_position"]:
        calm["time"], calm["position"], calm["total"] = event["end_time"], event["end_position"], episode["total"]
    if episode["standing"] == 1 + track:
        episode["track"] = 1 - track
    else:
        journals.close(journal, track, event["ended"] or BACK)
    episode["settled_kind"], episode["smooth"] = NO_KIND, False


@step
def stand(episode: Record, journal: Record) -> None:
    """The event in hand has begun an incident."""
    if is_open(episode, journal) and not episode["standing"]:
        episode["standing"] = 1 + episode["track"]
