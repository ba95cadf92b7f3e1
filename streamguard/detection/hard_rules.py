"""Events and alerts that need no judgement: a reading that is out of range, frozen, or beyond a limit."""

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import FAULT_TRACK, LIMIT_TRACK
from streamguard.core.vocabulary import (
    CRITICAL,
    MARK_FAULTY,
    MARK_NORMAL,
    NO_TIME,
)
from streamguard.detection import meters
from streamguard.detection.alerting import accepted_faults, assessor
from streamguard.detection.naming import breaches, episodes, journal
from streamguard.detection.options import may_alert
from streamguard.detection.screen import BROKEN_RULE
from streamguard.detection.usual import model as usual


@rare
def break_rule(state: Record, learned: Record, options: Record, row: Record, stuck: bool) -> None:
    log, alerts = state["journal"], options["alerts"] and row["mark"] != MARK_FAULTY
    if stuck:
        episodes.freeze(state["episode"], log, state["repeats"]["start_position"] - 1, row["value"])
        breaches.stuck(log, state["repeats"], row, usual_now(state, learned, options, row))
        alerts = alerts and may_alert(options, row, state["clock"]["steady"]) and not is_limited(state, options, row)
    else:
        breaches.out_of_range(log, options, row, usual_now(state, learned, options, row))
    accepted, is_normal = learned["alerts"]["accepted_faults"], row["mark"] == MARK_NORMAL
    if not accepted_faults.covers(accepted, log["events"][FAULT_TRACK], row, is_normal) and alerts:
        raise_alert(state, row, FAULT_TRACK, assessor.admit_fault(learned["alerts"], row["position"]))


@step
def is_limited(state: Record, options: Record, row: Record) -> bool:
    """Beyond a limit, that is the incident."""
    return breaches.is_past_limit(options, row["value"]) or state["journal"]["open"][LIMIT_TRACK] != 0


@step
def heed_limits(state: Record, learned: Record, options: Record, row: Record) -> None:
    if not is_limited(state, options, row):
        return
    if breaches.is_past_limit(options, row["value"]):
        row["score"], row["doubt"] = BROKEN_RULE, 0.0
    breaches.limit(state["journal"], options, row, usual_now(state, learned, options, row))
    if options["alerts"] and row["mark"] != MARK_NORMAL and breaches.is_past_limit(options, row["value"]):
        raise_alert(state, row, LIMIT_TRACK, CRITICAL)


@rare
def usual_now(state: Record, learned: Record, options: Record, row: Record) -> float:
    if not learned["usual"]["extent"]["count"] or row["time"] == NO_TIME:
        return row["expected"]
    plain = usual.at(learned["usual"], learned["usual_bins"], state["point"]["local"], learned["model"]["cadence"])[0]
    return meters.as_reading(state["meter"], options, plain)


@rare
def raise_alert(state: Record, row: Record, track: int, severity: int) -> bool:
    raises = state["journal"]["open"][track] != 0 and journal.escalate(state["journal"]["events"][track], row, severity)
    if raises:
        journal.publish(state["journal"], track)
    return raises
