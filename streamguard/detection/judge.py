"""One reading's way through the detector's four parts."""

import numpy as np

from streamguard.core.compiled import Record, inlined, rare, step
from streamguard.core.events import FAULT_TRACK, LIMIT_TRACK
from streamguard.core.vocabulary import (
    ADDITIVE,
    BACK,
    CRITICAL,
    DUPLICATE,
    LATE,
    MAINTENANCE,
    MARK_FAULTY,
    MARK_NORMAL,
    MISSING,
    NO_ALERT,
    NO_KIND,
    NO_TIME,
    OK,
    OUT_OF_RANGE,
    PATTERN,
    WARMUP,
)
from streamguard.detection import faults, meters
from streamguard.detection.alerting import assessor
from streamguard.detection.forecast import band, baseline, forecaster, warm_up
from streamguard.detection.forecast import model as models
from streamguard.detection.naming import breaches, episodes, journal, noise
from streamguard.detection.options import matters, may_alert
from streamguard.detection.screen import BROKEN_RULE, screen
from streamguard.detection.timing import clock, gaps
from streamguard.detection.usual import model as usual


@step
def judge(
    state: Record, learned: Record, options: Record, row: Record, zone: np.ndarray, fitted: np.ndarray, work: Record
) -> None:
    """Fill in one row, by the `auto` method."""
    if not _admit(state, options, row, zone):
        if row["status"] == LATE or row["status"] == DUPLICATE:
            _judge_late(state, learned, options, row, zone)
        return
    if not warm_up.is_over(state["first"]):
        _warm_up(state, learned, options, row)
        return
    model, point, leapt, finding = learned["model"], state["point"], state["clock"]["leapt"], work["finding"]
    covered, model["cadence"] = usual.covered(learned["usual"], model["last_value"]), clock.cadence(state["clock"])
    usable, stuck = _inspect(state, options, row, covered, models.standing(model))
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
        _break_rule(state, learned, options, row, stuck)
    elif usable:
        journal.close(state["journal"], FAULT_TRACK, BACK)
        _depart(state, learned, options, row, fitted, work)
    if usable:
        _heed_limits(state, learned, options, row)
    if leapt:  # until the next reading confirms its time, it leaves no trace
        models.go_back(model)
    elif stuck or np.isnan(point["value"]):
        baseline.coast(model["baseline"])


@rare
def _warm_up(state: Record, learned: Record, options: Record, row: Record) -> None:
    """With no forecast yet, a reading is held only to the rules, and is kept to start the forecast from."""
    first, point, model = state["first"], state["point"], learned["model"]
    last = first["last_value"] if first["count"] else np.nan
    usable, _ = _inspect(state, options, row, (-np.inf, np.inf), last)
    band.guess(row, options, state["meter"], first["last_value"] if options["counter"] else last)
    if row["kind"] == OUT_OF_RANGE:
        row["score"] = BROKEN_RULE
        _break_rule(state, learned, options, row, False)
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
    _heed_limits(state, learned, options, row)


@step
def follow_rule(
    state: Record, learned: Record, options: Record, row: Record, zone: np.ndarray, ruling: Record, work: Record
) -> None:
    """Fill in one row as another method has judged it in `ruling`, and make events of its flags."""
    if not _admit(state, options, row, zone):
        return
    log, episode, usable = state["journal"], state["episode"], row["status"] == OK and row["kind"] != OUT_OF_RANGE
    row["expected"], row["lower"], row["upper"] = ruling["expected"], ruling["lower"], ruling["upper"]
    row["score"], row["status"] = ruling["score"], ruling["status"]
    stuck = usable and _is_stuck(state, options)
    if stuck or row["kind"] == OUT_OF_RANGE:
        _break_rule(state, learned, options, row, stuck)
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
                _raise(
                    state,
                    row,
                    episode["track"],
                    assessor.admit(learned["alerts"], ruling["alert"], row["position"]),
                )
        episodes.follow(episode, log, row, work["finding"], work["verdict"])
    if usable:
        _heed_limits(state, learned, options, row)


@inlined
def _admit(state: Record, options: Record, row: Record, zone: np.ndarray) -> bool:
    """Let the clock have the row. True if it is in its turn, and so becomes the point in hand."""
    own_clock, point = state["clock"], state["point"]
    screen(own_clock, options, row)
    if own_clock["withdrawn"]:
        gaps.withdraw(state["journal"])
    if row["status"] == LATE or row["status"] == DUPLICATE:
        return False
    point["time"], point["position"], point["spike"] = row["time"], row["position"], False
    point["value"] = row["value"] if row["status"] == OK and row["kind"] != OUT_OF_RANGE else np.nan
    clock.stamp(own_clock, point, zone)
    if zone.shape[0] > 2 and not own_clock["allowance"] and (own_clock["leapt"] or row["status"] == MISSING):
        own_clock["allowance"] = clock.allowance(own_clock, zone)
    gaps.follow(state["journal"], own_clock, row, may_alert(options, row, own_clock["steady"]))
    if row["status"] == OK:
        clock.hear(own_clock, row)
    elif row["status"] == MAINTENANCE:
        clock.excuse(own_clock, row["time"])
    return row["status"] != MAINTENANCE


@inlined
def _inspect(
    state: Record, options: Record, row: Record, covered: tuple[float, float], standing: float
) -> tuple[bool, bool]:
    """Give the point the value that the model follows. Returns whether the reading is usable, and whether stuck."""
    may_be_code = row["status"] == OK and options["is_plain"] and row["mark"] != MARK_NORMAL
    if may_be_code and faults.is_sentinel(row["value"], covered):
        row["kind"], state["point"]["value"] = OUT_OF_RANGE, np.nan
    meters.make_plain(state["meter"], state["point"], options, clock.cadence(state["clock"]), standing)
    usable = row["status"] == OK and row["kind"] != OUT_OF_RANGE
    return usable, usable and _is_stuck(state, options)


@inlined
def _is_stuck(state: Record, options: Record) -> bool:
    return not options["counter"] and faults.count_repeat(state["repeats"], state["point"])


@step
def _depart(state: Record, learned: Record, options: Record, row: Record, fitted: np.ndarray, work: Record) -> None:
    """Weigh a usable reading, let the forecast learn it, and keep its event in step."""
    model, log, episode, verdict = learned["model"], state["journal"], state["episode"], work["verdict"]
    flagged, plain, leapt = row["score"] > 1, not np.isnan(state["point"]["value"]), state["clock"]["leapt"]
    assessor.clear(verdict)
    usual_value = row["expected"]
    if breaches.is_past_limit(options, row["value"]):  # which is an incident already, and never usual
        usual_value, verdict["calm"] = _usual_now(state, learned, options, row), True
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
    astray = verdict["astray"] and matters(options, stray)
    row["score"] = assessor.score(verdict, row["score"], flagged or astray or verdict["severity"] != NO_ALERT)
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
    if not may_alert(options, row, state["clock"]["steady"]) or _is_limited(state, options, row):
        return
    if _raise(state, row, track, work["verdict"]["severity"]) and options["is_plain"]:
        event = state["journal"]["events"][track]
        usual.explain(learned["usual"], work["comparison"], work["verdict"]["view"], row["value"], event)
        journal.publish(state["journal"], track)


@rare
def _break_rule(state: Record, learned: Record, options: Record, row: Record, stuck: bool) -> None:
    log, alerts = state["journal"], options["alerts"] and row["mark"] != MARK_NORMAL and row["mark"] != MARK_FAULTY
    if stuck:
        episodes.freeze(state["episode"], log, state["repeats"]["start_position"] - 1, row["value"])
        breaches.stuck(log, state["repeats"], row, _usual_now(state, learned, options, row))
        alerts = alerts and may_alert(options, row, state["clock"]["steady"]) and not _is_limited(state, options, row)
    else:
        breaches.out_of_range(log, options, row, _usual_now(state, learned, options, row))
    if alerts:
        _raise(state, row, FAULT_TRACK, assessor.admit_fault(learned["alerts"], row["position"]))


@step
def _is_limited(state: Record, options: Record, row: Record) -> bool:
    """Beyond a limit, that is the incident."""
    return breaches.is_past_limit(options, row["value"]) or state["journal"]["open"][LIMIT_TRACK] != 0


@step
def _heed_limits(state: Record, learned: Record, options: Record, row: Record) -> None:
    if not _is_limited(state, options, row):
        return
    if breaches.is_past_limit(options, row["value"]):
        row["score"], row["doubt"] = BROKEN_RULE, 0.0
    breaches.limit(state["journal"], options, row, _usual_now(state, learned, options, row))
    if options["alerts"] and row["mark"] != MARK_NORMAL and breaches.is_past_limit(options, row["value"]):
        _raise(state, row, LIMIT_TRACK, CRITICAL)


@rare
def _usual_now(state: Record, learned: Record, options: Record, row: Record) -> float:
    if not learned["usual"]["extent"]["count"] or row["time"] == NO_TIME:
        return row["expected"]
    plain = usual.at(learned["usual"], learned["usual_bins"], state["point"]["local"], learned["model"]["cadence"])[0]
    return meters.as_reading(state["meter"], options, plain)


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


@rare
def _raise(state: Record, row: Record, track: int, severity: int) -> bool:
    event = state["journal"]["events"][track]
    raises = state["journal"]["open"][track] != 0 and severity > event["severity"]
    if raises:
        event["severity"], row["alert"] = severity, max(severity, row["alert"])
        journal.publish(state["journal"], track)
    return raises
