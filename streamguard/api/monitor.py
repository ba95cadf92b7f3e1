"""The Python interface: the command's engine, for single readings and for tables."""

import functools
import json
import logging
import os
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import polars as pl

from streamguard import treatment
from streamguard.api import blocks, dataframes, forecasts, points
from streamguard.api.forecasts import Horizon
from streamguard.api.points import Row, Timestamp, nanoseconds, row_at, write_reading
from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.events import Event, named
from streamguard.core.records import ROW, Output, Reject
from streamguard.core.settings import Settings
from streamguard.core.settings.detection import Detection
from streamguard.core.settings.loading import declared, load_settings, nearest
from streamguard.core.settings.methods import Methods
from streamguard.core.settings.reading import Reading
from streamguard.core.settings.treating import Treating
from streamguard.forecasting import Course, Forecaster
from streamguard.forecasting.memory import FEWEST
from streamguard.formats.frames import read_frame
from streamguard.pipeline import state
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import Entry, entries_of, with_entries

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str]

_BATCH = 1 << 17  # readings judged at a time: few enough for the next batch to reuse their memory
_KEPT = 100_000  # events, rejects or released rows of earlier calls that can await collection
_LATE_SHARE, _LATE_FEW = 0.05, 10  # more late rows than this mean that a table is out of order
_MODEL = "a river model"  # saved in place of one, which no snapshot can hold
_OURS = {each.name for section in (Reading, Detection, Methods, Treating) for each in fields(section)} | {
    "state",
    "forecasts",
    "logbook",
}

_log = logging.getLogger("streamguard")


class Monitor:
    """Judges readings as they come. Keywords mirror the command's options: `Monitor(method="mad", treat="impute")`.

    `config` names a settings file, `series` is a list of rules such as `{"match": "pump*", "valid_min": 0}`,
    and `state` is a folder to resume from. One monitor serves one thread at a time.
    """

    def __init__(self, **options: Any) -> None:
        if foreign := sorted(options.keys() & declared().keys() - _OURS):
            raise SettingsError(f"'{foreign[0]}' is a setting of the command, and has no meaning in Python.")
        self.settings: Settings = with_entries(load_settings({"forecasts": True} | options))
        self._options = {name: value for name, value in options.items() if name != "state"}
        if self.settings.logbook is not None:
            self._options["logbook"] = self.settings.logbook  # a table has become plain records
        self._begin(self.settings)

    def _begin(self, settings: Settings) -> None:
        self.settings, self._engine = settings, Engine(settings)
        self._gives_pandas = False
        self._events: list[Event] = []
        self._released: list[Row] = []
        self._rejects: list[Reject] = []
        self._record = np.zeros(1, ROW)
        self._bytes = self._record.view(np.uint8).data
        # Each reading's number, by which its row is known again. Rows in a snapshot have numbers from other runs.
        self._count = int.from_bytes(os.urandom(7)) + (1 << 60)
        self._notes: dict[str, Any] = {}
        if self.settings.state:
            with state.StateFolder(self.settings.state) as folder:
                self._notes = folder.notes()
                folder.restore(self._engine)
            self._events += self._engine.ended()

    def update(self, value: float | None, timestamp: Timestamp = None, series: str = "value") -> Row:
        """Judge one reading, and learn from it. A time is a datetime, ISO 8601 text or an epoch number."""
        engine, record = self._engine, self._record
        if len(self._events) > _KEPT or len(self._released) > _KEPT:
            self._drop_uncollected()
        time = nanoseconds(timestamp, self.settings)
        if type(value) is not float:
            value = points.number(value, self.settings)
        slot = engine.series.slots.get(series)
        self._count += 1
        write_reading(self._bytes, 0, time, self._count, value, self._add(series) if slot is None else slot)
        rows, events = engine.judge(record)
        if len(events):
            self._events += named(events, engine.series.names)
        return row_at(self._bytes, 0, engine.series.names) if rows is record else self._own_row(rows)

    def preview(self, value: float | None, timestamp: Timestamp = None, series: str = "value") -> Row | None:
        """The detector's verdict on a reading, with nothing learned. None for a series that it has not met."""
        slot = self._engine.series.slots.get(str(series))
        if slot is None:
            return None
        time, value = nanoseconds(timestamp, self.settings), points.number(value, self.settings)
        write_reading(self._bytes, 0, time, -1, value, slot)
        self._engine.preview(self._record)
        return row_at(self._bytes, 0, self._engine.series.names)

    @overload
    def update_many(self, data: pl.DataFrame | pl.LazyFrame | pl.Series, *, finish: bool = False) -> pl.DataFrame: ...
    @overload
    def update_many(self, data: "pd.DataFrame | pd.Series", *, finish: bool = False) -> "pd.DataFrame": ...
    def update_many(self, data: Any, *, finish: bool = False) -> Any:
        """Judge a table, long or wide, and return its rows in the same kind of table.

        Rows that wait for later points come with a later table. With `finish`, this one is the last.
        """
        self._drop_uncollected()
        return dataframes.like(data, *self._judge_table(data, finish=finish, is_all=False))

    def forecast(self, series: str = "value", horizon: Horizon = 1, *, level: float = 0.95) -> Any:
        """What is expected for a count of readings, for a duration such as "6h", or up to a time.

        The table is of the library that `update_many` was last given, or else of polars.
        """
        ahead = forecasts.ahead(self._course(str(series)), horizon, level, self.settings)
        table = forecasts.table_of({str(series): ahead})
        return table.to_pandas() if self._gives_pandas else table

    def note(self, action: str, series: str, start: Timestamp = None, end: Timestamp = None, **more: str) -> str:
        """Make an entry in the logbook, in force from each series' next reading. Returns its id."""
        logbook, record = self._engine.logbook, {"action": action, "series": series, "start": start, "end": end}
        try:
            entry = logbook.identified(entries_of([record | more], self.settings, live=True)[0])
        except ValueError as error:
            raise StreamguardError(f"The logbook refuses that: {error}.") from None
        logbook.enter(logbook.placed(entry))
        return entry.id

    def logbook(self) -> list[dict[str, Any]]:
        """Every entry, in the form that the keyword `logbook` takes."""
        return [entry.as_dict() for entry in self._engine.logbook.entries.values()]

    def finish(self) -> list[Row]:
        """The end of the input: returns `released()` with every row that still waited, and writes open events."""
        self._release(self._engine.finish())
        return self.released()

    def events(self) -> list[Event]:
        """The event records written since the last call. Of those with the same `id`, the last stands."""
        return _drained(self._events)

    def released(self) -> list[Row]:
        """The final form of the rows that `update` gave as `waiting`, released since the last call."""
        return _drained(self._released)

    def rejects(self) -> list[Reject]:
        """What could not be read in the tables given since the last call. `position` counts rows from 1."""
        return _drained(self._rejects)

    def save(self, folder: Folder | None = None) -> None:
        """Keep what was learned, and the keywords, in a folder that `load` and the command's `--state` can read."""
        if not (folder := folder or self.settings.state):
            raise SettingsError("Give `save` a folder, or the monitor the keyword `state`.")
        options = json.loads(json.dumps(self._options, default=_plain))
        with state.StateFolder(folder) as opened:
            opened.save(self._engine, self._notes | {"options": options})

    @classmethod
    def load(cls, folder: Folder, **options: Any) -> Self:
        """The monitor that was saved in a folder. Keywords replace those that it was saved with."""
        if not state.StateFolder.holds_state(folder):
            raise StreamguardError(f"There is no saved state in {os.fspath(folder)}.")
        with state.StateFolder(folder) as opened:
            options = dict(opened.notes().get("options", {})) | options
        if options.get("method") == _MODEL:
            raise SettingsError("That monitor was saved with a river model: give `load` the same `method`.")
        return cls(**options | {"state": folder})

    def __getstate__(self) -> tuple[Any, ...]:
        entries = [entry.stored() for entry in self._engine.logbook.entries.values()]
        return self._options, state.encode(self._engine.export()), self._events, self._released, self._rejects, entries

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        options, snapshot, *uncollected = saved
        Monitor.__init__(self, **options)
        self._engine.restore(state.decode(snapshot))
        self._events, self._released, self._rejects = (queue.copy() for queue in uncollected[:3])
        self._engine.logbook.load(Entry.from_stored(each) for entries in uncollected[3:] for each in entries)

    def _course(self, name: str) -> Course:
        stage = next((stage for stage in self._engine.stages if isinstance(stage, Forecaster)), None)
        if stage is None:
            raise SettingsError("A monitor with `forecasts=False` keeps nothing to forecast from.")
        if name not in self._engine.series.slots:
            raise StreamguardError(f"There is no series {name!r}{nearest(name, self._engine.series.slots)}")
        if not (course := stage.course(name)):
            hint = " The command keeps them only with --forecasts." if self.settings.state else ""
            raise StreamguardError(f"A forecast of {name!r} needs {FEWEST} good readings.{hint}")
        return course

    def _add(self, name: Any) -> int:
        table, name = self._engine.series, "" if name is None else str(name)
        if not name or (not name.isascii() and name != name.encode(errors="replace").decode()):
            raise StreamguardError(f"The name of a series must be some text in Unicode, not {name!r}.")
        if name not in table.slots and len(table) >= table.limit:
            self._release(self._engine.evict()[0])
        return table.slot(name)

    def _drop_uncollected(self) -> None:
        """A caller who never collects must not run out of memory."""
        for what, queue in (("events", self._events), ("released", self._released), ("rejects", self._rejects)):
            if len(queue) > _KEPT:
                del queue[: -_KEPT // 2]
                _warn_once(f"Nothing calls Monitor.{what}(), so the oldest of what it holds is dropped.")

    def _own_row(self, rows: np.ndarray) -> Row:
        """Of the rows that a reading released, its own; or, if that waits, the reading as it stands."""
        names, own = self._engine.series.names, None
        for origin, row in zip(rows["origin"].tolist(), points.rows_of(rows, names), strict=True):
            if origin == self._count:
                own = row
            else:
                self._released.append(row)
        return own or row_at(self._bytes, 0, names, waiting=True)

    def _judge_table(self, data: Any, *, finish: bool, is_all: bool) -> tuple[pl.DataFrame, np.ndarray | None]:
        """The rows and, if they are all of this table, the place in it of each.

        `is_all` says that the monitor sees no other table.
        """
        self._gives_pandas = dataframes.is_pandas(data)
        readings = self._read(dataframes.to_polars(data))
        places = readings["origin"].to_numpy()
        rows, is_aligned = self._judge_readings(readings, finish, is_all)
        if is_aligned and (places[1:] < places[:-1]).any():  # a table that has its newest row first was read backwards
            order = np.argsort(places, stable=True)
            rows, places = rows[order], places[order]
        return rows, places if is_aligned else None

    def _judge_readings(self, readings: pl.DataFrame, finish: bool, is_all: bool) -> tuple[pl.DataFrame, bool]:
        rows = blocks.judged(readings, self._engine) if is_all else None
        rows, is_aligned = self._in_turn(readings, finish) if rows is None else (rows, True)
        if (late := (rows["status"] == "late").sum()) > _LATE_SHARE * len(rows) + _LATE_FEW:
            _log.warning("%d rows came too late to be judged; sort the table by time.", late)
        return rows, is_aligned

    def _in_turn(self, readings: pl.DataFrame, finish: bool) -> tuple[pl.DataFrame, bool]:
        """The rows, and whether they are those of these readings, in order: none waits, or is of an earlier table."""
        count, first = len(readings), self._count + 1
        self._count += count
        readings = readings.with_columns(origin=np.arange(first, first + count))
        if self.settings.hindsight:
            treatment.foresee(self._engine.stages, self._foreseen(readings))
        starts = range(0, count or 1, _BATCH)
        tables = [self._take(self._engine.process(readings.slice(start, _BATCH))) for start in starts]
        rows = pl.concat([*tables, self._take(self._engine.finish())] if finish else tables)
        numbers = rows.drop_in_place("origin").to_numpy() - first
        if len(numbers) != count or ((numbers < 0) | (numbers >= count)).any():
            return rows, False
        return rows if (numbers[1:] > numbers[:-1]).all() else rows[np.argsort(numbers, stable=True)], True

    def _read(self, frame: pl.DataFrame) -> pl.DataFrame:
        batch = read_frame(frame, self.settings, known=self._engine.known_series)
        self._rejects += batch.rejects
        if batch.rejects and batch.readings.is_empty():
            raise StreamguardError(f"Nothing in the table could be read ({dataframes.first_of(batch.rejects)}).")
        dataframes.tell_of_rejects(batch.rejects)
        return batch.readings

    def _foreseen(self, readings: pl.DataFrame) -> list[Output]:
        trial = Engine(replace(self.settings, hindsight=False))
        trial.restore(self._engine.export())
        trial.logbook.load(self._engine.logbook.entries.values())
        return [trial.process(readings), trial.finish()]

    def _take(self, output: Output) -> pl.DataFrame:
        self._events += output.events
        return output.rows

    def _release(self, output: Output) -> None:
        self._events += output.events
        self._released += points.rows_of(output.records, self._engine.series.names)


@overload
def detect(data: pl.DataFrame | pl.LazyFrame | pl.Series, **options: Any) -> pl.DataFrame: ...
@overload
def detect(data: "pd.DataFrame | pd.Series", **options: Any) -> "pd.DataFrame": ...
def detect(data: Any, **options: Any) -> Any:
    """One row for each measurement in a table, in the same order and kind of table. Keywords are `Monitor`'s.

    A Dask data frame gives a lazy one. With `state`, it resumes from that folder and saves to it.
    """
    monitor = Monitor(**options if "state" in options else {"forecasts": False} | options)
    if dataframes.is_dask(data):
        from streamguard.api import partitions

        return partitions.judged(data, monitor.settings, functools.partial(_judged_alone, monitor.settings))
    rows = dataframes.like(data, *monitor._judge_table(data, finish=True, is_all=True))
    if monitor.settings.state:
        monitor.save()
    return rows


def _judged_alone(settings: Settings, readings: pl.DataFrame) -> pl.DataFrame:
    """The settings are those that the caller loaded, as a worker may not have the caller's files."""
    monitor = Monitor.__new__(Monitor)
    monitor._begin(settings)
    return monitor._judge_readings(readings.with_columns(origin=pl.int_range(pl.len())), True, True)[0]


@functools.cache
def _warn_once(message: str) -> None:
    _log.warning(message)


def _drained(queue: list[Any]) -> list[Any]:
    items = queue.copy()
    queue.clear()
    return items


def _plain(value: Any) -> Any:
    """A keyword's value in a form that JSON can hold."""
    if hasattr(value, "learn_one"):
        return _MODEL
    return sorted(value) if isinstance(value, set) else value.tolist() if hasattr(value, "tolist") else str(value)
