"""Any river anomaly detector or forecaster as a rule, with one copy of the model for each series."""

import logging
from typing import Any

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.series import SeriesTable, window
from streamguard.core.settings import Settings
from streamguard.core.stage import Rule
from streamguard.core.vocabulary import MISSING, NO_KIND, OK
from streamguard.detection.methods.classic import WINDOW, by_moments, sorted_windows, summed_windows
from streamguard.detection.methods.measure import MEANING, Measures, shortest_way
from streamguard.detection.methods.river_models import DETECTOR, FORECASTER, model_of, role_of
from streamguard.detection.methods.verdict import (
    LARGEST,
    NORMAL_99,
    TERMS,
    as_reading,
    grade,
    is_due,
    terms_of,
    withhold,
)

_MEMORY = 1000
_USUAL = 0.995  # the share of a detector's earlier scores that count as usual
_TAUGHT_UNDER = (*MEANING, "window")


def river_rule(settings: Settings, series: SeriesTable) -> Rule:
    models = _Models(settings, series)
    return _ByForecast(settings, series, models) if models.role == FORECASTER else _ByScore(settings, series, models)


class _Models:
    """A model cannot go into a snapshot, but the readings that it learned from can.

    So once in each window a series' model is replaced by a new one that has learned just the last window.
    It then always follows from the two windows that are kept, and a restart changes nothing.
    """

    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._blank = model_of(settings.method)
        self.role = role_of(self._blank)
        self.longest = max(each.window or _MEMORY for each in settings.variants())
        self._sizes = series.options(settings, np.dtype([("size", "i8")]), lambda own: (own.window or _MEMORY,))
        layout = np.dtype([("seen", "i8"), ("values", "f8", 2 * self.longest)])
        self._taught = series.bank(
            layout, "river_readings", depends=_TAUGHT_UNDER, limits={"seen": 2**62}, elastic=True
        )
        self._live: dict[int, tuple[tuple[int, int], Any]] = {}  # by slot: the lesson that a model has had, and it
        self._failed = False
        series.on_add.append(lambda slot, _: self._drop([slot]))
        series.on_remove.append(lambda slots: self._drop(slots.tolist()))

    def opinions(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each row's forecast or score, made before the model learns the row; NaN where it has none."""
        opinions = np.full(len(rows), np.nan)
        asked = np.flatnonzero((rows["kind"] == NO_KIND) & ((rows["status"] == OK) | (rows["status"] == MISSING)))
        seen, kept, sizes = self._taught.records["seen"], self._taught.records["values"], self._sizes.records["size"]
        for i, slot, value in zip(asked, rows["slot"][asked].tolist(), values[asked].tolist(), strict=True):
            count, size = int(seen[slot]), int(sizes[slot])
            taught, model = self._live.get(slot, (None, None))
            if taught != _lesson(count, size):
                model = self._rebuilt(kept[slot], count, size)
            opinions[i] = self._consult(model, value)
            if learns := abs(value) < LARGEST:
                kept[slot, count % (2 * size)], seen[slot] = value, count + 1
            self._live[slot] = (_lesson(count, size)[0], count + learns), model
        return opinions

    def _rebuilt(self, kept: np.ndarray, count: int, size: int) -> Any:
        model = self._blank.clone()
        for value in kept[np.arange(*_lesson(count, size)) % (2 * size)].tolist():
            self._consult(model, value)  # some detectors learn as they score
        return model

    def _consult(self, model: Any, value: float) -> float:
        learns = abs(value) < LARGEST
        if self.role != FORECASTER and not learns:
            return np.inf if abs(value) >= LARGEST else np.nan
        given = ({"value": value},) if self.role == DETECTOR else ({}, value)
        try:
            opinion = float(model.forecast(1)[0] if self.role == FORECASTER else model.score_one(*given))
        except (ArithmeticError, LookupError, TypeError, ValueError):  # how river's models say that they are not ready
            opinion = np.nan
        try:
            if learns and self.role == FORECASTER:
                model.learn_one(x={}, y=value)  # a pipeline takes the features first, and a forecaster the target
            elif learns:
                model.learn_one(*given)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            if not self._failed:
                logging.getLogger("streamguard").warning("The river model could not learn %g: %r.", value, error)
            self._failed = True
        return opinion

    def _drop(self, slots: list[int]) -> None:
        for slot in slots:
            self._live.pop(slot, None)


class _ByForecast:
    """A 99% interval round the forecast, from the size of its recent misses."""

    def __init__(self, settings: Settings, series: SeriesTable, models: _Models) -> None:
        self._models, self._measures = models, Measures(settings, series)
        self._terms = series.options(settings, TERMS, lambda own: _terms(own, own.threshold or NORMAL_99))
        self._misses = summed_windows(series, models.longest, (*_TAUGHT_UNDER, "method"), "river_misses")

    def judge(self, rows: np.ndarray) -> None:
        measures = self._measures.of(rows, self._terms.records)
        forecasts = self._models.opinions(rows, measures["miss"])
        forecasts[~(abs(forecasts) < LARGEST)] = np.nan
        measures["base"] += forecasts
        measures["miss"] -= forecasts
        by_moments(rows, self._terms.records, measures, self._misses.records, True)


class _ByScore:
    """A detector's score as a share of the threshold, or else against its own recent scores."""

    def __init__(self, settings: Settings, series: SeriesTable, models: _Models) -> None:
        self._models, self._measures = models, Measures(settings, series)
        self._terms = series.options(settings, TERMS, lambda own: _terms(own, own.threshold or 0.0))
        self._scores = sorted_windows(series, models.longest, (*_TAUGHT_UNDER, "method"), "river_scores")
        self._levels = sorted_windows(series, WINDOW, MEANING, "river_levels")

    def judge(self, rows: np.ndarray) -> None:
        scores, levels, terms = self._scores.records, self._levels.records, self._terms.records
        measures = self._measures.of(rows, terms)
        _expect_median(rows, terms, measures, levels["fill"], levels["values"])
        _by_score(rows, terms, scores["fill"], scores["values"], self._models.opinions(rows, measures["miss"]))


def _lesson(count: int, size: int) -> tuple[int, int]:
    """From which reading to which a series' model should have learned."""
    return max(count // size - 1, 0) * size, count


def _terms(settings: Settings, threshold: float) -> tuple:
    size = settings.window or _MEMORY
    return terms_of(settings, size, min(size, WINDOW), threshold)


@kernel
def _expect_median(
    rows: np.ndarray, terms: np.ndarray, measures: np.ndarray, fills: np.ndarray, values: np.ndarray
) -> None:
    """A detector makes no forecast, and treatments and events need one."""
    for i, row in enumerate(rows):
        slot, fill = row["slot"], fills[row["slot"]]
        fill["size"] = WINDOW
        if fill["seen"] and (is_due(row) or row["status"] == MISSING):
            row["expected"] = as_reading(terms[slot], measures[i]["base"] + window.quantile(fill, values, slot, 0.5))
        if abs(measures[i]["miss"]) < LARGEST:
            window.remember(fill, values, slot, measures[i]["miss"])


@kernel
def _by_score(rows: np.ndarray, all_terms: np.ndarray, fills: np.ndarray, values: np.ndarray, raw: np.ndarray) -> None:
    for i, row in enumerate(rows):
        slot = row["slot"]
        terms, fill = all_terms[slot], fills[slot]
        fill["size"] = terms["window"]
        if not is_due(row) or np.isnan(raw[i]) or (raw[i] == 0 and not fill["seen"]):  # river's warm-up score is 0
            withhold(row)
            continue
        if window.held(fill) < terms["warm_up"]:
            withhold(row)
        elif terms["threshold"]:
            _grade_score(row, terms, raw[i], 0.0, terms["threshold"])
        else:
            median = window.quantile(fill, values, slot, 0.5)
            _grade_score(row, terms, raw[i], median, window.quantile(fill, values, slot, _USUAL))
        if abs(raw[i]) < LARGEST:
            window.remember(fill, values, slot, raw[i])


@step
def _grade_score(row: np.void, terms: np.void, raw: float, usual: float, edge: float) -> None:
    miss = shortest_way(row["value"] - row["expected"], terms["turn"])
    score = (raw - usual) / (edge - usual) * terms["sensitivity"] if raw > usual else 0.0
    score = min(score, 1.0) if abs(miss) <= terms["min_deviation"] else score
    grade(row, terms, miss > 0, score, score > 2)
