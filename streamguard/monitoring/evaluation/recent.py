"""The latest rows and events of a running monitor, in bounded memory."""

from collections import deque
from typing import NamedTuple

import polars as pl

from streamguard.core.events import Event
from streamguard.core.records import Output
from streamguard.core.vocabulary import NO_TIME

_CHUNK = 256  # rows; a table of one row costs as much as dozens of rows, so small ones are merged
_ROWS_PER_EVENT = 4  # an event record is the larger, so a flood of them must shorten the history


class Part(NamedTuple):
    rows: pl.DataFrame
    events: list[Event]


class Recent:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._merged: deque[Part] = deque()
        self._loose: list[Part] = []
        self._loose_rows = 0
        self._rows = 0
        self._events = 0

    def add(self, output: Output) -> None:
        """Keeps a reference, and copies nothing but small tables."""
        self._loose.append(Part(output.rows, output.events))
        self._rows += len(output.rows)
        self._events += len(output.events)
        self._loose_rows += max(len(output.rows), 1)
        if self._loose_rows >= _CHUNK:
            self._merged.append(_joined(self._loose) if len(self._loose) > 1 else self._loose[0])
            self._loose, self._loose_rows = [], 0
            self._drop_oldest()

    def parts(self) -> list[Part]:
        """What is held now. Later additions do not change it."""
        return [*self._merged, *self._loose]

    def _drop_oldest(self) -> None:
        while len(self._merged) > 1:
            oldest = self._merged[0]
            if self._rows - len(oldest.rows) < self._limit and self._events * _ROWS_PER_EVENT <= self._limit:
                return
            self._merged.popleft()
            self._rows -= len(oldest.rows)
            self._events -= len(oldest.events)


def latest(parts: list[Part], limit: int) -> tuple[pl.DataFrame, list[Event]]:
    """The last rows, and the events that had not ended before them."""
    rows, events = _joined(parts)
    if len(rows) <= limit:
        return rows, events
    rows = rows.tail(limit)
    begins = dict(rows.group_by("series").agg(pl.col("timestamp").min().to_physical()).iter_rows())
    return rows, [event for event in events if not NO_TIME < event.end_time < (begins.get(event.series) or NO_TIME)]


def _joined(parts: list[Part]) -> Part:
    rows = pl.concat([part.rows for part in parts], how="diagonal", rechunk=True)  # only some may have `origin`
    return Part(rows, [event for part in parts for event in part.events])
