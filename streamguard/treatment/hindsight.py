"""Gives each row the final kind of its event and the last word on whether it is an error, from an earlier pass."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.events import DEPARTURE_TRACKS, EVENT, FAULT_TRACK, SPREAD_TRACK
from streamguard.core.records import ROW, Output
from streamguard.core.series import Bank, SeriesTable
from streamguard.core.series.waiting import is_in_turn
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import (
    ADDITIVE,
    INNOVATIONAL,
    JOINT,
    KINDS,
    LIMIT,
    MAINTENANCE,
    MISSING,
    NO_TIME,
    OK,
    OUT_OF_RANGE,
)
from streamguard.treatment.doubt import ERROR
from streamguard.treatment.intervention import subtract
from streamguard.treatment.spikes import Spikes

# Where events overlap, the later one wins. A gap has no rows, and a joint event is never renamed.
# The last two are no tracks of events: the errors that later readings did not bear out, and the spikes that had passed.
_ERRORS, _SPIKES = -1, -2
_TRACKS = (SPREAD_TRACK, *range(DEPARTURE_TRACKS), FAULT_TRACK, _SPIKES, _ERRORS)
_FIELDS = ("start_position", "end_position", "start_time", "end_time", "magnitude", "rate")
_SPAN = np.dtype([("kind", "i8"), *((name, EVENT[name]) for name in _FIELDS)])
_RANGES = np.dtype([("first", "i8", len(_TRACKS)), ("stop", "i8", len(_TRACKS))])


class Hindsight:
    """Holds one small record for each event and each error, and no rows."""

    def __init__(self, plans: Bank, series: SeriesTable) -> None:
        self._plans, self._series = plans, series
        self._spans = np.empty(0, _SPAN)  # by series, then track, then start
        self._range_of: dict[tuple[str, int], tuple[int, int]] = {}
        self._ranges = series.bank(_RANGES)
        series.on_add.append(self._add)

    def learn(self, outputs: Iterable[Output]) -> None:
        """Take in all that the first pass gave, in order."""
        final: dict[tuple[str, int], dict[int, tuple]] = defaultdict(dict)
        spikes = Spikes()
        for output in outputs:
            for event in output.events:
                if event.track in _TRACKS:
                    span = (KINDS.index(event.kind), *(getattr(event, name) for name in _FIELDS))
                    final[event.series, event.track][event.key] = span
            rows = output.records
            doubted = np.flatnonzero(((rows["doubt"] > 1) | (rows["doubt"] < 0)) & (rows["status"] == OK))
            verdicts = rows[["doubt", "position", "time"]][doubted].tolist()
            for name, verdict in zip(output.rows["series"].gather(doubted), verdicts, strict=True):
                _note_doubt(final[name, _ERRORS], *verdict)
            found = spikes.find(rows)
            for name, (_, first, last) in zip(output.rows["series"].gather(found["row"]), found, strict=True):
                own = final[name, _SPIKES]
                own[len(own)] = (ADDITIVE, first["position"], last["position"], first["time"], last["time"], 0.0, 0.0)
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


def _note_doubt(errors: dict[int, tuple], doubt: float, position: int, time: int) -> None:
    if doubt > 1:
        errors[len(errors)] = (ADDITIVE, position, position, time, time, 0.0, 0.0)
    for _ in range(min(-int(doubt), len(errors))):  # those before it were real
        errors.popitem()


@kernel
def _rename(rows: np.ndarray, plans: np.ndarray, ranges: np.ndarray, spans: np.ndarray) -> None:
    for row in rows:
        if row["status"] == MISSING or row["status"] == MAINTENANCE or not is_in_turn(row):
            continue
        own, found = ranges[row["slot"]], -1
        row["doubt"] = 0.0
        for track in range(len(_TRACKS)):
            index = _covering(row, spans, own["first"][track], own["stop"][track])
            if index >= 0 and _TRACKS[track] < 0:
                row["doubt"] = ERROR
            elif index >= 0 and (found < 0 or spans[index]["start_position"] >= spans[found]["start_position"]):
                found = index
        if found >= 0 and row["kind"] != JOINT and row["kind"] != LIMIT and row["kind"] != OUT_OF_RANGE:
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
