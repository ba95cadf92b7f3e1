"""`detect` beside pandas's grouped rolling median and MAD, and `Monitor.update` beside river's HalfSpaceTrees."""

import argparse
from collections import defaultdict

import polars as pl
from river import anomaly

import streamguard
from benchmarks.common import readings, seconds, show
from benchmarks.peers import WINDOW


def timed_readings(series, rows):
    return readings(series, rows).with_columns(pl.from_epoch("timestamp").cast(pl.Datetime("ns", "UTC")))


def rolling_median_and_mad(frame):
    def median(values):
        return values.groupby(frame["series"]).rolling(WINDOW, min_periods=1).median().droplevel(0)

    distance = (frame["value"] - median(frame["value"])).abs()
    return distance / median(distance)


def time_detect(series, rows):
    table = timed_readings(series, rows)
    frame = table.to_pandas()
    peer = rows / seconds(lambda: rolling_median_and_mad(frame), 2)
    for kind, data in (("pandas", frame), ("polars", table)):
        rate = rows / seconds(lambda data=data: streamguard.detect(data), 2)
        show(f"detect, {kind}, {series:,} series, {rows:,} rows", rate, "pandas", peer, target=1)


def time_update(series, rows):
    table = readings(series, rows)
    forms = {"no time": [None] * rows, "epoch time": table["timestamp"].to_list()}
    forms["datetime"] = timed_readings(series, rows)["timestamp"].to_list()
    forms["ISO 8601"] = [time.isoformat() for time in forms["datetime"]]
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
        show(f"Monitor.update, {form}, {series:,} series", rate, "HalfSpaceTrees", peer, target=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    streamguard.detect(timed_readings(1, 100).to_pandas())  # loads the kernels
    time_detect(1, 10_000)
    for series in (1, 1000, 100_000):
        time_detect(series, rows)
    for series in (1, 100):
        time_update(series, rows // 30)


if __name__ == "__main__":
    main()
