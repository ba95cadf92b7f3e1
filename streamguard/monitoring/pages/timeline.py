"""The plot of one series, with its band, outliers and events: in a report, on a live page and in a notebook."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamguard.core.events import Event
from streamguard.core.records import TIME
from streamguard.core.vocabulary import ALERTS, NO_TIME
from streamguard.monitoring.pages import colour
from streamguard.monitoring.pages.thinning import thinned

Figure = dict[str, Any]  # plotly's `data` and `layout`, with `events` beside them. Every `x` is an array of integers.

_HOLE = 6  # a step this many times as long as nine in ten of the others breaks the line
_BAND_STRIDE, _NEAR = 4, 10  # rows
_LISTED = ("id", "reason", "value", "usual", "excess")
_STRIPS = {None: ("event", "before"), "warning": ("warning", "amber"), "critical": ("critical", "bad")}


class Axis:
    """Milliseconds on the wall clock of a zone or, where times are absent or run backwards, positions."""

    def __init__(self, rows: Any, zone: str) -> None:
        times, self._zone = rows["time"], zone
        self.timed = bool(len(times) and times[0] != NO_TIME and (times[1:] >= times[:-1]).all())
        self.places = times if self.timed else rows["position"]

    def x(self, places: Any) -> np.ndarray:
        """Of times in nanoseconds, or of positions."""
        places = np.asarray(places, np.int64)
        if self.timed and self._zone != "UTC":
            local = pl.Series(places.ravel(), dtype=TIME).dt.convert_time_zone(self._zone).dt.replace_time_zone(None)
            places = local.to_physical().to_numpy().reshape(places.shape)
        return places // 1_000_000 if self.timed else places

    def spans(self, events: Sequence[Event]) -> np.ndarray:
        ends = [(e.start_time, e.end_time) if self.timed else (e.start_position, e.end_position) for e in events]
        return np.array(ends, np.int64).reshape(-1, 2)

    def rows(self, spans: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.places, spans).clip(max=len(self.places) - 1)


def timeline(
    rows: Any,
    events: Sequence[Event],
    zone: str = "UTC",
    limit: int = 25_000,
    clean: np.ndarray | None = None,
    labelled: np.ndarray | None = None,
    ahead: Any = None,
    usual: tuple[np.ndarray, np.ndarray] | None = None,
) -> Figure:
    """`rows` has the arrays `time`, `position`, `value`, `lower`, `upper` and `score`, with no late readings.

    About `limit` of them are kept. `clean` has a treated value for each, `labelled` the first and last row of each
    known incident, and `ahead` is a forecast with `time`, `position`, `expected`, `lower` and `upper`.
    `usual` has the lowest and the highest usual reading for each row.
    """
    axis, events = Axis(rows, zone), sorted(events, key=lambda event: (event.start_time, event.start_position))
    spans, outlier = axis.spans(events), rows["score"] > 1
    kept = thinned(rows["value"], outlier, axis.rows(spans), limit)
    x, value = axis.x(axis.places[kept]), rounded(rows["value"][kept], rows["value"])
    is_gap = np.array([event.kind == "gap" for event in events], bool)
    breaks = _breaks(axis.places, rows["value"], kept, spans[is_gap, 0])
    edges = axis.x(spans)
    flagged = np.flatnonzero(outlier[kept])
    heard = x[np.isfinite(value)][-1:] if axis.timed else x[:0]
    traces = [
        _shades("gap", "before", edges[is_gap]),
        _band("band", "band", *_envelope(rows, x, kept, breaks, axis.rows(spans))),
        *_readings(x, value, breaks),
        _dots("outlier", "bad", 3.5 if len(flagged) > 200 else 6, x[flagged], value[flagged])
        | {"customdata": _owners(axis.places[kept[flagged]], spans)},
    ]
    if usual is not None:
        outline = _line(
            "usual range",
            "good",
            1,
            *_broken(np.r_[x, x], rounded(np.r_[usual[0][kept], usual[1][kept]], rows["value"], 2), np.array([len(x)])),
        )
        traces.insert(2, outline | {"line": outline["line"] | {"dash": "dot"}, "hoverinfo": "skip"})
    if clean is not None:
        changed = np.flatnonzero((clean != rows["value"])[kept] & ~(np.isnan(clean[kept]) & np.isnan(value)))
        traces.append(_dots("treated", "after", 5, x[changed], rounded(clean[kept[changed]], rows["value"])))
    if ahead is not None:
        later = axis.x(ahead["time" if axis.timed else "position"])
        traces.append(_band("forecast band", "ahead", later, ahead["lower"], ahead["upper"], breaks[:0]))
        traces.append(_line("forecast", "after", 1.5, later, ahead["expected"]))
    for severity, (name, tint) in _STRIPS.items():
        own = np.flatnonzero([event.severity == severity for event in events])
        traces.append(_strip(name, tint, 0, edges[own]) | {"customdata": own.repeat(3)})
    if labelled is not None:
        traces.append(_strip("labelled", "label", 1, axis.x(axis.places[labelled])))
    return {
        "data": [trace for trace in traces if len(trace["x"])],
        "layout": {
            "xaxis": {"type": "date"} if axis.timed else {"type": "linear", "title": {"text": "position"}},
            "yaxis": {"domain": [0, 0.92]},
            "yaxis2": {"domain": [0.92, 1], "range": [-0.7, 1.7], "visible": False, "fixedrange": True},
            "yaxis3": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
            "hovermode": "closest",
        },
        "events": [_listed(event, a, b, heard) for event, (a, b) in zip(events, edges.tolist(), strict=True)],
        "thinned": len(kept) < len(outlier),
    }


def escalation(event: Event) -> tuple[int, float]:
    return ALERTS.index(event.severity), event.score if event.score > 0 else 0


def is_silence(event: Event) -> bool:
    """A gap that has not ended, of which any length that was told is out of date."""
    return event.kind == "gap" and not event.closed and event.start_time != NO_TIME


def wall_clock(time: int, zone: str = "UTC") -> str:
    """A time in nanoseconds as pages write it."""
    return f"{datetime.fromtimestamp(time // 10**9, ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def rounded(line: np.ndarray, values: np.ndarray, digits: int = 3) -> np.ndarray:
    """To so many digits of a usual step between readings: more would only make the page heavier."""
    strides = np.abs(np.diff(values)[:: len(values) // 500 + 1])
    if not (strides > 0).any():
        return line
    with np.errstate(over="ignore"):
        short = line.round(min(digits - int(np.floor(np.log10(np.median(strides[strides > 0])))), 200))
    return np.where(np.isfinite(short), short, line)


def _listed(event: Event, start: int, end: int, last_heard: np.ndarray) -> dict[str, Any]:
    told = {field: value for field, value in event.as_dict().items() if field in _LISTED and value is not None}
    told |= {"kind": event.kind.replace("_", " "), "severity": event.severity}
    if is_silence(event) and len(last_heard) and last_heard[0] <= start:
        told["reason"] = f"no readings since {wall_clock(int(last_heard[0]) * 10**6)}"
    return told | {"start": start, "end": end, "open": not event.closed, "score": float(f"{event.score:.3g}")}


def _breaks(places: np.ndarray, values: np.ndarray, kept: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Those of the kept rows before which the line breaks: at a gap, or at a hole that is no event, such as a night."""
    steps = np.diff(places[np.isfinite(values)])
    usual = np.quantile(steps, 0.9) if len(steps) else 0
    holes = places[np.isfinite(values)][:-1][steps > _HOLE * usual] + 1 if usual else gaps
    breaks = np.unique(np.searchsorted(places[kept], np.r_[gaps, holes]))
    return breaks[(breaks > 0) & (breaks < len(kept))]


def _broken(x: np.ndarray, y: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.insert(x, breaks, x[breaks - 1]), np.insert(y.astype(float), breaks, np.nan)


def _owners(places: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """For each place in order, the latest event that holds it, or -1."""
    owners = np.full(len(places), -1)
    firsts, stops = np.searchsorted(places, spans[:, 0]), np.searchsorted(places, spans[:, 1], "right")
    for event, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        owners[first:stop] = event
    return owners


def _envelope(
    rows: Any, x: np.ndarray, kept: np.ndarray, breaks: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The band at the kept rows. Where a series is thinned, one point stands for several, except near an event."""
    own = np.full(len(kept), len(kept) == len(rows["value"]))
    own[::_BAND_STRIDE] = own[-1:] = own[breaks] = own[breaks - 1] = True
    own |= (_owners(kept, spans + np.array([-_NEAR, _NEAR])) >= 0) | (rows["score"][kept] > 1)
    places = np.flatnonzero(own)
    lower, upper = np.fmin.reduceat(rows["lower"][kept], places), np.fmax.reduceat(rows["upper"][kept], places)
    lower, upper = rounded(lower, rows["value"], 2), rounded(upper, rows["value"], 2)
    return x[places], lower, upper, np.searchsorted(places, breaks)


def _readings(x: np.ndarray, value: np.ndarray, breaks: np.ndarray) -> list[Figure]:
    """A reading with no neighbour draws no line, so it gets a dot."""
    x, value = _broken(x, value, breaks)
    absent = np.r_[True, np.isnan(value), True]
    lone = absent[:-2] & ~absent[1:-1] & absent[2:]
    dots = _dots("lone reading", "value", 3, x[lone], value[lone]) | {"showlegend": False}
    return [_line("reading", "value", 1, x, value), dots]


def _band(name: str, tint: str, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, breaks: np.ndarray) -> Figure:
    """One closed shape for each run of judged rows: out along the lower edge, and back along the upper."""
    (along, lower), (_, upper) = _broken(x, lower, breaks), _broken(x, upper, breaks)
    judged = np.isfinite(lower) & np.isfinite(upper)
    runs = np.flatnonzero(np.diff(judged, prepend=False, append=False)).reshape(-1, 2).tolist()
    xs = [part for a, b in runs for part in (along[a:b], along[a:b][::-1], along[a : a + 1])]
    ys = [part for a, b in runs for part in (lower[a:b], upper[a:b][::-1], [np.nan])]
    return _filled(name, tint, np.concatenate([x[:0], *xs]), np.concatenate([[], *ys]))


def _shades(name: str, tint: str, edges: np.ndarray) -> Figure:
    shape = _filled(name, tint, edges[:, [0, 0, 1, 1, 1]].ravel(), np.tile([0, 1, 1, 0, np.nan], len(edges)))
    return shape | {"yaxis": "y3", "opacity": 0.3, "line": {"color": colour(tint), "width": 1}}


def _strip(name: str, tint: str, level: int, edges: np.ndarray) -> Figure:
    """Spans on a strip above the plot."""
    line = _line(name, tint, 6, edges[:, [0, 1, 1]].ravel(), np.tile([level, level, np.nan], len(edges)))
    return line | {"mode": "lines+markers", "marker": {"symbol": "square"}, "hoverinfo": "x+text", "yaxis": "y2"}


def _filled(name: str, tint: str, x: np.ndarray, y: np.ndarray) -> Figure:
    return _line(name, tint, 0, x, y) | {"fill": "toself", "fillcolor": colour(tint), "hoverinfo": "skip"}


def _line(name: str, tint: str, width: float, x: np.ndarray, y: np.ndarray) -> Figure:
    return {"name": name, "mode": "lines", "line": {"color": colour(tint), "width": width}, "x": x, "y": y}


def _dots(name: str, tint: str, size: float, x: np.ndarray, y: np.ndarray) -> Figure:
    return {"name": name, "mode": "markers", "marker": {"color": colour(tint), "size": size}, "x": x, "y": y}
