"""How large an error is usual now, and how many such errors wide the band is on each side."""

import numpy as np

from streamguard.core.compiled import Record, inlined, lanes, rare, step
from streamguard.detection.forecast import sketch
from streamguard.detection.forecast.sketch import EDGES

HALF_HOURS = 48
_STEADY, _RECENT, _BY_LEVEL, _BY_HOUR = range(4)
_MEMORY = 300.0  # points
_RECENT_RATE = 0.12
_BLEND_RATE = 0.03
_MIN_SHARE = 0.01
_CLIP = 4.0

_DEVIATIONS = 4.4  # the band of normal noise, which leaves out one point in 100,000
_CONTAMINATED_DEVIATIONS = 2.8  # where bad readings are common, a doubtful one is more likely bad
_SHOULDER, _TAIL = 0.12, 0.02
_TAIL_REACH = 2.6
_CONTAMINATION = 2.3
_YOUTH = 48.0

SPREAD = np.dtype(
    [
        ("count", "i8"),
        ("since_change", "i8"),
        ("mean", "f8"),  # mean absolute error
        ("recent", "f8"),
        ("mean_level", "f8"),
        ("mean_hour", "f8"),
        ("mean_change", "f8"),
        ("shares", "f8", 4),
        ("guesses", "f8", 4),
        ("level", "f8"),
        ("hour", "i8"),
        ("scale", "f8"),  # the blend of the guesses
        ("deviation", "f8"),  # these three in units of `scale`
        ("below", "f8"),
        ("above", "f8"),
        ("hours", "f4", HALF_HOURS),
        ("hour_counts", "u1", HALF_HOURS),
        ("sketch", sketch.SKETCH),
    ],
    align=True,
)


@step
def begin(spread: Record, mean: float) -> None:
    spread["mean"] = spread["recent"] = mean
    spread["since_change"] = 4
    for i in range(4):
        spread["shares"][i] = 0.25
    spread["deviation"] = 1.25
    spread["below"] = spread["above"] = 3 * _DEVIATIONS


@inlined
def expect(spread: Record, level: float, local: float) -> float:
    """The mean absolute error to expect: a blend of the usual one, the recent one, and those at this level and hour."""
    guesses, mean = spread["guesses"], spread["mean"]
    days = local * (1 / 86_400)
    hour = spread["hour"] = np.uintp(min(int((days - np.floor(days)) * HALF_HOURS), HALF_HOURS - 1))
    spread["level"] = abs(level)
    guesses[_STEADY], guesses[_RECENT] = mean, spread["recent"]
    by_level = min(abs(level) * (mean / spread["mean_level"]), 5 * mean)
    guesses[_BY_LEVEL] = by_level if spread["mean_level"] > 0 else mean
    known = spread["hour_counts"][hour] > 1 and spread["mean_hour"] > 0
    guesses[_BY_HOUR] = mean * spread["hours"][hour] / spread["mean_hour"] if known else spread["recent"]
    scale = 0.0
    for i in (_STEADY, _RECENT, _BY_HOUR, _BY_LEVEL):  # the last alone has to wait for the forecast
        scale += spread["shares"][i] * guesses[i]
    # Even a series with no noise cannot be forecast better than this.
    spread["scale"] = max(scale, max(0.02 * spread["mean_change"], 1e-30, 1e-13 * abs(level)))
    return spread["scale"]


@inlined
def learn(spread: Record, error: float, change: float, flagged: bool) -> None:
    """Take in the error of the point that `expect` was last asked about. Of a flagged one, little but that it was."""
    scale, hour = spread["scale"], np.uintp(spread["hour"])
    spread["count"] += 1
    spread["since_change"] += not flagged
    rate = 1 / min(spread["since_change"], _MEMORY)
    size = min(abs(error), _CLIP * max(scale, spread["mean"]))
    sketch.add(spread["sketch"], error / scale)
    if spread["sketch"]["fresh"] >= min(spread["count"] >> 3, 64):
        _fit_band(spread)
    if flagged:
        if spread["mean"] == 0 and spread["count"] > 2:  # a constant that keeps blipping is no constant
            adopt(spread, abs(error) / 3)
        return
    _reweigh(spread, min(size / scale, _CLIP))
    spread["mean"] += rate * (size - spread["mean"])
    spread["recent"] += _RECENT_RATE * (size - spread["recent"])
    spread["mean_change"] += (min(abs(change), 100 * scale) - spread["mean_change"]) * (1 / _MEMORY)
    spread["mean_level"] += (rate if spread["mean_level"] > 0 else 1.0) * (spread["level"] - spread["mean_level"])
    seen = spread["hour_counts"][hour] = min(spread["hour_counts"][hour] + 1, 60)
    spread["hours"][hour] += (size - spread["hours"][hour]) / seen
    spread["mean_hour"] += rate * (spread["hours"][hour] - spread["mean_hour"])


@step
def adopt(spread: Record, mean: float) -> None:
    """Take a new spread as the normal one. Few points stand behind it, so the next ones count for much."""
    spread["mean"] = spread["recent"] = mean
    spread["mean_level"], spread["mean_hour"] = spread["level"], spread["hours"][spread["hour"]]
    spread["since_change"] = 10


@step
def usual(spread: Record) -> float:
    """The scale without its recent part, which would chase a change of spread and so hide it."""
    share = spread["shares"][_RECENT]
    return spread["scale"] + share * (spread["mean"] - spread["recent"])


@step
def caution(spread: Record) -> float:
    """How much wider the band is because the spread itself is not well known."""
    return 1 + 5 / spread["since_change"]


@step
def _reweigh(spread: Record, ratio: float) -> None:
    """A guess gains when it was above the blend and the error was too, or both were below."""
    excess = lanes.least(lanes.load(spread["guesses"], 4) * (1 / spread["scale"]) - 1, 3.0)
    shares = lanes.greatest(lanes.load(spread["shares"], 4) * (excess * (_BLEND_RATE * (ratio - 1)) + 1), _MIN_SHARE)
    lanes.store(spread["shares"], shares * (1 / lanes.total(shares)))


@rare
def _fit_band(spread: Record) -> None:
    errors = lanes.room(EDGES)
    sketch.sum_up(spread["sketch"], errors)
    youth = _YOUTH / (_YOUTH + spread["count"])
    centre = sketch.quantile(errors, 0.5)
    low, high = centre - sketch.quantile(errors, 0.25), sketch.quantile(errors, 0.75) - centre
    nears = centre - sketch.quantile(errors, _SHOULDER), sketch.quantile(errors, 1 - _SHOULDER) - centre
    fars = centre - sketch.quantile(errors, _TAIL), sketch.quantile(errors, 1 - _TAIL) - centre
    deviation = 1.4826 * sketch.mad(errors)
    spread["deviation"] = deviation = max(deviation + youth * (1.25 - deviation), 0.3)
    skew = np.log((high + 0.02) / (low + 0.02)) / 0.6745
    spread["below"] = max(_reach(deviation, max(-skew, 0.01), nears[0], fars[0]) - centre, 2.0) * (1 + youth)
    spread["above"] = max(_reach(deviation, max(skew, 0.01), nears[1], fars[1]) + centre, 2.0) * (1 + youth)


@step
def _reach(deviation: float, skew: float, near: float, far: float) -> float:
    """Extend one tail to the band's edge, unless it is far heavier than the core's shape explains: those are faults."""
    core, skew = _CONTAMINATION * deviation, min(skew, 1.5)
    if far > 2.05 * core and far > core * np.expm1(2.05 * skew) / skew:  # the first is implied, and cheap
        return _CONTAMINATED_DEVIATIONS * deviation
    growth = min(max((far - near) / max(near, 0.1) / 0.75, 1.0), 2.0)  # 1 for normal noise
    return max(far + _TAIL_REACH * (far - near) * np.sqrt(growth), _DEVIATIONS * deviation)
