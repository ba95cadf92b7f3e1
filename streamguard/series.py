"""The table of known series. Each has a slot, and each stage keeps one record in that slot."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

_USE = np.dtype([("readings", "i8"), ("last_batch", "i8")])
_FEW = 64  # below this many readings, a Python loop beats a call into polars
_STEADY = 8  # readings after which a series is no longer a one-off


class Bank:
    """One record for each slot. A record of zeros is that of a new series. `records` moves as the table grows."""

    def __init__(self, layout: np.dtype, slots: int) -> None:
        self.records = np.zeros(slots, layout)


class SeriesTable:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.slots: dict[str, int] = {}
        self.names: list[str] = []  # by slot; a free slot keeps its last name
        self.banks: dict[str, Bank] = {}  # what a snapshot holds
        self.on_add: list[Callable[[int, str], None]] = []
        self.on_remove: list[Callable[[np.ndarray], None]] = []  # given the slots, while their records still stand
        self.evicted = 0
        self._free: list[int] = []
        self._batches = 0
        self._capacity = 0
        self._all_banks: list[Bank] = []
        self._use = self.bank(_USE, "use")
        self._labels = pl.Series("series", [], pl.String)
        self._renamed: set[int] = set()

    def __len__(self) -> int:
        return len(self.slots)

    def bank(self, layout: np.dtype, name: str | None = None) -> Bank:
        """A new bank. One with a name is learned state, and goes into snapshots."""
        bank = Bank(layout, self._capacity)
        self._all_banks.append(bank)
        if name:
            self.banks[name] = bank
        return bank

    def slot(self, name: str) -> int:
        """The slot of a series, which is added if it is new. `make_room` enforces the limit."""
        slot = self.slots.get(name)
        if slot is not None:
            return slot
        if self._free:
            slot = self._free.pop()
            self.names[slot] = name
            self._renamed.add(slot)
        else:
            slot = len(self.names)
            self.names.append(name)
            if slot == self._capacity:
                self._grow()
        self.slots[name] = slot
        for added in self.on_add:
            added(slot, name)
        return slot

    def slots_of(self, series: pl.Series) -> np.ndarray:
        """The slot of each reading's series."""
        if len(series) < _FEW:
            return np.array([self.slot(name) for name in series.to_list()], np.int32)
        distinct = series.unique(maintain_order=True)
        slots = np.array([self.slot(name) for name in distinct.to_list()], np.int32)
        return slots[series.cast(pl.Enum(distinct)).to_physical().to_numpy()]

    def names_of(self, slots: np.ndarray) -> pl.Series:
        if len(slots) < _FEW:
            return pl.Series("series", [self.names[slot] for slot in slots.tolist()], pl.String)
        if self._renamed or len(self._labels) != len(self.names):
            self._labels = pl.Series("series", self.names, pl.String)
            self._renamed.clear()
        return self._labels.gather(slots)

    def touch(self, slots: np.ndarray) -> None:
        """Count a batch of readings, for the choice of what to evict."""
        self._batches += 1
        np.add.at(self._use.records["readings"], slots, 1)
        self._use.records["last_batch"][slots] = self._batches

    def idlest(self, count: int) -> list[str]:
        """One-off series go before steady ones, and among each the longest idle go first."""
        slots = np.fromiter(self.slots.values(), np.int64, len(self.slots))
        use = self._use.records[slots]
        order = np.lexsort((use["last_batch"], use["readings"] >= _STEADY))
        return [self.names[slot] for slot in slots[order[:count]].tolist()]

    def remove(self, names: Iterable[str]) -> None:
        slots = np.array([self.slots.pop(name) for name in names if name in self.slots], np.int64)
        for removed in self.on_remove:
            removed(slots)
        for bank in self._all_banks:
            bank.records[slots] = np.zeros((), bank.records.dtype)
        self._free += slots.tolist()

    def _grow(self) -> None:
        self._capacity += 16 + self._capacity // 16
        for bank in self._all_banks:
            # In place, so that the kernel remaps the pages and never holds two copies.
            bank.records.resize(self._capacity, refcheck=False)
