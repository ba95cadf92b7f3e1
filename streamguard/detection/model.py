"""What is normal for one series, and how it learns without being misled.

A reading far from its forecast is held aside with those that follow. Once their shape is clear they are learned
after all, less the part that was the fault.
"""

import numpy as np

from streamguard.compiled import Record, step
from streamguard.detection import baseline as baselines
from streamguard.detection import clock, shapes, switching
from streamguard.detection import spread as spreads
from streamguard.detection import volatility as volatilities
from streamguard.vocabulary import ADDITIVE, INNOVATIONAL, LEVEL_SHIFT, NO_KIND, PATTERN

WARM_UP = 20  # readings
_SUSPECT = 0.72  # of the band: a step that is barely visible must not be learned before the next readings speak
_CALM = 2.5
_BURST = 8.0
_JUMP_SLACK = 0.15
_PATIENCE_POINTS = 80.0  # of history, for each further reading that a departure may be flagged

# What is expected of the reading in hand.
OUTLOOK = np.dtype(
    [
        ("baseline", "f8"),  # the forecast from trusted readings alone
        ("scale", "f8"),
        ("deviation", "f8"),  # the standard deviation of its error
        ("below", "f8"),  # how far noise reaches
        ("above", "f8"),
        ("expected", "f8"),  # these three also heed held readings, and jumps that would be no surprise
        ("lower", "f8"),
        ("upper", "f8"),
    ],
    align=True,
)

MODEL = np.dtype(
    [
        ("count", "i8"),
        ("cadence", "f8"),
        ("last_value", "f8"),
        ("held_count", "i8"),
        ("carry", "f8"),  # the part of the held readings' miss that the next is expected to share
        ("carry_doubt", "f8"),
        ("held_deviation", "f8"),
        ("spread_changed", "i8"),  # 1 + the side on which a change of spread was just adopted, else 0
        ("spread_ratio", "f8"),
        ("outlook", OUTLOOK),
        ("shape", shapes.SHAPE),
        ("switch", switching.SWITCH),
        ("volatility", volatilities.VOLATILITY),
        ("trusted", baselines.MOTION),
        ("spread", spreads.SPREAD),
        ("baseline", baselines.BASELINE),
        ("held", clock.POINT, shapes.MAX_HELD),
        ("scratch", "f8", shapes.MAX_HELD),
    ],
    align=True,
)


@step
def warm_up(model: Record, point: Record, timed: bool, options: Record) -> None:
    """Collect the first readings, so that their spread is known before any of them is learned."""
    held = model["held"]
    held[model["count"]] = point
    model["count"] += 1
    model["last_value"] = point["value"]
    if model["count"] == WARM_UP:
        for i in range(WARM_UP):
            held[i]["miss"] = held[i]["value"]
        usual = _usual_change(model, WARM_UP)
        for i in range(1, WARM_UP - 1):
            shapes.despike(held, i, 2 * usual)
        spreads.begin(model["spread"], usual)
        baselines.begin(model["baseline"], held[0], model["cadence"], timed, options)
        model["trusted"], model["last_value"] = model["baseline"]["motion"], held[0]["value"]
        model["held_count"], model["shape"]["kind"] = WARM_UP, NO_KIND
        _relearn(model, 1)


@step
def look(model: Record, point: Record) -> None:
    """Fill in the outlook for this point, without regard to its value. `take` or `skip` must follow."""
    baseline, outlook = model["baseline"], model["outlook"]
    _forecast(model, point)
    doubt = model["carry_doubt"] if model["held_count"] else baseline["motion"]["doubt"]
    widening = np.sqrt(1 + doubt) if doubt else 1.0
    expected = outlook["expected"] = outlook["baseline"] + model["carry"]
    low = high = 0.0
    way_back = switching.way_back(model["switch"], model["count"])
    unswitched = -baseline["jump"] if way_back else 0.0
    pulse = 1.4 * baseline["pulse"]
    for leeway in (
        baseline["maybe_jump"] - baseline["jump"],
        way_back + unswitched,
        unswitched,
        pulse,
        -model["carry"],
    ):
        low, high = min(low, leeway), max(high, leeway)
    slack = _JUMP_SLACK * abs(baseline["maybe_jump"])
    outlook["lower"] = expected + low - slack - outlook["below"] * widening
    outlook["upper"] = expected + high + slack + outlook["above"] * widening


@step
def skip(model: Record) -> None:
    baselines.coast(model["baseline"])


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
        if not flagged and (abs(miss) <= allowed or _familiar(model, miss, reach)):
            # A miss after unseen points is mostly the level's own drift, and a familiar jump is all level.
            kept = miss * doubt / (1 + doubt) if abs(miss) <= allowed else miss
            _learn(model, point, 0.0, kept)
            return False
        model["trusted"], model["held_deviation"] = baseline["motion"], outlook["deviation"]
        model["carry_doubt"] = doubt
    _hold(model, point, flagged)
    if model["shape"]["settled"]:
        settle(model)
    return model["shape"]["settled"]


@step
def settle(model: Record) -> None:
    """Accept the shape as it stands, and learn the held points in its light."""
    shape, count, spread = model["shape"], model["held_count"], model["spread"]
    usual = _usual_change(model, count) if count >= 8 else 0.0
    if usual > 5 * model["held_deviation"]:
        if shape["kind"] != INNOVATIONAL and shape["kind"] != ADDITIVE:
            spreads.adopt(spread, 0.8 * usual)  # too large a change for clipped errors ever to teach
    if shape["kind"] == LEVEL_SHIFT:
        switching.shifted(model["switch"], shape["size"], model["held_deviation"], model["count"])
        if spread["mean"] == 0 and abs(shape["size"]) <= max(1.0, 0.05 * abs(model["last_value"])):
            spreads.adopt(spread, abs(shape["size"]) / 2)  # the first step of a coarse sensor shows its resolution
    elif baselines.contaminated(model["baseline"]):
        pass
    elif shape["length"] >= 3 and shape["rate"] == 1 and abs(shape["size"]) < 100 * model["held_deviation"]:
        switching.pulsed(model["switch"], shape["size"], model["held_deviation"], model["count"])
    _relearn(model, 0)


@step
def _forecast(model: Record, point: Record) -> None:
    outlook, spread = model["outlook"], model["spread"]
    expected = outlook["baseline"] = baselines.forecast(model["baseline"], point, model["cadence"])
    scale = outlook["scale"] = spreads.expect(spread, expected, point["local"])
    outlook["deviation"] = scale * spread["deviation"]
    scale *= spreads.caution(spread)
    outlook["below"], outlook["above"] = scale * spread["below"], scale * spread["above"]


@step
def _familiar(model: Record, miss: float, reach: float) -> bool:
    """Whether this miss is a jump that a season or the series' other level accounts for."""
    baseline = model["baseline"]
    moved, maybe = miss + baseline["jump"], baseline["maybe_jump"]
    if switching.switched(model["switch"], moved, reach, model["count"]):
        return True
    return (
        maybe != baseline["jump"]
        and abs(moved - maybe) < reach
        or abs(moved - maybe) < reach + _JUMP_SLACK * abs(maybe)
        and maybe != 0
    )


@step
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
    elif flagged:
        model["carry"] *= persistence
        model["carry_doubt"] = persistence**2 * (1 + model["carry_doubt"])
    else:
        model["carry"], model["carry_doubt"] = persistence * point["miss"], 0.0
    baselines.coast(baseline)


@step
def _relearn(model: Record, first: int) -> None:
    baseline, shape, held, outlook = model["baseline"], model["shape"], model["held"], model["outlook"]
    motion, kind = baseline["motion"], shape["kind"]
    baseline["motion"] = model["trusted"]
    for i in range(first, model["held_count"]):
        _forecast(model, held[i])
        miss = held[i]["value"] - outlook["baseline"]
        fault = kept = 0.0
        if held[i]["spike"] or (kind == ADDITIVE and i < shape["length"] <= 2):
            _learn_spike(model, held[i])
            continue
        if kind == LEVEL_SHIFT:
            kept = miss if i == 0 and abs(miss - shape["size"]) > outlook["above"] else shape["size"] * (i == 0)
        elif kind == INNOVATIONAL:
            fault = shapes.effect(shape, i)
        elif (kind == ADDITIVE or kind == PATTERN) and i < shape["length"]:
            fault = miss
        _learn(model, held[i], fault, kept)
    if kind == INNOVATIONAL:
        motion["value"] = model["last_value"]  # what is left of it will fade as the level is followed
    model["held_count"], model["carry"] = 0, 0.0


@step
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


@step
def _learn_spike(model: Record, point: Record) -> None:
    outlook = model["outlook"]
    miss = point["value"] - outlook["baseline"]
    _learn_spread(model, point, miss, True)
    baselines.learn_spike(model["baseline"], miss, min(outlook["above"], outlook["below"]))
    model["last_value"] = outlook["baseline"]


@step
def _learn_spread(model: Record, point: Record, error: float, flagged: bool) -> None:
    spread, outlook, volatility = model["spread"], model["outlook"], model["volatility"]
    if error == 0:
        return
    usual = spreads.usual(spread)
    spreads.learn(spread, error, model["baseline"]["smooth"], flagged)
    patch = flagged and model["last_value"] != model["baseline"]["motion"]["value"]
    side = volatilities.weigh(volatility, point, error, usual, usual * spread["deviation"]) if not patch else -1
    if side != volatilities.NEITHER and spread["since_change"] >= 50:
        evidence = volatility["sides"][side]
        model["spread_changed"], model["spread_ratio"] = 1 + side, evidence["errors"] / evidence["scales"]
        spreads.adopt(spread, evidence["errors"] / evidence["points"])
        outlook["scale"] = spread["mean"]


@step
def _usual_change(model: Record, count: int) -> float:
    """The median change between held misses, repeats aside; 0 if they hardly ever change."""
    changes, found = model["scratch"], 0
    for i in range(1, count):
        changes[found] = abs(model["held"][i]["miss"] - model["held"][i - 1]["miss"])
        found += model["held"][i]["value"] != model["held"][i - 1]["value"]
    usual = clock.median(changes, found) if found else 0.0
    return usual if found > 2 or usual <= max(1.0, 0.05 * abs(model["last_value"])) else 0.0
