import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import streamguard


def long_table(series=12, points=300):
    random = np.random.default_rng(0)
    step, meter = np.divmod(np.arange(series * points), series)
    values = 50 + meter + 5 * np.sin(step / 4) + random.normal(size=len(step))
    values[random.integers(len(values), size=40)] += 90
    values[random.integers(len(values), size=40)] = np.nan
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(step, "h")
    return pd.DataFrame({"timestamp": times, "series": [f"m{n}" for n in meter], "value": values})


def same_rows(table, partitions, **options):
    rows = streamguard.detect(dd.from_pandas(table, partitions, sort=False), **options)
    assert isinstance(rows, dd.DataFrame)
    wanted = streamguard.detect(table, **options)
    assert wanted["outlier"].any()
    pd.testing.assert_frame_equal(rows.compute(), wanted, check_freq=False, check_index_type=False)


def test_a_cluster_of_two_processes_gives_the_rows_of_plain_detect():
    table = long_table()
    table = pd.concat([table[:2000], table[1900:1903], table[2000:]], ignore_index=True)  # three come late
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        same_rows(table, 7, treat="linear", group="m[0-2]")


def wide():
    table = long_table(3).pivot(index="timestamp", columns="series", values="value").rename_axis(columns=None)
    table.iloc[:130, 1] = table.iloc[140:230, 2] = np.nan  # one begins late, and one is empty for a whole partition
    return table


TABLES = {
    "wide": wide,
    "one series": lambda: wide()["m0"],
    "without times": lambda: long_table(2).drop(columns="timestamp"),
    "newest first": lambda: long_table(2)[::-1].reset_index(drop=True),
    "a block for each numbered unit": lambda: (
        long_table(5).assign(unit=lambda t: t.pop("series").str[1:].astype(int)).sort_values(["unit", "timestamp"])
    )[["timestamp", "unit", "value"]].reset_index(drop=True),
    "days first": lambda: long_table(1, 480).assign(timestamp=lambda t: t["timestamp"].dt.strftime("%d/%m/%Y %H:%M")),
}


@pytest.mark.parametrize("shape", TABLES)
def test_every_partition_is_read_as_the_whole_table_is(shape):
    with dask.config.set(scheduler="sync"):
        same_rows(TABLES[shape](), 5)


def test_state_is_refused(tmp_path):
    with pytest.raises(streamguard.SettingsError, match="one machine"):
        streamguard.detect(dd.from_pandas(long_table(), 2), state=tmp_path)
