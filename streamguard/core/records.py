"""What flows through the monitor: readings in; rows, events and rejects out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamguard.core.events import Event
from streamguard.core.vocabulary import ALERTS, KINDS, STATUSES

TIME = pl.Datetime("ns", "UTC")
FEW = 64  # below this many rows, a Python loop beats a call into polars

# `timestamp` is null where a measurement has no time, and `value` where it is missing.
# An Int64 column `origin` may be added: it reaches the reading's row untouched, however long the row waits.
READINGS = pl.Schema({"timestamp": TIME, "series": pl.String(), "value": pl.Float64()})

ROWS = pl.Schema(
    {
        **READINGS,
        "expected": pl.Float64(),
        "lower": pl.Float64(),
        "upper": pl.Float64(),
        "score": pl.Float64(),
        "outlier": pl.Boolean(),
        "kind": pl.Enum(KINDS[1:]),
        "alert": pl.Enum(ALERTS[1:]),
        "status": pl.Enum(STATUSES),
    }
)
TREATED_ROWS = pl.Schema({**ROWS, "clean": pl.Float64(), "treated": pl.Boolean()})

# A row as the compiled stages see it. NaN and NO_TIME stand for null; the codes are in `vocabulary`.
ROW = np.dtype(
    [
        ("time", "i8"),  # nanoseconds since the epoch
        ("origin", "i8"),
        ("position", "i8"),  # how many measurements of this series came before
        ("value", "f8"),
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("score", "f8"),
        ("clean", "f8"),
        ("slot", "i4"),  # the series' place in the `SeriesTable`
        ("kind", "u1"),
        ("alert", "u1"),
        ("status", "u1"),
        ("treated", "?"),
        ("mark", "u4"),  # set before the row is judged; this wide, so that a row has no padding
        ("doubt", "f4"),  # above 1 if the reading is implausible for this series at this time
    ],
    align=True,
)


class Reject(NamedTuple):
    """Input that could not be read."""

    source: str  # a path, "stdin", or topic and partition
    position: int  # a line number from 1, or a Kafka offset
    reason: str  # one of a few fixed snake_case words, fit for a metric label
    detail: str  # a sentence for a person
    raw: bytes


@dataclass
class Batch:
    """Whatever a source had ready."""

    readings: pl.DataFrame = field(default_factory=READINGS.to_frame)
    rejects: list[Reject] = field(default_factory=list)
    position: Any = None  # how far the source has been read once this batch is done; its keeper knows the form
    caught_up: bool = False  # the source is live and no backlog is waiting


def joined(batches: list[Batch]) -> Batch:
    if len(batches) < 2:
        return batches[0] if batches else Batch()
    readings = pl.concat([batch.readings for batch in batches], how="diagonal")
    rejects = [reject for batch in batches for reject in batch.rejects]
    return Batch(readings, rejects, batches[-1].position, batches[-1].caught_up)


class Output(NamedTuple):
    rows: pl.DataFrame
    events: list[Event]
    records: np.ndarray = np.empty(0, ROW)  # the same rows, as the compiled stages left them
