"""The treatments that need nothing from the future. For the two that do, it only blanks the rows to be filled."""

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.events import EVENT
from streamguard.core.records import ROW
from streamguard.core.series import Bank, SeriesTable, window
from streamguard.core.series.waiting import paced
from streamguard.core.series.window import ARRIVED, held, quantile, remember
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import (
    DUPLICATE,
    JOINT,
    LATE,
    LEVEL_SHIFT,
    LIMIT,
    MAINTENANCE,
    MARK_NORMAL,
    MISSING,
    NO_KIND,
    NO_TIME,
    STUCK,
)
from streamguard.treatment import doubt, precedent
from streamguard.treatment.choice import band, is_chosen, is_dead
from streamguard.treatment.circle import nearest, wrapped
from streamguard.treatment.plan import BFILL, CAP, FFILL, LINEAR, MEAN, NONE, REGRESS, TRIM

_STATE = np.dtype(
    [
        ("dead", "i8"),  # dead readings in a row
        ("good", "f8"),  # the last reading that was let pass
        ("has_good", "?"),
        ("is_frozen", "?"),  # those include stuck readings that had become implausible
        ("treated", "?"),  # what became of the last reading, for its duplicates
        ("clean", "f8"),
        ("time", "i8"),
        ("pace", "f8"),
        ("precedent", precedent.PRECEDENT),
        ("judge", doubt.JUDGE),
    ],
    align=True,
)
_FEWEST_FOR_QUANTILES = 20
_SLOW = 12 * 3600e9  # nanoseconds between readings


class Replacer:
    """A row that comes in treated stays so. In any other, a `clean` unlike `value` is what its group implies."""

    def __init__(self, plans: Bank, series: SeriesTable, longest_window: int) -> None:
        self._plans = plans
        self._states = series.bank(_STATE, "treatment")
        layout = window.layout(longest_window)
        self._windows = series.bank(layout, "treatment_window", limits={"fill.seen": 2**62}, elastic=True)

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        if len(rows):
            windows = self._windows.records
            _treat(rows, self._plans.records, self._states.records, windows["fill"], windows["values"])
        return rows, events

    def flush(self, slots: np.ndarray) -> Judged:
        return np.empty(0, ROW), np.empty(0, EVENT)


@kernel
def _treat(rows: np.ndarray, plans: np.ndarray, states: np.ndarray, fills: np.ndarray, values: np.ndarray) -> None:
    _treat_all(rows, plans, states, fills, values)  # a step counts no references, which a loop here would for each row


@step
def _treat_all(rows: np.ndarray, plans: np.ndarray, states: np.ndarray, fills: np.ndarray, values: np.ndarray) -> None:
    for row in rows:
        plan, state, fill = plans[row["slot"]], states[row["slot"]], fills[row["slot"]]
        implied = np.nan if row["clean"] == row["value"] else row["clean"]
        if not row["treated"]:
            row["clean"] = row["value"]
        if plan["method"] == NONE:
            continue
        if row["status"] == DUPLICATE and row["time"] == state["time"]:
            if state["treated"]:
                row["clean"], row["treated"] = state["clean"], True
        elif row["status"] == LATE or row["status"] == DUPLICATE:  # it has no forecast, and its neighbours have gone
            if is_chosen(row, plan):
                row["clean"], row["treated"] = np.nan, True
        elif row["status"] != MAINTENANCE:
            if fill["size"] != plan["window"] or (row["kind"] == LEVEL_SHIFT and row["score"] > 1):
                fill["size"], fill["seen"] = plan["window"], 0
            if state["time"] and row["time"] != NO_TIME:
                _keep_pace(state, float(row["time"]) - float(state["time"]))
            _treat_in_turn(row, plan, state, fill, values, implied)
            state["clean"], state["treated"], state["time"] = row["clean"], row["treated"], row["time"]


@step
def _keep_pace(state: Record, elapsed: float) -> None:
    if elapsed > 2 * state["pace"] > 0:
        precedent.skip(state["precedent"], elapsed / state["pace"] - 1)
    state["pace"] = paced(state["pace"], elapsed)


@step
def _treat_in_turn(row: Record, plan: Record, state: Record, fill: Record, values: np.ndarray, implied: float) -> None:
    past, judge = state["precedent"], state["judge"]
    is_resting = row["kind"] == STUCK and _may_rest(row, plan, state)
    dead = is_dead(row) and not is_resting
    if dead:
        precedent.skip(past, 1.0)
        if state["dead"] >= doubt.BRIEF:
            doubt.end_pulse(judge)
    elif not plan["every_outlier"]:
        is_slow = row["time"] != NO_TIME and state["pace"] > _SLOW
        verdict = doubt.doubt(judge, past, row, is_slow)
        row["doubt"] = row["doubt"] if plan["hindsight"] else verdict  # which a first pass has settled
    intervened = row["treated"]
    chosen = not intervened and not is_resting and is_chosen(row, plan)
    state["dead"] = state["dead"] + 1 if dead else 0
    state["is_frozen"] = dead and (state["is_frozen"] or row["kind"] == STUCK)
    if chosen and (plan["method"] == TRIM or plan["method"] == BFILL or plan["method"] == LINEAR):
        row["clean"], row["treated"] = np.nan, True
    elif chosen and state["dead"] > plan["fill_limit"]:
        _set(row, np.nan)
    elif plan["method"] == CAP and not dead and not row["treated"]:
        _set(row, _capped(row, plan, fill, values, chosen))
    elif chosen:
        estimate = _estimate(row, plan, past, fill, values, implied)
        _set(row, state["good"] if np.isnan(estimate) and state["has_good"] else estimate)
    if row["treated"] and plan["is_plain"] and not np.isnan(row["clean"]):
        row["clean"] = precedent.plausible(past, row["clean"])
    if np.isnan(row["clean"]) or (chosen and dead):
        return
    if not chosen:
        state["good"], state["has_good"] = row["clean"], True
    if is_resting:
        precedent.rest(past, row["value"])
    elif not (chosen or dead or intervened or (doubt.is_in_pulse(judge) and not plan["every_outlier"])):
        precedent.trust(past, row["value"], row["expected"], state["pace"], doubt.is_dirty(judge, past))
    if fill["size"] and (plan["method"] == CAP or not chosen):
        remember(fill, values, row["slot"], row["value"] if plan["method"] == CAP else row["clean"])


@step
def _may_rest(row: Record, plan: Record, state: Record) -> bool:
    may = not plan["every_outlier"] and not state["is_frozen"]
    return may and precedent.may_rest(state["precedent"], row["value"], row["expected"])


@step
def _estimate(row: Record, plan: Record, past: Record, fill: Record, values: np.ndarray, implied: float) -> float:
    """NaN where the last good reading is to stand in."""
    if plan["method"] == FFILL:
        return np.nan
    if plan["method"] == MEAN:
        return _mean(fill, values, row["slot"], plan["turn"])
    if plan["method"] == REGRESS and not np.isnan(implied):
        return implied
    return (
        row["expected"] if plan["every_outlier"] or row["kind"] == JOINT else precedent.estimate(past, row["expected"])
    )


@step
def _mean(fill: Record, values: np.ndarray, slot: int, turn: float) -> float:
    count, total = held(fill), 0.0
    for i in range(count):
        total += nearest(values[slot, ARRIVED, i], values[slot, ARRIVED, 0], turn) / count
    return wrapped(total, turn) if count else np.nan


@step
def _capped(row: Record, plan: Record, fill: Record, values: np.ndarray, chosen: bool) -> float:
    value, lower, upper = row["value"], -np.inf, np.inf
    if fill["size"] and held(fill) >= min(_FEWEST_FOR_QUANTILES, fill["size"]):
        # Winsorizing takes in the whole tail, flagged or not.
        is_spared = row["kind"] == LIMIT or row["mark"] == MARK_NORMAL or plan["probable_only"]
        if chosen or (not is_spared and (row["kind"] == NO_KIND or plan["kinds"][row["kind"]])):
            lower = quantile(fill, values, row["slot"], plan["low"])
            upper = quantile(fill, values, row["slot"], plan["high"])
    elif chosen:
        lower, upper = band(row, plan["turn"])
    if plan["caps_high"] and value > upper:
        return wrapped(upper, plan["turn"])
    return wrapped(lower, plan["turn"]) if plan["caps_low"] and value < lower else value


@step
def _set(row: Record, clean: float) -> None:
    row["clean"] = clean
    row["treated"] = not np.isnan(clean) if row["status"] == MISSING else clean != row["value"]
