"""Finds series by words in their names, or by their ids. Its work is done on the thread that asks."""

import threading

import numpy as np
import polars as pl

from streamguard.core.series import SeriesTable
from streamguard.core.tags import series_id


class Directory:
    def __init__(self, series: SeriesTable) -> None:
        self._series = series
        self._lock = threading.Lock()
        self._is_stale = True
        self._table = pl.DataFrame(schema=dict.fromkeys(("name", "folded", "id"), pl.String))
        series.on_add.append(self._change)
        series.on_remove.append(self._change)

    def search(self, query: str) -> pl.Series:
        """In order, the names that hold every word."""
        words = [pl.col("folded").str.contains(word, literal=True) for word in query.lower().split()]
        return self._current().filter(*words, True)["name"]

    def name(self, wanted: str) -> str | None:
        found = self._table.filter(id=wanted)
        return next(iter((found if len(found) else self._current().filter(id=wanted))["name"]), None)

    def _current(self) -> pl.DataFrame:
        with self._lock:
            if self._is_stale:
                self._is_stale = False
                names = pl.Series("name", list(self._series.slots), pl.String)  # the copy is one step for the loop
                new = names.filter(~names.is_in(self._table["name"].implode()))
                ids = pl.Series("id", list(map(series_id, new)), pl.String)
                added = pl.DataFrame([new, new.str.to_lowercase().alias("folded"), ids])
                kept = self._table.filter(pl.col("name").is_in(names.implode()))
                self._table = pl.concat([kept, added]).sort("folded", "name")
            return self._table

    def _change(self, *_: int | str | np.ndarray) -> None:
        self._is_stale = True
