"""How the model learns without being misled.

A reading far from its forecast is held aside with those that follow. Once their shape is clear they are learned
after all, less the part that was the fault.
"""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, rare, step
from streamguard.core.vocabulary import ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, NO_KIND, PATTERN
from streamguard.detection.forecast import baseline as baselines
from streamguard.detection.forecast import shapes, switching, warm_up
from streamguard.detection.forecast import spread as spreads
from streamguard.detection.forecast import volatility as volatilities
from streamguard.detection.forecast.model import familiar_jump, forecast
from streamguard.detection.forecast.shapes import MAX_HELD
from streamguard.detection.forecast.warm_up import WARM_UP
from streamguard.detection.timing import clock

_SUSPECT = 0.72  # of the band: a step that is barely visible must not be learned before the next readings speak
_PATIENCE_POINTS = 140.0  # of history, for each further reading that a departure may be flagged
_SLACK = 1.5  # times its last move: how far a departure that is being followed may move next
_CALM = 2.5  # deviations within which a reading is back to normal
_BURST = 8  # readings, up to which a run of bad ones is chance where they are common


@rare
def begin(model: Record, first: Record, timed: bool, options: Record) -> None:
    """Learn the first readings, less any spikes among them."""
    held = model["held"]
    for i in range(WARM_UP):
        warm_up.copy(first["readings"][i], held[i])
        held[i]["miss"], held[i]["spike"] = held[i]["value"], False
    model["count"], model["last_value"] = WARM_UP, first["last_value"]
    usual = _usual_change(model, WARM_UP)
    for i in range(1, WARM_UP - 1):
        shapes.despike(held, i, 2 * usual)
    if abs(held[0]["value"] - held[1]["value"]) > 20 * usual + 2 * abs(held[1]["value"] - held[2]["value"]):
        held[0]["value"] = held[1]["value"]  # a first reading is often junk
    spreads.begin(model["spread"], usual)
    baselines.begin(model["baseline"], held[0], model["cadence"], timed, options)
    model["trusted"], model["last_value"] = model["baseline"]["motion"], held[0]["value"]
    model["held_count"], model["shape"]["kind"] = WARM_UP, NO_KIND
    _relearn(model, 1)


@step
def take(model: Record, point: Record, flagged: bool) -> bool:
    """Learn the point or hold it. True if that settled the shape of the held points."""
    baseline, outlook = model["baseline"], model["outlook"]
    miss = point["miss"] = point["value"] - outlook["baseline"]
    model["count"] += 1
    if not model["held_count"]:
        reach = outlook["above"] if miss > 0 else outlook["below"]
        doubt = baseline["motion"]["doubt"]
        allowed = reach * (_SUSPECT if baseline["persistence"] < 0.8 else 1.0) * (np.sqrt(1 + doubt) if doubt else 1.0)
        if not flagged and abs(miss) <= allowed:
            drift = miss * doubt / (1 + doubt) if doubt else 0.0  # of the level itself, over unseen points
            _learn(model, point, 0.0, drift)
            return False
        if not flagged and not np.isnan(familiar_jump(model, miss)):
            _learn_jump(model, point, reach)
            return False
        model["trusted"], model["held_deviation"] = baseline["motion"], outlook["deviation"]
        model["carry_doubt"], model["carry_slack"], model["held_from"] = doubt, 0.0, model["last_value"]
    _hold(model, point, flagged)
    if model["shape"]["settled"]:
        settle(model)
    return model["shape"]["settled"]


@rare
def settle(model: Record) -> None:
    """Accept the shape as it stands, and learn the held points in its light."""
    shape, count, spread = model["shape"], model["held_count"], model["spread"]
    usual = _usual_change(model, count) if count >= 8 else 0.0
    if usual > 5 * model["held_deviation"] and shape["kind"] != INNOVATIONAL and shape["kind"] != ADDITIVE:
        spreads.adopt(spread, 0.8 * usual)  # too large a change for clipped errors ever to teach
    visit = shape["length"] >= 3 and shape["rate"] == 1 and abs(shape["size"]) < 100 * model["held_deviation"]
    if shape["kind"] == LEVEL_SHIFT:
        switching.shifted(model["switch"], shape["size"], model["held_deviation"], model["count"])
        if spread["mean"] == 0 and abs(shape["size"]) <= max(1.0, 0.05 * abs(model["last_value"])):
            spreads.adopt(spread, abs(shape["size"]) / 2)  # the first step of a coarse sensor shows its resolution
    elif visit and not baselines.contaminated(model["baseline"]):
        switching.pulsed(model["switch"], shape["size"], model["held_deviation"], model["count"])
    _relearn(model, 0)


@rare
def _hold(model: Record, point: Record, flagged: bool) -> None:
    baseline = model["baseline"]
    model["held"][model["held_count"]] = point
    model["held_count"] += 1
    persistence = min(baseline["persistence"], 1.0)
    if model["held_count"] > 2:
        shapes.despike(model["held"], model["held_count"] - 2, model["held_deviation"])
    shapes.fit(model["shape"], model["held"], model["held_count"], model["held_deviation"], persistence)
    calm = abs(point["miss"]) < _CALM * model["held_deviation"]
    if baselines.contaminated(baseline) and calm and 1 < model["held_count"] <= _BURST:
        shapes.call_spikes(model["shape"], model["held"], model["held_count"], _CALM * model["held_deviation"])
    if model["held_count"] >= min(1 + model["count"] / _PATIENCE_POINTS, 12):
        model["carry"], model["carry_doubt"] = point["miss"], 1.0  # flagged for long enough: follow it
        if model["held_count"] > 1:
            model["carry_slack"] = _SLACK * abs(point["miss"] - model["held"][model["held_count"] - 2]["miss"])
    elif flagged:
        model["carry"] *= persistence
        model["carry_doubt"] = persistence**2 * (1 + model["carry_doubt"])
    else:
        model["carry"], model["carry_doubt"] = persistence * point["miss"], 0.0
    baselines.coast(baseline)


@rare
def _relearn(model: Record, first: int) -> None:
    baseline, shape, held, outlook = model["baseline"], model["shape"], model["held"], model["outlook"]
    motion, kind = baseline["motion"], shape["kind"]
    baseline["motion"] = model["trusted"]
    for i in range(first, model["held_count"]):
        forecast(model, held[i])
        miss = held[i]["value"] - outlook["baseline"]
        fault = kept = 0.0
        if held[i]["spike"] or (kind == ADDITIVE and i < shape["length"] <= 2):
            _learn_spike(model, held[i])
            continue
        if kind == LEVEL_SHIFT:
            kept = miss if i == 0 and abs(miss - shape["size"]) > outlook["above"] else shape["size"] * (i == 0)
        elif kind == INNOVATIONAL:
            fault = shapes.effect(shape, i)
        elif kind in (ADDITIVE, PATTERN) and i < shape["length"]:
            fault = miss
        _learn(model, held[i], fault, kept)
    if kind == INNOVATIONAL:
        motion["value"] = model["last_value"]  # what is left of it will fade as the level is followed
    model["held_count"], model["carry"] = 0, 0.0


@inlined
def _learn(model: Record, point: Record, fault: float, kept: float) -> None:
    """Learn a point of whose miss `fault` is to be forgotten, `kept` is a new level, and the rest is noise."""
    baseline, outlook, spread = model["baseline"], model["outlook"], model["spread"]
    motion, value = baseline["motion"], point["value"]
    miss = value - outlook["baseline"]
    error, unseen = miss - fault - kept, motion["doubt"] > 0
    surprise = 0.0 if unseen else miss - (model["last_value"] - motion["value"])
    if value != model["last_value"] and not unseen:  # a repeat says that the noise is too fine to see, not absent
        _learn_spread(model, point, miss if fault == miss else error, fault == miss and miss != 0)
    if baseline["jump"] != 0 and kept == 0:
        switching.jumped(model["switch"], baseline["jump"], outlook["above"])
    reach = min(outlook["above"], outlook["below"])
    baselines.learn(baseline, error, max(outlook["scale"], spread["mean"]) * spread["deviation"], surprise, reach)
    motion["value"] = outlook["baseline"] if fault == miss else value - fault
    model["last_value"] = value


@rare
def _learn_jump(model: Record, point: Record, reach: float) -> None:
    switching.switched(model["switch"], point["miss"] + model["baseline"]["jump"], reach, model["count"])
    _learn(model, point, 0.0, point["miss"])
    model["baseline"]["motion"]["doubt"] = 1.0  # the new level rests on one reading


@rare
def _learn_spike(model: Record, point: Record) -> None:
    outlook = model["outlook"]
    miss = point["value"] - outlook["baseline"]
    _learn_spread(model, point, miss, True)
    baselines.learn_spike(model["baseline"], miss, min(outlook["above"], outlook["below"]))
    model["last_value"] = outlook["baseline"]


@inlined
def _learn_spread(model: Record, point: Record, error: float, flagged: bool) -> None:
    spread, outlook, volatility = model["spread"], model["outlook"], model["volatility"]
    if error == 0:
        return
    usual = spreads.usual(spread)
    spreads.learn(spread, error, model["baseline"]["smooth"], flagged)
    patch = flagged and model["last_value"] != model["baseline"]["motion"]["value"]
    if patch:
        return
    side = volatilities.weigh(volatility, point, error, usual, usual * spread["deviation"])
    if side != volatilities.NEITHER and spread["since_change"] >= 50:
        evidence = volatility["sides"][side]
        model["spread_changed"], model["spread_evidence"] = 1 + side, evidence
        spreads.adopt(spread, evidence["errors"] / evidence["points"])
        outlook["scale"] = spread["mean"]


@step
def _usual_change(model: Record, count: int) -> float:
    """The median change between held misses, repeats aside; 0 if they hardly ever change."""
    changes, found = lanes.room(MAX_HELD), 0
    for i in range(1, count):
        changes[found] = abs(model["held"][i]["miss"] - model["held"][i - 1]["miss"])
        found += model["held"][i]["value"] != model["held"][i - 1]["value"]
    usual = clock.median(changes, found) if found else 0.0
    return usual if found > 2 or usual <= max(1.0, 0.05 * abs(model["last_value"])) else 0.0
