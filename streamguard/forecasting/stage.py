"""The stage that keeps each series' memory, and fills long holes from it."""

import numpy as np

from streamguard.core.events import EVENT
from streamguard.core.records import ROW
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.core.stage import Judged, Stage
from streamguard.forecasting.course import Course
from streamguard.forecasting.memory import FEWEST, LIMITS, MEMORY, OPTIONS, hole, remember


class Forecaster:
    """It comes after the treatments, and fills only what they have left empty."""

    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._settings, self._series = settings, series
        self._memories = series.bank(MEMORY, "forecast", limits=LIMITS)
        self._options = series.options(settings, OPTIONS, _options_of)

    def push(self, rows: np.ndarray, events: np.ndarray) -> Judged:
        memories, options, place = self._memories.records, self._options.records, -1
        while (place := remember(rows, memories, options, place + 1)) < len(rows):
            places = hole(rows, memories, options, place)
            course = self._course(rows["slot"][place])
            rows["clean"][places] = course.at(rows["time"][places], rows["position"][places], 0.5)[0]
            rows["treated"][places] = True
        return rows, events

    def flush(self, slots: np.ndarray) -> Judged:
        return np.empty(0, ROW), np.empty(0, EVENT)

    def course(self, name: str) -> Course | None:
        """None if too little is remembered of the series."""
        slot = self._series.slots.get(name)
        return None if slot is None or self._memories.records["count"][slot] < FEWEST else self._course(slot)

    def _course(self, slot: int) -> Course:
        return Course(self._memories.records[slot].copy(), self._settings.for_series(self._series.names[slot]))


def stages(settings: Settings, series: SeriesTable) -> list[Stage]:
    wanted = settings.forecasts or any(each.fill_for for each in settings.variants())
    return [Forecaster(settings, series)] if wanted else []


def _options_of(settings: Settings) -> tuple:
    fill_for = settings.fill_for if settings.treat not in (None, "trim") else None
    return settings.counter, settings.circular or 0, fill_for or 0, "missing" in settings.treat_kinds
