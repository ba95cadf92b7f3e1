"""Tells the story of a departure: opens its event at the first flag, renames it as its shape shows, and closes it."""

import numpy as np

from streamguard.compiled import Record, rare, step
from streamguard.detection import journal as journals
from streamguard.detection import switching, volatility
from streamguard.detection.options import matters
from streamguard.events import DEPARTURE_TRACK, FAULT_TRACK, SPREAD_TRACK
from streamguard.vocabulary import ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, NO_KIND, PATTERN, STUCK, VARIANCE_CHANGE

_RENAME_AFTER = 5  # held readings before an unsettled shape is worth telling
_STILL_LEARNING = 400  # readings
_SETTLING = 20  # readings for which a new spread claims any outliers

EPISODE = np.dtype(
    [
        ("open_until", "i8"),  # a count of readings
        ("smooth", "?"),  # the open event began as a sustained departure, with no reading outside the band
        ("smooth_until", "i8"),  # the position up to which it claims any outliers
        ("lasting", "?"),  # that departure goes on
        ("lagging_until", "i8"),  # the band was widened because the forecast fell behind, and will narrow again
        ("settled_kind", "u1"),  # the kind that earlier held readings gave this event
    ],
    align=True,
)


@rare
def flag(episode: Record, journal: Record, model: Record, row: Record, kind: int, held: int) -> None:
    """Add a row to the open event, or open one of this kind from the first of the `held` readings."""
    event = journal["events"][DEPARTURE_TRACK]
    over = episode["settled_kind"] == LEVEL_SHIFT or (episode["smooth"] and row["position"] > episode["smooth_until"])
    if over and kind == ADDITIVE and not held:
        journals.close(journal, DEPARTURE_TRACK)
    opens = not journal["open"][DEPARTURE_TRACK]
    if opens:
        journals.open_event(journal, DEPARTURE_TRACK, kind, row["time"], row["position"])
        episode["settled_kind"], episode["open_until"], episode["smooth"] = NO_KIND, 0, False
        if held:
            event["start_time"], event["start_position"] = model["held"][0]["time"], model["held"][0]["position"]
    journals.include(event, row)
    if episode["settled_kind"] <= ADDITIVE and event["value"] == row["value"]:
        event["magnitude"] = row["value"] - row["expected"]
    if opens:
        journals.publish(journal, DEPARTURE_TRACK)


@step
def sustain(episode: Record, journal: Record, sustained: Record, row: Record, alerted: bool, stretch: float) -> None:
    """Open a pattern when a sustained departure raises an alert, and keep it open while that lasts."""
    event, size = journal["events"][DEPARTURE_TRACK], sustained["size"] * stretch
    opens = alerted and not journal["open"][DEPARTURE_TRACK]
    if opens:
        last_end, last_time = event["end_position"], event["end_time"]
        journals.open_event(journal, DEPARTURE_TRACK, PATTERN, row["time"], row["position"])
        event["start_time"], event["start_position"] = sustained["calm_time"], sustained["calm_position"]
        if event["start_position"] < last_end:
            event["start_time"], event["start_position"] = last_time, last_end
        episode["settled_kind"], episode["open_until"], episode["smooth"] = PATTERN, 0, True
        episode["smooth_until"], event["magnitude"] = row["position"] + 2 * _SETTLING, size
    episode["lasting"] = episode["smooth"] and sustained["lingers"] and journal["open"][DEPARTURE_TRACK] != 0
    if episode["lasting"]:
        journals.extend(event, row["time"], row["position"])
        event["magnitude"] = size if abs(size) > abs(event["magnitude"]) else event["magnitude"]
    if opens:
        journals.publish(journal, DEPARTURE_TRACK)


@rare
def stands_out(model: Record, options: Record, stretch: float) -> bool:
    """Whether the shape that has just settled is an event as a whole, though no single reading of it was flagged."""
    shape = model["shape"]
    large = abs(shape["size"]) * options["sensitivity"] > 3 * model["held_deviation"]
    sure = shape["significant"] and shape["kind"] > ADDITIVE and model["count"] > _STILL_LEARNING
    return sure and large and matters(options, shape["size"] * stretch)


@rare
def name(episode: Record, journal: Record, model: Record, count: int, stretch: float) -> None:
    """Give the open event the shape of the `count` readings that are, or just were, held."""
    shape, event, settled = model["shape"], journal["events"][DEPARTURE_TRACK], not model["held_count"]
    if not journal["open"][DEPARTURE_TRACK] or episode["smooth"] or (count < _RENAME_AFTER and not settled):
        return
    kind = shape["kind"]
    if kind > ADDITIVE and episode["settled_kind"] != VARIANCE_CHANGE:
        last = model["held"][min(shape["length"], count) - 1 if shape["length"] else count - 1]
        journals.extend(event, last["time"], last["position"])
        event["rate"] = shape["rate"]
        if shape["length"]:
            event["magnitude"] = shape["size"] * stretch
    else:
        kind = max(episode["settled_kind"], ADDITIVE)
    if settled:
        episode["settled_kind"] = kind
        if kind == LEVEL_SHIFT:
            episode["open_until"] = model["count"] + switching.PROBATION
    if settled or kind == INNOVATIONAL or (kind == LEVEL_SHIFT and count >= 2 * _RENAME_AFTER):
        journals.rename(journal, DEPARTURE_TRACK, kind)


@step
def follow(episode: Record, journal: Record, model: Record, row: Record) -> None:
    """After each reading: take in what the model has adopted, close an event that is over, and name the row."""
    if model["spread_changed"]:
        _spread_changed(episode, journal, model, row)
    returned, model["switch"]["returned"] = model["switch"]["returned"], False
    if not journal["open"][DEPARTURE_TRACK]:
        return
    event = journal["events"][DEPARTURE_TRACK]
    if returned and event["kind"] == LEVEL_SHIFT:  # it did not last
        event["kind"], episode["open_until"] = PATTERN, 0
        journals.extend(event, row["time"], row["position"])
    busy = model["held_count"] or episode["lasting"] or row["score"] > 1 or model["count"] < episode["open_until"]
    if not busy and not (volatility.unsettled(model["volatility"]) and event["kind"] != VARIANCE_CHANGE):
        journals.close(journal, DEPARTURE_TRACK)
    elif row["score"] > 1 or episode["lasting"] or (model["held_count"] > 1 and event["kind"] != ADDITIVE):
        row["kind"] = event["kind"]


@rare
def fault(journal: Record, repeats: Record, row: Record, kind: int) -> None:
    """Add a row that is stuck or out of range to the event of that kind."""
    event, departure = journal["events"][FAULT_TRACK], journal["events"][DEPARTURE_TRACK]
    opens, row["kind"] = journals.kind_on(journal, FAULT_TRACK) != kind, kind
    if opens:
        journals.close(journal, FAULT_TRACK)
        journals.open_event(journal, FAULT_TRACK, kind, row["time"], row["position"])
    if opens and kind == STUCK:
        if journal["open"][DEPARTURE_TRACK] and departure["start_position"] >= repeats["start_position"]:
            # What was taken for a departure was the start of this freeze: it stays one event.
            journal["events"][FAULT_TRACK], journal["open"][DEPARTURE_TRACK], event["kind"] = departure, False, STUCK
        event["start_time"], event["start_position"] = repeats["start_time"], repeats["start_position"]
    journals.include(event, row)
    if opens:
        event["value"], event["magnitude"] = row["value"], row["value"] - row["expected"]
        journals.publish(journal, FAULT_TRACK)


@rare
def _spread_changed(episode: Record, journal: Record, model: Record, row: Record) -> None:
    """Outliers that turn out to be a wider spread become that event. Any other change of spread has its own."""
    side, model["spread_changed"] = model["spread_changed"] - 1, 0
    evidence, event = model["volatility"]["sides"][side], journal["events"][DEPARTURE_TRACK]
    before = evidence["scales"] / evidence["points"] * model["spread"]["deviation"]
    after = before * model["spread_ratio"]
    track = SPREAD_TRACK
    biased = volatility.is_bias(evidence)
    if side == volatility.UP:
        episode["lagging_until"] = model["count"] + _STILL_LEARNING * biased
    if side == volatility.UP and biased and journals.kind_on(journal, DEPARTURE_TRACK) == ADDITIVE:
        episode["settled_kind"], episode["open_until"] = PATTERN, model["count"] + _SETTLING
        journals.rename(journal, DEPARTURE_TRACK, PATTERN)
    if biased or (side == volatility.DOWN and model["count"] < max(_STILL_LEARNING, episode["lagging_until"])):
        return  # the forecast got worse or better, not the sensor
    if journal["open"][DEPARTURE_TRACK] and side == volatility.UP:
        if abs(event["magnitude"]) > (2 if episode["smooth"] else 5) * after and event["kind"] != ADDITIVE:
            return  # the noise is a detail of something larger
        track = DEPARTURE_TRACK
        episode["settled_kind"], episode["open_until"] = VARIANCE_CHANGE, model["count"] + _SETTLING
        episode["smooth"] = False
    else:
        event = journals.open_event(journal, track, VARIANCE_CHANGE, row["time"], row["position"])
    event["start_time"], event["start_position"] = evidence["time"], evidence["position"]
    journals.include(event, row)
    event["kind"], event["magnitude"], event["rate"] = VARIANCE_CHANGE, after - before, model["spread_ratio"]
    if track == SPREAD_TRACK:
        journals.close(journal, track)
    else:
        journals.publish(journal, track)
