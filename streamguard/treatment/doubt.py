"""Tells an error from a surprise. Real series are full of outliers, so the bar for overwriting one is precedent.

A reading without precedent is an error only while it is brief: the fourth in a row at a new level is the truth, and
so is a second that builds on the first. The verdict goes in a row's `doubt`:

    ERROR       the reading is wrong
    0 to 1      it passes; above SUSPECT it has no precedent, and passes only by the benefit of the doubt
    -n          it passes, and shows that the n errors just before it were real
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step
from streamguard.core.vocabulary import LIMIT, MARK_NORMAL
from streamguard.treatment import contamination, habits, precedent

ERROR, SUSPECT = 2.0, 0.5
BRIEF = 3  # readings

# A reading is an error if its novelty is above a bar of 1, which these raise.
_BENEFIT = 2.0  # added for a sensor that has made no error lately
_ERRORS_FADE = 4e-4  # at each reading
_YOUTH = 300.0  # added, over the number of readings: a young series has not yet shown all that it does
_NORMAL_WIDTH = 8.0  # mean deviations in the range of normal noise; lighter tails, as of a cycle, get less of both
_IN_BAND = 2.0  # a factor for a reading that the detector does not flag

_BUILD_UP = (2.0, 4.0)  # times the height of the first reading, that something real may reach with its second

JUDGE = np.dtype(
    [
        ("errors", "f8"),  # a fading count
        ("pulse", habits.PULSE),  # the readings in a row that are not trusted; its length is mostly 0
        ("latest", "f8"),  # of them
        ("is_habit", "?"),  # so they pass
        ("contamination", contamination.CONTAMINATION),
        ("habits", habits.HABITS),
    ],
    align=True,
)


@step
def doubt(judge: Record, past: Record, row: Record, is_slow: bool) -> float:
    """A slow series' reading stands for a day or more, in which anything may come and go: only a wild one is wrong."""
    value, novelty, is_odd = row["value"], 0.0, False
    judge["errors"] *= 1 - _ERRORS_FADE
    contamination.observe(judge["contamination"], past, row)
    if past["count"] > precedent.FEWEST and row["mark"] != MARK_NORMAL and row["kind"] != LIMIT:
        if is_slow:
            is_odd = precedent.is_wild(past, value)
        elif is_dirty(judge, past):
            is_odd = contamination.is_error(judge["contamination"], past, row)
        else:
            novelty = precedent.novelty(past, value) if precedent.width(past) or row["score"] > 1 else 0.0
            is_odd = novelty > 1 and (novelty > _bar(judge, past, row) or precedent.is_wild(past, value))
            is_odd |= _stays(judge, past, value)
    if is_odd or is_in_pulse(judge):
        return _follow_pulse(judge, past, row, is_odd, is_slow)
    return min(SUSPECT * novelty / (1 + _YOUTH / 3 / past["count"]), 1.0) if novelty else 0.0


@step
def is_in_pulse(judge: Record) -> bool:
    """The last reading sets no precedent, even if it passed as a habit."""
    return judge["pulse"]["length"] > 0


@step
def end_pulse(judge: Record) -> None:
    judge["pulse"]["length"], judge["is_habit"] = 0, False


@step
def is_dirty(judge: Record, past: Record) -> bool:
    return contamination.is_dirty(judge["contamination"], past)


@rare
def _bar(judge: Record, past: Record, row: Record) -> float:
    if _is_tenfold(past, row["value"]) and row["score"] > 1:  # as a slipped decimal point is
        return 1.0
    tails = precedent.width(past) / (_NORMAL_WIDTH * past["deviation"])
    bar = 1 + (_BENEFIT / (1 + judge["errors"]) + _YOUTH / past["count"]) * (tails if tails < 1 else 1.0)
    return bar * (1.0 if row["score"] > 1 else _IN_BAND)


@rare
def _follow_pulse(judge: Record, past: Record, row: Record, is_odd: bool, is_slow: bool) -> float:
    """Begin or prolong a pulse, or else end it."""
    pulse, value, base = judge["pulse"], row["value"], past["last"]
    length, share = pulse["length"], (value - base) / (judge["latest"] - base)
    replaced = 0 if judge["is_habit"] else length
    # A slipped decimal point is as ragged as a storm, and comes to the same level each time, as a kettle does.
    is_natural = not (is_dirty(judge, past) or _is_tenfold(past, value) or precedent.crosses_zero(past, value))
    builds_up = length == 1 and is_natural and _BUILD_UP[0] < share < _BUILD_UP[1]
    if is_odd and not builds_up and length < (BRIEF if _stays(judge, past, value) else 2 * BRIEF):
        if not length or abs(value - base) > abs(pulse["peak"] - base):
            pulse["peak"], pulse["time"] = value, row["time"]
        pulse["length"], judge["latest"] = length + 1, value
        judge["is_habit"] |= not is_slow and habits.is_scheduled(judge["habits"], value, base, row["time"])
        judge["is_habit"] |= is_natural and habits.is_known_level(judge["habits"], value, base)
        return -replaced if judge["is_habit"] else ERROR
    is_back = not is_odd and share < 0.5
    if is_back:
        judge["errors"] += not judge["is_habit"]
        habits.remember(judge["habits"], pulse)
    end_pulse(judge)
    return 0.0 if is_back else -replaced


@step
def _stays(judge: Record, past: Record, value: float) -> bool:
    return is_in_pulse(judge) and abs(value - judge["latest"]) < 0.5 * abs(judge["latest"] - past["last"])


@step
def _is_tenfold(past: Record, value: float) -> bool:
    return 8 < value / past["last"] < 12.5
