"""A figure of `timeline.py` as plotly's own object, which a notebook shows. `figure.js` does the same for a page."""

import html
import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from streamguard.monitoring.pages import colour
from streamguard.monitoring.pages.timeline import Figure


def as_plotly(figure: Figure, title: str) -> go.Figure:
    traces = {trace["name"]: dict(trace) for trace in figure["data"]}
    scale, notes = _scale(traces), [_hover(event) for event in figure["events"]]
    if scale and "outlier" in traces:
        traces["off the scale"] = _off_scale(traces["outlier"], *scale)
    for trace in traces.values():
        if figure["layout"]["xaxis"]["type"] == "date":
            trace["x"] = trace["x"].astype("datetime64[ms]")
        if "customdata" in trace:
            trace["text"] = [notes[event] if event >= 0 else "" for event in trace.pop("customdata")]
    layout = figure["layout"] | {"template": {}, "title": {"text": html.escape(title, False)}, "showlegend": True}
    plot = go.Figure([trace for trace in traces.values() if len(trace["x"])], layout)
    return plot.update_layout(
        xaxis={"showgrid": False}, yaxis={"gridcolor": colour("line"), "zeroline": False, "range": scale}
    )


def _scale(traces: dict[str, Any]) -> tuple[float, float] | None:
    """Without what would flatten the rest, such as an error code, or the band of a monitor that is still learning."""

    def finite(*names: str) -> np.ndarray:
        values = np.concatenate([[], *(traces[name]["y"] for name in names if name in traces)])
        return values[np.isfinite(values)]

    if not len(values := finite("reading", "forecast")):
        return None
    low, high = np.quantile(values, [0.02, 0.98], method="lower")
    reach, edges = 6 * (high - low) or np.inf, finite("band")
    values = values[(values >= low - reach) & (values <= high + reach)]
    shown = np.r_[values, finite("forecast band"), np.quantile(edges, [0.05, 0.95]) if len(edges) else []]
    margin = 0.05 * np.ptp(shown)
    return (shown.min() - margin, shown.max() + margin) if margin else None


def _off_scale(outliers: Figure, low: float, high: float) -> Figure:
    beyond = (outliers["y"] < low) | (outliers["y"] > high)
    x, y, events = (outliers[column][beyond] for column in ("x", "y", "customdata"))
    marker = outliers["marker"] | {"size": 10, "symbol": np.where(y < low, "triangle-down", "triangle-up")}
    style = {"name": "off the scale", "marker": marker, "hoverinfo": "x+text", "cliponaxis": False}
    return outliers | style | {"x": x, "y": y.clip(low, high), "customdata": events}


def _hover(event: dict[str, Any]) -> str:
    """Plotly reads markup in text."""
    lines = [", ".join(filter(None, [event["kind"], event["severity"]])), *textwrap.wrap(event["reason"], 40)]
    return "<br>".join(html.escape(line, False) for line in lines)
