"""The series that an input has named so far, and the step from cells to readings."""

from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.core.settings import Settings
from streamguard.formats.decoding.book import Book, Growing
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.decoding.courses import NO_COURSE, Courses
from streamguard.formats.kernels.faults import (
    LONG_NAME,
    MAX_NAME,
    NO_SERIES,
)
from streamguard.formats.kernels.memo import BETWEEN, Memo
from streamguard.formats.kernels.readings import SERIES, take_readings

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
    def __init__(self, book: Book, settings: Settings, known: Courses, forgetful: bool) -> None:
        """The `known` series began in earlier input. A `forgetful` ledger lets no earlier record bear on a reading."""
        self.book = book
        self.names = pl.Series("series", [], pl.String)
        self._settings = settings
        self._known, self._forgetful = known, forgetful
        self._memo = Memo()
        self._numbers: dict[str, int] = {}
        self._series = Growing(SERIES)
        self._entries = Growing(np.int32)  # for each distinct name, the series of each value; -1 if it is left out
        self._new_names: list[str] = []
        self._new_entries: list[int] = []

    @property
    def crowded(self) -> bool:
        return self._memo.crowded or self._entries.size > _MAX_ENTRIES

    def begun(self) -> Courses:
        series = self._series.items[: len(self.names)]
        courses = series[series["begun"]][["last", "step"]].tolist()
        return dict(zip(self.names.filter(series["begun"]).to_list(), courses, strict=True))

    def take(self, cells: Cells, later: np.ndarray, stamps: np.ndarray) -> tuple[Taken, np.ndarray]:
        """The readings, and for each record the value at fault.

        `later` differs from the time in a repeated hour, and `stamps` say when the records were sent.
        """
        firsts = self._memo.meanings(cells.names, self._enrol)
        if self._new_entries:
            self._entries.extend(self._new_entries)
            self._series.grow_to(len(self._numbers))
            new = self._series.items[len(self.names) : len(self._numbers)]
            new["begun"] = [name in self._known for name in self._new_names]
            if self._settings.timezone != "UTC" and len(new):
                new["last"], new["step"] = np.array([self._known.get(name, NO_COURSE) for name in self._new_names]).T
            self.names = self.names.extend(pl.Series(self._new_names, dtype=pl.String))
            self._new_names, self._new_entries = [], []
        size = len(cells.values)
        kinds = np.int64, np.uint32, np.float64, np.int32, np.int32
        taken = tuple(np.empty(size, kind) for kind in kinds)
        culprits = np.empty(len(firsts), np.int32)
        records = firsts, cells.faults, cells.times, later, stamps, cells.bounds, culprits
        known = self._entries.items, self._series.items, self._forgetful, later is not cells.times
        count = take_readings(records, cells.values, cells.states, known, taken)
        return Taken(*(column[:count] for column in taken)), culprits

    def _enrol(self, plan_number: int, key: bytes) -> int:
        """The first entry of a new name, or minus its fault."""
        plan = self.book.plans[plan_number]
        names = []
        for name in plan.series_names(key.decode(errors="surrogateescape").split(_BETWEEN)[:-1]):
            if len(name.encode()) > MAX_NAME:
                return -LONG_NAME
            names.append(name)
        if not names:
            return -NO_SERIES
        first = self._entries.size + len(self._new_entries)
        for name, value in zip(names, plan.values, strict=True):
            number = self._numbers.get(name)
            if number is None and self._settings.watches(name):
                number = self._numbers[name] = len(self._numbers)
                self._new_names.append(name)
            self._new_entries.append(-1 if number is None else number * 4 + value.certainty)
        return first
