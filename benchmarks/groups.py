"""Series judged in groups, beside the same series judged alone."""

import argparse

import numpy as np
import polars as pl

from benchmarks.common import command, scratch, seconds, show
from streamguard.core.records import TIME
from streamguard.core.settings import Settings
from streamguard.pipeline.engine import Engine


def devices(count, size, rows):
    """Devices whose sensors share two causes, read once a minute, with one reading in a hundred missing."""
    random, steps = np.random.default_rng(0), max(rows // (count * size), 1)
    values = 5 * random.normal(size=(steps, count, 2)) @ random.normal(size=(2, size))
    values = (values + 0.3 * random.normal(size=values.shape)).ravel().round(3)
    values[random.random(len(values)) < 0.01] = np.nan
    names = pl.Series([f'sensor{i}{{device="{device}"}}' for device in range(count) for i in range(size)])
    step, series = np.divmod(np.arange(len(values)), count * size)
    times = pl.Series((1_700_000_000 + 60 * step) * 10**9).cast(TIME)
    return pl.DataFrame({"timestamp": times, "series": names.gather(series), "value": pl.Series(values).fill_nan(None)})


def in_the_engine(table, settings):
    engine = Engine(settings)
    for batch in table.iter_slices(100_000):
        engine.process(batch)


def compare(count, size, rows):
    table, what = devices(count, size, rows), f"{count:,} x {size} series"
    grouped, alone = (
        len(table) / seconds(lambda s=settings: in_the_engine(table, s), 2)
        for settings in (Settings(group_by=("device",)), Settings())
    )
    show(f"{what}, engine", grouped, "alone", alone)
    with scratch() as folder:
        table.write_csv(folder / "in.csv")
        grouped, regressed, alone = (
            len(table) / command("replay", folder / "in.csv", "-o", folder / "out.csv", *options.split()).seconds
            for options in ("--group-by device", "--group-by device --treat regress", "")
        )
    show(f"{what}, replay", grouped, "alone", alone, target=0.5 if size == 8 else None)
    show(f"{what}, replay, --treat regress", regressed, "no treatment", grouped)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    for count, size in ((1, 8), (125, 8), (12_500, 8), (1, 64)):
        compare(count, size, rows)
