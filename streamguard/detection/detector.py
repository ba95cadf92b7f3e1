"""A running level and spread for each series; readings far from the level are flagged and not learned."""

import numpy as np

from streamguard.compiled import kernel
from streamguard.events import EVENT, GAP_TRACK
from streamguard.series import SeriesTable
from streamguard.settings import Settings
from streamguard.stage import Rule
from streamguard.vocabulary import ADDITIVE, GAP, LEVEL_SHIFT, MISSING, NO_TIME, OK, WARMUP, WARNING

STATE = np.dtype(
    [
        ("seen", "i8"),
        ("n", "i8"),
        ("time", "i8"),
        ("cadence", "i8"),
        ("level", "f8"),
        ("spread", "f8"),
        ("event", EVENT),
    ],
    align=True,
)


@kernel
def _judge(states: np.ndarray, rows: np.ndarray, events: np.ndarray, ruled: bool) -> int:
    written = 0
    for i in range(len(rows)):
        row = rows[i]
        s = states[row["slot"]]
        event = s["event"]
        row["position"] = s["seen"]
        s["seen"] += 1
        s["cadence"], s["time"] = row["time"] - s["time"], row["time"]
        if not ruled and s["n"] >= 20:
            half = 6 * s["spread"] + 1e-9
            row["expected"], row["lower"], row["upper"] = s["level"], s["level"] - half, s["level"] + half
            row["score"] = abs(row["value"] - s["level"]) / half
        if row["status"] == MISSING:
            continue
        if not ruled and s["n"] < 20:
            row["status"] = WARMUP
        row["alert"] = 0
        if row["score"] > 1:
            event["points"] += 1
            event["end_time"], event["end_position"] = row["time"], row["position"]
            if event["points"] == 1:
                event["slot"], event["kind"], event["severity"], event["closed"] = row["slot"], ADDITIVE, WARNING, False
                event["key"] = row["position"] if row["time"] == NO_TIME else row["time"]
                event["start_time"], event["start_position"] = row["time"], row["position"]
                event["value"], event["expected"], event["score"] = row["value"], row["expected"], row["score"]
                event["lower"], event["upper"] = row["lower"], row["upper"]
                event["magnitude"], row["alert"] = row["value"] - row["expected"], WARNING
            if event["points"] == 10:
                event["kind"], s["level"] = LEVEL_SHIFT, row["value"]
            row["kind"], event["row"] = event["kind"], i
            if event["points"] in (1, 10):
                events[written] = event
                written += 1
            continue
        if event["points"]:
            event["closed"], event["row"] = True, i
            events[written] = event
            written += 1
            event["points"] = 0
        s["n"] += 1
        error = row["value"] - s["level"]
        s["level"] += error / min(s["n"], 5)
        if s["n"] > 1:
            s["spread"] += (abs(error) - s["spread"]) / min(s["n"] - 1, 200)
    return written


class Detector:
    def __init__(self, settings: Settings, series: SeriesTable, rule: Rule | None = None) -> None:
        self._states = series.bank(STATE, "detector")
        self._rule = rule

    def judge(self, rows: np.ndarray) -> np.ndarray:
        """Fill in the rows, and return the event records that they caused."""
        missing = ~np.isfinite(rows["value"])
        rows["value"][missing] = np.nan
        rows["status"], rows["clean"] = np.where(missing, MISSING, OK), rows["value"]
        rows["expected"] = rows["lower"] = rows["upper"] = rows["score"] = np.nan
        rows["kind"] = rows["alert"] = rows["treated"] = 0
        if self._rule:
            self._rule.judge(rows)
        events = np.empty(len(rows), EVENT)
        return events[: _judge(self._states.records, rows, events, self._rule is not None)]

    def open_events(self, slots: np.ndarray) -> np.ndarray:
        events = self._states.records["event"][slots]
        events["slot"] = slots
        return events[events["points"] > 0]

    def overdue(self, slots: np.ndarray, silent_seconds: np.ndarray) -> np.ndarray:
        states = self._states.records[slots]
        events = np.zeros(len(slots), EVENT)
        events["slot"], events["track"], events["kind"], events["severity"] = slots, GAP_TRACK, GAP, WARNING
        events["key"], events["start_time"] = states["time"], states["time"] + states["cadence"]
        events["end_time"] = states["time"] + (silent_seconds * 1e9).astype(np.int64)
        return events[(states["n"] >= 20) & (states["cadence"] > 0) & (silent_seconds * 1e9 > 8 * states["cadence"])]
