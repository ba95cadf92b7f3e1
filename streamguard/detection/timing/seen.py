"""Which readings a series has had, in about a kilobyte however many there were.

The longest recent holes are kept exactly. The readings themselves go into Bloom filters: all of the latest, and ever
thinner samples of the older ones. A filter never denies a reading that it has had.
"""

import numpy as np

from streamguard.core.compiled import Record, rare, step

# What is known of a reading that is not the newest.
IN_HOLE, BEFORE_ALL, NEW, NEW_IN_SAMPLE, REPEAT, NOT_SAMPLED, FORGOTTEN = range(7)

_STRIDES = (1, 1, 8, 128)  # each filter takes one reading in so many
_CAPACITIES = (16, 512, 512, 512)  # after so many, the older of its two halves is emptied and takes over
_WORDS = 16
_HOLES = 12

_FILTER = np.dtype([("count", "i8"), ("since", "i8", 2), ("bits", "u8", (2, _WORDS))], align=True)
SEEN = np.dtype(
    [
        ("begun", "?"),
        ("first", "i8"),
        ("first_value", "f8"),
        ("filters", _FILTER, len(_STRIDES)),
        ("holes", [("start", "i8"), ("end", "i8")], _HOLES),  # the times on either side
    ],
    align=True,
)


@rare
def begin(seen: Record, time: int, value: float) -> None:
    """Forget everything: the series' times start here."""
    seen["begun"], seen["first"], seen["first_value"] = True, time, value
    for level in range(len(_STRIDES)):
        each = seen["filters"][level]
        each["count"] = 0
        _empty(each, 0, time - 1)
        _empty(each, 1, time - 1)
    for place in range(_HOLES):
        seen["holes"][place]["start"] = seen["holes"][place]["end"] = 0


@step
def add(seen: Record, time: int, value: float, newest: int) -> None:
    draw, digest = _digests(time, value)
    for level in range(len(_STRIDES)):
        if draw & (_STRIDES[level] - 1):
            return
        each = seen["filters"][level]
        if each["count"] >= _CAPACITIES[level]:
            _age(each, newest)
        each["count"] += 1
        word, bit = _place(digest, level)
        each["bits"][0, word] |= bit


@rare
def recall(seen: Record, time: int, value: float) -> int:
    if not seen["begun"] or time < seen["first"]:
        return BEFORE_ALL
    if not np.isnan(value) and hole_at(seen, time) >= 0:
        return IN_HOLE
    draw, digest = _digests(time, value)
    found = REPEAT if time == seen["first"] and value == seen["first_value"] else FORGOTTEN
    for level in range(len(_STRIDES)):
        each = seen["filters"][level]
        if time <= each["since"][1]:
            continue
        if draw & (_STRIDES[level] - 1):
            return NOT_SAMPLED if found == FORGOTTEN else found
        word, bit = _place(digest, level)
        if not (each["bits"][0, word] | each["bits"][1, word]) & bit:
            return NEW if _STRIDES[level] == 1 or found == REPEAT else NEW_IN_SAMPLE
        found = REPEAT
    return found


@step
def hole_at(seen: Record, time: int) -> int:
    """The place of the hole that this time is in, or -1."""
    for place in range(_HOLES):
        if seen["holes"][place]["start"] < time < seen["holes"][place]["end"]:
            return place
    return -1


@rare
def add_hole(seen: Record, start: int, end: int, newest: int, least: float) -> None:
    """If it is longer than `least` nanoseconds, it takes the place of the one that is shortest for its age."""
    if float(end) - float(start) <= least:
        return
    slightest, lowest = 0, np.inf
    for place in range(_HOLES):
        hole = seen["holes"][place]
        weight = (float(hole["end"]) - float(hole["start"])) / (abs(float(newest) - float(hole["start"])) + 1)
        if weight < lowest:
            slightest, lowest = place, weight
    seen["holes"][slightest]["start"], seen["holes"][slightest]["end"] = start, end


@rare
def drop_hole(seen: Record, time: int) -> None:
    place = hole_at(seen, time)
    if place >= 0:
        seen["holes"][place]["start"] = seen["holes"][place]["end"] = 0


@rare
def add_late(seen: Record, time: int, value: float, newest: int, least: float) -> None:
    """A late reading cuts its hole in two."""
    place = -1 if np.isnan(value) else hole_at(seen, time)
    if place >= 0:
        start, end = seen["holes"][place]["start"], seen["holes"][place]["end"]
        drop_hole(seen, time)
        add_hole(seen, start, time, newest, least)
        add_hole(seen, time, end, newest, least)
    elif time < seen["first"]:
        add_hole(seen, time, seen["first"], newest, least)
        seen["first"], seen["first_value"] = time, value
    add(seen, time, value, newest)


@rare
def _age(each: Record, newest: int) -> None:
    for word in range(_WORDS):
        each["bits"][1, word] = each["bits"][0, word]
    each["count"], each["since"][1] = 0, each["since"][0]
    _empty(each, 0, newest)


@step
def _empty(each: Record, half: int, since: int) -> None:
    each["since"][half] = since
    for word in range(_WORDS):
        each["bits"][half, word] = 0


@step
def _digests(time: int, value: float) -> tuple[int, int]:
    """One of the time, which draws the samples, and one of the whole reading."""
    draw = _mix(np.int64(time).view(np.uint64))
    bits = np.uint64(1) if np.isnan(value) else np.float64(value + 0.0).view(np.uint64)
    return np.int64(draw >> np.uint64(32)), np.int64(_mix(draw ^ bits) >> np.uint64(1))  # type: ignore[return-value]


@step
def _mix(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@step
def _place(digest: int, level: int) -> tuple[int, np.uint64]:
    own = digest >> (10 * level)
    return (own >> 6) & (_WORDS - 1), np.uint64(1) << np.uint64(own & 63)
