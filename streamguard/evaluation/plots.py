"""The numbers behind a series' plots. The page draws them."""

import numpy as np
import pandas as pd
from scipy import stats

from streamguard.evaluation import Figures
from streamguard.evaluation.downstream import Fit
from streamguard.evaluation.history import History, computable
from streamguard.evaluation.scores import onsets
from streamguard.evaluation.summary import changed
from streamguard.evaluation.variants import Variant
from streamguard.events import Event
from streamguard.vocabulary import ALERTS

_SMALL_PLOT = 600  # points
_MOST_SPANS = 500
_CLOSE_UPS = 4
_CONTEXT = 30  # readings on each side of a close-up


def of_series(history: History, variant: Variant, largest: list[Event], fits: tuple[Fit, Fit], limit: int) -> Figures:
    """The main plot keeps every reading up to `limit`, and beyond it the lowest and highest of each stretch."""
    x, values = _axis(history), history.values
    lines = {"value": values, "clean": variant.values}
    lines |= {name: computable(history.rows[name]) for name in ("lower", "upper")}
    lines = {name: _rounded(line, values) for name, line in lines.items()}
    change = changed(values, variant.values)

    def excerpt(first: int, stop: int, limit: int) -> Figures:
        rows = first + _extremes(values[first:stop], limit)
        marks = {"outlier": np.flatnonzero(history.outlier[rows]), "changed": np.flatnonzero(change[rows])}
        shown = {name: line[rows] for name, line in lines.items()}
        return shown | marks | {"strides": np.diff(x[rows], prepend=0), "clean": shown["clean"][marks["changed"]]}

    def close_up(event: Event) -> Figures:
        first, last = history.span(event)
        context = max(_CONTEXT, (last - first) // 2)
        return excerpt(max(first - context, 0), last + context + 1, _SMALL_PLOT) | {"span": [x[first], x[last]]}

    return {
        "timed": _in_time_order(history),
        "series": excerpt(0, len(values), limit),
        "events": [
            {"span": x[list(history.span(event))], "kind": event.kind, "severity": event.severity}
            for event in _gravest(history.events)
        ],
        "incidents": _incidents(history.label, x),
        "close_ups": [close_up(event) for event in largest],
        "means": _rolling_means(history, variant, x),
        "histogram": _histogram(values, variant.values),
        "quantiles": {"before": _normal_quantiles(values), "after": _normal_quantiles(variant.values)},
        "residuals": {when: _residuals(values, fit, x) for when, fit in zip(("before", "after"), fits, strict=True)},
    }


def largest_events(history: History) -> list[Event]:
    """The gravest events, but none that another's close-up already shows."""
    chosen: list[Event] = []
    shown = np.zeros(len(history.rows), bool)
    for event in _gravest(history.events):
        first, last = history.span(event)
        if not shown[first : last + 1].all():
            chosen.append(event)
            shown[max(first - _CONTEXT, 0) : last + _CONTEXT + 1] = True
    return chosen[:_CLOSE_UPS]


def _gravest(events: list[Event]) -> list[Event]:
    def gravity(event: Event) -> tuple[int, float]:
        return ALERTS.index(event.severity), event.score if event.score > 0 else 0

    return sorted(events, key=gravity, reverse=True)[:_MOST_SPANS]


def _extremes(values: np.ndarray, limit: int) -> np.ndarray:
    """At most about `limit` rows, which draw the same outline as all of them."""
    if len(values) <= limit:
        return np.arange(len(values))
    width = -(-2 * len(values) // limit)
    stretches = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    lowest, highest = np.nan_to_num(stretches, nan=np.inf).argmin(1), np.nan_to_num(stretches, nan=-np.inf).argmax(1)
    return np.unique(np.array([lowest, highest]) + width * np.arange(len(stretches)))


def _in_time_order(history: History) -> bool:
    return bool(history.cadence and (np.diff(history.rows["time"] / 1e6) >= 0).all())


def _axis(history: History) -> np.ndarray:
    """Milliseconds since the epoch or, where times are absent or run backwards, positions."""
    return history.rows["time"] // 1_000_000 if _in_time_order(history) else history.rows["position"]


def _rounded(line: np.ndarray, values: np.ndarray) -> np.ndarray:
    """To a thousandth of a usual step between readings: more digits would only make the page heavier."""
    strides = np.abs(np.diff(values[np.isfinite(values)]))
    if not strides.any():
        return line
    return line.round(min(3 - int(np.floor(np.log10(np.median(strides[strides > 0])))), 200))


def _incidents(label: np.ndarray | None, x: np.ndarray) -> list[tuple[int, int]]:
    if label is None:
        return []
    spans = list(zip(x[onsets(label)], x[onsets(label[::-1])[::-1]], strict=True))
    return spans if len(spans) <= _MOST_SPANS else []


def _rolling_means(history: History, variant: Variant, x: np.ndarray) -> Figures:
    window = history.season or max(len(x) // 50, 5)
    rows = np.arange(0, len(x), -(-len(x) // _SMALL_PLOT))
    rows = rows[(rows >= window // 2) & (rows < len(x) - window // 2)]  # half a cycle's mean would pass for a trend
    means = {
        when: _rounded(
            pd.Series(line).rolling(window, center=True, min_periods=window // 2 + 1).mean().to_numpy()[rows], line
        )
        for when, line in (("before", history.values), ("after", variant.values))
    }
    return means | {"window": window, "x": x[rows]}


def _histogram(before: np.ndarray, after: np.ndarray) -> Figures:
    """Readings so far out that they would squeeze the rest into one bar are counted in the end bars."""
    low, high = np.nanquantile(before, [0.02, 0.98])
    reach = 1.5 * (high - low) or np.inf
    edges = np.linspace(max(np.nanmin(before), low - reach), min(np.nanmax(before), high + reach), 51)
    counts = {
        when: np.histogram(line[np.isfinite(line)].clip(edges[0], edges[-1]), edges)[0]
        for when, line in (("before", before), ("after", after))
    }
    return counts | {"x": (edges[1:] + edges[:-1]) / 2}


def _normal_quantiles(values: np.ndarray) -> Figures:
    values = values[np.isfinite(values)]
    if not len(values):
        return {"x": [], "y": []}
    scores = np.linspace(-1, 1, 81) * stats.norm.isf(0.5 / len(values))
    return {"x": scores.round(3), "y": _rounded(np.quantile(values, stats.norm.cdf(scores)), values)}


def _residuals(values: np.ndarray, fit: Fit, x: np.ndarray) -> Figures:
    tested = np.flatnonzero(np.isfinite(fit.predicted))
    rows = np.sort(np.random.default_rng(0).permutation(tested)[:_SMALL_PLOT])
    predicted = fit.predicted[rows]
    return {"x": x[rows], "predicted": _rounded(predicted, values), "error": _rounded(values[rows] - predicted, values)}
