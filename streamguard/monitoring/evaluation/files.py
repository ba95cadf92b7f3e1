"""Runs the monitor over files, and collects its rows and events."""

import logging
from collections.abc import Iterable

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.events import Event
from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.monitoring.evaluation.history import latest_time
from streamguard.monitoring.evaluation.origin import Unread
from streamguard.pipeline.engine import Engine

_log = logging.getLogger("streamguard")


def judged(
    batches: Iterable[Batch], settings: Settings, unread: Unread | None = None
) -> tuple[pl.DataFrame, list[Event]]:
    """Every row, with its `label` if the readings have one, and every event record. `unread` counts the rejects."""
    engine, tables, events, labels = Engine(settings), [], [], []
    count, unread = 0, unread or Unread()
    for batch in batches:
        readings = batch.readings
        # Rows that wait come out of order, and find their labels again by their origin.
        output = engine.process(readings.with_columns(origin=pl.int_range(count, count + len(readings))))
        tables.append(output.rows)
        events += output.events
        labels.append(
            readings.get_column("label", default=pl.repeat(None, len(readings), dtype=pl.Boolean, eager=True))
        )
        count += len(readings)
        unread.add(batch.rejects)
    if not count:
        raise StreamguardError(
            f"Nothing could be read. The first reject is {unread.first}."
            if unread.count
            else "The input holds no readings."
        )
    for note in unread.notes():
        _log.warning("%s", note)
    last = engine.finish()
    rows, label = pl.concat([*tables, last.rows]), pl.concat(labels)
    if label.is_not_null().any():
        rows = rows.with_columns(label=label.gather(rows["origin"]))
    return rows.drop("origin"), events + last.events + _stopped(engine, rows)


def _stopped(engine: Engine, rows: pl.DataFrame) -> list[Event]:
    """The gaps of series that end before the others do, which no later reading of their own brings to light."""
    heard = rows.drop_nulls(["timestamp", "value"]).group_by("series", maintain_order=True)
    ends = heard.agg(pl.col("timestamp").to_physical().max()).filter(pl.col("series").is_in(list(engine.series.slots)))
    return engine.overdue(ends["series"].to_list(), latest_time(rows) / 1e9 - ends["timestamp"].to_numpy() / 1e9)
