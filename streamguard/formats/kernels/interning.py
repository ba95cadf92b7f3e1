"""Interns byte strings in a compiled hash table, so that Python computes a value only once for each distinct key."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamguard.core.compiled import inlined, kernel, step
from streamguard.formats.kernels.faults import MAX_LINE
from streamguard.formats.kernels.scan_buffer import RECORDS, i64, lazy_zeros, same_bytes

UNKNOWN = -(2**31)  # the value of a key that found no room
BETWEEN = 0xFF  # follows each piece of a key

_KEYS = 1 << 20
_BUCKETS = 1 << 19
_BYTES = 8 * MAX_LINE
_HASH_TABLE = np.dtype(
    [
        ("keys", "i8"),
        ("seed", "u8"),
        ("bucket", "i4", _BUCKETS),  # keys count from 1
        ("next", "i4", _KEYS + 1),
        ("follower", "i4", _KEYS + 1),  # the key that last came after this one
        ("group", "i4", _KEYS + 1),
        ("value", "i4", _KEYS + 1),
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


class Interner:
    def __init__(self) -> None:
        self._tables = lazy_zeros(_HASH_TABLE)
        self._tables["seed"] = secrets.randbits(64) | 1  # so that no input can be made to collide
        self._values, self._bounds = self._tables["value"][0], self._tables["bounds"][0]
        self._values[0] = UNKNOWN
        self._known = 0

    @property
    def nearly_full(self) -> bool:
        """Whether the keys of another full scan buffer might not fit."""
        return self._known + RECORDS > _KEYS or self._bounds[self._known] > _BYTES // 2

    def look_up(self, keys: Keys, compute: Callable[[int, bytes], int]) -> np.ndarray:
        """The value of each key. `compute` is called with the group and the text of each new one."""
        numbers = np.empty(len(keys.groups), np.int32)
        old, self._known = self._known, _intern(self._tables, tuple(keys), numbers)
        if self._known > old:
            bounds = (self._bounds[old : self._known + 1] - self._bounds[old]).tolist()
            text = self._tables["text"][0][self._bounds[old] : self._bounds[self._known]].tobytes()
            groups = self._tables["group"][0][old + 1 : self._known + 1].tolist()
            self._values[old + 1 : self._known + 1] = [
                compute(group, text[bounds[index] : bounds[index + 1]]) for index, group in enumerate(groups)
            ]
        return self._values.take(numbers)


@kernel
def _intern(tables: np.ndarray, keys: tuple, numbers: np.ndarray) -> int:
    return _intern_all(tables[0], keys, numbers)


@step
def _intern_all(table: np.void, keys: tuple, numbers: np.ndarray) -> int:
    (data, starts, ends, bounds, groups), last = keys, 0
    for index in range(len(groups)):
        pieces = starts, ends, i64(bounds[index]), i64(bounds[index + 1])
        key = i64(table["follower"][np.uintp(last)])  # keys mostly recur in order, which spares the hash
        if not (key and _equals(table, key, groups[index], data, pieces)):
            key = table["follower"][last] = _find_or_add(table, groups[index], data, pieces)
        numbers[index] = last = key
    return table["keys"]


@inlined
def _equals(table: np.void, key: int, group: int, data: np.ndarray, pieces: tuple) -> bool:
    starts, ends, first, last = pieces
    at, end, text = i64(table["bounds"][np.uintp(key - 1)]), table["bounds"][np.uintp(key)], table["text"]
    differs = table["group"][np.uintp(key)] != group
    for piece in range(first, last):
        start, size = i64(starts[np.uintp(piece)]), ends[np.uintp(piece)] - starts[np.uintp(piece)]
        if differs or at + size >= end or text[np.uintp(at + size)] != BETWEEN:
            return False
        at, differs = at + size + 1, not same_bytes(text, at, data, start, i64(size))
    return at == end and not differs


@step
def _find_or_add(table: np.void, group: int, data: np.ndarray, pieces: tuple) -> int:
    """The key, which is added if it is new; 0 if it is passed over or finds no room."""
    starts, ends, first, last = pieces
    text, seed = table["text"], table["seed"]
    at, mixed = i64(table["bounds"][table["keys"]]), seed + np.uint64(group)
    if group < 0 or table["keys"] == _KEYS:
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
    bucket = i64((mixed ^ (mixed >> np.uint64(32))) * seed >> np.uint64(45))
    key = i64(table["bucket"][bucket])
    while key and not _equals(table, key, group, data, pieces):
        key = i64(table["next"][key])
    if not key:  # its text already lies just past the known ones
        key = table["keys"] = table["keys"] + 1
        table["next"][key], table["group"][key], table["bounds"][key] = table["bucket"][bucket], group, at
        table["bucket"][bucket] = key
    return key
