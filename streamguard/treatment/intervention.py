"""Takes the fitted, fading effect of an innovational event out of its rows, and keeps the rest."""

import numpy as np

from streamguard.core.compiled import Record, kernel, step
from streamguard.core.events import EVENT
from streamguard.core.records import ROW
from streamguard.core.series import Bank, SeriesTable
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import INNOVATIONAL, OK
from streamguard.treatment.circle import wrapped

_SHOCK = np.dtype([("start_position", "i8"), ("magnitude", "f8"), ("rate", "f8")])


class Intervention:
    """Uses the fit in the event's latest record, so it runs before any stage that parts rows from their events."""

    def __init__(self, plans: Bank, series: SeriesTable) -> None:
        self._plans = plans
        self._shocks = series.bank(_SHOCK, "intervention")

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        _intervene(rows, events, self._plans.records, self._shocks.records)
        return rows, events

    def flush(self, slots: np.ndarray) -> Judged:
        return np.empty(0, ROW), np.empty(0, EVENT)


@kernel
def _intervene(rows: np.ndarray, events: np.ndarray, plans: np.ndarray, shocks: np.ndarray) -> None:
    read = 0
    for i in range(len(rows)):
        while read < len(events) and events[read]["row"] <= i:
            event, shock = events[read], shocks[events[read]["slot"]]
            if event["kind"] == INNOVATIONAL:
                shock["start_position"] = event["start_position"]
                shock["magnitude"], shock["rate"] = event["magnitude"], event["rate"]
            read += 1
        if rows[i]["kind"] == INNOVATIONAL:
            subtract(rows[i], plans[rows[i]["slot"]], shocks[rows[i]["slot"]])


@step
def subtract(row: Record, plan: Record, shock: Record) -> None:
    effect = shock["magnitude"] * shock["rate"] ** float(row["position"] - shock["start_position"])
    if plan["intervene"] and row["status"] == OK and effect != 0 and np.isfinite(effect):
        row["clean"], row["treated"] = wrapped(row["value"] - effect, plan["turn"]), True
