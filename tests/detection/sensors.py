"""Made-up sensors, and what the detector says of them."""

from typing import NamedTuple

import numpy as np
import polars as pl

import streamguard

MONDAY = 1_704_067_200
DAY = 86_400


class Verdict(NamedTuple):
    rows: pl.DataFrame
    events: list  # the last record of each

    @property
    def flags(self):
        return self.rows["outlier"].arg_true().to_list()

    @property
    def alerts(self):
        return {at: self.rows["alert"][at] for at in self.rows["alert"].is_not_null().arg_true()}

    @property
    def story(self):
        return [(event.kind, event.start_position) for event in self.events]


def watch(values, seconds=None, every=60, **settings):
    seconds = MONDAY + every * np.arange(len(values)) if seconds is None else np.asarray(seconds)
    times = pl.Series(seconds.astype(np.int64) * 10**9).cast(pl.Datetime("ns", "UTC"))
    monitor = streamguard.Monitor(**settings)
    table = pl.DataFrame({"timestamp": times, "series": "a", "value": np.asarray(values, float)})
    rows, records = monitor.update_many(table, finish=True), monitor.events()
    return Verdict(rows, list({event.id: event for event in records}.values()))


def noise(count, seed=0, persistence=0.0):
    values = np.random.default_rng(seed).normal(size=count)
    for i in range(1, count):
        values[i] = persistence * values[i - 1] + np.sqrt(1 - persistence**2) * values[i]
    return values


def daily(count, seed=0, every=600):
    return 50 + 15 * np.sin(2 * np.pi * every * np.arange(count) / DAY) + noise(count, seed)
