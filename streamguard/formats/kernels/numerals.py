"""Reads numbers in their usual spellings, and marks the odd ones for Python."""

import functools
import math

import numpy as np

from streamguard.core.compiled import inlined, kernel, step
from streamguard.formats.kernels.scan_buffer import (
    APOSTROPHE,
    COLON,
    COMMA,
    MINUS,
    PLUS,
    POINT,
    QUOTE,
    SPACE,
    ZERO,
    i64,
    is_digit,
)

# What a cell holds. NULL is a number that is missing; BLANK may as well be missing text.
NUMBER, NULL, BLANK, TEXT, AMBIGUOUS, ODD = range(6)

NULL_WORDS = ("null", "nan", "inf", "infinity")
BLANK_WORDS = (
    *("", "na", "n/a", "n.a.", "none", "nil", "nat", "<na>", "missing", "unavailable", "unknown", "undefined"),
    *("no data", "nodata", "no value", "#n/a", "#na", "\\n", "-", "--", "---", "\u2013", "\u2014", "?", ".", "(null)"),
    "mm",  # as NOAA writes it
)
_POWERS = np.array([float(10**power) for power in range(23)])  # the powers of ten that a float holds exactly
LONGEST = 40
NO_MARK = -1
_E = ord("e")


def hash_of(word: str) -> int:
    """What `word_hash` gives for this word."""
    return functools.reduce(lambda mixed, byte: (mixed * 131 + (byte | 32)) % 2**55, word.encode(), 0)


_NULLS, _BLANKS = (np.array([hash_of(word) for word in words]) for words in (NULL_WORDS, BLANK_WORDS))


@step
def word_hash(data: np.ndarray, at: int, end: int) -> int:
    mixed = 0
    for index in range(at, end):
        mixed = (mixed * 131 + (int(data[index]) | 32)) & (2**55 - 1)
    return mixed


@step
def index_of(hashes: np.ndarray, wanted: int) -> int:
    for index in range(len(hashes)):
        if hashes[index] == wanted:
            return index
    return -1


@inlined
def trim(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """A cell without its padding and quotes."""
    while at < end and _is_padding(data[np.uintp(at)]):
        at += 1
    while at < end and _is_padding(data[np.uintp(end - 1)]):
        end -= 1
    return at, end


@inlined
def _is_padding(byte: int) -> bool:
    return byte <= APOSTROPHE and (byte <= SPACE or byte in (QUOTE, APOSTROPHE))


@inlined
def parse_number(data: np.ndarray, start: int, end: int, mark: int, grouping: int) -> tuple[float, int]:
    """The float nearest to a trimmed cell, and what the cell holds, given the marks of decimals and of thousands."""
    at = first = start + (start < end and data[start] in (MINUS, PLUS))
    whole = digits = exponent = 0
    point = -1
    while at < end and whole < 9 * 10**17:
        byte = data[np.uintp(at)]
        if is_digit(byte):
            whole, digits = whole * 10 + (int(byte) - ZERO), digits + 1
        elif byte == mark and point < 0:
            point = digits
        elif byte != grouping or point >= 0 or not _parts_thousands(data, first, at, end):
            break
        at += 1
    if digits and at + 1 < end and end - at < 6 and data[at] | 32 == _E:
        sign = data[at + 1]
        at += 2 if sign in (MINUS, PLUS) and at + 2 < end else 1
        while at < end and is_digit(data[at]):
            exponent, at = exponent * 10 + (int(data[at]) - ZERO), at + 1
        exponent = -exponent if sign == MINUS else exponent
    if at < end or not digits:
        return np.nan, word_state(data, start, end)
    value = _scaled(whole, exponent - (digits - point if point >= 0 else 0))
    return -value if data[start] == MINUS else value, ODD if np.isnan(value) else NUMBER


@step
def _parts_thousands(data: np.ndarray, first: int, at: int, end: int) -> bool:
    digits = 0
    while at + digits + 1 < end and is_digit(data[at + digits + 1]):
        digits += 1
    return digits == 3 and at > first and data[first] != ZERO and (at - first <= 3 or data[at - 4] == data[at])


def packed_unit(unit: str) -> int:
    """A short unit as `without_unit` takes it. A longer one is left to Python."""
    return int.from_bytes(unit.encode(), "big") if len(unit.encode()) < 8 else 0


@step
def without_unit(data: np.ndarray, start: int, end: int, unit: int) -> tuple[int, int]:
    """A trimmed cell without this unit, which may stand at either end."""
    head = tail = 0
    for size in range(1, min(8, end - start)):
        head, tail = head << 8 | i64(data[start + size - 1]), tail | i64(data[end - size]) << 8 * (size - 1)
        if tail == unit:
            return trim(data, start, end - size)
        if head == unit:
            return trim(data, start + size, end)
    return start, end


@step
def word_state(data: np.ndarray, start: int, end: int) -> int:
    """What a trimmed cell holds, given that it is no plain number."""
    if start == end:
        return BLANK
    if end - start <= 12:
        if index_of(_NULLS, word_hash(data, start + (data[start] in (MINUS, PLUS)), end)) >= 0:
            return NULL
        if index_of(_BLANKS, word_hash(data, start, end)) >= 0:
            return BLANK
    for at in range(start, end):
        if data[at] == COLON or (ord("a") <= data[at] | 32 <= ord("z") and at == start):
            return TEXT
        if end - start > LONGEST and not (is_digit(data[at]) or COMMA <= data[at] <= POINT or data[at] | 32 == _E):
            return TEXT
    return ODD


@step
def _scaled(whole: int, exponent: int) -> float:
    """`whole * 10**exponent`, correctly rounded, or NaN where that cannot be shown."""
    if abs(exponent) >= len(_POWERS):
        return np.nan
    high, power = float(whole), _POWERS[abs(exponent)]
    if whole <= 2**53:
        return high * power if exponent >= 0 else high / power
    if exponent > 0:
        return np.nan
    # Seventeen digits are common, and more than a float holds: correct the quotient by its exact remainder (Dekker).
    quotient = high / power
    (q_high, q_low), (p_high, p_low) = _halves(quotient), _halves(power)
    product = quotient * power
    error = q_high * p_high - product + q_high * p_low + q_low * p_high + q_low * p_low
    rest = (high - product - error + float(whole - np.int64(high))) / power
    value = quotient + rest * (1 + 1e-9)
    return value if value == quotient + rest * (1 - 1e-9) else np.nan


@kernel
def as_meant(singles: np.ndarray) -> np.ndarray:
    """Numbers of single precision as their shortest decimals, in place: 21.7 rather than 21.700000762939453."""
    for index in range(len(singles)):
        single = singles[index]
        for power in _POWERS:
            if not abs(single * power) < 1e15:
                break
            decimal = math.floor(single * power + 0.5) / power
            if np.float32(decimal) == single:
                singles[index] = decimal
                break
    return singles


@step
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high
