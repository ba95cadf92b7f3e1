"""The metrics of each series, in Prometheus's text format.

prometheus-client would spend most of a second on 10,000 series, and hold the interpreter's lock against the stream
meanwhile. Polars joins the same lines in a few milliseconds, without that lock.
"""

import numpy as np
import polars as pl

from streamguard.core.tags import labels_of, tag_text
from streamguard.monitoring.metrics.summary import View

_READING = {
    "value": "The latest reading.",
    "expected": "The forecast for the latest reading.",
    "lower": "The lower edge of the band around the forecast.",
    "upper": "The upper edge of the band around the forecast.",
    "score": "The latest score: 0 as expected, above 1 an outlier.",
}


class SeriesText:
    def __init__(self, hold: float) -> None:
        self._hold = hold
        self._labels: dict[str, str] = {}  # of the series in the last scrape

    def render(self, view: View, now: float) -> bytes:
        known, wanted = self._labels, {*view.names, *(one.series for one in view.incidents if one.severity)}
        self._labels = labels = {name: known.get(name) or tag_text(labels_of(name)) for name in wanted}
        return "".join(self._readings(view, labels, now) + _incidents(view, labels)).encode()

    def _readings(self, view: View, labels: dict[str, str], now: float) -> list[str]:
        latest = view.latest
        heard = np.array([name not in view.silent for name in view.names], bool)
        outliers = np.where(latest["outlier_seen"] > now - self._hold, latest["outlier_value"], np.nan)
        gauges = [(name, about, np.where(heard, latest[name], np.nan)) for name, about in _READING.items()]
        gauges += [
            ("outlier_value", "The latest outlier, for long enough to be scraped.", np.where(heard, outliers, np.nan)),
            ("last_seen_timestamp_seconds", "When the latest reading arrived.", latest["seen"].copy()),
        ]
        texts = [labels[name] for name in view.names]
        table = pl.DataFrame({"labels": texts}, {"labels": pl.String})
        return [_family(name, about, table.with_columns(value=values)) for name, about, values in gauges]


def _incidents(view: View, labels: dict[str, str]) -> list[str]:
    exported = set(view.names)
    alerts = {one: event for one, event in view.incidents.items() if one.severity}
    texts = [f'{labels[one.series]},severity="{one.severity}",kind="{one.kind}"' for one in alerts]
    kinds = {f'{labels[one.series]},kind="{one.kind}"' for one in view.incidents.values() if one.series in exported}
    values, usual = [event.value for event in alerts.values()], [event.usual for event in alerts.values()]
    return [
        _family(name, about, pl.DataFrame([own, numbers], {"labels": pl.String, "value": kind}, orient="col"))
        for name, about, own, numbers, kind in (
            (
                "alert_active",
                "1 while the series has an alert, and absent otherwise.",
                texts,
                [1] * len(texts),
                pl.Int8,
            ),
            ("alert_value", "The reading at the peak of that alert.", texts, values, pl.Float64),
            ("alert_usual", "What is usual for the series at that time.", texts, usual, pl.Float64),
            (
                "event_active",
                "1 while the series has an event, with or without an alert.",
                [*kinds],
                [1] * len(kinds),
                pl.Int8,
            ),
        )
    ]


def _family(name: str, about: str, samples: pl.DataFrame) -> str:
    """A gauge with one line for each finite value."""
    name = f"streamguard_{name}"
    line = pl.concat_str(pl.lit(name + "{"), "labels", pl.lit("} "), "value", pl.lit("\n"))
    lines = samples.filter(pl.col("value").is_finite()).select(line.str.join("")).item()
    return f"# HELP {name} {about}\n# TYPE {name} gauge\n{lines}"
