"""`zscore`, `mad`, `iqr` and `seasonal-naive`: a centre and a spread from the readings just before."""

from dataclasses import replace

import numpy as np

from streamguard.compiled import kernel, step
from streamguard.methods import lag, moments
from streamguard.methods.verdict import LARGEST, NORMAL_99, TERMS, is_due, pronounce, terms_of, variants, withhold
from streamguard.series import Bank, SeriesTable, window
from streamguard.settings import Settings

WINDOW = 60

_THRESHOLDS = {"zscore": 3.0, "mad": 3.0, "iqr": 1.5, "seasonal-naive": NORMAL_99}
_MAD_TO_DEVIATION = 1.482602218505602  # for a normal distribution
_TAIL = 0.05
_MEANING = ("season", "log", "counter", "circular")  # the settings that decide what the numbers in a window are


class ClassicRule:
    def __init__(self, settings: Settings, series: SeriesTable) -> None:
        self._method = settings.method
        self._terms = series.options(settings, TERMS, _terms)
        longest = max(each.window or WINDOW for each in variants(settings))
        ring = max(lag.SHORTEST_RING, *(lag.lag_of(replace(each, counter=False))[-1] for each in variants(settings)))
        self._seasons = series.bank(
            lag.layout(ring), "rule_season", depends=(*_MEANING, "method"), limits={"place.count": ring}, elastic=True
        )
        if self._method in ("mad", "iqr"):
            self._windows = sorted_windows(series, longest, (*_MEANING, "window"), "rule_sorted")
        else:
            self._windows = summed_windows(series, longest, (*_MEANING, "window", "method"), "rule_sums")

    def judge(self, rows: np.ndarray) -> None:
        terms, seasons, windows = self._terms.records, self._seasons.records, self._windows.records
        if self._method in ("mad", "iqr"):
            _by_ranks(rows, terms, seasons, windows["fill"], windows["values"], self._method == "iqr")
        else:
            _by_moments(rows, terms, seasons, windows, self._method == "seasonal-naive")


def sorted_windows(series: SeriesTable, capacity: int, depends: tuple[str, ...], name: str) -> Bank:
    limits = {"fill.size": capacity, "fill.seen": 2**62}
    return series.bank(window.layout(capacity), name, depends=depends, limits=limits, elastic=True)


def summed_windows(series: SeriesTable, capacity: int, depends: tuple[str, ...], name: str) -> Bank:
    return series.bank(moments.layout(capacity), name, depends=depends, limits={"sums.seen": 2**62}, elastic=True)


def _terms(settings: Settings) -> tuple:
    size = settings.window or WINDOW
    return terms_of(settings, size, size, settings.threshold or _THRESHOLDS[settings.method], lag.lag_of(settings))


@kernel
def _by_moments(rows: np.ndarray, all_terms: np.ndarray, seasons: np.ndarray, windows: np.ndarray, naive: bool) -> None:
    for row in rows:
        terms = all_terms[row["slot"]]
        base, miss = _measure(row, terms, seasons[row["slot"]])
        judge_by_moments(row, terms, windows[row["slot"]], base, miss, naive)


@step
def judge_by_moments(row: np.void, terms: np.void, recent: np.void, base: float, miss: float, naive: bool) -> None:
    """A forecast is `naive` when it stands as it is, rather than be corrected by its mean miss."""
    sums, due = recent["sums"], is_due(row)
    count = min(sums["seen"], terms["window"])
    if count < terms["warm_up"] or np.isnan(base):
        withhold(row)
    elif naive:
        pronounce(row, terms, base, miss, (0.0, 0.0, 0.0, moments.root_mean_square(sums, count)))
    else:
        pronounce(row, terms, base, miss, (moments.mean(sums, count), 0.0, 0.0, moments.deviation(sums, count)))
    if due and abs(miss) < LARGEST:
        moments.remember(sums, recent["values"], terms["window"], miss)


@kernel
def _by_ranks(
    rows: np.ndarray, all_terms: np.ndarray, seasons: np.ndarray, fills: np.ndarray, values: np.ndarray, tukey: bool
) -> None:
    for row in rows:
        slot, due = row["slot"], is_due(row)
        terms, fill = all_terms[slot], fills[slot]
        fill["size"] = terms["window"]
        base, miss = _measure(row, terms, seasons[slot])
        if window.held(fill) < terms["warm_up"] or np.isnan(base):
            withhold(row)
        else:
            pronounce(row, terms, base, miss, _fences(fill, values, slot, tukey))
        if due and abs(miss) < LARGEST:
            window.remember(fill, values, slot, miss)


@step
def _measure(row: np.void, terms: np.void, history: np.void) -> tuple[float, float]:
    """What a reading is compared with (0, or an earlier reading), and how far from that it is."""
    value = row["value"] if is_due(row) else np.nan
    value = (-np.inf if value <= 0 else np.log(value)) if terms["log"] else value
    if not terms["lag"]["size"]:
        return 0.0, value
    base = lag.exchange(history, terms["lag"], row, value if abs(value) < LARGEST else np.nan)
    miss = value - base
    if terms["counter"] and miss < 0:  # it was reset
        return np.nan, np.nan
    return base, miss - terms["turn"] * np.rint(miss / terms["turn"]) if terms["turn"] else miss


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
        ordered, count = values[slot, 1], window.held(fill)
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
