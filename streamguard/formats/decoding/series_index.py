"""Numbers the series of an input, and extracts readings from parsed cells."""

from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.core.settings import Settings
from streamguard.formats.decoding.cells import Cells
from streamguard.formats.decoding.known_series import NO_CLOCK, KnownSeries
from streamguard.formats.decoding.plan_table import GrowableArray, PlanTable
from streamguard.formats.kernels.faults import (
    LONG_NAME,
    MAX_NAME,
    NO_SERIES,
)
from streamguard.formats.kernels.interning import BETWEEN, Interner
from streamguard.formats.kernels.readings import SERIES, extract_readings

_MAX_ENTRIES = 1 << 21
_BETWEEN = bytes([BETWEEN]).decode(errors="surrogateescape")


class Extracted(NamedTuple):
    """Readings as arrays, with the index of the record and of the value cell that each came from."""

    times: np.ndarray
    series: np.ndarray
    values: np.ndarray
    records: np.ndarray
    indexes: np.ndarray


class SeriesIndex:
    def __init__(self, plan_table: PlanTable, settings: Settings, known: KnownSeries, stateless: bool) -> None:
        """If `stateless`, earlier records do not decide whether an empty cell is a missing reading."""
        self.plan_table = plan_table
        self.names = pl.Series("series", [], pl.String)
        self._settings = settings
        self._known, self._stateless = known, stateless
        self._interner = Interner()
        self._numbers: dict[str, int] = {}
        self._series = GrowableArray(SERIES)
        self._entries = GrowableArray(
            np.int32
        )  # for each distinct name, the series of each value; -1 if it is left out
        self._new_names: list[str] = []
        self._new_entries: list[int] = []

    @property
    def nearly_full(self) -> bool:
        return self._interner.nearly_full or self._entries.size > _MAX_ENTRIES

    def begun(self) -> KnownSeries:
        series = self._series.items[: len(self.names)]
        clocks = series[series["begun"]][["last", "step"]].tolist()
        return dict(zip(self.names.filter(series["begun"]).to_list(), clocks, strict=True))

    def extract(self, cells: Cells, later: np.ndarray, stamps: np.ndarray) -> tuple[Extracted, np.ndarray]:
        """The readings, and for each rejected record the index of its bad value.

        `later` is the second instant that a local time may mean in a repeated hour. `stamps` are the messages' own
        times.
        """
        firsts = self._interner.look_up(cells.names, self._register)
        if self._new_entries:
            self._entries.extend(self._new_entries)
            self._series.grow_to(len(self._numbers))
            new = self._series.items[len(self.names) : len(self._numbers)]
            new["begun"] = [name in self._known for name in self._new_names]
            if self._settings.timezone != "UTC" and len(new):
                new["last"], new["step"] = np.array([self._known.get(name, NO_CLOCK) for name in self._new_names]).T
            self.names = self.names.extend(pl.Series(self._new_names, dtype=pl.String))
            self._new_names, self._new_entries = [], []
        size = len(cells.values)
        kinds = np.int64, np.uint32, np.float64, np.int32, np.int32
        extracted = tuple(np.empty(size, kind) for kind in kinds)
        bad_values = np.empty(len(firsts), np.int32)
        records = firsts, cells.faults, cells.times, later, stamps, cells.bounds, bad_values
        known = self._entries.items, self._series.items, self._stateless, later is not cells.times
        count = extract_readings(records, cells.values, cells.states, known, extracted)
        return Extracted(*(column[:count] for column in extracted)), bad_values

    def _register(self, plan_number: int, key: bytes) -> int:
        """Add the series of a new set of naming cells. Returns their first entry, or minus a fault."""
        plan = self.plan_table.plans[plan_number]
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
