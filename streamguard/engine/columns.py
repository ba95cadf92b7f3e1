"""Tables to the records that compiled stages work on, and back."""

import numpy as np
import polars as pl

from streamguard.compiled import kernel
from streamguard.records import ROW, ROWS, TIME
from streamguard.vocabulary import ALERTS, KINDS, STATUSES

_NUMBERS = ("value", "expected", "lower", "upper", "score", "clean")
_WORDS = [
    pl.Series(name, words, ROWS[name]) for name, words in (("kind", KINDS), ("alert", ALERTS), ("status", STATUSES))
]


def to_records(readings: pl.DataFrame) -> np.ndarray:
    """`ROW` records with their `time`, `value` and `origin`."""
    rows = np.empty(len(readings), ROW)
    rows["time"] = readings["timestamp"].to_numpy().view(np.int64)  # null becomes NaT, which is NO_TIME
    rows["value"] = readings["value"].to_numpy()
    rows["origin"] = readings["origin"].to_numpy() if "origin" in readings.columns else -1
    return rows


def times_of(rows: np.ndarray) -> pl.Series:
    return pl.Series("timestamp", np.ascontiguousarray(rows["time"]).view("datetime64[ns]")).cast(TIME)


def to_columns(rows: np.ndarray, treats: bool) -> list[pl.Series]:
    """The columns of `ROWS` from `value` on."""
    numbers = np.empty((len(_NUMBERS), len(rows)))
    codes, flags = np.empty((len(_WORDS), len(rows)), np.uint32), np.empty((2, len(rows)), bool)
    _transpose(rows, numbers, codes, flags)
    columns = [pl.Series(name, numbers[i], nan_to_null=True) for i, name in enumerate(_NUMBERS[:-1])]
    columns += [pl.Series("outlier", flags[0])]
    columns += [words[codes[i]] for i, words in enumerate(_WORDS)]
    if treats:
        columns += [pl.Series("clean", numbers[-1], nan_to_null=True), pl.Series("treated", flags[1])]
    return columns


@kernel
def _transpose(rows: np.ndarray, numbers: np.ndarray, codes: np.ndarray, flags: np.ndarray) -> None:
    """One pass over the records, where numpy would make one for each column."""
    for i in range(len(rows)):
        row = rows[i]
        numbers[0, i], numbers[1, i], numbers[2, i] = row["value"], row["expected"], row["lower"]
        numbers[3, i], numbers[4, i], numbers[5, i] = row["upper"], row["score"], row["clean"]
        codes[0, i], codes[1, i], codes[2, i] = row["kind"], row["alert"], row["status"]
        flags[0, i], flags[1, i] = row["score"] > 1, row["treated"]
