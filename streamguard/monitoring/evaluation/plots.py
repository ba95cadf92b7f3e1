"""The numbers behind a series' plots. The page draws them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from streamguard.core.events import Event
from streamguard.monitoring.evaluation import Figures
from streamguard.monitoring.evaluation.downstream import Fit
from streamguard.monitoring.evaluation.history import History, computable
from streamguard.monitoring.evaluation.scores import onsets
from streamguard.monitoring.evaluation.variants import Variant
from streamguard.monitoring.pages.timeline import Axis, Figure, escalation, rounded, timeline

_SMALL_PLOT = 600  # points
_CLOSE_UPS = 4
_CONTEXT = 30  # readings on each side of a close-up


def whole(history: History, limit: int, clean: np.ndarray | None = None) -> Figure:
    """The series with all its events."""
    labelled = None
    if (label := history.label) is not None:
        labelled = np.column_stack([np.flatnonzero(onsets(label)), np.flatnonzero(onsets(label[::-1])[::-1])])
    events = _placed(history, history.events)
    return timeline(_columns(history), events, history.settings.timezone, limit, clean, labelled)


def of_series(history: History, variant: Variant, largest: list[Event], fits: tuple[Fit, Fit], limit: int) -> Figures:
    """The plots of a series that is treated in full."""
    axis, values = Axis(history.rows, history.settings.timezone), history.values
    x, columns = axis.x(axis.places), _columns(history)

    def close_up(event: Event) -> Figure:
        first, last = history.span(event)
        context = max(_CONTEXT, (last - first) // 2)
        part = slice(max(first - context, 0), last + context + 1)
        rows = {name: column[part] for name, column in columns.items()}
        return timeline(rows, _placed(history, [event]), history.settings.timezone, _SMALL_PLOT, variant.values[part])

    return {
        "series": whole(history, limit, variant.values),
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
    for event in sorted(history.events, key=escalation, reverse=True):
        first, last = history.span(event)
        if not shown[first : last + 1].all():
            chosen.append(event)
            shown[max(first - _CONTEXT, 0) : last + _CONTEXT + 1] = True
        if len(chosen) == _CLOSE_UPS:
            break
    return chosen


def _columns(history: History) -> dict[str, Any]:
    columns = {name: history.rows[name] for name in ("time", "position", "score")}
    return columns | {name: computable(history.rows[name]) for name in ("lower", "upper")} | {"value": history.values}


def _placed(history: History, events: list[Event]) -> list[Event]:
    """Where the axis shows positions, the events get those of this history."""
    if Axis(history.rows, "UTC").timed:
        return events
    spans = (history.rows["position"][list(history.span(event))].tolist() for event in events)
    return [event._replace(start_position=a, end_position=b) for event, (a, b) in zip(events, spans, strict=True)]


def _rolling_means(history: History, variant: Variant, x: np.ndarray) -> Figures:
    window = history.season or max(len(x) // 50, 5)
    rows = np.arange(0, len(x), -(-len(x) // _SMALL_PLOT))
    rows = rows[(rows >= window // 2) & (rows < len(x) - window // 2)]  # half a cycle's mean would pass for a trend
    means = {
        when: rounded(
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
    return {"x": scores.round(3), "y": rounded(np.quantile(values, stats.norm.cdf(scores)), values)}


def _residuals(values: np.ndarray, fit: Fit, x: np.ndarray) -> Figures:
    tested = np.flatnonzero(np.isfinite(fit.predicted))
    rows = np.sort(np.random.default_rng(0).permutation(tested)[:_SMALL_PLOT])
    predicted = fit.predicted[rows]
    return {"x": x[rows], "predicted": rounded(predicted, values), "error": rounded(values[rows] - predicted, values)}
