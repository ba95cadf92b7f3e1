"""Runs the monitor over files, and keeps all that it says."""

import logging
from collections.abc import Iterable

import polars as pl

from streamguard.engine import Engine
from streamguard.errors import StreamguardError
from streamguard.events import Event
from streamguard.records import Batch
from streamguard.settings import Settings

_log = logging.getLogger("streamguard")


def judged(batches: Iterable[Batch], settings: Settings) -> tuple[pl.DataFrame, list[Event]]:
    """Every row, with its `label` if the readings have one, and every event record."""
    engine, tables, events, labels = Engine(settings), [], [], []
    count, rejected, first_reject = 0, 0, None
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
        rejected += len(batch.rejects)
        first_reject = first_reject or next(iter(batch.rejects), None)
    cause = (
        f"{first_reject.source}, line {first_reject.position}: {first_reject.detail}".rstrip(".")
        if first_reject
        else ""
    )
    if not count:
        raise StreamguardError(
            f"Nothing could be read. The first reject is {cause}." if cause else "The input holds no readings."
        )
    if rejected:
        _log.warning("Unreadable input is left out of the report (%s in all). The first is %s.", f"{rejected:,}", cause)
    last = engine.finish()
    rows, label = pl.concat([*tables, last.rows]), pl.concat(labels)
    if label.is_not_null().any():
        rows = rows.with_columns(label=label.gather(rows["origin"]))
    return rows.drop("origin"), events + last.events
