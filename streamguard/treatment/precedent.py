"""Tells an error from a surprise. Real series are full of outliers, so the bar for overwriting one is precedent.

A reading is an error if it leaps further than the series ever has to stay, or leaps out of its range. It is one only
while it is brief: the fourth in a row at a new level is the truth, and so is a second that builds on the first.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step

ERROR = 2.0
BRIEF = 3  # readings
MARGIN = 0.05  # of the trusted range, by which a replacement may lie outside it

_FEWEST = 20  # readings before anything is known to be without precedent
_LEAP = 1.6  # times the longest that lasted
_BEYOND, _BEYOND_LEAP = 0.1, 0.4  # of the range, and of that leap
_WILD = 2.0  # ranges beyond the range: an error even if the band had grown wide enough for it
_BUILD_UP = 4.0  # times its last move, that something real may move next
_MOVING = 12  # readings
_FADE = 1e-4  # for each reading
_DIRTY = 0.035  # of the readings; in a dirty series every outlier is an error
_DIRTY_FADE = 5e-3  # as errors that came together may have been trusted
_DIRT_MEMORY = 1000
_PULSES = 4
_ALIKE = 0.08
_AT_LIMIT = 0.03  # of the range
_MOVED = 0.2
_RECENT = 150  # readings

PRECEDENT = np.dtype(
    [
        ("count", "i8"),  # of trusted readings
        ("last", "f8"),
        ("before", "f8"),  # the two before that
        ("earlier", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("leap", "f8"),  # the longest after which the series did not come straight back
        ("lows", "f8", 2),  # of the latest readings, and of as many before them
        ("highs", "f8", 2),
        ("forecast_error", "f8"),  # these four are running means
        ("change", "f8"),
        ("mean", "f8"),
        ("swing", "f8"),  # the distance from that mean
        ("judged", "i8"),
        ("dirt", "f8"),
        ("dips", "f8"),  # the share of readings that drop out, to under half the last
        ("was_outlier", "?"),
        ("was_dip", "?"),
        ("run", "i8"),  # errors in a row
        ("held", "f8"),  # the last of them
        ("moving_until", "i8"),  # after errors that proved real, the series may for a while move as it likes
        ("moving_leap", "f8"),
        ("proven_from", "i8"),  # and from here on, where it has gone is part of its range
        ("pulses", "f8", _PULSES),  # the levels of the last runs of more than one; the latest first
    ],
    align=True,
)


@step
def doubt(past: Record, value: float, is_outlier: bool, is_slow: bool) -> float:
    """`ERROR` or 0; or minus the number of errors just before this reading, if it shows that they were real.

    A slow series' reading stands for a day or more, in which anything may come and go: only a wild one is wrong.
    """
    past["judged"] += 1
    past["dirt"] += ((past["was_outlier"] and not is_outlier) - past["dirt"]) / min(past["judged"] + 30, _DIRT_MEMORY)
    past["dips"] += (past["was_dip"] - past["dips"]) / min(past["judged"] + 30, _DIRT_MEMORY)
    past["was_outlier"], run, height = is_outlier, past["run"], past["held"] - past["last"]
    stays = run > 0 and abs(value - past["held"]) < 0.5 * abs(height)
    is_error = past["count"] > _FEWEST and _is_unprecedented(past, value, is_outlier or stays)
    drop = past["last"] - value
    is_dropout = drop > max(0.5 * abs(past["last"]), 4 * abs(past["last"] - past["before"]), 8 * past["change"])
    past["was_dip"] = (is_outlier or is_error) and not run and is_dropout
    is_error &= not is_slow or _is_wild(past, value)
    builds_up = run == 1 and 0.5 <= (value - past["held"]) / height < _BUILD_UP and not _is_dirty(past)
    if is_error and not builds_up and not _is_known_pulse(past, value) and run < (BRIEF if stays else 2 * BRIEF):
        past["run"], past["held"] = run + 1, value
        return ERROR
    past["run"] = 0
    if run > 0 and (is_error or builds_up or (value - past["last"]) / height > 0.4):
        past["moving_until"], past["moving_leap"] = past["count"] + _MOVING, abs(value - past["last"])
        past["proven_from"] = past["count"] + 2 * BRIEF
        return -run
    if run > 1:
        _note_pulse(past)
    return 0.0


@step
def _is_dirty(past: Record) -> bool:
    """Lone outliers are common, though the series keeps to a course, or they are dropouts. Bursts are no dirt."""
    has_course = past["forecast_error"] < min(0.85 * past["change"], past["swing"] / 2.5)
    return past["dirt"] > _DIRTY and (has_course or past["dips"] > _DIRTY / 2)


@step
def _is_wild(past: Record, value: float) -> bool:
    return _beyond(past, value) > _WILD * (past["high"] - past["low"]) > 0


@step
def _is_unprecedented(past: Record, value: float, is_outlier: bool) -> bool:
    leap, beyond, width = abs(value - past["last"]), _beyond(past, value), past["high"] - past["low"]
    if past["count"] < past["moving_until"] and not _is_dirty(past) and leap < _BUILD_UP * past["moving_leap"]:
        past["moving_leap"] = max(past["moving_leap"], leap)
        past["moving_until"] += beyond > 0
        return False
    leaps_out = leap > _BEYOND_LEAP * past["leap"]
    if not is_outlier:
        return leaps_out and (_is_wild(past, value) or (_is_dirty(past) and beyond > width))
    is_dirt = _is_dirty(past) and (leap > 5 * past["change"] or past["dips"] <= _DIRTY / 2)
    is_below_zero = past["low"] >= 0 > value + 10 * past["change"]
    return is_dirt or is_below_zero or leap > _LEAP * past["leap"] or (leaps_out and beyond > _BEYOND * width)


@step
def _is_known_pulse(past: Record, value: float) -> bool:
    """Such as a kettle: the series has been at this level twice before, each time for more than one reading."""
    alike = 0
    if 8 < value / past["last"] < 12:  # a slipped decimal point comes to the same level each time too
        return False
    for level in past["pulses"]:
        alike += level != 0 and abs(value - level) < _ALIKE * abs(level - past["last"])
    return alike >= 2 and not _is_dirty(past)


@rare
def _note_pulse(past: Record) -> None:
    for i in range(_PULSES - 1, 0, -1):
        past["pulses"][i] = past["pulses"][i - 1]
    past["pulses"][0] = past["held"]


@step
def may_rest(past: Record, value: float, expected: float) -> bool:
    """A frozen value is plausible at a floor or a ceiling, as ice is at 0 °C, or until it should have moved."""
    width = past["high"] - past["low"]
    is_at_limit = not past["low"] + _AT_LIMIT * width < value < past["high"] - _AT_LIMIT * width
    has_course = past["swing"] > max(4 * past["forecast_error"], 0.1 * width) and past["dirt"] < _DIRTY / 2
    return is_at_limit or not (has_course and abs(value - expected) > _MOVED * width)


@step
def trust(past: Record, value: float, expected: float) -> None:
    """Take in a reading that is let pass."""
    lows, highs, count = past["lows"], past["highs"], past["count"]
    if not count:
        past["mean"] = past["last"] = past["before"] = past["earlier"] = past["low"] = past["high"] = lows[0] = highs[
            0
        ] = value
    if count % _RECENT == 0:
        lows[1], highs[1], lows[0], highs[0] = lows[0], highs[0], value, value
    lows[0], highs[0] = min(lows[0], value), max(highs[0], value)
    if not np.isnan(expected):
        rate = 1 / min(count + 1, 200)
        past["forecast_error"] += rate * (
            min(abs(value - expected), past["high"] - past["low"]) - past["forecast_error"]
        )
        past["change"] += rate * (abs(value - past["last"]) - past["change"])
        past["mean"] += max(rate / 4, 1 / (count + 1)) * (value - past["mean"])
        past["swing"] += rate * (abs(value - past["mean"]) - past["swing"])
    # The leap to the last reading counts as far as this one bears it out, and as the one before it was no needle.
    leap = past["last"] - past["before"]
    borne_out = 2 * min((value - past["before"]) * np.sign(leap), (past["last"] - past["earlier"]) * np.sign(leap))
    fade = _DIRTY_FADE if _is_dirty(past) else _FADE
    past["leap"] = max(past["leap"] * (1 - fade), min(abs(leap), borne_out))
    # The first readings were not checked, so there a needle is left out.
    sure = value if count > _FEWEST else max(min(value, past["last"]), min(max(value, past["last"]), past["before"]))
    if count < past["proven_from"] and _is_wild(past, value):  # nor does a wild level count until it has lasted
        sure = (past["low"] + past["high"]) / 2
    past["low"] = min(past["low"] + fade * (sure - past["low"]), sure) if count > 2 else sure
    past["high"] = max(past["high"] + fade * (sure - past["high"]), sure) if count > 2 else sure
    past["earlier"], past["before"], past["last"], past["count"] = past["before"], past["last"], value, count + 1


@step
def estimate(past: Record, expected: float) -> float:
    """The forecast, if it has been of use and has not followed a fault. Else NaN."""
    if past["count"] <= _FEWEST:
        return expected
    if (
        past["forecast_error"] > past["change"]
        or not abs(expected - past["last"]) <= 1.2 * past["leap"] + past["change"]
    ):
        return np.nan
    slack = MARGIN / 2 * (past["high"] - past["low"])
    return min(
        max(expected, min(past["lows"][0], past["lows"][1]) - slack), max(past["highs"][0], past["highs"][1]) + slack
    )


@step
def plausible(past: Record, value: float) -> float:
    """The nearest value within the trusted range and its margin. That does not cross 0 if the range does not."""
    if past["count"] <= _FEWEST:
        return value
    margin = MARGIN * (past["high"] - past["low"])
    low = max(past["low"] - margin, 0.0) if past["low"] >= 0 else past["low"] - margin
    high = min(past["high"] + margin, 0.0) if past["high"] <= 0 else past["high"] + margin
    return low if value < low else high if value > high else value


@step
def _beyond(past: Record, value: float) -> float:
    return max(value - past["high"], past["low"] - value, 0.0)
