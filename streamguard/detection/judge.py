"""One reading's way through the detector."""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import (
    alerts,
    baseline,
    clock,
    cycles,
    episodes,
    faults,
    gaps,
    journal,
    meters,
    model,
    shapes,
)
from streamguard.detection.options import FIND_SEASONS
from streamguard.events import DEPARTURE_TRACK, FAULT_TRACK
from streamguard.vocabulary import (
    ADDITIVE,
    MISSING,
    NO_ALERT,
    NO_KIND,
    OK,
    OUT_OF_RANGE,
    PATTERN,
    STUCK,
    WARMUP,
)

_BROKEN_RULE = 1000.0  # the score of a reading that is wrong whatever the forecast
_HIGHEST_SCORE = 1e12

STATE = np.dtype(
    [
        ("point", clock.POINT),
        ("clock", clock.CLOCK),
        ("repeats", faults.REPEATS),
        ("meter", meters.METER),
        ("episode", episodes.EPISODE),
        ("alerts", alerts.ALERTS),
        ("model", model.MODEL),
        ("journal", journal.JOURNAL),
        ("cycles", cycles.CYCLES),
    ],
    align=True,
)


# The fields that index an array or bound a loop, and how large each can be. Compiled code does not check.
LIMITS = {
    "journal.waiting": 0,
    "cycles.count": cycles.HISTORY,
    "model.held_count": shapes.MAX_HELD - 1,
    "model.count": 2**62,
    "clock.interval_count": 2**62,
    "alerts.peaks.blocks": 2**62,
}


@step
def screen(own_clock: Record, options: Record, row: Record) -> None:
    """Clear the row, and give it what needs no forecast: its position, its status, and whether it is in range."""
    value = row["value"] = row["clean"] = row["value"] if np.isfinite(row["value"]) else np.nan
    row["expected"] = row["lower"] = row["upper"] = row["score"] = np.nan
    row["kind"], row["alert"], row["treated"], row["position"] = NO_KIND, NO_ALERT, False, own_clock["seen"]
    own_clock["seen"] += 1
    row["status"] = clock.admit(own_clock, row["time"], value)
    if row["status"] == OK and np.isnan(value):
        row["status"] = MISSING
    elif row["status"] == OK and faults.out_of_range(options, value):
        row["kind"], row["score"] = OUT_OF_RANGE, _BROKEN_RULE


@step
def judge(state: Record, options: Record, row: Record, zone: np.ndarray, ruling: Record) -> None:
    """Fill in one row. Where a classic rule has the say, `ruling` is the row as that rule judged it."""
    own_clock, point = state["clock"], state["point"]
    screen(own_clock, options, row)
    if own_clock["withdrawn"]:
        gaps.withdraw(state["journal"])
    if row["status"] != OK and row["status"] != MISSING:
        return
    point["time"], point["position"], point["value"] = row["time"], row["position"], row["value"]
    point["spike"] = False
    clock.stamp(own_clock, point, zone)
    gaps.follow(state["journal"], own_clock, row, options["alerts"])
    if row["status"] == OK:
        clock.hear(own_clock, row)
    state["model"]["cadence"] = clock.cadence(own_clock)
    _judge_value(state, options, row, ruling)


@step
def _judge_value(state: Record, options: Record, row: Record, ruling: Record) -> None:
    learned, point, leapt = state["model"], state["point"], state["clock"]["leapt"]
    usable = row["status"] == OK and row["kind"] != OUT_OF_RANGE
    _make_plain(state, options, usable)
    stuck = usable and faults.count_repeat(state["repeats"], point) and not options["counter"]
    if learned["held_count"] and (leapt or stuck):
        _cut_short(state, stuck)
    warm = learned["count"] >= model.WARM_UP
    if leapt:
        learned["trusted"] = learned["baseline"]["motion"]
    if warm:
        model.look(learned, point)
    _show(state, options, row, warm, usable)
    deserved = _apply_ruling(row, ruling) if ruling["slot"] >= 0 else NO_ALERT
    if stuck or row["kind"] == OUT_OF_RANGE:
        _fault(state, options, row, stuck, ruling["slot"] >= 0)
    elif usable:
        journal.close(state["journal"], FAULT_TRACK)
        _depart(state, options, row, deserved, ruling["slot"] >= 0)
    if leapt:  # until the next reading confirms its time, it leaves no trace
        learned["baseline"]["motion"] = learned["trusted"]
    elif warm and (stuck or not usable):
        model.skip(learned)


@step
def _make_plain(state: Record, options: Record, usable: bool) -> None:
    """Put the value that the model follows in the point: for a counter its gain, and for a dial its unwound angle."""
    meter, point, learned = state["meter"], state["point"], state["model"]
    meter["offset"], meter["stretch"] = 0.0, 1.0
    if not usable:
        point["value"] = np.nan
    if options["counter"]:
        meters.aim(meter, point, learned["cadence"])
        if usable:
            point["value"] = meters.count(meter, point)
    elif options["turn"] and usable and learned["count"]:
        near = learned["baseline"]["motion"]["value"] if learned["count"] >= model.WARM_UP else learned["last_value"]
        point["value"] += options["turn"] * np.rint((near - point["value"]) / options["turn"])


@step
def _show(state: Record, options: Record, row: Record, warm: bool, usable: bool) -> None:
    """Write the forecast, its band and the score, in the reading's own units and under the user's settings."""
    learned, meter = state["model"], state["meter"]
    outlook, stretch = learned["outlook"], meter["stretch"]
    plain = outlook["expected"] if warm else learned["last_value"] if learned["count"] else np.nan
    expected = meter["offset"] + stretch * plain
    row["expected"] = expected = expected % options["turn"] if options["turn"] else expected
    if not warm:
        row["status"] = WARMUP if usable else row["status"]
        return
    width = stretch / options["sensitivity"]
    below = max((plain - outlook["lower"]) * width, options["min_deviation"])
    above = max((outlook["upper"] - plain) * width, options["min_deviation"])
    row["lower"], row["upper"] = expected - below, expected + above
    if usable:
        miss = (state["point"]["value"] - plain) * stretch if not meter["dropped"] else row["value"] - expected
        score = miss / above * options["up"] if miss > 0 else abs(miss) / below * options["down"]
        row["score"] = min(score, _HIGHEST_SCORE)


@step
def _apply_ruling(row: Record, ruling: Record) -> int:
    row["expected"], row["lower"], row["upper"] = ruling["expected"], ruling["lower"], ruling["upper"]
    row["score"], row["status"] = ruling["score"], ruling["status"]
    return ruling["alert"]


@step
def _cut_short(state: Record, stuck: bool) -> None:
    """A gap or a freeze ends the wait for a shape. Readings that were only the start of the freeze are dropped."""
    learned = state["model"]
    count = learned["held_count"]
    if stuck and learned["held"][0]["position"] >= state["repeats"]["start_position"]:
        learned["held_count"], learned["carry"] = 0, 0.0
        return
    model.settle(learned)
    episodes.name(state["episode"], state["journal"], learned, count, state["meter"]["stretch"])


@step
def _fault(state: Record, options: Record, row: Record, stuck: bool, ruled: bool) -> None:
    log, repeats, kind = state["journal"], state["repeats"], STUCK if stuck else OUT_OF_RANGE
    track, departure = FAULT_TRACK, log["events"][DEPARTURE_TRACK]
    if stuck and not ruled:
        row["score"] = max(row["score"], _BROKEN_RULE)
    opens = journal.kind_on(log, track) != kind
    if opens:
        journal.close(log, track)
        event = journal.open_event(log, track, kind, row["time"], row["position"])
        if stuck and log["open"][DEPARTURE_TRACK] and departure["start_position"] >= repeats["start_position"]:
            # What was taken for a departure was the start of this freeze: it stays one event.
            log["events"][track], log["open"][DEPARTURE_TRACK], event["kind"] = departure, False, STUCK
        if stuck:
            event["start_time"], event["start_position"] = repeats["start_time"], repeats["start_position"]
    event, row["kind"] = log["events"][track], kind
    journal.include(event, row)
    _raise(state, options, row, track, alerts.admit_fault(state["alerts"], row["position"]))
    if opens:
        event["value"], event["magnitude"] = row["value"], row["value"] - row["expected"]
        journal.publish(log, track)


@step
def _depart(state: Record, options: Record, row: Record, deserved: int, ruled: bool) -> None:
    """Let the model take a usable reading, and keep the event and the alert in step with it."""
    learned, point, log, episode = state["model"], state["point"], state["journal"], state["episode"]
    warm, plain = learned["count"] >= model.WARM_UP, not np.isnan(point["value"])
    flagged = row["score"] > 1
    if warm and plain and not ruled:
        deserved = alerts.assess(
            state["alerts"],
            learned,
            options,
            row,
            point["value"],
            state["meter"]["stretch"],
            log["open"][DEPARTURE_TRACK] != 0,
        )
    elif deserved and flagged:
        deserved = alerts.admit(state["alerts"], deserved, row["position"])
    if row["score"] > 1:
        episodes.flag(episode, log, learned, row, ADDITIVE if flagged else PATTERN)
    if plain and not state["clock"]["leapt"]:
        _teach(state, options, row, flagged, ruled)
    elif warm and not plain:
        model.skip(learned)
    episodes.follow(episode, log, learned, row)
    if log["open"][DEPARTURE_TRACK]:
        if row["score"] > 1 or learned["held_count"] > 1 and log["events"][DEPARTURE_TRACK]["kind"] != ADDITIVE:
            row["kind"] = log["events"][DEPARTURE_TRACK]["kind"]
        if row["score"] > 1 and deserved:
            _raise(state, options, row, DEPARTURE_TRACK, deserved)


@step
def _teach(state: Record, options: Record, row: Record, flagged: bool, ruled: bool) -> None:
    learned, point, log, episode = state["model"], state["point"], state["journal"], state["episode"]
    ticks = 1.0
    if learned["count"] < model.WARM_UP:
        model.warm_up(learned, point, state["clock"]["timed"], options)
    elif faults.suspicious(state["repeats"]) and not flagged and not learned["held_count"]:
        model.skip(learned)
    else:
        count = learned["held_count"] + 1
        settled = model.take(learned, point, flagged)
        shape = learned["shape"]
        if settled and shape["significant"] and shape["kind"] > ADDITIVE and not ruled:
            _confirm(state, options, row, count)
        if settled or learned["held_count"]:
            episodes.name(episode, log, learned, count, state["meter"]["stretch"])
    if options["season_points"] == FIND_SEASONS:
        tick = learned["baseline"]["motion"]["tick"] if learned["count"] >= model.WARM_UP else learned["count"] - 1.0
        ticks, state["cycles"]["tick"] = tick - state["cycles"]["tick"], tick
        period = cycles.remember(state["cycles"], point["value"], int(max(min(ticks, cycles.HISTORY), 1)))
        if period:
            baseline.follow_cycle(learned["baseline"], period, learned["cadence"])


@step
def _confirm(state: Record, options: Record, row: Record, count: int) -> None:
    """Open the event of a shape that stands out as a whole, though no single reading of it was flagged."""
    learned, log = state["model"], state["journal"]
    size = learned["shape"]["size"] * state["meter"]["stretch"]
    matters = abs(size) > options["min_deviation"] and (options["up"] if size > 0 else options["down"])
    large = abs(learned["shape"]["size"]) * options["sensitivity"] > 3 * learned["held_deviation"]
    if matters and large and not log["open"][DEPARTURE_TRACK] and learned["count"] > 400:
        learned["held_count"] = count
        episodes.flag(state["episode"], log, learned, row, learned["shape"]["kind"])
        learned["held_count"] = 0


@step
def _raise(state: Record, options: Record, row: Record, track: int, severity: int) -> None:
    event = state["journal"]["events"][track]
    if options["alerts"] and severity > event["severity"]:
        row["alert"] = event["severity"] = severity
        journal.publish(state["journal"], track)
