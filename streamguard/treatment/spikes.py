"""With hindsight, a reading that had the benefit of the doubt loses it if the series comes straight back."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.series.waiting import is_in_turn
from streamguard.core.vocabulary import OK
from streamguard.treatment.doubt import BRIEF, SUSPECT

_SPAN = BRIEF + 2  # the longest spike, and a reading on each side
_FLAT = 0.85  # its least height above those two, over its greatest: what is real rises and falls
_LONE = 1.5 * SUSPECT  # the doubt that a single reading needs, as real ones are more common than flat tops

_READING = np.dtype([("position", "i8"), ("time", "i8"), ("value", "f8"), ("doubt", "f8")])
_FOUND = np.dtype([("row", "i8"), ("first", _READING), ("last", _READING)])
_LATEST = np.dtype([("count", "i8"), ("readings", _READING, _SPAN)])


class Spikes:
    """Finds them in the rows of a first pass, which come batch by batch."""

    def __init__(self) -> None:
        self._latest = np.zeros(1, _LATEST)  # by slot

    def find(self, rows: np.ndarray) -> np.ndarray:
        """For each spike, its first and last readings, and the row in which it has come back."""
        slots = int(rows["slot"].max(initial=0)) + 1
        if slots > len(self._latest):
            self._latest = np.concatenate([self._latest, np.zeros(slots, _LATEST)])
        found = np.empty(len(rows), _FOUND)
        return found[: _find(rows, self._latest, found)]


@kernel
def _find(rows: np.ndarray, latest: np.ndarray, found: np.ndarray) -> int:
    written = 0
    for i in range(len(rows)):
        row, own = rows[i], latest[rows[i]["slot"]]
        if not is_in_turn(row):
            continue
        readings = own["readings"]  # the newest first
        follows = row["position"] > readings[0]["position"]  # else the slot has a new series
        own["count"] = own["count"] * follows + 1 if row["status"] == OK else 0
        for j in range(_SPAN - 1, 0, -1):
            readings[j] = readings[j - 1]
        new = readings[0]
        new["position"], new["time"], new["value"], new["doubt"] = (
            row["position"],
            row["time"],
            row["value"],
            row["doubt"],
        )
        for length in range(1, min(BRIEF, own["count"] - 2) + 1):
            if (_LONE if length == 1 else SUSPECT) < readings[length]["doubt"] <= 1 and _is_spike(readings, length):
                found[written]["row"], found[written]["first"], found[written]["last"] = (
                    i,
                    readings[length],
                    readings[1],
                )
                written += 1
                break
    return written


@step
def _is_spike(readings: np.ndarray, length: int) -> bool:
    after, before = readings[0]["value"], readings[length + 1]["value"]
    side, least, greatest = np.sign(readings[1]["value"] - after), np.inf, 0.0
    for i in range(1, length + 1):
        for base in (before, after):
            height = side * (readings[i]["value"] - base)
            least, greatest = min(least, height), max(greatest, height)
    return least > _FLAT * greatest
