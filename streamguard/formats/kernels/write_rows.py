"""Writes rows as lines of JSON or CSV: a time, a name, and then numbers and words.

All fixed text, such as `,"score":`, is prepared by `row_text.py` as *phrases* of one size, each copied in one move.
"""

from typing import Any

import numpy as np

from streamguard.core.compiled import inlined, kernel, lanes, step
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.kernels.scan_buffer import COMMA, QUOTE, RIGHT_BRACKET, SPACE, i64
from streamguard.formats.kernels.write_values import is_short, write_short, write_time

PHRASE = 32  # bytes for each: its text, and in the last one its length
ESCAPE = 8  # the same, for what stands in place of a byte of a name
NEEDS_QUOTES = 128  # added to the length of an escape
_OPENING = 64  # bytes that hold a time with its phrases

# The first phrases of a line. Each further column has one for null, and then one for each word or before any number.
NO_TIME_PHRASE, BEFORE_TIME, AFTER_TIME, BEFORE_NAME, END = range(5)
COLUMN = np.dtype([("is_number", "?"), ("source", "u4"), ("phrases", "u4")], align=True)


@kernel
def long_numbers(numbers: np.ndarray) -> np.ndarray:
    """Those that `write_rows` must be given as text, in the order in which it meets them."""
    count = 0
    for number in numbers.ravel():
        count += _is_long(number)
    found = np.empty(count)
    count = 0
    for row in range(numbers.shape[1] if len(found) else 0):
        for number in numbers[:, row]:
            if _is_long(number):
                found[count] = number
                count += 1
    return found


@kernel
def write_rows(out: np.ndarray, room: int, table: tuple, style: tuple, progress: np.ndarray) -> int:
    """Begins rows while there is `room`. `progress` counts rows, and the bytes taken of names and of long numbers."""
    return _write_rows(out, room, table, style, progress)


@step
def _write_rows(out: np.ndarray, room: int, table: tuple, style: tuple, progress: np.ndarray) -> int:
    times, names, sizes, numbers, spelled, words = table
    columns, phrases, escapes = style
    at, row, name, long = 0, np.uintp(progress[0]), progress[1], progress[2]
    time, opening, size = ~times[row], lanes.load(out, _OPENING), 0
    while row < len(times) and at < room:
        if times[row] != time:  # or else it is still at hand
            time, end = times[row], _write_phrase(out, at, phrases, NO_TIME_PHRASE)
            if time != NO_TIME:
                end = _write_phrase(
                    out, write_time(out, _write_phrase(out, at, phrases, BEFORE_TIME), time), phrases, AFTER_TIME
                )
            opening, size = lanes.load(out, _OPENING, at), end - at
        else:
            lanes.store(out, opening, at)
        at += size
        at = _write_name(out, _write_phrase(out, at, phrases, BEFORE_NAME), names, name, name + sizes[row], escapes)
        name += sizes[row]
        at, long = _write_cells(out, at, (columns, phrases), (numbers, spelled, words), row, long)
        at, row = _write_phrase(out, at, phrases, END), row + np.uintp(1)
    progress[0], progress[1], progress[2] = row, name, long
    return at


@inlined
def _write_cells(out: np.ndarray, at: int, style: tuple, table: tuple, row: Any, long: int) -> tuple[int, int]:
    (columns, phrases), (numbers, spelled, words) = style, table
    all_short = len(spelled) == len("[]")
    for column in columns:
        if not column["is_number"]:
            at = _write_phrase(out, at, phrases, column["phrases"] + words[column["source"], row])
            continue
        number = numbers[column["source"], row]
        at = _write_phrase(out, at, phrases, column["phrases"] + np.isfinite(number))
        if np.isfinite(number) and (all_short or is_short(number)):
            at = write_short(out, at, number)
        elif np.isfinite(number):
            at, long = _copy_number(out, at, spelled, long + 1)
    return at, long


@step
def _is_long(number: float) -> bool:
    return np.isfinite(number) & ~is_short(number)


@inlined
def _write_phrase(out: np.ndarray, at: int, phrases: np.ndarray, phrase: int) -> int:
    lanes.store(out, lanes.load(phrases, PHRASE, PHRASE * phrase), at)
    return at + i64(phrases[np.uintp(PHRASE * phrase + PHRASE - 1)])


@inlined
def _write_name(out: np.ndarray, at: int, names: np.ndarray, start: int, end: int, escapes: np.ndarray) -> int:
    marks = escapes[ESCAPE * SPACE + ESCAPE - 1]  # JSON quotes even an empty name
    for source in range(start, end):
        marks |= escapes[np.uintp(ESCAPE * i64(names[np.uintp(source)]) + ESCAPE - 1)]
    out[np.uintp(at)] = QUOTE
    at += marks >= NEEDS_QUOTES
    if marks % NEEDS_QUOTES == 1 and end + PHRASE <= len(names):  # each byte stands for itself
        for source in range(start, end, PHRASE):
            lanes.store(out, lanes.load(names, PHRASE, source), at + source - start)
        at += end - start
    else:
        for source in range(start, end):
            escape = ESCAPE * i64(names[np.uintp(source)])
            lanes.store(out, lanes.load(escapes, ESCAPE, escape), at)
            at += i64(escapes[np.uintp(escape + ESCAPE - 1)]) % NEEDS_QUOTES
    out[np.uintp(at)] = QUOTE
    return at + (marks >= NEEDS_QUOTES)


@inlined
def _copy_number(out: np.ndarray, at: int, spelled: np.ndarray, source: int) -> tuple[int, int]:
    """From a JSON array."""
    while spelled[np.uintp(source)] not in (COMMA, RIGHT_BRACKET):
        out[np.uintp(at)] = spelled[np.uintp(source)]
        at, source = at + 1, source + 1
    return at, source
