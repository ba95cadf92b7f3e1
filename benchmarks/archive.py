"""`detect` on a Dask cluster of two processes, over an archive that is larger than their memory."""

import argparse
import logging
import resource
import time

import dask.dataframe as dd
import polars as pl
from distributed import Client, LocalCluster

import streamguard
from benchmarks.common import readings, scratch, show, state

PARTITION = 125_000  # rows
NAME = (  # as Prometheus would have it
    'site_electricity_active_power_watts{building="north-campus-7",cluster="metering-eu-west",'
    'instance="gateway-12.metering.example:9100",job="meters",meter="'
)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000_000)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--memory", default="1GB", help="the limit of each worker")
    size = parser.parse_args()
    with scratch() as folder:
        (folder / "in").mkdir()
        for first in range(0, size.rows, PARTITION):
            part = readings(size.series, min(PARTITION, size.rows - first), first)
            part = part.with_columns(series=NAME + pl.col("series") + '"}')
            part.write_parquet(folder / "in" / f"{first:012}.parquet")
        workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": size.memory, "local_directory": str(folder)}
        with (
            LocalCluster(host="127.0.0.1", dashboard_address=None, silence_logs=logging.ERROR, **workers) as cluster,
            Client(cluster) as client,
        ):
            archive = dd.read_parquet(folder / "in")
            began = time.perf_counter()
            streamguard.detect(archive).to_parquet(folder / "out")
            seconds, peak = time.perf_counter() - began, max(client.run(peak_bytes).values())
            sizes = [
                table.memory_usage(deep=True).sum().compute() / 1e9
                for table in (archive, dd.read_parquet(folder / "out"))
            ]
        rows = pl.scan_parquet(folder / "out" / "*.parquet")
        name = rows.select(pl.col("series").first()).collect().item()
        alone = streamguard.detect(pl.scan_parquet(folder / "in" / "*.parquet").filter(series=name))
        own = rows.filter(series=name).sort("timestamp").collect()
        assert rows.select(pl.len()).collect().item() == size.rows
        assert own["score"].equals(alone["score"])
    show(f"detect on Dask, {size.rows:,} rows, Parquet to Parquet", size.rows / seconds)
    beside = (
        f"a limit of {size.memory} each; in memory the input takes {sizes[0]:.1f} GB, and the rows {sizes[1]:.1f} GB"
    )
    state("the most memory of a worker", f"{peak / 1e9:.2f} GB", beside)


if __name__ == "__main__":
    main()
