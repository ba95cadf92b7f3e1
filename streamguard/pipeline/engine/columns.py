"""Tables to the records that compiled stages work on, and back."""

import numpy as np
import polars as pl

from streamguard.core.compiled import kernel
from streamguard.core.records import ROW, ROWS, TIME
from streamguard.core.vocabulary import ALERTS, KINDS, STATUSES

_NUMBERS = ("value", "expected", "lower", "upper", "score", "clean")
_WORDS = [
    pl.Series(name, words, ROWS[name]) for name, words in (("kind", KINDS), ("alert", ALERTS), ("status", STATUSES))
]


class Readings:
    """The times and values of a table of `READINGS`."""

    def __init__(self, table: pl.DataFrame) -> None:
        times = table["timestamp"].to_numpy().view(np.int64)  # null becomes NaT, which is NO_TIME
        self._columns = _read_only(times), _read_only(table["value"].to_numpy())

    def records(self, places: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """`ROW` records of the readings at these places, which become their `origin`."""
        rows = np.empty(len(places), ROW)
        _gather(*self._columns, places, slots, rows)
        return rows


class Verdicts:
    """The columns of `ROWS` from `value` on."""

    def __init__(self, count: int, treats: bool) -> None:
        self._treats = treats
        self._numbers = np.empty((len(_NUMBERS) - (not treats), count))
        self._codes, self._flags = np.empty((len(_WORDS), count), np.uint8), np.empty((2, count), bool)

    def put(self, rows: np.ndarray, at_origin: bool) -> None:
        """From the top, or else each row at the place that its `origin` gives."""
        _scatter(rows, at_origin, self._numbers, self._codes, self._flags)

    def columns(self) -> list[pl.Series]:
        numbers = [pl.Series(name, each, nan_to_null=True) for name, each in zip(_NUMBERS, self._numbers, strict=False)]
        words = [words[codes.astype(np.uint32)] for words, codes in zip(_WORDS, self._codes, strict=True)]
        treatment = [numbers.pop(), pl.Series("treated", self._flags[1])] if self._treats else []
        return [*numbers, pl.Series("outlier", self._flags[0]), *words, *treatment]


def times_of(rows: np.ndarray) -> pl.Series:
    return pl.Series("timestamp", np.ascontiguousarray(rows["time"]).view("datetime64[ns]")).cast(TIME)


def _read_only(column: np.ndarray) -> np.ndarray:
    """polars gives either kind, and each would have a kernel of its own."""
    view = np.ascontiguousarray(column).view()
    view.flags.writeable = False
    return view


@kernel
def _gather(times: np.ndarray, values: np.ndarray, places: np.ndarray, slots: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        row, place = rows[i], np.uintp(places[i])
        row["time"], row["value"], row["origin"], row["slot"] = times[place], values[place], place, slots[i]
        row["mark"] = row["doubt"] = 0


@kernel
def _scatter(rows: np.ndarray, at_origin: bool, numbers: np.ndarray, codes: np.ndarray, flags: np.ndarray) -> None:
    """One pass over the records, where numpy would make one for each column."""
    for index in range(len(rows)):
        row = rows[index]
        i = np.uintp(row["origin"] if at_origin else index)
        numbers[0, i], numbers[1, i], numbers[2, i] = row["value"], row["expected"], row["lower"]
        numbers[3, i], numbers[4, i], flags[0, i] = row["upper"], row["score"], row["score"] > 1
        codes[0, i], codes[1, i], codes[2, i] = row["kind"], row["alert"], row["status"]
        if len(numbers) == len(_NUMBERS):
            numbers[5, i], flags[1, i] = row["clean"], row["treated"]
