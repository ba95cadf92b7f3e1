"""Formats times and short numbers. Each step returns where its text ends, and may overwrite a few bytes past that."""

import math

import numpy as np

from streamguard.core.compiled import inlined, lanes, step
from streamguard.formats.kernels.scan_buffer import COLON, MINUS, POINT, ZERO, i64

_GROUP = 10_000
_DIGITS = (ZERO + np.arange(_GROUP + 1)[:, None] // [1000, 100, 10, 1] % 10).astype(np.uint8).ravel()
_TRAILING_ZEROS = (np.arange(_GROUP)[:, None] % [10, 100, 1000, _GROUP] == 0).sum(axis=1, dtype=np.uint8)
_T, _Z = b"TZ"


@step
def is_short(number: float) -> bool:
    """Whether it needs no exponent, and no more than seven digits before the point and eight after."""
    size = abs(number)
    return (np.rint(size * 1e8) / 1e8 == size) & (size < 1e7) & ((size >= 1e-5) | (size == 0))


@inlined
def write_short(out: np.ndarray, at: int, number: float) -> int:
    out[np.uintp(at)] = MINUS
    at += math.copysign(1, number) < 0
    whole, fraction = _split(int(np.rint(abs(number) * 1e8)), _GROUP * _GROUP)
    high, low = _split(whole, _GROUP)
    first = high or low
    at = _write_digits(out, at, first, 1 + (first > 9) + (first > 99) + (first > 999))
    if high:
        at = _write_digits(out, at, low, 4)
    out[np.uintp(at)] = POINT
    high, low = _split(fraction, _GROUP)
    end = _write_digits(out, _write_digits(out, at + 1, high, 4), low, 4)
    return end - i64(_TRAILING_ZEROS[np.uintp(low)] if low else 4 + min(_TRAILING_ZEROS[np.uintp(high)], 3))


@inlined
def write_time(out: np.ndarray, at: int, time: int) -> int:
    """ISO 8601, with as many groups of three decimals as the time needs."""
    seconds, nanos = divmod(time, 10**9)
    days, seconds = _split(seconds + 719_468 * 86_400, 86_400)  # from March of the year 0, so leap days come last
    century, days = _split(4 * days + 3, 146_097)
    years, days = _split(days | 3, 1461)
    months, days = _split(5 * (days >> 2) + 2, 153)
    at = _write_digits(out, at, 100 * century + years + (months > 9), 4)
    at = _write_part(out, at, MINUS, months - 9 if months > 9 else months + 3)
    at = _write_part(out, at, MINUS, _split(days, 5)[0] + 1)
    hours, seconds = _split(seconds, 3600)
    minutes, seconds = _split(seconds, 60)
    at = _write_part(out, _write_part(out, _write_part(out, at, _T, hours), COLON, minutes), COLON, seconds)
    out[np.uintp(at)] = POINT
    at += nanos > 0
    while nanos:
        group, rest = _split(nanos, 10**6)
        at, nanos = _write_digits(out, at, group, 3), 1000 * rest
    out[np.uintp(at)] = _Z
    return at + 1


@inlined
def _split(number: int, unit: int) -> tuple[int, int]:
    """`divmod` of what is not negative, which takes half the work."""
    quotient = i64(np.uint64(number) // np.uint64(unit))
    return quotient, number - quotient * unit


@inlined
def _write_part(out: np.ndarray, at: int, mark: int, number: int) -> int:
    out[np.uintp(at)] = mark
    return _write_digits(out, at + 1, number, 2)


@inlined
def _write_digits(out: np.ndarray, at: int, number: int, count: int) -> int:
    lanes.store(out, lanes.load(_DIGITS, 4, 4 * number + 4 - count), at)
    return at + count
