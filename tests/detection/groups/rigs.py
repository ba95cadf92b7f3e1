"""Sensors that share causes, and ways to put them through the engine."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from streamguard.core.records import TIME
from streamguard.core.settings.loading import load_settings
from streamguard.pipeline.engine import Engine

NOISE = 0.3


def rig(length=1500, size=6, seed=0):
    """Two causes drive every sensor. Each varies by about 5 alone, and by under 0.4 given the others."""
    random = np.random.default_rng(seed)
    causes = 5 * lfilter([1], [1, -0.3], random.normal(size=(length, 2)), axis=0)
    angles = np.pi * (np.arange(size) + 0.2) / size
    return causes @ [np.cos(angles), np.sin(angles)] + NOISE * random.normal(size=(length, size))


def readings(values, delays=0.0, sent=True, names=None):
    """One reading a minute from each column, `delays` seconds late, in order of time. Only those `sent` are given."""
    length, size = values.shape
    seconds = np.broadcast_to(60.0 * np.arange(length)[:, None] + delays, values.shape)
    table = pl.DataFrame(
        {
            "timestamp": pl.Series(1_700_000_000 * 10**9 + (seconds.ravel() * 1e9).astype(np.int64)).cast(TIME),
            "series": np.tile(names or [f"s{i}" for i in range(size)], length),
            "value": pl.Series(values.ravel(), nan_to_null=True),
            "origin": np.arange(length).repeat(size),
        }
    )
    return table.filter(np.broadcast_to(sent, values.shape).ravel()).sort("timestamp", maintain_order=True)


def engine_for(**settings):
    return Engine(load_settings({"group": "*", **settings}))


class Result(NamedTuple):
    rows: pl.DataFrame
    events: list  # the last record of each
    engine: Engine

    @property
    def joint(self):
        """The series and step of each row flagged by the group."""
        return self.rows.filter(kind="joint", outlier=True).select("series", "origin").rows()

    @property
    def alerts(self):
        return self.rows.drop_nulls("alert").select("series", "origin", "alert").rows()


def run(table, **settings):
    engine = engine_for(**settings)
    outputs = [engine.process(table), engine.finish()]
    events = {event.id: event for output in outputs for event in output.events}
    return Result(pl.concat(output.rows for output in outputs), list(events.values()), engine)
