"""Decides which cells are readings, and follows the times of each series."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.kernels.faults import NO_FAULT, NOT_A_NUMBER, OPEN_NUMBER, TOO_WIDE
from streamguard.formats.kernels.interning import UNKNOWN
from streamguard.formats.kernels.numerals import AMBIGUOUS, BLANK, NULL, NUMBER, TEXT

# How sure it is that a field holds readings. In the value field every cell is one; in a numeric column all text is a
# fault; any other field becomes a series with its first number.
THE_VALUE, NUMERIC, UNPROVEN = range(3)

_PROMPT = 300 * 10**9  # nanoseconds within which a live reading is sent

SERIES = np.dtype([("begun", "?"), ("last", "i8"), ("step", "i8")], align=True)
STEP_COUNTS = np.dtype([("last", "i8"), ("ups", "i8"), ("downs", "i8"), ("begun", "?")], align=True)


@kernel
def extract_readings(records: tuple, values: np.ndarray, states: np.ndarray, known: tuple, extracted: tuple) -> int:
    firsts, faults, times, later, stamps, bounds, bad_values = records
    entries, series, stateless, zoned = known
    count = 0
    for record in range(len(firsts)):
        if faults[record] == NO_FAULT and firsts[record] < 0:
            faults[record] = TOO_WIDE if firsts[record] == UNKNOWN else -firsts[record]
        if faults[record] != NO_FAULT:
            continue
        for index in range(bounds[record], bounds[record + 1]):
            entry, state = entries[firsts[record] + index - bounds[record]], states[index]
            if entry < 0:
                continue
            each, certainty = series[entry >> 2], entry & 3
            is_missing = state in (NULL, BLANK) and (
                certainty == THE_VALUE or ((state == NULL or certainty == NUMERIC) if stateless else each["begun"])
            )
            if state != NUMBER and not is_missing:
                is_fault = each["begun"] or state == AMBIGUOUS or (state == TEXT and certainty != UNPROVEN)
                if is_fault and faults[record] == NO_FAULT:
                    faults[record] = OPEN_NUMBER if state == AMBIGUOUS else NOT_A_NUMBER
                    bad_values[record] = index - bounds[record]
                continue
            each["begun"] |= state == NUMBER
            extracted[0][count] = (
                _in_order(each, times[record], later[record], stamps[record]) if zoned else times[record]
            )
            extracted[1][count], extracted[2][count] = entry >> 2, values[index]
            extracted[3][count], extracted[4][count] = record, index
            count += 1
    return count


@step
def _in_order(series: np.void, earlier: int, later: int, stamp: int) -> int:
    """Choose between the two instants that a local time may mean, in the hour that repeats when clocks go back.

    If the message was sent promptly, its `stamp` decides. Otherwise a time that does not advance takes the instant that
    best fits the series' usual step.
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
def count_steps(numbers: np.ndarray, times: np.ndarray, counts: np.ndarray) -> None:
    """How often time rises and falls within each series."""
    for index in range(len(times)):
        series, time = counts[numbers[index]], times[index]
        if time != NO_TIME:
            series["ups"] += series["begun"] and time > series["last"]
            series["downs"] += series["begun"] and time < series["last"]
            series["begun"], series["last"] = True, time
