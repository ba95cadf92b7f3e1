"""Makes events and alerts of the flags of a method other than `auto`."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.events import FAULT_TRACK
from streamguard.core.vocabulary import (
    ADDITIVE,
    BACK,
    OK,
    OUT_OF_RANGE,
)
from streamguard.detection import hard_rules, intake
from streamguard.detection.alerting import assessor
from streamguard.detection.forecast import forecaster
from streamguard.detection.naming import episodes, journal
from streamguard.detection.options import may_alert


@step
def follow_rule(
    state: Record, learned: Record, options: Record, row: Record, zone: np.ndarray, ruling: Record, work: Record
) -> None:
    """Fill in one row as another method has judged it in `ruling`, and make events of its flags."""
    if not intake.admit(state, options, row, zone):
        return
    log, episode, usable = state["journal"], state["episode"], row["status"] == OK and row["kind"] != OUT_OF_RANGE
    row["expected"], row["lower"], row["upper"] = ruling["expected"], ruling["lower"], ruling["upper"]
    row["score"], row["status"] = ruling["score"], ruling["status"]
    stuck = usable and intake.is_stuck(state, options)
    if stuck or row["kind"] == OUT_OF_RANGE:
        hard_rules.break_rule(state, learned, options, row, stuck)
    elif usable:
        journal.close(log, FAULT_TRACK, BACK)
        forecaster.clear(work["finding"])
        assessor.clear(work["verdict"])
        work["verdict"]["calm"] = True
        episodes.count(episode, row, 0.0 if np.isnan(row["expected"]) else row["value"] - row["expected"], True, False)
        if row["score"] > 1:
            episodes.flag(episode, log, row, ADDITIVE, row["expected"], False)
            episodes.name_run(episode, log, row)
            if ruling["alert"] and may_alert(options, row, state["clock"]["steady"]):
                severity = assessor.admit(learned["alerts"], ruling["alert"], row["position"])
                hard_rules.raise_alert(state, row, episode["track"], severity)
        episodes.follow(episode, log, row, work["finding"], work["verdict"])
    if usable:
        hard_rules.heed_limits(state, learned, options, row)
