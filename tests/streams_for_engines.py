"""Made-up readings, and ways to put them through an engine."""

import numpy as np
import polars as pl

from streamguard.core.records import READINGS, TIME
from streamguard.core.settings.loading import load_settings
from streamguard.pipeline.engine import Engine

START, MINUTE = 1_700_000_040 * 10**9, 60 * 10**9


def engine(**keywords):
    return Engine(load_settings(keywords))


def table(values, series="a", times=None):
    """Readings a minute apart, unless their times are given, in nanoseconds."""
    times = START + MINUTE * np.arange(len(values)) if times is None else times
    columns = {
        "timestamp": pl.Series(times, dtype=pl.Int64).cast(TIME),
        "series": [series] * len(values) if isinstance(series, str) else series,
        "value": pl.Series(values, dtype=pl.Float64),
    }
    return pl.DataFrame(columns, schema=READINGS)


def calm(count, seed=0):
    return 50 + np.random.default_rng(seed).normal(size=count)


def troubled(seed, steps=600, names=("a", "b", "c")):
    """Interleaved series that move together, with spikes, a step, a freeze, a hole, blanks and stray times."""
    random = np.random.default_rng(seed)
    common, tables = 3 * np.sin(np.arange(steps) * 2 * np.pi / 24) + random.normal(size=steps), []
    for name in names:
        values = (50 + common + random.normal(size=steps) / 3).round(2)
        spikes, step, freeze, hole, blanks, stray = random.integers(steps // 4, steps - 30, size=(6, 3))
        values[spikes] += random.choice([-30, 40], 3)
        values[step[0] :] += 25
        values[freeze[0] : freeze[0] + 25] = values[freeze[0]]
        values[blanks[0] : blanks[0] + 4] = np.nan
        place = np.arange(steps)
        place = np.insert(place, stray[0], [stray[0] - 1, stray[0] - 9])  # a duplicate, and a late reading
        order, times = np.maximum.accumulate(place), START + MINUTE * place
        times[stray[0] + 1] += MINUTE // 2
        kept = (order < hole[0]) | (order >= hole[0] + 20)
        tables.append(table(values[place], name, times).with_columns(order=order).filter(kept))
    return pl.concat(tables).sort("order", maintain_order=True).drop("order").fill_nan(None)


def wide_with_holes():
    """`b` begins late, and has empty cells from row 30 to row 34."""
    place = np.arange(60)
    holed = np.where((place < 5) | ((place >= 30) & (place < 35)), np.nan, calm(60, 1))
    return pl.DataFrame({"timestamp": START // 10**9 + 60 * place, "a": calm(60), "b": holed}).fill_nan(None)


def cut(readings, seed, pieces):
    edges = [0, *sorted(np.random.default_rng(seed).integers(len(readings), size=pieces - 1)), len(readings)]
    return [readings[int(start) : int(end)] for start, end in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def joined(outputs):
    """The rows of several outputs as one table, and their event records as users see them."""
    return pl.concat([each.rows for each in outputs]), [event.as_dict() for each in outputs for event in each.events]


def judged(batches, **keywords):
    made = engine(**keywords)
    return joined([*map(made.process, batches), made.finish()])


def by_series(rows):
    return rows.sort("series", maintain_order=True)


def standing(events):
    return {event["id"]: event for event in events}
