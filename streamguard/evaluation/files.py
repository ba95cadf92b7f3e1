"""Runs the monitor over files, and keeps all that it says."""

import logging
from collections.abc import Iterable

import polars as pl

from streamguard.engine import Engine
from streamguard.errors import StreamguardError
from streamguard.records import Batch, Output
from streamguard.settings import Settings

_log = logging.getLogger("streamguard")


def judged(batches: Iterable[Batch], settings: Settings) -> Output:
    """Every row, with its `label` if the readings have one, and every event record."""
    engine, outputs, labels = Engine(settings), [], []
    count, rejected, first_reject = 0, 0, None
    for batch in batches:
        readings = batch.readings
        # Rows that wait come out of order, and find their labels again by their origin.
        outputs.append(engine.process(readings.with_columns(origin=pl.int_range(count, count + len(readings)))))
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
    outputs.append(engine.finish())
    rows, label = pl.concat(output.rows for output in outputs), pl.concat(labels)
    if label.is_not_null().any():
        rows = rows.with_columns(label=label.gather(rows["origin"]))
    return Output(rows.drop("origin"), [event for output in outputs for event in output.events])
