"""What a notebook shows of an analysis. It is plain HTML, which also shows where no script may run."""

import jinja2
import numpy as np
import polars as pl

from streamguard.core.events import Event
from streamguard.core.reasons import counted
from streamguard.core.vocabulary import NO_TIME
from streamguard.monitoring.pages import asset, colour
from streamguard.monitoring.pages.thinning import thinned
from streamguard.monitoring.pages.timeline import escalation, wall_clock

_SHOWN = 10  # series, and events
_WIDTH, _HEIGHT = 320, 36  # of a sketch


def headline(rows: pl.DataFrame, events: list[Event]) -> str:
    alerts = sum(bool(event.severity) for event in events)
    readings = f"{counted(len(rows), 'reading')} in {rows['series'].n_unique():,} series"
    found = f"{counted(int(rows['outlier'].sum()), 'outlier')} and {counted(len(events), 'event')}"
    return f"{readings}; {found}, {alerts:,} with an alert"


def overview(rows: pl.DataFrame, events: list[Event], zone: str) -> str:
    """The series with the gravest events come first."""
    gravest = sorted(events, key=escalation, reverse=True)
    names = list(
        dict.fromkeys([event.series for event in gravest] + rows["series"].unique(maintain_order=True).to_list())
    )
    series = []
    for name in names[:_SHOWN]:
        own, alerts = rows.filter(series=name), [event.severity for event in events if event.series == name]
        counts = [len(own), own["outlier"].sum(), len(alerts), alerts.count("warning"), alerts.count("critical")]
        series.append({"name": name, "counts": counts} | _sketch(own))
    return jinja2.Template(asset("overview.html"), autoescape=True, trim_blocks=True).render(
        headline=headline(rows, events),
        series=series,
        more=len(names) - len(series),
        events=[(event, _start(event, zone)) for event in gravest[:_SHOWN]],
        zone=zone,
        size=(_WIDTH, _HEIGHT),
        colour=colour,
    )


def _start(event: Event, zone: str) -> str:
    return f"reading {event.start_position:,}" if event.start_time == NO_TIME else wall_clock(event.start_time, zone)


def _sketch(rows: pl.DataFrame) -> dict[str, list[list[float]]]:
    """The outline of the readings, on the scale of those that are no outliers, and where the outliers are."""
    rows = rows.drop_nulls("value").sort("timestamp", maintain_order=True)
    values, outlier = rows["value"].to_numpy(), rows["outlier"].to_numpy()
    if outlier.all():
        return {"line": [], "dots": []}
    kept = thinned(values, outlier, np.zeros((0, 2), np.int64), _WIDTH)
    y = np.interp(values[kept], [values[~outlier].min(), values[~outlier].max()], [_HEIGHT - 3, 3])
    points = np.column_stack([3 + kept * (_WIDTH - 6) / len(values), y]).round(1)
    return {"line": points.tolist(), "dots": points[outlier[kept]].tolist()}
