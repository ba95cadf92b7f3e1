"""What is normal for one series, and so what is expected of its next reading."""

import numpy as np

from streamguard.core.compiled import Record, inlined, rare, step
from streamguard.detection.forecast import baseline as baselines
from streamguard.detection.forecast import shapes, switching
from streamguard.detection.forecast import spread as spreads
from streamguard.detection.forecast import volatility as volatilities
from streamguard.detection.timing import clock

_JUMP_SLACK = 0.15  # a jump is never quite the same twice, nor is a pulse
_PULSE_SLACK = 1.4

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
        ("usual_width", "f8"),  # of that band, had no reading been unseen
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
        ("carry_slack", "f8"),  # how far a departure that is being followed may move on
        ("held_deviation", "f8"),
        ("held_from", "f8"),  # the last reading before those that are held
        ("spread_changed", "i8"),  # 1 + the side on which a change of spread was just adopted, else 0
        ("spread_evidence", volatilities.EVIDENCE),  # for that change
        ("outlook", OUTLOOK),
        ("shape", shapes.SHAPE),
        ("switch", switching.SWITCH),
        ("volatility", volatilities.VOLATILITY),
        ("trusted", baselines.MOTION),
        ("spread", spreads.SPREAD),
        ("baseline", baselines.BASELINE),
        ("held", clock.POINT, shapes.MAX_HELD),
    ],
    align=True,
)


@step
def standing(model: Record) -> float:
    """Where the series stands, as far as is trusted."""
    return model["baseline"]["motion"]["value"]


@step
def mark(model: Record) -> None:
    """Remember where the series stands, for `go_back`."""
    model["trusted"] = model["baseline"]["motion"]


@step
def go_back(model: Record) -> None:
    model["baseline"]["motion"] = model["trusted"]


@step
def look(model: Record, point: Record) -> None:
    """Fill in the outlook for this point, without regard to its value."""
    baseline, outlook = model["baseline"], model["outlook"]
    forecast(model, point)
    doubt = model["carry_doubt"] if model["held_count"] else baseline["motion"]["doubt"]
    widening = np.sqrt(1 + doubt) if doubt else 1.0
    expected = outlook["expected"] = outlook["baseline"] + model["carry"]
    low = high = 0.0
    way_back = switching.way_back(model["switch"], model["count"])
    unswitched = -baseline["jump"] if way_back else 0.0
    pulse = _PULSE_SLACK * baseline["pulse"]
    for leeway in (
        baseline["maybe_jump"] - baseline["jump"],
        way_back + unswitched,
        unswitched,
        pulse,
        -model["carry"],
    ):
        low, high = min(low, leeway), max(high, leeway)
    slack = _JUMP_SLACK * abs(baseline["maybe_jump"]) + (model["carry_slack"] if model["held_count"] else 0.0)
    outlook["lower"] = expected + low - slack - outlook["below"] * widening
    outlook["upper"] = expected + high + slack + outlook["above"] * widening
    outlook["usual_width"] = high - low + 2 * slack + outlook["below"] + outlook["above"]


@inlined
def forecast(model: Record, point: Record) -> None:
    outlook, spread = model["outlook"], model["spread"]
    expected = outlook["baseline"] = baselines.forecast(model["baseline"], point, model["cadence"])
    scale = outlook["scale"] = spreads.expect(spread, expected, point["local"])
    outlook["deviation"] = scale * spread["deviation"]
    scale *= spreads.caution(spread)
    outlook["below"], outlook["above"] = scale * spread["below"], scale * spread["above"]


@rare
def familiar_jump(model: Record, miss: float) -> float:
    """The jump, known from a season or from the series' other level, that accounts for this miss; else NaN."""
    baseline, outlook = model["baseline"], model["outlook"]
    due, maybe = baseline["jump"], baseline["maybe_jump"]
    moved, reach = miss + due, outlook["above"] if miss > 0 else outlook["below"]
    if switching.expects(model["switch"], moved, reach, model["count"]):
        return model["switch"]["way_back"]
    if (maybe != due or due != 0) and abs(moved - maybe) < reach + _JUMP_SLACK * abs(maybe):
        return maybe
    if switching.way_back(model["switch"], model["count"]) and abs(moved) < reach:
        return 0.0  # an on/off load need not switch when the season says it will
    return np.nan
