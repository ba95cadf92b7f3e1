"""Numbers distinct keys, so that Python works out the meaning of each only once."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamguard.core.compiled import inlined, kernel, step
from streamguard.formats.kernels.faults import MAX_LINE
from streamguard.formats.kernels.sheet import RECORDS, reserve, wide

UNKNOWN = -(2**31)  # the meaning of a key that found no room
BETWEEN = 0xFF  # follows each piece of a key

_KEYS = 1 << 20
_BUCKETS = 1 << 19
_BYTES = 8 * MAX_LINE
_MEMO = np.dtype(
    [
        ("keys", "i8"),
        ("seed", "u8"),
        ("bucket", "i4", _BUCKETS),  # keys count from 1
        ("next", "i4", _KEYS + 1),
        ("follower", "i4", _KEYS + 1),  # the key that last came after this one
        ("group", "i4", _KEYS + 1),
        ("meaning", "i4", _KEYS + 1),
        ("bounds", "i4", _KEYS + 1),
        ("text", "u1", _BYTES),
    ],
    align=True,
)


class Keys(NamedTuple):
    """Key `i` is `groups[i]` and the pieces `bounds[i]` to `bounds[i + 1]` of `data`. Group -1 is passed over."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray
    groups: np.ndarray


class Memo:
    def __init__(self) -> None:
        self._memos = reserve(_MEMO)
        self._memos["seed"] = secrets.randbits(64) | 1  # so that no input can be made to collide
        self._meanings, self._bounds = self._memos["meaning"][0], self._memos["bounds"][0]
        self._meanings[0] = UNKNOWN
        self._known = 0

    @property
    def crowded(self) -> bool:
        """Whether another sheet of keys might not fit."""
        return self._known + RECORDS > _KEYS or self._bounds[self._known] > _BYTES // 2

    def meanings(self, keys: Keys, explain: Callable[[int, bytes], int]) -> np.ndarray:
        """The meaning of each key. `explain` is given the group and the text of each new one."""
        numbers = np.empty(len(keys.groups), np.int32)
        old, self._known = self._known, _number(self._memos, *keys, numbers)
        if self._known > old:
            bounds = (self._bounds[old : self._known + 1] - self._bounds[old]).tolist()
            text = self._memos["text"][0][self._bounds[old] : self._bounds[self._known]].tobytes()
            groups = self._memos["group"][0][old + 1 : self._known + 1].tolist()
            self._meanings[old + 1 : self._known + 1] = [
                explain(group, text[bounds[index] : bounds[index + 1]]) for index, group in enumerate(groups)
            ]
        return self._meanings.take(numbers)


@kernel
def _number(
    memos: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    groups: np.ndarray,
    numbers: np.ndarray,
) -> int:
    memo, last = memos[0], 0
    for index in range(len(groups)):
        pieces = starts, ends, wide(bounds[index]), wide(bounds[index + 1])
        key = wide(memo["follower"][np.uintp(last)])  # series mostly take turns, or come in runs
        if not (key and _is(memo, key, groups[index], data, pieces)):
            key = memo["follower"][last] = _look_up(memo, groups[index], data, pieces)
        numbers[index] = last = key
    return memo["keys"]


@inlined
def _is(memo: np.void, key: int, group: int, data: np.ndarray, pieces: tuple) -> bool:
    starts, ends, first, last = pieces
    at, end, text = wide(memo["bounds"][np.uintp(key - 1)]), memo["bounds"][np.uintp(key)], memo["text"]
    differs = memo["group"][np.uintp(key)] != group
    for piece in range(first, last):
        start, size = wide(starts[np.uintp(piece)]), ends[np.uintp(piece)] - starts[np.uintp(piece)]
        if differs or at + size >= end or text[np.uintp(at + size)] != BETWEEN:
            return False
        while size and text[np.uintp(at)] == data[np.uintp(start)]:
            at, start, size = at + 1, start + 1, size - 1
        at, differs = at + 1, size > 0
    return at == end and not differs


@step
def _look_up(memo: np.void, group: int, data: np.ndarray, pieces: tuple) -> int:
    """The key, which is added if it is new; 0 if it is passed over or finds no room."""
    starts, ends, first, last = pieces
    text, seed = memo["text"], memo["seed"]
    at, mixed = wide(memo["bounds"][memo["keys"]]), seed + np.uint64(group)
    if group < 0 or memo["keys"] == _KEYS:
        return 0
    for piece in range(first, last):
        if at + ends[piece] - starts[piece] >= _BYTES:
            return 0
        for source in range(starts[piece], ends[piece]):
            text[np.uintp(at)] = byte = data[np.uintp(source)]
            mixed = (mixed ^ np.uint64(byte)) * seed
            at += 1
        text[at] = BETWEEN
        at += 1
    bucket = wide((mixed ^ (mixed >> np.uint64(32))) * seed >> np.uint64(45))
    key = wide(memo["bucket"][bucket])
    while key and not _is(memo, key, group, data, pieces):
        key = wide(memo["next"][key])
    if not key:  # its text already lies just past the known ones
        key = memo["keys"] = memo["keys"] + 1
        memo["next"][key], memo["group"][key], memo["bounds"][key] = memo["bucket"][bucket], group, at
        memo["bucket"][bucket] = key
    return key
