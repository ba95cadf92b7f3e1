"""One reading's way through the detector's four parts."""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.events import FAULT_TRACK
from streamguard.core.vocabulary import (
    ADDITIVE,
    BACK,
    DUPLICATE,
    LATE,
    MARK_NORMAL,
    NO_ALERT,
    NO_KIND,
    NO_TIME,
    OUT_OF_RANGE,
    PATTERN,
    WARMUP,
)
from streamguard.detection import faults, hard_rules, intake, meters
from streamguard.detection.alerting import assessor
from streamguard.detection.forecast import band, baseline, forecaster, warm_up
from streamguard.detection.forecast import model as models
from streamguard.detection.naming import breaches, episodes, journal, noise
from streamguard.detection.options import matters, may_alert
from streamguard.detection.screen import BROKEN_RULE
from streamguard.detection.timing import clock
from streamguard.detection.usual import model as usual


@step
def judge(
    state: Record, learned: Record, options: Record, row: Record, zone: np.ndarray, fitted: np.ndarray, work: Record
) -> None:
    """Fill in one row, by the `auto` method."""
    if not intake.admit(state, options, row, zone):
        if row["status"] == LATE or row["status"] == DUPLICATE:
            _judge_late(state, learned, options, row, zone)
        return
    if not warm_up.is_over(state["first"]):
        _warm_up(state, learned, options, row)
        return
    model, point, leapt, finding = learned["model"], state["point"], state["clock"]["leapt"], work["finding"]
    covered, model["cadence"] = usual.covered(learned["usual"], model["last_value"]), clock.cadence(state["clock"])
    usable, stuck = intake.inspect(state, options, row, covered, models.standing(model))
    forecaster.clear(finding)
    if model["held_count"] and (leapt or stuck):
        forecaster.interrupt(model, point["value"] if stuck else np.nan, finding)
        if finding["held"]:
            episodes.name(state["episode"], state["journal"], finding, state["meter"]["stretch"])
        forecaster.clear(finding)
    if leapt:
        models.mark(model)
    models.look(model, point)
    band.draw(row, options, state["meter"], model["outlook"], point["value"], covered)
    if stuck or row["kind"] == OUT_OF_RANGE:
        row["score"] = BROKEN_RULE
        hard_rules.break_rule(state, learned, options, row, stuck)
    elif usable:
        journal.close(state["journal"], FAULT_TRACK, BACK)
        _depart(state, learned, options, row, fitted, work)
    if usable:
        hard_rules.heed_limits(state, learned, options, row)
    if leapt:  # until the next reading confirms its time, it leaves no trace
        models.go_back(model)
    elif stuck or np.isnan(point["value"]):
        baseline.coast(model["baseline"])


@rare
def _warm_up(state: Record, learned: Record, options: Record, row: Record) -> None:
    """With no forecast yet, a reading is held only to the rules, and is kept to start the forecast from."""
    first, point, model = state["first"], state["point"], learned["model"]
    last = first["last_value"] if first["count"] else np.nan
    usable, _ = intake.inspect(state, options, row, (-np.inf, np.inf), last)
    band.guess(row, options, state["meter"], first["last_value"] if options["counter"] else last)
    if row["kind"] == OUT_OF_RANGE:
        row["score"] = BROKEN_RULE
        hard_rules.break_rule(state, learned, options, row, False)
    if not usable:
        return
    row["status"] = WARMUP
    journal.close(state["journal"], FAULT_TRACK, BACK)
    if not np.isnan(point["value"]) and not state["clock"]["leapt"]:
        warm_up.collect(first, point)
    if warm_up.is_over(first):
        model["cadence"] = clock.cadence(state["clock"])
        forecaster.begin(model, learned["cycles"], first, state["clock"]["timed"], options)
        forecaster.seek_cycle(model, learned["cycles"], point, options)
    hard_rules.heed_limits(state, learned, options, row)


@step
def _depart(state: Record, learned: Record, options: Record, row: Record, fitted: np.ndarray, work: Record) -> None:
    """Weigh a usable reading, let the forecast learn it, and keep its event in step."""
    model, log, episode, verdict = learned["model"], state["journal"], state["episode"], work["verdict"]
    flagged, plain, leapt = row["score"] > 1, not np.isnan(state["point"]["value"]), state["clock"]["leapt"]
    assessor.clear(verdict)
    usual_value = row["expected"]
    if breaches.is_past_limit(options, row["value"]):  # which is an incident already, and never usual
        usual_value, verdict["calm"] = hard_rules.usual_now(state, learned, options, row), True
    elif plain and (flagged or not leapt):
        usual_value = _weigh(state, learned, options, row, fitted, work)
    track = episode["track"]
    if verdict["is_new"]:
        episodes.make_way(episode, log, flagged)
    if row["score"] > 1:
        track = episodes.flag(episode, log, row, ADDITIVE if flagged else PATTERN, usual_value, model["held_count"] > 0)
    if verdict["begins"]:
        episodes.stand(episode, log)
    if plain and not leapt:
        _teach(state, learned, options, row, flagged, work["finding"], usual_value)
    if verdict["severity"]:
        _alert(state, learned, options, row, track, work)
    episodes.follow(episode, log, row, work["finding"], verdict)


@step
def _weigh(state: Record, learned: Record, options: Record, row: Record, fitted: np.ndarray, work: Record) -> float:
    """Set a reading against what is usual, and give it its verdict and its final score. Returns the usual reading."""
    sample, comparison, verdict = work["sample"], work["comparison"], work["verdict"]
    flagged, stretch, is_held = row["score"] > 1, state["meter"]["stretch"], learned["model"]["held_count"] > 0
    forecaster.describe(learned["model"], state["point"], row["time"] != NO_TIME, row["score"], sample)
    usual.observe(learned["usual"], learned["usual_bins"], sample, comparison)
    assessor.assess(learned["alerts"], fitted, options, row, work, stretch)
    stray = (sample["value"] - comparison["usual"]) * stretch
    sustained = verdict["sustained"] and matters(options, stray)
    row["score"] = assessor.score(verdict, row["score"], flagged or sustained or verdict["severity"] != NO_ALERT)
    row["doubt"] = 2.0 * (flagged and comparison["far"] and row["mark"] != MARK_NORMAL)
    usual_value = meters.as_reading(state["meter"], options, comparison["usual"])
    episodes.count(state["episode"], row, stray, verdict["calm"], is_held)
    noise.follow(state["noise"], state["episode"], state["journal"], row, sample["miss"] * stretch, usual_value)
    return usual_value


@step
def _teach(
    state: Record, learned: Record, options: Record, row: Record, flagged: bool, finding: Record, usual_value: float
) -> None:
    model, log, episode, stretch = learned["model"], state["journal"], state["episode"], state["meter"]["stretch"]
    if faults.suspicious(state["repeats"]) and not flagged and not model["held_count"]:
        baseline.coast(model["baseline"])
    else:
        forecaster.learn(model, state["point"], flagged, finding)
    forecaster.seek_cycle(model, learned["cycles"], state["point"], options)
    stands_out = finding["stands_out"] * options["sensitivity"] > 1 and matters(options, finding["size"] * stretch)
    if stands_out and not episodes.is_telling(episode, log):
        episodes.flag(episode, log, row, ADDITIVE, usual_value, True)
    if finding["held"]:
        episodes.name(episode, log, finding, stretch)
    if finding["noise_before"]:
        noise.suspect(state["noise"], episode, log, row, finding, stretch, options["min_deviation"])


@rare
def _alert(state: Record, learned: Record, options: Record, row: Record, track: int, work: Record) -> None:
    if not may_alert(options, row, state["clock"]["steady"]) or hard_rules.is_limited(state, options, row):
        return
    if hard_rules.raise_alert(state, row, track, work["verdict"]["severity"]) and options["is_plain"]:
        event = state["journal"]["events"][track]
        usual.explain(learned["usual"], work["comparison"], work["verdict"]["view"], row["value"], event)
        journal.publish(state["journal"], track)


@rare
def _judge_late(state: Record, learned: Record, options: Record, row: Record, zone: np.ndarray) -> None:
    """A reading out of its turn has no forecast, but what is usual for its own time is known. It never alerts."""
    if row["kind"] != NO_KIND or np.isnan(row["value"]) or not options["is_plain"]:
        return
    if breaches.is_past_limit(options, row["value"]) or not learned["usual"]["extent"]["count"]:
        return
    local, deviation = clock.on_wall(row["time"], zone), learned["model"]["outlook"]["deviation"]
    centre, low, high = usual.at(learned["usual"], learned["usual_bins"], local, learned["model"]["cadence"])
    score = band.late_score(row["value"], centre, low, high, deviation, options)
    if score > 1:
        row["score"], row["kind"], row["doubt"] = score, ADDITIVE, score * (row["mark"] != MARK_NORMAL)
