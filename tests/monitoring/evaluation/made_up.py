"""Series whose truth is known, and the way from them to a monitor's output."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

from streamguard.core.records import TIME, Batch
from streamguard.core.settings.loading import load_settings
from streamguard.monitoring.evaluation.files import judged
from streamguard.monitoring.evaluation.history import Histories

START = 1_709_510_400  # a Monday's midnight, UTC
HOUR = 3600


def wander(shocks, memory=0.9):
    return lfilter([1], [1, -memory], shocks)


def calm(seed=0, count=1200):
    """Hourly, with a daily cycle and noise that lingers."""
    noise = wander(np.random.default_rng(seed).normal(size=count), 0.7)
    return 100 + 4 * np.sin(2 * np.pi * np.arange(count) / 24) + noise


def faulty(seed=0, count=1200):
    """A sensor that now and then sends one wrong reading. Treatment helps."""
    values, random = calm(seed, count), np.random.default_rng(seed + 1000)
    at = np.arange(150, count - 20, 45)
    values[at + random.integers(15, size=len(at))] += random.choice([-1, 1], len(at)) * random.uniform(40, 90, len(at))
    return values


def shocked(seed=0, count=1200):
    """A process that now and then takes a real shock, which fades slowly. Treatment harms."""
    random = np.random.default_rng(seed)
    shocks, at = random.normal(size=count), np.arange(150, count - 20, 70)
    shocks[at + random.integers(15, size=len(at))] += random.uniform(30, 60, len(at))
    return 100 + wander(shocks, 0.85)


def readings(series, step=HOUR):
    """Interleaved by time. With no step, the readings have no times."""
    tables = [
        pl.DataFrame({"at": np.arange(len(values)), "series": name, "value": np.asarray(values, float)})
        for name, values in series.items()
    ]
    times = (START + step * pl.col("at")) * 10**9 if step else pl.lit(None)
    table = pl.concat(tables).sort("at", maintain_order=True)
    return table.select(times.cast(TIME).alias("timestamp"), "series", pl.col("value").fill_nan(None))


def histories(table, **options):
    settings = load_settings(options)
    return Histories(*judged([Batch(table)], settings), settings)


def history(values, step=HOUR, **options):
    return histories(readings({"a": values}, step), **options)["a"]


def write_csv(path, table):
    table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return str(path)
