"""`zscore`, `mad`, `iqr` and `seasonal-naive`: a centre and a spread from the readings just before."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.core.series import Bank, SeriesTable, window
from streamguard.core.settings import Settings
from streamguard.detection.methods import moments
from streamguard.detection.methods.measure import MEANING, Measures
from streamguard.detection.methods.verdict import LARGEST, NORMAL_99, TERMS, is_due, pronounce, terms_of, withhold

WINDOW = 60

_THRESHOLDS = {"zscore": 3.0, "mad": 3.0, "iqr": 1.5, "seasonal-naive": NORMAL_99}
_MAD_TO_DEVIATION = 1.482602218505602  # for a normal distribution
_TAIL = 0.05


class ClassicRule:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._method = settings.method
        self._terms = series.options(settings, TERMS, _terms)
        self._measures = Measures(settings, series)
        longest = max(each.window or WINDOW for each in settings.variants())
        if self._method in ("mad", "iqr"):
            self._windows = sorted_windows(series, longest, (*MEANING, "window"), "rule_sorted")
        else:
            self._windows = summed_windows(series, longest, (*MEANING, "window", "method"), "rule_sums")

    def judge(self, rows: np.ndarray) -> None:
        terms, windows = self._terms.records, self._windows.records
        measures = self._measures.of(rows, terms)
        if self._method in ("mad", "iqr"):
            _by_ranks(rows, terms, measures, windows["fill"], windows["values"], self._method == "iqr")
        else:
            by_moments(rows, terms, measures, windows, self._method == "seasonal-naive")


def sorted_windows(series: SeriesTable, capacity: int, depends: tuple[str, ...], name: str) -> Bank:
    limits = {"fill.size": capacity, "fill.seen": 2**62}
    return series.bank(window.layout(capacity), name, depends=depends, limits=limits, elastic=True)


def summed_windows(series: SeriesTable, capacity: int, depends: tuple[str, ...], name: str) -> Bank:
    return series.bank(moments.layout(capacity), name, depends=depends, limits={"sums.seen": 2**62}, elastic=True)


def _terms(settings: Settings) -> tuple:
    size = settings.window or WINDOW
    return terms_of(settings, size, size, settings.threshold or _THRESHOLDS[settings.method])


@kernel
def by_moments(rows: np.ndarray, all_terms: np.ndarray, measures: np.ndarray, windows: np.ndarray, naive: bool) -> None:
    """A forecast is `naive` when it stands as it is, rather than be corrected by its mean miss."""
    for i, row in enumerate(rows):
        terms, recent, due = all_terms[row["slot"]], windows[row["slot"]], is_due(row)
        sums, count = recent["sums"], min(recent["sums"]["seen"], terms["window"])
        if count < terms["warm_up"] or np.isnan(measures[i]["base"]):
            withhold(row)
        elif naive:
            pronounce(row, terms, measures[i], (0.0, 0.0, 0.0, moments.root_mean_square(sums, count)))
        else:
            pronounce(row, terms, measures[i], (moments.mean(sums, count), 0.0, 0.0, moments.deviation(sums, count)))
        if due and abs(measures[i]["miss"]) < LARGEST:
            moments.remember(sums, recent["values"], terms["window"], measures[i]["miss"])


@kernel
def _by_ranks(
    rows: np.ndarray, all_terms: np.ndarray, measures: np.ndarray, fills: np.ndarray, values: np.ndarray, tukey: bool
) -> None:
    for i, row in enumerate(rows):
        slot, due = row["slot"], is_due(row)
        terms, fill = all_terms[slot], fills[slot]
        fill["size"] = terms["window"]
        if window.held(fill) < terms["warm_up"] or np.isnan(measures[i]["base"]):
            withhold(row)
        else:
            pronounce(row, terms, measures[i], _fences(fill, values, slot, tukey))
        if due and abs(measures[i]["miss"]) < LARGEST:
            window.remember(fill, values, slot, measures[i]["miss"])


@step
def _fences(fill: np.void, values: np.ndarray, slot: int, tukey: bool) -> tuple[float, float, float, float]:
    median, down, up = window.quantile(fill, values, slot, 0.5), 0.0, 0.0
    if tukey:
        down, up = (
            median - window.quantile(fill, values, slot, 0.25),
            window.quantile(fill, values, slot, 0.75) - median,
        )
        unit = down + up
    else:
        ordered, count = values[slot, window.SORTED], window.held(fill)
        unit = _MAD_TO_DEVIATION * _median_distance(ordered, count, median)
    if unit == 0:  # most readings are equal, as from a coarse sensor: its usual step is then the unit
        low, high = window.quantile(fill, values, slot, _TAIL), window.quantile(fill, values, slot, 1 - _TAIL)
        unit = max(median - low, high - median)
    return median, down, up, unit


@step
def _median_distance(ordered: np.ndarray, count: int, centre: float) -> float:
    """The half of the values that is nearest to the centre lies side by side, so bisection finds it."""
    half = (count + 1) // 2
    low, high = 0, count - half
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if centre - ordered[middle] > ordered[middle + half] - centre else (low, middle)
    inner = max(centre - ordered[low], ordered[low + half - 1] - centre)
    if count % 2:
        return inner
    before = centre - ordered[low - 1] if low else np.inf
    after = ordered[low + half] - centre if low + half < count else np.inf
    return (inner + max(inner, min(before, after))) / 2
