"""Readings from a table that is already in memory."""

import polars as pl

from streamguard.records import TIME, Batch
from streamguard.settings import Settings


def read_frame(frame: pl.DataFrame, settings: Settings) -> Batch:
    time = pl.lit(None, TIME)
    if "timestamp" in frame.columns:
        time, kind = pl.col("timestamp"), frame.schema["timestamp"]
        if kind == pl.String:
            time = time.str.to_datetime(time_zone="UTC")
        elif kind.is_numeric():
            time = pl.when(time < 1e11).then(time * 10**9).otherwise(time * 10**6).cast(pl.Int64)
    frame = frame.with_columns(timestamp=time.cast(TIME), origin=pl.int_range(pl.len()))
    if "series" not in frame.columns:
        frame = frame.unpivot(index=["timestamp", "origin"], variable_name="series", value_name="_v")
        frame = frame.rename({"_v": "value"}).sort("origin", maintain_order=True)
    value = pl.col("value").cast(pl.Float64, strict=False)
    return Batch(frame.select("timestamp", pl.col("series").cast(pl.String), value, "origin"))
