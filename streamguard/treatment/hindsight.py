"""Gives each row the final kind of its event, known from an earlier pass over the same input."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from streamguard.compiled import Record, kernel, step
from streamguard.events import DEPARTURE_TRACK, EVENT, FAULT_TRACK, SPREAD_TRACK, Event
from streamguard.records import ROW
from streamguard.series import Bank, SeriesTable
from streamguard.series.waiting import is_in_turn
from streamguard.stage import Judged
from streamguard.treatment.intervention import subtract
from streamguard.vocabulary import INNOVATIONAL, JOINT, KINDS, MISSING, NO_TIME

# Where events overlap, a later track wins. A gap has no rows, and a joint event is never renamed.
_TRACKS = (SPREAD_TRACK, DEPARTURE_TRACK, FAULT_TRACK)
_FIELDS = ("start_position", "end_position", "start_time", "end_time", "magnitude", "rate")
_SPAN = np.dtype([("kind", "i8"), *((name, EVENT[name]) for name in _FIELDS)])
_RANGES = np.dtype([("first", "i8", len(_TRACKS)), ("stop", "i8", len(_TRACKS))])


class Hindsight:
    """Holds one small record for each event, and no rows."""

    def __init__(self, plans: Bank, series: SeriesTable) -> None:
        self._plans, self._series = plans, series
        self._spans = np.empty(0, _SPAN)  # by series, then track, then start
        self._range_of: dict[tuple[str, int], tuple[int, int]] = {}
        self._ranges = series.bank(_RANGES)
        series.on_add.append(self._add)

    def learn(self, events: Iterable[Event]) -> None:
        """Take in every event record of the first pass, in the order written."""
        final: dict[tuple[str, int], dict[int, tuple]] = defaultdict(dict)
        for event in events:
            if event.track in _TRACKS:
                span = (KINDS.index(event.kind), *(getattr(event, name) for name in _FIELDS))
                final[event.series, event.track][event.key] = span
        spans: list[tuple] = []
        self._range_of.clear()  # those of an earlier table would point into the wrong spans
        for owner, own in final.items():
            self._range_of[owner] = len(spans), len(spans) + len(own)
            spans += sorted(own.values(), key=lambda span: span[1])
        self._spans = np.array(spans, _SPAN)
        for name, slot in self._series.slots.items():
            self._add(slot, name)

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        _rename(rows, self._plans.records, self._ranges.records, self._spans)
        return rows, events

    def flush(self, slots: np.ndarray) -> Judged:
        return np.empty(0, ROW), np.empty(0, EVENT)

    def _add(self, slot: int, name: str) -> None:
        self._ranges.records[slot] = tuple(zip(*(self._range_of.get((name, t), (0, 0)) for t in _TRACKS), strict=True))


@kernel
def _rename(rows: np.ndarray, plans: np.ndarray, ranges: np.ndarray, spans: np.ndarray) -> None:
    for row in rows:
        if row["status"] == MISSING or not is_in_turn(row) or row["kind"] == JOINT:
            continue
        own, found = ranges[row["slot"]], -1
        for track in range(len(_TRACKS)):
            index = _covering(row, spans, own["first"][track], own["stop"][track])
            found = found if index < 0 else index
        if found >= 0:
            span = spans[found]
            row["kind"] = span["kind"]
            if row["kind"] == INNOVATIONAL:
                subtract(row, plans[row["slot"]], span)


@step
def _covering(row: Record, spans: np.ndarray, first: int, stop: int) -> int:
    """The index of the span that holds the row, or -1."""
    low, high = first, stop
    while low < high:
        middle = (low + high) // 2
        if spans[middle]["start_position"] <= row["position"]:
            low = middle + 1
        else:
            high = middle
    if low == first or row["position"] > spans[low - 1]["end_position"]:
        return -1
    # An evicted series counts its positions afresh, so the times must agree too.
    span = spans[low - 1]
    return low - 1 if row["time"] == NO_TIME or span["start_time"] <= row["time"] <= span["end_time"] else -1
