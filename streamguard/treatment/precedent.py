"""What a series' trusted readings have done: the measure of how unusual the next is, and of what may replace it."""

import numpy as np

from streamguard.core.compiled import Record, step

MARGIN = 0.05  # of the trusted range, by which a replacement may lie outside it
FEWEST = 20  # readings before anything is known to be without precedent

_FADE = 2.5e-4  # of the range and the longest step, at each reading
_FAST = 300e9  # nanoseconds between readings; a faster series fades by time, over two weeks
_DIRTY_FADE = 5e-3  # as errors that came together may have been trusted
_UNREST_FADE = 0.1
_MEMORY = 200  # readings in the running means
_WILD = 2.0  # ranges beyond the range
_AT_LIMIT = 0.03  # of the range
_MOVED = 0.2

PRECEDENT = np.dtype(
    [
        ("count", "i8"),  # of trusted readings
        ("last", "f8"),
        ("before", "f8"),  # the two before that
        ("earlier", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("step", "f8"),  # the longest change after which the series did not come straight back
        ("unrest", "f8"),  # the longest change of the last ten readings or so
        ("forecast_error", "f8"),  # these four are running means
        ("change", "f8"),
        ("mean", "f8"),
        ("deviation", "f8"),  # the distance from that mean
    ],
    align=True,
)


@step
def width(past: Record) -> float:
    return past["high"] - past["low"]


@step
def beyond(past: Record, value: float) -> float:
    """How far a reading leaps out of the range."""
    return min(max(value - past["high"], past["low"] - value, 0.0), abs(value - past["last"]))


@step
def crosses_zero(past: Record, value: float) -> bool:
    """For the first time. Most things that have never been negative cannot be."""
    return past["low"] >= 0 > value


@step
def novelty(past: Record, value: float) -> float:
    """Above 1 if a reading leaps out of the range, or further than any step. A series on the move may leap further."""
    leap = abs(value - past["last"])
    if past["low"] <= value <= past["high"] and leap <= past["step"]:  # as nearly all are
        return 0.0
    moving = 1.4 * max(past["unrest"] - 2 * past["change"], 0.0)
    out = max(beyond(past, value), 20 * (leap - 2 * past["change"]) * crosses_zero(past, value))
    return max(out / (0.2 * width(past) + moving), leap / (1.1 * past["step"] + 0.1 * width(past) + moving))


@step
def is_wild(past: Record, value: float) -> bool:
    return beyond(past, value) > _WILD * (width(past) + 2 * past["unrest"]) > 0


@step
def trust(past: Record, value: float, expected: float, pace: float, is_dirty: bool) -> None:
    """Take in a reading that is let pass. `pace` is the usual time between readings, or 0."""
    count, reach = past["count"], width(past) or np.inf
    if not count:
        past["mean"] = past["last"] = past["before"] = past["earlier"] = value
    last, before = past["last"], past["before"]
    if count <= FEWEST:  # these were not checked, so the median of three leaves a spike out
        sure = max(min(value, last), min(max(value, last), before))
    else:  # a wild level joins the range by degrees, so that it has to last
        sure = min(max(value, past["low"] - _WILD * reach), past["high"] + _WILD * reach)
    if not np.isnan(expected):
        rate = 1 / min(count + 1, _MEMORY)
        past["forecast_error"] += rate * (min(abs(value - expected), reach) - past["forecast_error"])
        past["change"] += rate * (min(abs(value - last), reach) - past["change"])
        past["mean"] += (rate / 4 if count >= 4 * _MEMORY else 1 / (count + 1)) * (sure - past["mean"])
        past["deviation"] += rate * (abs(sure - past["mean"]) - past["deviation"])
    # The leap to the last reading is a step as far as this one bears it out, and as the one before it was no spike.
    borne_out = 2 * min((value - before) * np.sign(last - before), (last - past["earlier"]) * np.sign(last - before))
    fade = _DIRTY_FADE if is_dirty else _FADE * (min(pace * (1 / _FAST), 1.0) or 1.0)
    past["step"] = max(past["step"] * (1 - fade), min(abs(last - before), borne_out))
    past["unrest"] = max(past["unrest"] * (1 - _UNREST_FADE), abs(value - last))
    past["low"] = min(past["low"] + fade * (sure - past["low"]), sure) if count > 2 else sure
    past["high"] = max(past["high"] + fade * (sure - past["high"]), sure) if count > 2 else sure
    past["earlier"], past["before"], past["last"], past["count"] = before, last, value, count + 1


@step
def rest(past: Record, value: float) -> None:
    """Take in a frozen reading that is let pass. It says nothing of how the series moves."""
    past["last"] = past["before"] = past["earlier"] = value


@step
def skip(past: Record, readings: float) -> None:
    """So many readings were not seen, and the series may have moved on meanwhile."""
    past["unrest"] = max(past["unrest"], min(past["unrest"] + readings * past["change"], width(past)))


@step
def is_predictable(past: Record) -> bool:
    """The forecast does better than the last reading, and far better than the mean."""
    return past["forecast_error"] < min(0.85 * past["change"], past["deviation"] / 2.5)


@step
def may_rest(past: Record, value: float, expected: float) -> bool:
    """A frozen value is plausible at a floor or a ceiling, as ice is at 0 °C, or until it should have moved."""
    is_at_limit = not past["low"] + _AT_LIMIT * width(past) < value < past["high"] - _AT_LIMIT * width(past)
    has_course = past["deviation"] > max(4 * past["forecast_error"], 0.1 * width(past))
    should_move = abs(value - expected) > _MOVED * width(past) and plausible(past, expected) == expected
    return is_at_limit or not (has_course and should_move)


@step
def estimate(past: Record, expected: float) -> float:
    """The forecast. NaN if it has been of no use or has followed a fault, or if the series stands still."""
    is_of_use = past["forecast_error"] <= past["change"] and not past["last"] == past["before"] == past["earlier"]
    is_in_reach = abs(expected - past["last"]) <= 1.2 * past["step"] + past["change"]
    return expected if past["count"] <= FEWEST or (is_of_use and is_in_reach) else np.nan


@step
def plausible(past: Record, value: float) -> float:
    """The nearest value within the trusted range and its margin. That does not cross 0 if the range does not."""
    if past["count"] <= FEWEST:
        return value
    low, high, margin = min(past["low"], past["last"]), max(past["high"], past["last"]), MARGIN * width(past)
    low = max(low - margin, 0.0) if low >= 0 else low - margin
    high = min(high + margin, 0.0) if high <= 0 else high + margin
    return low if value < low else high if value > high else value
