"""Numbers distinct keys, so that Python works out the meaning of each only once."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamguard.compiled import inlined, kernel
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
    memo = memos[0]
    text, seed = memo["text"], memo["seed"]
    for index in range(len(groups)):
        numbers[index] = 0
        at, mixed = wide(memo["bounds"][memo["keys"]]), seed + np.uint64(groups[index])
        fits = groups[index] >= 0 and memo["keys"] < _KEYS
        for piece in range(bounds[index], bounds[index + 1]):
            fits &= at + ends[piece] - starts[piece] < _BYTES
            if not fits:
                break
            for source in range(starts[piece], ends[piece]):
                text[np.uintp(at)] = byte = data[np.uintp(source)]
                mixed = (mixed ^ np.uint64(byte)) * seed
                at += 1
            text[at] = BETWEEN
            at += 1
        if fits:
            bucket = (mixed ^ (mixed >> np.uint64(32))) * seed >> np.uint64(45)
            numbers[index] = _find_or_add(memo, wide(bucket), groups[index], at)
    return memo["keys"]


@inlined
def _find_or_add(memo: np.void, bucket: int, group: int, end: int) -> int:
    """The key lies just past the known ones, and stays there if it is new."""
    text, bounds = memo["text"], memo["bounds"]
    start = bounds[memo["keys"]]
    key = wide(memo["bucket"][bucket])
    while key:
        if memo["group"][key] == group and bounds[key] - bounds[key - 1] == end - start:
            at, shift = wide(start), start - bounds[key - 1]
            while at < end and text[np.uintp(at)] == text[np.uintp(at - shift)]:
                at += 1
            if at == end:
                return key
        key = wide(memo["next"][key])
    key = memo["keys"] = memo["keys"] + 1
    memo["next"][key], memo["group"][key], bounds[key] = memo["bucket"][bucket], group, end
    memo["bucket"][bucket] = key
    return key
