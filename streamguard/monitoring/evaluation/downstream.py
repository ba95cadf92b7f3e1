"""A stand-in for what users build on a series: a model of the next reading, under time-ordered cross-validation.

A model learns from a variant's values. Every variant is scored on the same raw readings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from streamguard.monitoring.evaluation import Figures, features
from streamguard.monitoring.evaluation.history import History
from streamguard.monitoring.evaluation.variants import Variant, untouched

FOLDS = 5
_FOREST_ROWS = 4000


@dataclass
class Fit:
    figures: Figures
    given: np.ndarray  # for each row, the reading before it as the model saw it
    predicted: np.ndarray  # out of sample; NaN on rows that no fold tests


class Downstream:
    def __init__(self, history: History) -> None:
        self._history = history
        self._indicators = features.indicators(history)
        rows = np.flatnonzero(history.measured)
        # Sums of squares lose their digits on a large offset. The centre is taken from readings that no fold tests.
        self._centre = float(np.median(history.values[rows[:9]]))
        # The first cycle has no reading a cycle before it.
        rows = rows[features.LAGS :]
        rows = rows[min(history.season, len(rows) // 3) :]
        self._blocks = np.array_split(rows, FOLDS + 1)
        self.raw = self._fit(untouched(history))

    def fit(self, variant: Variant) -> Fit:
        is_raw = variant.waits is None and np.array_equal(variant.inputs, self._history.values, equal_nan=True)
        return self.raw if is_raw else self._fit(variant)

    def _fit(self, variant: Variant) -> Fit:
        lags = features.lags(self._history, variant)
        names = ["intercept", *lags, *self._indicators]
        centred = [np.nan_to_num(column - self._centre) for column in lags.values()]
        table = np.array([np.ones(len(variant.inputs)), *centred, *self._indicators.values()]).T
        raw = self._history.values
        # Each fold learns what was final before its first test reading. The coefficients shown are of the whole.
        cuts = [self._blocks[0][0], *(variant.settled[test[0] - 1] + 1 for test in self._blocks[1:]), len(raw)]
        *learned, weights = _least_squares(table, variant.inputs - self._centre, np.maximum.accumulate(cuts))
        guesses = np.array(learned) @ table.T + self._centre
        predicted, folds = np.full(len(raw), np.nan), []
        for fold, (guess, test) in enumerate(zip(guesses, self._blocks[1:], strict=True), 1):
            train, predicted[test] = np.concatenate(self._blocks[:fold]), guess[test]
            folds.append(_fold(raw[train] - guess[train], raw[test], guess[test], len(names) - 1))
        weights[0] += self._centre * (1 - weights[1 : 1 + len(lags)].sum())
        figures = _overall(folds) | {"coefficients": dict(zip(names, weights, strict=True)), "folds": folds}
        return Fit(figures, lags["lag 1"], predicted)

    def importance(self, variant: Variant) -> dict[str, float]:
        """Each feature's share of what a random forest explains."""
        columns = features.lags(self._history, variant)
        scale = np.nanstd(self._history.values)  # trees work in single precision
        columns = {name: np.nan_to_num(column - self._centre) / scale for name, column in columns.items()}
        columns |= features.calendar(self._history)
        rows = np.concatenate(self._blocks)
        rows = np.random.default_rng(0).permutation(rows)[:_FOREST_ROWS]
        rows = rows[np.isfinite(variant.inputs[rows])]
        if not len(rows):
            return dict.fromkeys(columns, np.nan)
        forest = RandomForestRegressor(40, max_depth=8, min_samples_leaf=5, max_features=0.5, random_state=0)
        forest.fit(np.array(list(columns.values())).T[rows], (variant.inputs[rows] - self._centre) / scale)
        return dict(zip(columns, forest.feature_importances_, strict=True))


def _least_squares(table: np.ndarray, targets: np.ndarray, cuts: np.ndarray) -> Iterator[np.ndarray]:
    """The fit from the first cut to each later one. The normal equations are extended, not built anew."""
    gram, moments = np.zeros((table.shape[1], table.shape[1])), np.zeros(table.shape[1])
    for first, stop in pairwise(cuts):
        present = np.isfinite(targets[first:stop])
        block = table[first:stop] * present[:, None]
        gram += block.T @ block
        moments += block.T @ np.where(present, targets[first:stop], 0)
        size = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        yield np.linalg.lstsq(gram / np.outer(size, size), moments / size, rcond=1e-13)[0] / size


def _fold(train_errors: np.ndarray, actual: np.ndarray, guess: np.ndarray, feature_count: int) -> Figures:
    errors = actual - guess
    mse, train_mse = np.mean(errors**2), np.mean(train_errors**2)
    r2 = 1 - mse / actual.var() if actual.min() < actual.max() else np.nan
    freedom = len(actual) - feature_count - 1
    return {
        "train_points": len(train_errors),
        "test_points": len(actual),
        # Without the offset, cutting off a real tail would win just by moving predictions from mean to median.
        "typical_error": np.abs(errors - np.median(train_errors)).mean(),
        "mse": mse,
        "rmse": np.sqrt(mse),
        "r2": r2,
        "adjusted_r2": 1 - (1 - r2) * (len(actual) - 1) / freedom if freedom > 0 else np.nan,
        "train_rmse": np.sqrt(train_mse),
        "gap": np.sqrt(mse) - np.sqrt(train_mse),
    }


def _overall(folds: list[Figures]) -> Figures:
    def mean(name: str) -> float:
        values = [fold[name] for fold in folds if np.isfinite(fold[name])]
        return float(np.mean(values)) if values else np.nan

    rmse, train_rmse = np.sqrt(mean("mse")), np.sqrt(np.mean([fold["train_rmse"] ** 2 for fold in folds]))
    means = {name: mean(name) for name in ("typical_error", "mse", "r2", "adjusted_r2")}
    return means | {"rmse": rmse, "train_rmse": train_rmse, "gap": rmse - train_rmse}
