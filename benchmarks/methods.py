"""Each method through `detect`, beside the bare statistic in pandas or the bare model in river. There is no target."""

import argparse

from river import anomaly, time_series

import streamguard
from benchmarks.common import seconds, show
from benchmarks.peers import WINDOW
from benchmarks.python import rolling_median_and_mad, timed_readings


def rolling(values, frame):
    return values.groupby(frame["series"]).rolling(WINDOW)


def seasonal_misses(frame):
    return rolling(frame.groupby("series")["value"].diff(WINDOW) ** 2, frame).mean()


RULES = {
    "zscore": lambda frame: (rolling(frame["value"], frame).mean(), rolling(frame["value"], frame).std()),
    "mad": rolling_median_and_mad,
    "iqr": lambda frame: [rolling(frame["value"], frame).quantile(share) for share in (0.25, 0.5, 0.75)],
    "seasonal-naive": seasonal_misses,
}


def time_rules(series, rows):
    frame = timed_readings(series, rows).to_pandas()
    for method, peer in RULES.items():
        streamguard.detect(frame.head(100), method=method)  # loads the kernels
        own = seconds(lambda method=method: streamguard.detect(frame, method=method, window=WINDOW), 2)
        show(f"{method}, {series:,} series", rows / own, "pandas", rows / seconds(lambda peer=peer: peer(frame), 2))


def time_river(model, rows):
    table = timed_readings(1, rows)

    def bare():
        own = model.clone()
        for value in table["value"]:
            if isinstance(own, time_series.base.Forecaster):
                own.learn_one(value)
                if len(own.level) > 0:
                    own.forecast(1)
            else:
                own.score_one({"value": value})
                own.learn_one({"value": value})

    streamguard.detect(table.head(100), method=model)
    rate = rows / seconds(lambda: streamguard.detect(table, method=model))
    show(f"river:{type(model).__name__}", rate, "the model alone", rows / seconds(bare))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    for series in (1, 1000, 100_000):
        time_rules(series, rows)
    for model in (anomaly.HalfSpaceTrees(limits={"value": (30, 90)}), time_series.HoltWinters(alpha=0.3)):
        time_river(model, rows // 20)


if __name__ == "__main__":
    main()
