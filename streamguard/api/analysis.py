"""`analyze`: all that there is to say of a table, for a notebook."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from streamguard.api import dataframes, forecasts
from streamguard.api.forecasts import Horizon
from streamguard.api.monitor import Monitor
from streamguard.core.errors import StreamguardError
from streamguard.core.events import Event
from streamguard.core.records import TIME
from streamguard.core.settings.loading import nearest
from streamguard.core.vocabulary import NO_TIME
from streamguard.pipeline.outputs import event_columns

if TYPE_CHECKING:
    import plotly.graph_objects as go

_PLOT_POINTS = 50_000


class Analysis:
    """What `analyze` found. Its tables are of the input's library."""

    def __init__(self, data: Any, monitor: Monitor) -> None:
        self.monitor = monitor
        """It has read the table, and can go on with later readings."""
        self._rows, self._places = monitor._judge_table(data, finish=True, is_all=False)
        self._data = data.copy(deep=False) if dataframes.is_pandas(data) else None  # for its index
        last = {event.id: event for event in monitor.events()}.values()
        # An event of no points was withdrawn.
        self._events = sorted((event for event in last if event.points), key=lambda e: (e.start_time, e.start_position))
        self._names: list[str] = self._rows["series"].unique(maintain_order=True).to_list()

    @cached_property
    def rows(self) -> Any:
        """One for each measurement, as from `detect`."""
        return dataframes.like(self._data, self._rows, self._places)

    @cached_property
    def events(self) -> Any:
        """The last record of each event, in the order in which they began."""
        return dataframes.like(self._data, _table_of(self._events), None)

    def forecast(self, horizon: Horizon, *, level: float = 0.95, series: str | None = None) -> Any:
        """What is expected of each series for a count of readings, for a duration such as "2d", or up to a time."""
        found, left_out = {}, []
        for name in self._names if series is None else [self._name(series)]:
            try:
                course = self.monitor._course(name)
            except StreamguardError as error:
                left_out.append(error)
            else:
                found[name] = forecasts.ahead(course, horizon, level, self.monitor.settings)
        if not found:
            raise left_out[0] if left_out else StreamguardError("The table holds no readings.")
        if left_out:
            logging.getLogger("streamguard").warning("%d series have no forecast. %s", len(left_out), left_out[0])
        return dataframes.like(self._data, forecasts.table_of(found), None)

    def plot(self, series: str | None = None, *, forecast: Horizon | None = None, level: float = 0.95) -> "go.Figure":
        """A plotly figure of one series, as in a report, and of so much of its forecast."""
        from streamguard.monitoring.pages.notebook import as_plotly
        from streamguard.monitoring.pages.timeline import timeline

        name, settings = self._name(series), self.monitor.settings
        rows = self._rows.filter(pl.col("series") == name).with_row_index("position")
        rows = rows.filter(~pl.col("status").is_in(["late", "duplicate"]))
        rows = rows.with_columns(time=pl.col("timestamp").to_physical().fill_null(NO_TIME))
        if (rows["time"].diff() < 0).mean() > 0.5:  # type: ignore[operator]  # the table had its newest row first
            rows = rows.reverse()
        columns = {name: rows[name].to_numpy() for name in ("time", "position", "value", "lower", "upper", "score")}
        clean = rows["clean"].to_numpy() if "clean" in rows.columns else None
        ahead = None if forecast is None else forecasts.ahead(self.monitor._course(name), forecast, level, settings)
        events = [event for event in self._events if event.series == name]
        return as_plotly(timeline(columns, events, settings.timezone, _PLOT_POINTS, clean, ahead=ahead), name)

    def __repr__(self) -> str:
        from streamguard.monitoring.pages.overview import headline

        return f"<Analysis: {headline(self._rows, self._events)}>"

    def _repr_html_(self) -> str:
        from streamguard.monitoring.pages.overview import overview

        return overview(self._rows, self._events, self.monitor.settings.timezone)

    def _name(self, series: str | None) -> str:
        if series is None and len(self._names) == 1:
            return self._names[0]
        if series is None:
            raise StreamguardError(f"Name one of the {len(self._names):,} series, such as {self._names[:3]}.")
        if str(series) not in self._names:
            raise StreamguardError(f"There is no series {series!r}{nearest(str(series), self._names)}")
        return str(series)


def analyze(data: Any, **options: Any) -> Analysis:
    """The rows, events, plots and forecasts of a pandas or polars table. Keywords are those of `detect`."""
    analysis = Analysis(data, Monitor(**options))
    if analysis.monitor.settings.state:
        analysis.monitor.save()
    return analysis


def _table_of(events: list[Event]) -> pl.DataFrame:
    """`start` and `end` are times or, if no event has one, positions."""
    timed = not events or any(event.start_time != NO_TIME for event in events)
    records = [event.as_dict() | {"start": None, "end": None} for event in events]
    table = pl.DataFrame(records, event_columns())
    for end in ("start", "end"):
        places = pl.Series(
            end, [getattr(event, f"{end}_{'time' if timed else 'position'}") for event in events], pl.Int64
        )
        table = table.with_columns(places.replace(NO_TIME, None).cast(TIME if timed else pl.Int64))
    return table
