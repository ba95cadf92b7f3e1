"""What a method judges: each reading, or its logarithm, or its change since a season ago."""

from dataclasses import replace

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.series import SeriesTable
from streamguard.core.settings import Settings
from streamguard.detection.methods import lag
from streamguard.detection.methods.verdict import LARGEST, is_due

MEANING = ("season", "log", "counter", "circular")  # the settings that decide what a measure is

# `miss` is the reading less `base`, which is 0 or an earlier reading. NaN where there is none.
MEASURE = np.dtype([("base", "f8"), ("miss", "f8")])


class Measures:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        ring = max(lag.SHORTEST_RING, *(lag.lag_of(replace(each, counter=False))[-1] for each in settings.variants()))
        self._seasons = series.bank(
            lag.layout(ring), "rule_season", depends=(*MEANING, "method"), limits={"place.count": ring}, elastic=True
        )

    def of(self, rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
        measures = np.empty(len(rows), MEASURE)
        _measure_all(rows, terms, self._seasons.records, measures)
        return measures


@kernel
def _measure_all(rows: np.ndarray, terms: np.ndarray, seasons: np.ndarray, measures: np.ndarray) -> None:
    for i, row in enumerate(rows):
        measures[i]["base"], measures[i]["miss"] = _measure(row, terms[row["slot"]], seasons[row["slot"]])


@step
def _measure(row: np.void, terms: np.void, history: np.void) -> tuple[float, float]:
    value = row["value"] if is_due(row) else np.nan
    value = (-np.inf if value <= 0 else np.log(value)) if terms["log"] else value
    if not terms["lag"]["size"]:
        return 0.0, value
    base = lag.exchange(history, terms["lag"], row, value if abs(value) < LARGEST else np.nan)
    miss = value - base
    if terms["counter"] and miss < 0:  # it was reset
        return np.nan, np.nan
    return base, shortest_way(miss, terms["turn"])


@step
def shortest_way(change: float, turn: float) -> float:
    return change - turn * np.rint(change / turn) if turn else change
