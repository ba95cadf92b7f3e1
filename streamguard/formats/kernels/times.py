"""Times as people write them."""

import numpy as np

from streamguard.core.compiled import inlined, step
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.kernels.numerals import (
    BLANK,
    NO_MARK,
    NULL,
    NUMBER,
    hash_of,
    index_of,
    parse_number,
    word_hash,
    word_state,
)
from streamguard.formats.kernels.scan_buffer import COLON, COMMA, MINUS, PLUS, POINT, SPACE, ZERO, i64, is_digit

UNITS = ("auto", "s", "ms", "us", "ns", "min", "h", "calendar", "excel", "parts")  # parts begin with the year
ORDERS = ("auto", "dmy", "mdy", "ymd")
_AUTO, _CALENDAR, _EXCEL, _IN_PARTS = map(UNITS.index, ("auto", "calendar", "excel", "parts"))
_DMY, _MDY, _YMD = 1, 2, 3

# What a cell turned out to be. All from LOCAL on name no zone; the last four arise only while the order is open.
INVALID, INSTANT, LOCAL, DAY_FIRST, MONTH_FIRST, EITHER_FIRST, DAY_OR_YEAR_FIRST = range(7)

_SECOND = 10**9
SCALES = (0, _SECOND, 10**6, 10**3, 1, 60 * _SECOND, 3600 * _SECOND)  # nanoseconds in each of the first UNITS
EARLIEST, LATEST = -9_214_560_000, 9_214_646_400  # the start of 1678 and the end of 2261, in seconds
_GO_ZERO = (6795364578871345152, 6795364578871345, 6795364578871, 6795364578, 62135596800)  # negated; means no time
_EXCEL_EPOCH = 25_569
_DAYS = (0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

# A word is a month (1 to 12), one of these codes, or a zone (_ZONE plus its offset in minutes).
_FILLER, _T, _AM, _PM, _ZONE = 0, 13, 14, 15, 2000
_MONTHS = (
    *("jan january", "feb february", "mar march", "apr april", "may", "jun june", "jul july", "aug august"),
    *("sep sept september", "oct october", "nov november", "dec december"),
)
_ZONES = {  # abbreviations with several meanings, such as IST, are left out
    **{"z utc gmt ut wet": 0, "cet west bst": 1, "cest eet": 2, "eest msk": 3, "jst kst": 9, "aest": 10, "aedt": 11},
    **{"nzst": 12, "nzdt": 13, "edt": -4, "est cdt": -5, "cst mdt": -6, "mst pdt": -7, "pst akdt": -8, "akst": -9},
}
ZONES = {word: hours for words, hours in _ZONES.items() for word in words.split()}
_WORDS = {
    "t": _T,
    **{word: _ZONE + 60 * hours for word, hours in ZONES.items()},
    "am a 上午": _AM,
    "pm p 下午": _PM,
    **{words: month for month, words in enumerate(_MONTHS, 1)},
    "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday": _FILLER,
    "st nd rd th at m h uhr \u00a0 \u202f 年 月 日": _FILLER,
}
_HASHES = np.array([hash_of(word) for words in _WORDS for word in words.split(" ")])
_MEANINGS = np.array([meaning for words, meaning in _WORDS.items() for _ in words.split(" ")])

_PARTS = np.dtype(
    [(name, "i8") for name in ("dates", "clocks", "month", "half", "offset", "nanos", "year_at", "divider")]
    + [("date", "i8", 3), ("clock", "i8", 3)]
)


def new_parts() -> np.ndarray:
    """Room for `parse_time` to work in."""
    return np.zeros(1, _PARTS)


def epoch_unit(count: int) -> int:
    """Which of the UNITS a count since 1970 has, by its size."""
    return 1 + (count >= 10**11) + (count >= 10**14) + (count >= 10**17)


_epoch_unit = inlined(epoch_unit)


@inlined
def parse_time(data: np.ndarray, start: int, end: int, unit: int, order: int, parts: np.void) -> tuple[int, int]:
    """Nanoseconds from a trimmed cell, and what it turned out to be. A missing time is the instant NO_TIME."""
    negative = start < end and data[start] == MINUS
    whole, at = _digits(data, start + negative, min(end, start + negative + 19))
    nanos = 0
    if at > start + negative and unit not in (_CALENDAR, _IN_PARTS):
        if at < end and data[at] in (POINT, COMMA):
            nanos, at = _fraction(data, at + 1, end)
        if at == end:
            return _from_count(whole, nanos, negative, unit)
        if data[at] | 32 == ord("e"):
            value, state = parse_number(data, start, end, POINT, NO_MARK)
            if state == NUMBER and abs(value) < 9e18:
                return _from_count(i64(abs(value)), i64(abs(value) % 1 * 1e6 + 0.5) * 1000, negative, unit)
    elif at + 2 == end and data[at] == POINT and data[at + 1] == ZERO:  # 1871.0
        end = at
    if at == start + negative and word_state(data, start, end) in (NULL, BLANK):
        return NO_TIME, INSTANT
    if end - start > 80 or negative or not _split(data, start, end, parts):
        return NO_TIME, INVALID
    return _from_parts(parts, _YMD if unit == _IN_PARTS else order)


@inlined
def _digits(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    value = 0
    while at < end and is_digit(data[np.uintp(at)]):
        value, at = value * 10 + (int(data[np.uintp(at)]) - ZERO), at + 1
    return value, at


@step
def _fraction(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    nanos, at = _digits(data, start, min(end, start + 9))
    for _ in range(start + 9 - at):
        nanos *= 10
    while at < end and is_digit(data[at]):
        at += 1
    return nanos, at


@inlined
def _from_count(whole: int, billionths: int, negative: bool, unit: int) -> tuple[int, int]:
    if negative and whole in _GO_ZERO:
        return NO_TIME, INSTANT
    if unit == _EXCEL:
        if negative or not 0 <= whole < 130_000:
            return NO_TIME, INVALID
        return ((whole - _EXCEL_EPOCH) * 86_400_000 + (billionths * 864 + 5000) // 10_000) * 10**6, LOCAL
    if unit == _AUTO:
        unit = _epoch_unit(whole)
    scale = SCALES[unit]
    if whole < 0 or float(whole) * scale >= LATEST * 1e9:
        return NO_TIME, INVALID
    nanos = whole * scale + (billionths * (scale // _SECOND) if scale > _SECOND else billionths * scale // _SECOND)
    return -nanos if negative else nanos, INSTANT


@step
def _split(data: np.ndarray, start: int, end: int, parts: np.void) -> bool:
    """Sort the numbers and words of a written time into `parts`."""
    parts["dates"] = parts["clocks"] = parts["month"] = parts["half"] = parts["nanos"] = parts["divider"] = 0
    parts["clock"][0] = parts["clock"][1] = parts["clock"][2] = parts["offset"] = 0
    parts["year_at"] = -1
    at, in_clock, formal, compact = start, False, False, False  # `formal` clocks have a T or colons, never dashes
    while at < end:
        byte, before = data[np.uintp(at)], data[np.uintp(at - 1)] if at > start else 0
        if is_digit(byte):
            value, stop = _digits(data, at, end)
            after, dated = data[np.uintp(stop)] if stop < end else 0, parts["dates"] + (parts["month"] > 0) >= 3
            if in_clock and before == SPACE and after == COLON:  # a date was saved with midnight, and the time follows
                if parts["clock"][0] or parts["clock"][1] or parts["clock"][2] or data[at - 2] == MINUS:
                    return False
                parts["clocks"] = 0
            if in_clock and parts["clocks"] == 3 and before in (POINT, COMMA, COLON):
                parts["nanos"], stop = _fraction(data, at, end)
            elif in_clock and (before == PLUS or (before == MINUS and formal)):
                return _offset(data, at, end, parts)
            elif parts["clocks"] < 3 and (
                dated or (after == COLON and stop - at < 3) or (in_clock and before == COLON)
            ):
                value, stop = _digits(data, at, min(stop, at + 2 - (stop - at) % 2))
                parts["clock"][parts["clocks"]] = value
                parts["clocks"] += 1
                in_clock, formal = True, formal or after == COLON
            elif dated or (stop - at == 3 and not compact):
                return False
            else:
                if compact or stop - at > 4:
                    value, stop = _digits(data, at, min(stop, at + (2 if compact else 4)))
                    compact = True
                parts["year_at"] = parts["dates"] if stop - at == 4 else parts["year_at"]
                parts["divider"] = parts["divider"] if parts["dates"] else after
                parts["date"][parts["dates"]] = value
                parts["dates"] += 1
                in_clock = False
            at = stop
        elif _is_letter(byte):
            stop = at + 1
            while stop < end and _is_letter(data[stop]) and (data[stop] > 127) == (byte > 127):
                stop += 1
            word = index_of(_HASHES, word_hash(data, at, stop))
            if word < 0:
                return False
            meaning, at = _MEANINGS[word], stop
            formal |= meaning == _T
            if meaning > _PM:
                parts["offset"] = meaning
            elif meaning > _T:
                parts["half"] = meaning
            elif _FILLER < meaning < _T:
                parts["month"] = meaning
        else:
            at += 1
    return True


@step
def _is_letter(byte: int) -> bool:
    return ord("a") <= byte | 32 <= ord("z") or byte > 127


@step
def _offset(data: np.ndarray, start: int, end: int, parts: np.void) -> bool:
    """`+1`, `+01`, `+0100` or `+01:00`. What follows it is the zone's name, or the year."""
    hours, at = _digits(data, start, min(end, start + 4))
    minutes = 0
    if at - start > 2:
        hours, minutes = hours // 100, hours % 100
    elif at < end and data[at] == COLON:
        minutes, at = _digits(data, at + 1, min(end, at + 3))
    if parts["dates"] == 1 and end - at == 5:
        parts["date"][1], at = _digits(data, at + 1, end)
        parts["dates"], parts["year_at"] = 2, 1
    parts["offset"] = _ZONE + (hours * 60 + minutes) * (-1 if data[start - 1] == MINUS else 1)
    return hours < 24 and minutes < 60 and not (at < end and is_digit(data[at]))


@step
def _from_parts(parts: np.void, order: int) -> tuple[int, int]:
    year, month, day, found = _date(parts, order)
    hour, minute, second = parts["clock"][0], parts["clock"][1], parts["clock"][2]
    if year == 1 and parts["year_at"] == 0:  # Go's and .NET's unset time
        return NO_TIME, INSTANT
    if parts["year_at"] < 0:
        year += 2000 if year < 69 else 1900
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == _PM else 0)
    leap = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not (1678 <= year <= 2261 and 1 <= month <= 12 and 1 <= day <= _DAYS[month] + leap):
        return NO_TIME, INVALID
    if minute > 59 or second > 60 or hour * 3600 + minute * 60 + second > 86_400:
        return NO_TIME, INVALID
    years, months = year - (month < 3), (month + 9) % 12  # from March, so that the leap day comes last
    days = years * 365 + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 + day - 719_469
    if parts["offset"]:
        minute -= parts["offset"] - _ZONE
        found = found if found >= EITHER_FIRST else INSTANT
    return (days * 86_400 + hour * 3600 + minute * 60 + second) * _SECOND + parts["nanos"], found


@step
def _date(parts: np.void, order: int) -> tuple[int, int, int, int]:
    count, year_at, month = parts["dates"], parts["year_at"], parts["month"]
    first, second, third = parts["date"][0], parts["date"][1] if count > 1 else 1, parts["date"][2] if count > 2 else 1
    if count + (month > 0) < 3 and (year_at < 0 or parts["clocks"]):
        return 0, 0, 0, INVALID
    if month:
        return (first, month, second, LOCAL) if year_at == 0 else (second, month, first, LOCAL)
    if count == 2 and year_at == 1:
        return second, first, 1, LOCAL
    if year_at == 0 or (year_at < 0 and (order == _YMD or first > 31)):
        return first, second, third, LOCAL
    if order == _MDY:
        return third, first, second, LOCAL
    if order != _DMY and year_at < 0 and parts["divider"] == MINUS and first > 12 >= second and first != third <= 31:
        return third, second, first, DAY_OR_YEAR_FIRST
    if order == _DMY or first == second or (parts["divider"] == POINT and max(first, second) <= 12):
        return third, second, first, LOCAL
    if second > 12:
        return third, first, second, MONTH_FIRST
    return third, second, first, DAY_FIRST if first > 12 else EITHER_FIRST
