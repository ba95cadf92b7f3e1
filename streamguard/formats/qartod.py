"""The primary flags of QARTOD, with which observatories publish the quality of each reading."""

import polars as pl

PASS, NOT_JUDGED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9

_TRUE_READINGS = ["limit", "innovational", "level_shift"]  # a treatment may change these, but not as errors


def flags(rows: pl.DataFrame) -> pl.Series:
    outlier, kind, status = pl.col("outlier"), pl.col("kind").cast(pl.String).fill_null(""), pl.col("status")
    is_broken = (kind == "stuck") | (outlier & (kind == "out_of_range"))
    is_treated = pl.col("treated") if "treated" in rows.columns else pl.lit(False)
    is_error = is_treated & (outlier | (kind != "")) & ~kind.is_in(_TRUE_READINGS)
    flag = (
        pl.when(pl.col("value").is_null())
        .then(MISSING)
        .when(is_broken | is_error)
        .then(FAIL)
        .when(outlier)
        .then(SUSPECT)
        .when((status == "ok") & pl.col("score").is_not_null())
        .then(PASS)
        .otherwise(NOT_JUDGED)
    )
    return rows.select(flag.cast(pl.UInt8)).to_series()
