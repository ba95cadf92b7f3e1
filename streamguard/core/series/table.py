"""The table of known series. Each has a slot, and each stage keeps one record in that slot."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from streamguard.core.records import FEW
from streamguard.core.series.bank import Bank
from streamguard.core.settings import Settings, matches

_FEW_AT_FIRST = 4096  # a first batch may be the only one, and for fewer readings an index costs more than it saves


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
        self._capacity = 0
        self._blanks: dict[Bank, np.ndarray | None] = {}  # every bank, with a new series' record if that is not zeros
        self._fitted: list[Any] = []  # the banks and callbacks of the stages
        self._spare: dict[str, Bank] = {}
        self._index: _Index | None = None
        self._labels = pl.Series("series", [], pl.String)  # `names` as a column, as they were
        self._relabelled = np.zeros(0, bool)  # the slots whose names have changed since

    def __len__(self) -> int:
        return len(self.slots)

    def bank(self, layout: np.dtype, name: str | None = None, later: np.dtype | None = None, **terms: Any) -> Bank:
        """A new bank. One with a name is learned state, and goes into snapshots on the terms that `Bank` lists."""
        spare = self._spare.get(name or "")
        if spare and spare.records.dtype == layout:
            bank = Bank(spare.records, later=spare.later, **terms)
        else:
            rest = None if later is None else Bank(np.zeros(self._capacity, later))
            bank = Bank(np.zeros(self._capacity, layout), later=rest, **terms)
        self._blanks[bank] = None
        if name:
            self.banks[name] = bank
        return bank

    @contextmanager
    def refitting(self) -> Iterator[None]:
        """Stages that are made within take the place of those made within before, and take over their banks' memory."""
        old = set(self._fitted)
        self._spare = {name: bank for name, bank in self.banks.items() if bank in old}
        self.banks = {name: bank for name, bank in self.banks.items() if bank not in old}
        self._blanks = {bank: blank for bank, blank in self._blanks.items() if bank not in old}
        self.on_add = [callback for callback in self.on_add if callback not in old]
        self.on_remove = [callback for callback in self.on_remove if callback not in old]
        kept = {*self._blanks, *self.on_add, *self.on_remove}
        yield
        self._fitted = [each for each in (*self._blanks, *self.on_add, *self.on_remove) if each not in kept]
        self._spare = {}

    def options(self, settings: Settings, layout: np.dtype, record: Callable[[Settings], tuple[Any, ...]]) -> Bank:
        """A bank of each series' own settings. `record` is called for each combination of rules."""
        bank = self.bank(layout)
        records = [record(each) for each in settings.variants()]  # a wrong rule is refused now, not at its first series
        self._blanks[bank] = bank.records[:] = np.array(records[:1], layout)
        known: dict[tuple[bool, ...], np.void] = {}

        def apply_rules(slot: int, name: str) -> None:
            matched = tuple(matches(name, rule.match) for rule in settings.rules)
            if any(matched):
                if matched not in known:
                    known[matched] = np.array([record(settings.for_series(name))], layout)[0]
                bank.records[slot] = known[matched]

        if settings.rules:
            self.on_add.append(apply_rules)
        return bank

    def slot(self, name: str) -> int:
        """The slot of a series, which is added if it is new, even past the limit."""
        if name not in self.slots:
            self._add([name])
        return self.slots[name]

    def slots_of(self, names: list[str]) -> np.ndarray:
        """The slot of each name, up to the first that is new and finds the table full."""
        new = [name for name in dict.fromkeys(names) if name not in self.slots]
        room = max(self.limit - len(self.slots), 0)
        if new[:room]:
            self._add(new[:room])
        end = names.index(new[room]) if len(new) > room else len(names)
        return np.array([self.slots[name] for name in names[:end]], np.int32)

    def renew(self, name: str) -> int:
        """The slot of a series whose records are about to be replaced. The stages take it as just added."""
        if name not in self.slots:
            return self.slot(name)
        for added in self.on_add:
            added(self.slots[name], name)
        return self.slots[name]

    def admit(self, series: pl.Series) -> np.ndarray:
        """The slot of each reading, up to the first whose series is new and finds the table full."""
        if len(series) < (FEW if self.slots else _FEW_AT_FIRST):
            return self.slots_of(series.to_list())
        index = self._index = self._index or _Index()
        codes = index.codes(series)
        slots = index.slots[codes]
        if slots.min() >= 0:
            return slots
        firsts = index.first_places(codes, np.flatnonzero(slots < 0))
        admitted = self.slots_of(series[firsts].to_list())
        index.slots[codes[firsts[: len(admitted)]]] = admitted
        return index.slots[codes if len(admitted) == len(firsts) else codes[: firsts[len(admitted)]]]

    def names_of(self, slots: np.ndarray) -> pl.Series:
        if len(slots) < FEW or self._relabelled[slots].any():
            if len(slots) < max(FEW, len(self.names) // 4):  # never more work than the batch is worth
                return pl.Series("series", [self.names[slot] for slot in slots.tolist()], pl.String)
            self._labels = pl.Series("series", self.names, pl.String)
            self._relabelled[:] = False
        return self._labels.gather(slots)

    def remove(self, names: Iterable[str]) -> None:
        slots = np.array([self.slots.pop(name) for name in names if name in self.slots], np.int64)
        for removed in self.on_remove:
            removed(slots)
        for bank, blank in self._blanks.items():
            bank.put(slots, np.zeros(1, bank.layout) if blank is None else blank)
        self._free += slots.tolist()
        self._index = None

    def _add(self, names: list[str]) -> None:
        self._reserve(len(self.names) + len(names) - len(self._free))
        for name in names:
            slot = self.slots[name] = self._free.pop() if self._free else len(self.names)
            self.names[slot : slot + 1], self._relabelled[slot] = [name], True
            for added in self.on_add:
                added(slot, name)

    def _reserve(self, count: int) -> None:
        if count <= self._capacity:
            return
        capacity = count + 3 + count // 16
        self._relabelled.resize(capacity, refcheck=False)
        for bank, blank in self._blanks.items():
            bank.grow(capacity)
            if blank is not None:
                bank.raw[self._capacity :] = blank.view(np.uint8)
        self._capacity = capacity


class _Index:
    """Finds the slots of a whole column of names: polars gives each name a lasting code, and a code has a slot."""

    def __init__(self) -> None:
        # polars keeps the codes only while some column uses them.
        self._anchor = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self.slots = np.zeros(0, np.int32)

    def codes(self, names: pl.Series) -> np.ndarray:
        codes = names.cast(self._anchor.dtype).to_physical().to_numpy()
        if (needed := int(codes.max()) + 1) > len(self.slots):
            self.slots = np.pad(self.slots, (0, 2 * needed - len(self.slots)), constant_values=-1)
        return codes

    @staticmethod
    def first_places(codes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Those of the places at which a code appears for the first time."""
        return places[pl.Series(codes[places]).is_first_distinct().to_numpy()]
