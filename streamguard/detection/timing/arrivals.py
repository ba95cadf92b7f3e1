"""A clock of arrival for series whose readings have no times, by which they can be missed. No row depends on it."""

import numpy as np

from streamguard.core.compiled import kernel
from streamguard.core.events import GAP_TRACK, Event, named
from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import OK
from streamguard.detection.naming import journal
from streamguard.detection.timing import clock, gaps, wall


class Arrivals:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._series = series
        self._clocks = series.bank(clock.CLOCK)
        self._zone = wall.offsets(settings.timezone, settings.holidays)

    def hear(self, slots: np.ndarray, counts: np.ndarray, time: int) -> np.ndarray:
        """These series have had so many readings by now. Returns the seconds of silence that deserve an alert."""
        rows = np.zeros(len(slots), ROW)
        rows["slot"], rows["time"], rows["position"] = slots, time, counts - 1
        return _hear(self._clocks.records, rows, self._zone)

    def gap(self, slot: int, silence: float, settings: Settings) -> Event:
        """The open gap that follows a series' last arrival."""
        journals = np.zeros(1, journal.JOURNAL)
        alerts = settings.for_series(self._series.names[slot]).alerts
        _open_gap(journals, self._clocks.records, int(slot), float(silence), alerts)
        events = journals["events"][:, GAP_TRACK]
        events["slot"] = slot
        return named(events, self._series.names)[0]


@kernel
def _hear(clocks: np.ndarray, rows: np.ndarray, zone: np.ndarray) -> np.ndarray:
    patience = np.empty(len(rows))
    for i, row in enumerate(rows):
        own = clocks[row["slot"]]
        if clock.admit(own, row["time"], row["value"]) == OK:
            clock.place(own, row["time"], zone)
            clock.hear(own, row)
        patience[i] = gaps.patience(own, zone)
    return patience


@kernel
def _open_gap(journals: np.ndarray, clocks: np.ndarray, slot: int, silence: float, alerts: bool) -> None:
    gaps.open_gap(journals[0], clocks[slot], silence, alerts)
