"""The series that an input has named so far, and the step from cells to readings."""

from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.compiled import kernel, step
from streamguard.formats.book import Book, Growing
from streamguard.formats.cells import Cells
from streamguard.formats.faults import LONG_NAME, MAX_NAME, NO_SERIES, NOT_A_NUMBER, OPEN_NUMBER, SOUND, TOO_WIDE
from streamguard.formats.memo import BETWEEN, UNKNOWN, Memo
from streamguard.formats.numerals import AMBIGUOUS, BLANK, NULL, NUMBER, TEXT
from streamguard.formats.plan import NUMERIC, THE_VALUE, UNPROVEN
from streamguard.settings import Settings, matches

_SERIES = np.dtype([("begun", "?"), ("last", "i8"), ("step", "i8")], align=True)
_MAX_ENTRIES = 1 << 21
_BETWEEN = bytes([BETWEEN]).decode(errors="surrogateescape")


class Taken(NamedTuple):
    """Readings, with the record and the value that each came from."""

    times: np.ndarray
    series: np.ndarray
    values: np.ndarray
    records: np.ndarray
    indexes: np.ndarray


class Ledger:
    def __init__(self, book: Book, settings: Settings, forgetful: bool) -> None:
        """A `forgetful` ledger lets no earlier record bear on a reading."""
        self.book = book
        self.names = pl.Series("series", [], pl.String)
        self._settings = settings
        self._forgetful = forgetful
        self._memo = Memo()
        self._numbers: dict[str, int] = {}
        self._series = Growing(_SERIES)
        self._entries = Growing(np.int32)  # for each distinct name, the series of each value; -1 if it is left out
        self._new_names: list[str] = []
        self._new_entries: list[int] = []

    @property
    def crowded(self) -> bool:
        return self._memo.crowded or self._entries.size > _MAX_ENTRIES

    def take(self, cells: Cells, later: np.ndarray) -> tuple[Taken, np.ndarray]:
        """The readings, and for each record the value at fault. `later` differs from the time in a repeated hour."""
        firsts = self._memo.meanings(cells.names, self._enrol)
        if self._new_entries:
            self._entries.extend(self._new_entries)
            self._series.grow_to(len(self._numbers))
            self.names = self.names.extend(pl.Series(self._new_names, dtype=pl.String))
            self._new_names, self._new_entries = [], []
        size = len(cells.values)
        taken = (np.empty(size, np.int64), np.empty(size, np.uint32), np.empty(size), *np.empty((2, size), np.int32))
        culprits = np.empty(len(firsts), np.int32)
        records = firsts, cells.faults, cells.times, later, cells.bounds, culprits
        known = self._entries.items, self._series.items, self._forgetful, later is not cells.times
        count = _take(records, cells.values, cells.states, known, taken)
        return Taken(*(column[:count] for column in taken)), culprits

    def _enrol(self, plan_number: int, key: bytes) -> int:
        """The first entry of a new name, or minus its fault."""
        plan = self.book.plans[plan_number]
        names = plan.series_names(key.decode(errors="surrogateescape").split(_BETWEEN)[:-1])
        if names is None or max(map(len, names)) > MAX_NAME:
            return -(NO_SERIES if names is None else LONG_NAME)
        first = self._entries.size + len(self._new_entries)
        for name, value in zip(names, plan.values, strict=True):
            number = self._numbers.get(name)
            if number is None and self._is_wanted(name):
                number = self._numbers[name] = len(self._numbers)
                self._new_names.append(name)
            self._new_entries.append(-1 if number is None else number * 4 + value.certainty)
        return first

    def _is_wanted(self, name: str) -> bool:
        only, ignored = self._settings.only_series, self._settings.ignore_series
        if only and not any(matches(name, pattern) for pattern in only):
            return False
        return not (ignored and any(matches(name, pattern) for pattern in ignored))


@kernel
def _take(records: tuple, values: np.ndarray, states: np.ndarray, known: tuple, taken: tuple) -> int:
    firsts, faults, times, later, bounds, culprits = records
    entries, series, forgetful, zoned = known
    count = 0
    for record in range(len(firsts)):
        if faults[record] == SOUND and firsts[record] < 0:
            faults[record] = TOO_WIDE if firsts[record] == UNKNOWN else -firsts[record]
        if faults[record] != SOUND:
            continue
        for index in range(bounds[record], bounds[record + 1]):
            entry, state = entries[firsts[record] + index - bounds[record]], states[index]
            if entry < 0:
                continue
            each, certainty = series[entry >> 2], entry & 3
            is_missing = state in (NULL, BLANK) and (
                certainty == THE_VALUE or ((state == NULL or certainty == NUMERIC) if forgetful else each["begun"])
            )
            if state != NUMBER and not is_missing:
                is_fault = each["begun"] or state == AMBIGUOUS or (state == TEXT and certainty != UNPROVEN)
                if is_fault and faults[record] == SOUND:
                    faults[record] = OPEN_NUMBER if state == AMBIGUOUS else NOT_A_NUMBER
                    culprits[record] = index - bounds[record]
                continue
            each["begun"] |= state == NUMBER
            taken[0][count] = _in_order(each, times[record], later[record]) if zoned else times[record]
            taken[1][count], taken[2][count] = entry >> 2, values[index]
            taken[3][count], taken[4][count] = record, index
            count += 1
    return count


@step
def _in_order(series: np.void, earlier: int, later: int) -> int:
    """In a repeated hour, a time that does not advance belongs to the pass that best keeps the series' pace."""
    expected = series["last"] + series["step"]
    time = later if earlier <= series["last"] and abs(later - expected) < abs(earlier - expected) else earlier
    if time != series["last"]:
        series["step"] = time - series["last"] if series["last"] else later - earlier + 3600 * 10**9
        series["last"] = time
    return time
