"""A bank: one record for each series, in a layout that one stage chooses."""

import contextlib
import functools
import mmap
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from streamguard.core.compiled import kernel

_LARGE = 4 << 20  # bytes


@dataclass(eq=False)
class Bank:
    """A record of zeros is that of a new series. `records` moves as the table grows.

    The other fields say what a restored record must satisfy. One that does not starts afresh.
    """

    records: np.ndarray
    # The settings that it was learned under.
    depends: tuple[str, ...] = ()
    # The largest value of each field that is used as an index, such as {"ring.head": 63}. The least is 0.
    limits: dict[str, int] = field(default_factory=dict)
    # Its arrays are as long as the most demanding series needs, and each series uses only the start of them.
    elastic: bool = False
    # One for each released version before this one, from version 1. It is given the old records, and new ones into
    # which the fields of the same name have been copied. A later one is run after an earlier one, on the same pair.
    migrations: tuple[Callable[[np.ndarray, np.ndarray], None], ...] = ()
    # More fields of the same record, which a young series leaves at zero. The system gives them no memory until then.
    later: "Bank | None" = None

    @property
    def layout(self) -> np.dtype:
        """Of a whole record, as it is taken and put."""
        return _joined(self.records.dtype, self.later.layout) if self.later else self.records.dtype

    @property
    def parts(self) -> list[np.ndarray]:
        """The bytes of the records, in place."""
        return [self.raw, *(self.later.parts if self.later else ())]

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    @property
    def raw(self) -> np.ndarray:
        return raw(self.records)

    def grow(self, count: int) -> None:
        """On Linux a large bank is never copied, and its new records take no memory or time until they are used."""
        old, size = self.records, count * self.records.itemsize
        try:
            if isinstance(old.base, mmap.mmap):
                self._remap(old.base, size)
            elif count > len(old):
                is_large = size >= _LARGE and sys.platform == "linux"
                new = np.ndarray(count, old.dtype, _mapped(size)) if is_large else np.zeros(count, old.dtype)
                raw(new)[: len(old)], self.records = raw(old), new
        except OSError:
            raise MemoryError from None
        if self.later:
            self.later.grow(count)

    def _remap(self, memory: mmap.mmap, size: int) -> None:
        try:
            memory.resize(size)
        finally:  # even an interrupt must not leave the records pointing at where they were
            self.records = np.ndarray(len(memory) // self.records.itemsize, self.records.dtype, memory)

    def take(self, slots: np.ndarray) -> np.ndarray:
        taken = np.hstack([part[slots] for part in self.parts]) if self.later else self.raw[slots]
        return taken.reshape(-1).view(self.layout)

    def put(self, slots: np.ndarray, records: np.ndarray) -> None:
        """One record for each slot, or one for all."""
        given, size = raw(records), self.records.itemsize
        self.raw[slots] = given[:, :size]
        if self.later:
            _put_ends(self.later.raw.view("u8"), np.array(slots, np.int64), np.require(given, None, "W").view("u8"))

    def clear(self, slots: np.ndarray) -> None:
        self.put(slots, np.zeros(1, self.layout))


@functools.cache
def _joined(first: np.dtype, second: np.dtype) -> np.dtype:
    return np.dtype([(name, part[name]) for part in (first, second) for name in part.names or ()], align=True)


@kernel
def _put_ends(words: np.ndarray, slots: np.ndarray, given: np.ndarray) -> None:
    """Put the ends of the given records. To write zeros over zeros would take memory."""
    for i, slot in enumerate(slots):
        old, new = words[slot], given[i % len(given), -words.shape[1] :]
        for word in range(len(old) if new.any() or old.any() else 0):
            old[word] = new[word]


def _mapped(size: int) -> mmap.mmap:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel without huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def raw(records: np.ndarray) -> np.ndarray:
    """A row of bytes for each record. numpy copies records field by field, which is far slower."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)
