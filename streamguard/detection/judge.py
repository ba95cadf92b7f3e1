"""One reading's way through the detector."""

import numpy as np

from streamguard.compiled import Record, rare, step
from streamguard.detection import (
    alarm,
    alerts,
    band,
    baseline,
    clock,
    context,
    cycles,
    episodes,
    faults,
    gaps,
    journal,
    learning,
    meters,
    model,
    peaks,
    sustained,
    views,
)
from streamguard.detection.options import FIND_SEASONS
from streamguard.detection.screen import BROKEN_RULE, screen
from streamguard.events import DEPARTURE_TRACK, FAULT_TRACK
from streamguard.vocabulary import (
    ADDITIVE,
    MISSING,
    NO_ALERT,
    OK,
    OUT_OF_RANGE,
    PATTERN,
    STUCK,
    VARIANCE_CHANGE,
    WARMUP,
    WARNING,
)


@step
def judge(state: Record, options: Record, row: Record, zone: np.ndarray, ruling: Record) -> None:
    """Fill in one row. Where a classic rule has the say, `ruling` is the row as that rule judged it."""
    own_clock, point = state["clock"], state["point"]
    screen(own_clock, options, row)
    if own_clock["withdrawn"]:
        gaps.withdraw(state["journal"])
    if row["status"] != OK and row["status"] != MISSING:
        return
    usable = row["status"] == OK and row["kind"] != OUT_OF_RANGE
    point["time"], point["position"], point["spike"] = row["time"], row["position"], False
    point["value"] = row["value"] if usable else np.nan
    clock.stamp(own_clock, point, zone)
    gaps.follow(state["journal"], own_clock, row, options["alerts"])
    if row["status"] == OK:
        clock.hear(own_clock, row)
    state["model"]["cadence"] = clock.cadence(own_clock)
    meters.make_plain(state["meter"], point, options, clock.cadence(own_clock), model.standing(state["model"]))
    _judge_value(state, options, row, ruling, usable)
    if cycles.due(state["cycles"]):
        _seek_cycle(state)


@rare
def _seek_cycle(state: Record) -> None:
    """Look for a cycle that the calendar does not explain."""
    period = cycles.search(state["cycles"])
    if period:
        baseline.follow_cycle(state["model"]["baseline"], period, state["model"]["cadence"])


@step
def _judge_value(state: Record, options: Record, row: Record, ruling: Record, usable: bool) -> None:
    learned, point, leapt, ruled = state["model"], state["point"], state["clock"]["leapt"], ruling["slot"] >= 0
    stuck = usable and not options["counter"] and faults.count_repeat(state["repeats"], point)
    if stuck:
        views.restart(state["sight"])
    if learned["held_count"] and (leapt or stuck):
        _cut_short(state, stuck)
    if leapt:
        learned["trusted"] = learned["baseline"]["motion"]
    warm = model.is_warm(learned)
    if warm:
        model.look(learned, point)
        band.draw(row, options, state["meter"], learned["outlook"], point["value"])
    else:
        band.guess(
            row, options, state["meter"], learned["last_value"] if learned["count"] or options["counter"] else np.nan
        )
        row["status"] = WARMUP if usable else row["status"]
    if ruled:
        row["expected"], row["lower"], row["upper"] = ruling["expected"], ruling["lower"], ruling["upper"]
        row["score"], row["status"] = ruling["score"], ruling["status"]
    elif stuck:
        row["score"] = BROKEN_RULE if not row["score"] > BROKEN_RULE else row["score"]
    if stuck or row["kind"] == OUT_OF_RANGE:
        episodes.fault(state["journal"], state["repeats"], row, STUCK if stuck else OUT_OF_RANGE)
        if alarm.trips(state["alerts"]["fault"], row["position"]):
            _raise(state, options, row, FAULT_TRACK, WARNING)
    elif usable:
        journal.close(state["journal"], FAULT_TRACK)
        _depart(state, options, row, ruling)
    if leapt:  # until the next reading confirms its time, it leaves no trace
        learned["baseline"]["motion"] = learned["trusted"]
    elif warm and (stuck or np.isnan(point["value"])):
        baseline.coast(learned["baseline"])


@rare
def _cut_short(state: Record, stuck: bool) -> None:
    """A gap or a freeze ends the wait for a shape. Readings that were only the start of the freeze are dropped."""
    learned = state["model"]
    count = learned["held_count"]
    if stuck and learned["held"][0]["position"] >= state["repeats"]["start_position"]:
        learned["held_count"], learned["carry"] = 0, 0.0
        return
    learning.settle(learned)
    episodes.name(state["episode"], state["journal"], learned, count, state["meter"]["stretch"])


@step
def _depart(state: Record, options: Record, row: Record, ruling: Record) -> None:
    """Let the model take a usable reading, and keep the event and the alert in step with it."""
    learned, log, episode = state["model"], state["journal"], state["episode"]
    plain, flagged, ruled, severity = (
        not np.isnan(state["point"]["value"]),
        row["score"] > 1,
        ruling["slot"] >= 0,
        NO_ALERT,
    )
    if ruled and flagged and ruling["alert"]:
        severity = alerts.admit(state["alerts"], ruling["alert"], row["position"])
    elif plain and not ruled and model.is_warm(learned) and (flagged or not state["clock"]["leapt"]):
        severity = _weigh(state, options, row)
    episodes.sustain(
        episode, log, state["sustained"], row, severity != NO_ALERT and not flagged, state["meter"]["stretch"]
    )
    if row["score"] > 1:
        episodes.flag(episode, log, learned, row, ADDITIVE if flagged else PATTERN, learned["held_count"])
    if plain and not state["clock"]["leapt"]:
        _teach(state, options, row, flagged, ruled)
    spread_changed = learned["spread_changed"]
    episodes.follow(episode, log, learned, row)
    if (
        spread_changed
        and journal.kind_on(log, DEPARTURE_TRACK) == VARIANCE_CHANGE
        and alarm.is_on(state["alerts"]["critical"], row["position"])
    ):
        sustained.excuse(state["sustained"], row["position"])
    if severity:
        _raise(state, options, row, DEPARTURE_TRACK, severity)


@step
def _weigh(state: Record, options: Record, row: Record) -> int:
    """Set a reading against the series' past. Lifts the row's score, and returns the alert that it is due."""
    sight, mood, log, stretch = state["sight"], state["context"], state["journal"], state["meter"]["stretch"]
    views.observe(sight, state["model"], state["point"]["value"])
    sustained.follow(state["sustained"], sight, options, row, stretch)
    size = abs(state["sustained"]["size"])
    lasting = size / (state["model"]["spread"]["mean"] + 1e-30) if size else 0.0
    severity = alerts.assess(state["alerts"], sight, row, lasting, options["sensitivity"])
    context.recall(mood, sight, row["score"])
    outlier = row["score"] > 1 or severity != NO_ALERT
    if log["open"][DEPARTURE_TRACK] and not outlier:
        outlier = context.astray(mood, sight, options, log["events"][DEPARTURE_TRACK], row["position"], stretch)
    row["score"] = context.lift(mood, row["score"], outlier)
    peaks.note(sight)
    return severity


@step
def _teach(state: Record, options: Record, row: Record, flagged: bool, ruled: bool) -> None:
    learned, point, log, episode = state["model"], state["point"], state["journal"], state["episode"]
    count, stretch = learned["held_count"] + 1, state["meter"]["stretch"]
    if not model.is_warm(learned):
        learning.warm_up(learned, point, state["clock"]["timed"], options)
    elif faults.suspicious(state["repeats"]) and not flagged and not learned["held_count"]:
        baseline.coast(learned["baseline"])
    elif learning.take(learned, point, flagged):
        if not ruled and not log["open"][DEPARTURE_TRACK] and episodes.stands_out(learned, options, stretch):
            episodes.flag(episode, log, learned, row, learned["shape"]["kind"], count)
        episodes.name(episode, log, learned, count, stretch)
    elif learned["held_count"]:
        episodes.name(episode, log, learned, count, stretch)
    if options["season_points"] == FIND_SEASONS:
        tick = learned["baseline"]["motion"]["tick"] if model.is_warm(learned) else learned["count"] - 1.0
        cycles.remember(state["cycles"], point["value"], tick)


@rare
def _raise(state: Record, options: Record, row: Record, track: int, severity: int) -> None:
    event = state["journal"]["events"][track]
    if options["alerts"] and state["journal"]["open"][track] and severity > event["severity"]:
        row["alert"] = event["severity"] = severity
        journal.publish(state["journal"], track)
