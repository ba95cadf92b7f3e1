"""`bfill` and `linear`: blanked rows wait for the next good reading."""

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.events import EVENT
from streamguard.core.records import ROW
from streamguard.core.series import Bank, SeriesTable, waiting
from streamguard.core.series.waiting import is_full, is_in_turn, paced, peek, put, take
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import DUPLICATE, INNOVATIONAL, LEVEL_SHIFT, MISSING, NO_TIME, PATTERN
from streamguard.treatment.choice import is_dead
from streamguard.treatment.circle import nearest, wrapped
from streamguard.treatment.plan import BFILL, LINEAR

_STATE = np.dtype(
    [
        ("good", ROW),  # the last reading that was let pass
        ("has_good", "?"),
        ("gave_up", "?"),  # on this run of blanks, which is longer than a row may wait
        ("has_time", "?"),
        ("time", "i8"),
        ("pace", "f8"),
    ],
    align=True,
)


class LookAhead:
    def __init__(self, plans: Bank, series: SeriesTable, max_wait: int) -> None:
        self._plans = plans
        self._states = series.bank(_STATE, "lookahead")
        self._queues = series.bank(waiting.layout(max_wait), "lookahead_waiting")
        self._max_wait = max_wait

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        if not len(rows):
            return rows, events
        queues = self._queues.records
        out = np.empty(len(rows) + min(len(rows), len(queues)) * self._max_wait, ROW)
        return out[
            : _push(rows, self._plans.records, self._states.records, queues["cursor"], queues["rows"], out)
        ], events

    def flush(self, slots: np.ndarray) -> Judged:
        queues = self._queues.records
        out = np.empty(queues["cursor"]["count"][slots].sum(), ROW)
        if len(slots):
            _flush(slots.astype(np.int64), queues["cursor"], queues["rows"], out)
        return out, np.empty(0, EVENT)


@kernel
def _push(
    rows: np.ndarray, plans: np.ndarray, states: np.ndarray, cursors: np.ndarray, queued: np.ndarray, out: np.ndarray
) -> int:
    written = 0
    for row in rows:
        slot = row["slot"]
        plan, state = plans[slot], states[slot]
        if plan["method"] != BFILL and plan["method"] != LINEAR:
            written = _release(slot, cursors, queued, out, written) + 1  # rows from under an earlier treatment
            out[written - 1] = row
            continue
        in_turn = is_in_turn(row)
        if in_turn and _is_overdue(row, state, cursors, queued):
            state["gave_up"], written = True, _release(slot, cursors, queued, out, written)
        put(cursors, queued, row)
        if in_turn and not np.isnan(row["clean"]):
            _fill(row, plan, state, cursors, queued)
            state["good"], state["has_good"], state["gave_up"] = row, True, False
        elif is_full(cursors, queued, slot):
            state["gave_up"] = True
        elif _is_blank(peek(cursors, queued, slot, 0)) and _can_fill(plan, state):
            continue
        written = _release(slot, cursors, queued, out, written)
    return written


@kernel
def _flush(slots: np.ndarray, cursors: np.ndarray, queued: np.ndarray, out: np.ndarray) -> None:
    written = 0
    for slot in slots:
        written = _release(slot, cursors, queued, out, written)


@step
def _is_blank(row: Record) -> bool:
    return row["treated"] and np.isnan(row["clean"]) and is_in_turn(row)


@step
def _can_fill(plan: Record, state: Record) -> bool:
    return not state["gave_up"] and (state["has_good"] or plan["method"] == BFILL)


@step
def _is_overdue(row: Record, state: Record, cursors: np.ndarray, queued: np.ndarray) -> bool:
    """Keeps the series' pace, and says whether this row comes later than the oldest blank may wait."""
    if row["time"] == NO_TIME:
        return False
    waited = float(row["time"]) - float(peek(cursors, queued, row["slot"], 0)["time"])
    overdue = cursors[row["slot"]]["count"] > 0 and 0 < state["pace"] * queued.shape[1] <= waited
    if state["has_time"]:
        state["pace"] = paced(state["pace"], float(row["time"]) - float(state["time"]))
    state["time"], state["has_time"] = row["time"], True
    return overdue


@step
def _fill(after: Record, plan: Record, state: Record, cursors: np.ndarray, queued: np.ndarray) -> None:
    """The fill limit counts from the reading that the value comes from: backwards for `bfill`."""
    count, dead, real = cursors[after["slot"]]["count"] - 1, 0, _is_real(after, plan)
    for i in range(count):
        row = peek(cursors, queued, after["slot"], count - 1 - i if plan["method"] == BFILL else i)
        if is_in_turn(row):
            dead = dead + 1 if is_dead(row) else 0
        if _is_blank(row) and real and not is_dead(row):
            row["clean"], row["treated"] = row["value"], False
        elif _is_blank(row) and dead <= plan["fill_limit"]:
            row["clean"] = after["clean"] if plan["method"] == BFILL else _between(state["good"], row, after, plan)
    for i in range(1, count):  # a duplicate goes as the reading that it repeats
        row, before = peek(cursors, queued, after["slot"], i), peek(cursors, queued, after["slot"], i - 1)
        if row["status"] == DUPLICATE and row["time"] == before["time"]:
            row["clean"], row["treated"] = before["clean"], before["treated"]


@step
def _is_real(row: Record, plan: Record) -> bool:
    """The row shows that the outliers before it were no errors."""
    if not plan["every_outlier"]:
        return row["doubt"] < 0
    departure = row["kind"] == LEVEL_SHIFT or row["kind"] == INNOVATIONAL or row["kind"] == PATTERN
    return departure and not plan["kinds"][row["kind"]]


@step
def _between(before: Record, row: Record, after: Record, plan: Record) -> float:
    if NO_TIME < before["time"] <= row["time"] <= after["time"] and after["time"] - before["time"] > 0:
        share = (row["time"] - before["time"]) / (after["time"] - before["time"])
    else:
        share = (row["position"] - before["position"]) / (after["position"] - before["position"])
    end = nearest(after["clean"], before["clean"], plan["turn"])
    return wrapped(before["clean"] + (share * end - share * before["clean"]), plan["turn"])


@step
def _release(slot: int, cursors: np.ndarray, queued: np.ndarray, out: np.ndarray, written: int) -> int:
    """Hand on every row that waits. An outlier that could not be filled stands; a dead reading stays null."""
    while cursors[slot]["count"]:
        take(cursors, queued, slot, out, written)
        row = out[written]
        if _is_blank(row) and (row["status"] == MISSING or not is_dead(row)):
            row["clean"], row["treated"] = row["value"], False
        written += 1
    return written
