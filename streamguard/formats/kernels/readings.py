"""Follows each series through its cells: which of them are readings, and which way its time runs."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.kernels.faults import NOT_A_NUMBER, OPEN_NUMBER, SOUND, TOO_WIDE
from streamguard.formats.kernels.memo import UNKNOWN
from streamguard.formats.kernels.numerals import AMBIGUOUS, BLANK, NULL, NUMBER, TEXT

# How sure it is that a field holds readings. In the value field every cell is one; in a numeric column all text is a
# fault; any other field becomes a series with its first number.
THE_VALUE, NUMERIC, UNPROVEN = range(3)

_PROMPT = 300 * 10**9  # nanoseconds within which a live reading is sent

SERIES = np.dtype([("begun", "?"), ("last", "i8"), ("step", "i8")], align=True)
COURSE = np.dtype([("last", "i8"), ("ups", "i8"), ("downs", "i8"), ("begun", "?")], align=True)


@kernel
def take_readings(records: tuple, values: np.ndarray, states: np.ndarray, known: tuple, taken: tuple) -> int:
    firsts, faults, times, later, stamps, bounds, culprits = records
    entries, series, forgetful, zoned = known
    count = 0
    for record in range(len(firsts)):
        if faults[record] == SOUND and firsts[record] < 0:
            faults[record] = TOO_WIDE if firsts[record] == UNKNOWN else -firsts[record]
        if faults[record] != SOUND:
            continue
        for index in range(bounds[record], bounds[record + 1]):
            entry, state = entries[firsts[record] + index - bounds[record]], states[index]
            if entry < 0:
                continue
            each, certainty = series[entry >> 2], entry & 3
            is_missing = state in (NULL, BLANK) and (
                certainty == THE_VALUE or ((state == NULL or certainty == NUMERIC) if forgetful else each["begun"])
            )
            if state != NUMBER and not is_missing:
                is_fault = each["begun"] or state == AMBIGUOUS or (state == TEXT and certainty != UNPROVEN)
                if is_fault and faults[record] == SOUND:
                    faults[record] = OPEN_NUMBER if state == AMBIGUOUS else NOT_A_NUMBER
                    culprits[record] = index - bounds[record]
                continue
            each["begun"] |= state == NUMBER
            taken[0][count] = _in_order(each, times[record], later[record], stamps[record]) if zoned else times[record]
            taken[1][count], taken[2][count] = entry >> 2, values[index]
            taken[3][count], taken[4][count] = record, index
            count += 1
    return count


@step
def _in_order(series: np.void, earlier: int, later: int, stamp: int) -> int:
    """In a repeated hour, a time that does not advance belongs to the pass that best keeps the series' pace.

    The `stamp` of a message that was sent at once settles it. That of a backlog, sent later, says nothing.
    """
    expected = series["last"] + series["step"]
    time = later if earlier <= series["last"] and abs(later - expected) < abs(earlier - expected) else earlier
    if stamp != NO_TIME and stamp < later + _PROMPT:
        half = (later - earlier) // 2
        goes_on = 0 <= earlier - series["last"] <= 2.5 * series["step"] and series["step"] < half
        time = earlier if stamp < earlier + half or goes_on else later
    if time != series["last"]:
        series["step"] = time - series["last"] if series["last"] else later - earlier + 3600 * 10**9
        series["last"] = time
    return time


@kernel
def count_steps(numbers: np.ndarray, times: np.ndarray, courses: np.ndarray) -> None:
    """How often time rises and falls within each series."""
    for index in range(len(times)):
        course, time = courses[numbers[index]], times[index]
        if time != NO_TIME:
            course["ups"] += course["begun"] and time > course["last"]
            course["downs"] += course["begun"] and time < course["last"]
            course["begun"], course["last"] = True, time
