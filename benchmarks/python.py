"""`detect` beside pandas, `Monitor.update` beside river, and what the engine adds to the detector."""

import argparse
from collections import defaultdict

import polars as pl
from river import anomaly

import streamguard
from benchmarks.common import readings, seconds, show
from streamguard.engine import Engine, columns
from streamguard.settings import Settings


def timed_readings(series, rows):
    return readings(series, rows).with_columns(pl.from_epoch("timestamp").cast(pl.Datetime("ns", "UTC")))


def rolling_median_and_mad(frame, window=288):
    def rolling_median(values):
        return values.groupby(frame["series"]).transform(lambda each: each.rolling(window, min_periods=1).median())

    distance = (frame["value"] - rolling_median(frame["value"])).abs()
    return distance / rolling_median(distance)


def time_detect(series, rows):
    table = timed_readings(series, rows)
    frame = table.to_pandas()
    peer = rows / seconds(lambda: rolling_median_and_mad(frame))
    for kind, data in (("pandas", frame), ("polars", table)):
        rate = rows / seconds(lambda data=data: streamguard.detect(data), 2)
        show(f"detect, {kind}, {series:,} series, {rows:,} rows", rate, "pandas median and MAD", peer)


def time_update(series, rows):
    table = readings(series, rows)
    forms = {"no time": [None] * rows, "epoch time": table["timestamp"].to_list()}
    forms["datetime"] = timed_readings(series, rows)["timestamp"].to_list()
    values, names = table["value"].to_list(), table["series"].to_list()

    def trees():
        models = defaultdict(lambda: anomaly.HalfSpaceTrees(limits={"value": (30, 90)}, seed=0))
        for value, name in zip(values, names, strict=True):
            x, model = {"value": value}, models[name]
            model.score_one(x)
            model.learn_one(x)

    def monitor(times):
        update = streamguard.Monitor().update
        for value, timestamp, name in zip(values, times, names, strict=True):
            update(value, timestamp=timestamp, series=name)

    peer = rows / seconds(trees, 2)
    for form, times in forms.items():
        rate = rows / seconds(lambda times=times: monitor(times), 2)
        show(f"Monitor.update, {form}, {series:,} series", rate, "HalfSpaceTrees", peer)


def time_engine(series, rows, batch):
    table, engine = timed_readings(series, series + rows), Engine(Settings())
    engine.process(table.head(series))
    batches = list(table.slice(series).iter_slices(batch))
    records = [columns.to_records(each) for each in batches]
    for some, each in zip(records, batches, strict=True):
        some["slot"] = engine.series.admit(each["series"])
    alone = seconds(lambda: [engine.detector.judge(some) for some in records])
    engine = Engine(Settings())
    engine.process(table.head(series))
    whole = seconds(lambda: sum(len(engine.process(each).rows) for each in batches))
    show(f"engine, {series:,} series, batches of {batch:,}", rows / whole, "the detector alone", rows / alone)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    streamguard.detect(timed_readings(1, 100).to_pandas())  # loads the kernels
    time_detect(1, 10_000)
    for series in (1, 1000, rows // 20):
        time_detect(series, rows)
    for series in (1, 100):
        time_update(series, rows // 20)
    for series in (1, 1000, rows // 20):
        time_engine(series, rows // 2, 50_000)
    time_engine(1000, 2000, 1)


if __name__ == "__main__":
    main()
