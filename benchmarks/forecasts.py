"""`analyze` with its forecast, beside statsmodels' MSTL with exponential smoothing, on held-out hours."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.seasonal import MSTL
from threadpoolctl import threadpool_limits

import streamguard
from benchmarks.common import show, state

AHEAD, DAY, WEEK = 48, 24, 168


def made_up(series, hours):
    random, times = np.random.default_rng(0), pd.date_range("2025-01-06", periods=hours, freq="h")
    course = 50 + 10 * np.sin(times.hour.to_numpy() * np.pi / 12) * np.where(times.day_of_week < 5, 1, 0.4)
    noise = random.normal(size=(series, hours)) + 0.1 * random.normal(size=(series, hours)).cumsum(1)
    return {f"meter-{n}": pd.Series(course + noise[n], times, name=f"meter-{n}") for n in range(series)}


def from_file(path):
    table = pd.read_csv(path, usecols=[0, 1, 2], header=0, names=["series", "time", "value"])
    table = table.set_index(pd.to_datetime(table["time"], unit="s"))
    return {name: rows["value"].rename(name) for name, rows in table.groupby("series", sort=False)}


def mstl(values):
    parts = MSTL(values, periods=(DAY, WEEK)).fit()
    with warnings.catch_warnings(action="ignore"):
        level = ETSModel(values - parts.seasonal.sum(1), trend="add", damped_trend=True).fit(disp=False)
    seasons = [np.resize(parts.seasonal[-period:, n], AHEAD) for n, period in enumerate((DAY, WEEK))]
    return level.forecast(AHEAD) + sum(seasons)


def timed(work):
    """In processor time, so that a second core gains nothing."""
    began = time.process_time()
    return work(), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=20)
    parser.add_argument("--hours", type=int, default=1000)
    parser.add_argument("--file", help="hourly series of your own: CSV of name, epoch seconds and value")
    options = parser.parse_args()
    whole = from_file(options.file) if options.file else made_up(options.series, options.hours)
    past = {name: values[:-AHEAD] for name, values in whole.items()}
    table = pd.concat(past, names=["series", "timestamp"]).rename("value").reset_index()
    arrays = [values.to_numpy(float) for values in past.values()]
    streamguard.analyze(table).forecast(1), mstl(arrays[0])  # loads the kernels and the libraries

    with threadpool_limits(1):
        theirs, their_time = timed(lambda: np.array([mstl(values) for values in arrays]))
        ours, our_time = timed(lambda: streamguard.analyze(table).forecast(AHEAD))
        _, singly = timed(lambda: [streamguard.analyze(values).forecast(AHEAD) for values in past.values()])
    peer = "MSTL with ETS", len(past) / their_time
    show(f"analyze and forecast, a table of {len(past)} series", len(past) / our_time, *peer, "series/s", 20)
    show("analyze and forecast, a call for each series", len(past) / singly, *peer, "series/s", 20)

    actual = np.array([values[-AHEAD:] for values in whole.values()])
    scales = np.array([np.abs(values[DAY:] - values[:-DAY]).mean() for values in arrays])
    expected, lower, upper = (ours[name].to_numpy().reshape(actual.shape) for name in ("expected", "lower", "upper"))
    naive = np.array([np.resize(values[-DAY:], AHEAD) for values in arrays])
    mase, their_mase, naive_mase = (
        np.mean(np.abs(each - actual).mean(1) / scales) for each in (expected, theirs, naive)
    )
    beside = f"seasonal naive ({naive_mase:.3f}); MSTL with ETS has {their_mase:.3f}"
    state(f"MASE, {AHEAD} hours ahead", f"{mase:.3f}", beside, f"{mase / naive_mase:.2f} x")
    state("readings within the 95% band", f"{np.mean((lower <= actual) & (actual <= upper)):.1%}")


if __name__ == "__main__":
    main()
