"""The latest reading of each exported series, and the counts of all rows."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.series import SeriesTable
from streamguard.core.series.waiting import is_in_turn
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import STATUSES

# Each series stands in one of these ways. A free slot, being all zeros, is left out.
_LEFT_OUT, _WANTED, _TURNED_AWAY, _EXPORTED = range(4)
_STANDING = np.dtype([("last_news", "f8"), ("place", "i4"), ("standing", "u1"), ("retired", "?")], align=True)

# An exported series has a place, which holds one of these. A free place is all zeros.
LATEST = np.dtype(
    [
        ("slot", "i8"),
        ("position", "i8"),
        ("seen", "f8"),
        ("value", "f8"),
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("score", "f8"),
        ("outlier_value", "f8"),
        ("outlier_seen", "f8"),
    ]
)
TALLY = np.dtype(
    [
        ("statuses", "i8", len(STATUSES)),
        ("outliers", "i8"),
        ("treated", "i8"),
        ("turned_away", "i8"),
        ("free", "i8"),  # the height of the stack of free places
    ]
)
_ONE_OFF_SECONDS = 60.0  # after which a series that was heard only once gives its place to one that was turned away


@step
def _admit(row: np.void, series: np.void, free: np.ndarray, tally: np.void) -> None:
    # Once places are scarce, a name has to come twice, so that one-off names do not crowd out steady ones.
    if tally["free"] and (row["position"] or not tally["turned_away"]):
        tally["turned_away"] -= series["standing"] == _TURNED_AWAY
        tally["free"] -= 1
        series["place"], series["standing"] = free[tally["free"]], _EXPORTED
    elif series["standing"] == _WANTED:
        tally["turned_away"] += 1
        series["standing"] = _TURNED_AWAY


@step
def _note(row: np.void, latest: np.void, now: float) -> None:
    superseded = latest["seen"] > 0 and not is_in_turn(row)
    latest["slot"], latest["position"], latest["seen"] = row["slot"], row["position"], now
    if not superseded:
        latest["value"], latest["expected"], latest["score"] = row["value"], row["expected"], row["score"]
        latest["lower"], latest["upper"] = row["lower"], row["upper"]
    if row["score"] > 1:
        latest["outlier_value"], latest["outlier_seen"] = row["value"], now


@kernel
def _take(
    rows: np.ndarray, standings: np.ndarray, latest: np.ndarray, free: np.ndarray, tallies: np.ndarray, now: float
) -> None:
    tally = tallies[0]
    for row in rows:
        tally["statuses"][row["status"]] += 1
        tally["outliers"] += row["score"] > 1
        tally["treated"] += row["treated"]
        if row["slot"] < 0:  # evicted later in the same batch
            continue
        series = standings[row["slot"]]
        series["last_news"] = now
        if series["standing"] == _WANTED or series["standing"] == _TURNED_AWAY:
            _admit(row, series, free, tally)
        if series["standing"] == _EXPORTED:
            _note(row, latest[series["place"]], now)


class Gauges:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._settings = settings
        self._standings = series.bank(_STANDING)
        places = min(settings.metrics_max_series, settings.max_series)
        self._latest = np.zeros(places, LATEST)
        self._free = np.arange(places, dtype=np.int32)[::-1].copy()
        self._tallies = np.zeros(1, TALLY)
        self._tallies["free"] = places

    def add(self, slot: int, name: str, settings: Settings) -> None:
        """A series that is restored over itself, as at a reload, is added again and keeps its place."""
        series = self._standings.records[slot]
        is_selective = any("gauges" in rule.values for rule in settings.rules)
        if (settings.for_series(name) if is_selective else settings).gauges:
            series["standing"] = max(series["standing"], _WANTED)
        elif series["standing"] != _LEFT_OUT:
            self.release(np.array([slot]))
            series["standing"] = _LEFT_OUT

    def take(self, rows: np.ndarray, now: float) -> None:
        """Count `ROW` records, and note the latest of each exported series."""
        _take(rows, self._standings.records, self._latest, self._free, self._tallies, now)

    def postpone_retirement(self, slot: int, now: float) -> None:
        self._standings.records["last_news"][slot] = now

    def retire_if_unheard(self, slot: int) -> bool:
        series = self._standings.records[slot]
        series["retired"] |= not series["last_news"]
        return not series["last_news"]

    def returned(self) -> np.ndarray:
        """The slots of retired series that have been heard again since the last call."""
        records = self._standings.records
        slots = np.flatnonzero(records["retired"] & (records["last_news"] > 0))
        records["retired"][slots] = False
        return slots

    def retire(self, now: float) -> np.ndarray:
        """Take the gauges of idle series away, and return the slots of those that have now been idle too long."""
        last_news = self._standings.records["last_news"]
        retired = np.flatnonzero((last_news > 0) & (last_news < now - self._settings.retire_after))
        last_news[retired], self._standings.records["retired"][retired] = 0, True
        self.release(retired)
        if self._tallies["turned_away"][0]:
            seen = self._latest["seen"]
            one_off = (seen > 0) & (seen < now - _ONE_OFF_SECONDS) & (self._latest["position"] == 0)
            self.release(self._latest["slot"][one_off])
        return retired

    def release(self, slots: np.ndarray) -> None:
        """Free the places of these series, which may have one again if they return."""
        before = self._standings.records[slots]
        places = before["place"][before["standing"] == _EXPORTED]
        self._latest[places] = np.zeros((), LATEST)
        height = self._tallies["free"][0]
        self._free[height : height + len(places)] = places
        self._tallies["free"] += len(places)
        self._tallies["turned_away"] -= np.count_nonzero(before["standing"] == _TURNED_AWAY)
        self._standings.records["standing"][slots] = np.minimum(before["standing"], _WANTED)

    def copy(self) -> tuple[np.ndarray, np.void]:
        """The `LATEST` record of each exported series, and the `TALLY`."""
        return self._latest[self._latest["seen"] > 0], self._tallies.copy()[0]
