"""What users receive: the chosen rows, the events and the rejects, each as a table for its sink."""

import functools
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from streamguard.core.events import EVENT, Event, named
from streamguard.core.ports import Sink
from streamguard.core.records import TIME, Batch, Output, Reject
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import INNOVATIONAL
from streamguard.treatment import without_trimmed

_REJECTS = pl.Schema(dict.fromkeys(Reject._fields, pl.String()) | {"position": pl.Int64()})


class Shape(Protocol):
    """Turns the engine's rows into the table that `--emit` asks for."""

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame: ...

    def finish(self) -> pl.DataFrame:
        """What was held back."""


@dataclass
class Emit:
    """All rows, the flagged ones, or the cleaned stream."""

    settings: Settings
    shows_arrival: bool  # a reading without a time gets the present one

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame:
        self._table = rows.drop("origin") if "origin" in rows.columns else rows
        if self.shows_arrival and rows["timestamp"].has_nulls():
            now = pl.Series([time.time_ns() // 1000 * 1000], dtype=TIME)
            times = rows["timestamp"]
            self._table = self._table.clone().replace_column(0, times.zip_with(times.is_not_null(), now))
        if self.settings.emit == "flagged":
            flagged = rows["outlier"] | rows["alert"].is_not_null()
            self._table = self._table.filter(flagged | rows["treated"] if "treated" in rows.columns else flagged)
        if self.settings.emit == "clean":
            kept = without_trimmed(self._table, self.settings)
            self._table = pl.DataFrame([kept["timestamp"], kept["series"], kept["clean"].alias("value")])
        return self._table

    def finish(self) -> pl.DataFrame:
        return self._table.clear()


@dataclass
class Outputs:
    shape: Shape
    rows: Sink | None = None
    events: Sink | None = None
    rejects: Sink | None = None
    typed_events: bool = False  # each column keeps one type throughout, so positions become text as times are

    def begin(self) -> None:
        """Give the outputs their columns, in case they stay empty."""
        if self.events:
            self.events.write(event_columns().to_frame())
        if self.rejects:
            self.rejects.write(_reject_table([]))

    def write(self, batch: Batch, output: Output) -> None:
        if self.rows:
            self.rows.write(self.shape.fill(output.rows))
        if self.events:
            for table in _event_tables(output.events):
                self.events.write(table.cast(event_columns()) if self.typed_events else table)
        if self.rejects and batch.rejects:
            self.rejects.write(_reject_table(batch.rejects))

    def finish(self) -> None:
        if self.rows:
            self.rows.write(self.shape.finish())

    def confirm(self) -> None:
        for sink in (self.rows, self.events, self.rejects):
            if sink:
                sink.confirm()


@functools.cache
def event_columns() -> pl.Schema:
    """From an event of the kind that has every figure."""
    sample = np.ones(1, EVENT)
    sample["slot"], sample["kind"] = 0, INNOVATIONAL
    return pl.DataFrame([named(sample, [""])[0].as_dict()]).cast({pl.Null: pl.String}).schema


def _event_tables(events: list[Event]) -> Iterator[pl.DataFrame]:
    """A column has one type, and `start` and `end` are times for some series and positions for others."""
    records = (event.as_dict() for event in events)
    for _, alike in itertools.groupby(records, lambda record: (type(record["start"]), type(record["end"]))):
        yield pl.DataFrame(list(alike), infer_schema_length=None)


def _reject_table(rejects: list[Reject]) -> pl.DataFrame:
    rows = [(*reject[:-1], reject.raw.decode("utf-8", "backslashreplace")) for reject in rejects]
    return pl.DataFrame(rows, schema=_REJECTS, orient="row")
