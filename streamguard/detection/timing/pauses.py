"""When a series habitually sends nothing: at the same time each day or each week, or many times a day.

Times are seconds on the wall clock. Each half hour of the day and of the week has a count, which a pause in it raises
and each passage without one lowers. The passages are settled at the next pause, so other readings cost nothing.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step

_SLOT = 1800.0
_DAY_SLOTS, _WEEK_SLOTS = 48, 336
_DAY, _WEEK = _DAY_SLOTS * _SLOT, _WEEK_SLOTS * _SLOT
_HABIT, _MOST = 2, 3  # the count that makes a habit, and the highest, which lets it outlive one exception
_REST = 3 * 3600.0  # so long a pause, in hours that the series has never been awake in, is a habit at once
_EDGE = 2  # slots by which a rest may begin early or end late
_MANY = 12.0  # pauses in a day
_MARGIN = 1.5  # over the length of habitual pauses
_MEMORY = 4 * _WEEK

PAUSES = np.dtype(
    [
        ("born", "f8"),  # the first reading
        ("woke", "f8"),  # the end of the last pause
        ("longest", "f8", 2),  # the two longest pauses of late
        ("rate", "f8"),  # pauses shorter than a rest, in about the last day
        ("usual", "f8"),  # the length of the longer of those
        ("day", "u1", _DAY_SLOTS),
        ("week", "u1", _WEEK_SLOTS),
    ],
    align=True,
)


@rare
def learn(pauses: Record, start: float, length: float) -> None:
    end, since = start + length, max(start - pauses["woke"], 0.0)
    _count(pauses, pauses["day"], start, end, length < _DAY)
    _count(pauses, pauses["week"], start, end, True)
    first, second = pauses["longest"][0] * np.exp(-since / _MEMORY), pauses["longest"][1] * np.exp(-since / _MEMORY)
    if _REST <= length < _WEEK and start < pauses["born"] + _WEEK:
        first = max(first, length)
    pauses["longest"][0], pauses["longest"][1] = max(first, length), max(second, min(first, length))
    pauses["rate"] *= np.exp(-(since + length) / _DAY)
    if length < _REST:
        pauses["rate"] += 1
        pauses["usual"] = max(0.98 * pauses["usual"], min(length, 2 * pauses["usual"] or length))
    pauses["woke"] = end


@rare
def allowance(pauses: Record, start: float, awake: float) -> float:
    """How long a pause from `start` may last, if `awake` seconds of it may fall outside the hours of rest."""
    if pauses["rate"] > _MANY:
        awake = max(awake, _MARGIN * pauses["usual"])
    end, left = start, awake
    while end - start < min(awake + _longest(pauses, start), 2 * _WEEK):
        span = _SLOT - end % _SLOT
        if not _may_rest(pauses, int(end // _SLOT), start):
            if span >= left:
                return end + left - start
            left -= span
        end += span
    return awake + _longest(pauses, start)


@rare
def unrested(pauses: Record, start: float, length: float) -> float:
    """The seconds of a pause that are outside the hours of rest."""
    end, rested = start, 0.0
    while end - start < min(length, _longest(pauses, start), 2 * _WEEK):
        span = _SLOT - end % _SLOT
        rested += min(span, start + length - end) * _may_rest(pauses, int(end // _SLOT), start)
        end += span
    return max(length - min(rested, _longest(pauses, start)), 0.0)


@step
def _longest(pauses: Record, start: float) -> float:
    """The most of one pause that habit explains. Else a device that wakes each hour could never be missed."""
    longest = pauses["longest"][1]
    return _MARGIN * (longest + 2 * _DAY if longest >= _REST and start < pauses["born"] + _WEEK else longest)


@step
def _may_rest(pauses: Record, slot: int, now: float) -> bool:
    if _rests(pauses, slot, now):
        return True
    for way in (-1, 1):
        if _rests(pauses, slot + way * _EDGE, now) and _rests(pauses, slot + way * (_EDGE + int(_REST / _SLOT)), now):
            return True
    return False


@step
def _rests(pauses: Record, slot: int, now: float) -> bool:
    if max(_standing(pauses, pauses["day"], slot, now), _standing(pauses, pauses["week"], slot, now)) >= _HABIT:
        return True
    # What rests at night may well rest on its first weekend. Day 0 was a Thursday.
    is_first_weekend = slot // _DAY_SLOTS % 7 in (2, 3) and slot * _SLOT < pauses["born"] + _WEEK
    return is_first_weekend and _standing(pauses, pauses["day"], int(now // _SLOT) + _EDGE, now) >= _HABIT


@step
def _standing(pauses: Record, counts: np.ndarray, slot: int, now: float) -> int:
    """A slot's count, less the times that the series has been awake all through it since the last pause."""
    first, last = int(pauses["woke"] // _SLOT), int(now // _SLOT) - 1
    passages = (last - slot) // len(counts) - (first - slot) // len(counts)
    return max(counts[slot % len(counts)] - max(passages, 0), 0)


@step
def _count(pauses: Record, counts: np.ndarray, start: float, end: float, is_evidence: bool) -> None:
    first, size = int(start // _SLOT), len(counts)
    for slot in range(first, first + size):
        count = _standing(pauses, counts, slot, start)
        if slot * _SLOT < end and (slot > pauses["woke"] // _SLOT or not count):  # once for each passage
            is_first_rest = _REST <= end - start < _WEEK and slot * _SLOT < pauses["born"] + size * _SLOT
            count = max(count, _HABIT) if is_first_rest else min(count + is_evidence, _MOST)
        counts[slot % size] = count
