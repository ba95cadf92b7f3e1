"""The times at which files have given readings, for each series."""

import base64
import zlib
from typing import Any

import numpy as np
import polars as pl

# One time, or an interval in which every reading counts as seen.
_SPAN = np.dtype(
    [
        ("series", "<i8"),
        ("start", "<i8"),
        ("end", "<i8"),
        ("count", "<i8"),  # of readings with a value
        ("first", "<f8"),  # the first of those values, at a series' last time
    ]
)
_ALL = 2**40  # the count of a stretch
_MOST_SPANS = 500_000
_LEAST_OF_EACH = 4


class Coverage:
    """A set of times for each series. Beyond a size limit it merges them into intervals, keeping the longest gaps."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._names: dict[str, int] = {name: number for number, name in enumerate(saved["series"] if saved else ())}
        self._spans = _unpacked(saved["spans"]) if saved else np.empty(0, _SPAN)
        self._earlier: list[np.ndarray] = []  # from files that have ended, and not yet among the spans
        self._current: list[np.ndarray] = []
        self._latest = np.empty(0, np.int64)  # each series' last time in all but the current file
        self._note_latest(self._spans)
        self._index: _Index | None = None

    def saved(self) -> dict[str, Any]:
        spans = _merged([self._spans, *self._earlier, *self._current], len(self._names))
        return {"series": list(self._names), "spans": _packed(spans)}

    def begin_file(self) -> None:
        """What a file repeats of itself is for the detector to judge: its clock may have been set back."""
        for spans in self._current:
            self._note_latest(spans)
        self._earlier, self._current, self._index = self._earlier + self._current, [], None
        if sum(map(len, self._earlier)) > _MOST_SPANS:
            self._settle()

    def take(self, names: pl.Series, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Which of these readings no earlier file had. They are covered from now on."""
        if not len(times):
            return np.empty(0, bool)
        distinct = names.unique(maintain_order=True)
        numbers = [self._names.setdefault(name, len(self._names)) for name in distinct.to_list()]
        series = names.replace_strict(distinct, numbers, return_dtype=pl.Int64).to_numpy()
        self._make_room()
        is_new = times > self._latest[series]
        doubtful = ~is_new & ~np.isnan(values)  # a missing value at an old time is never new
        if doubtful.any():
            if self._index is None:
                self._settle()
                self._index = _Index(self._spans)
            is_new[doubtful] = self._index.lacks(series[doubtful], times[doubtful], values[doubtful])
        spans = np.empty(np.count_nonzero(is_new), _SPAN)
        spans["series"], spans["first"] = series[is_new], values[is_new]
        spans["start"] = spans["end"] = times[is_new]
        spans["count"] = ~np.isnan(spans["first"])
        self._current.append(spans)
        if sum(map(len, self._current)) > 3 * max(_MOST_SPANS, _LEAST_OF_EACH * len(self._names)):
            self._current = [_merged(self._current, len(self._names))]
        return is_new

    def _settle(self) -> None:
        if self._earlier:
            self._spans, self._earlier = _merged([self._spans, *self._earlier], len(self._names)), []

    def _note_latest(self, spans: np.ndarray) -> None:
        self._make_room()
        np.maximum.at(self._latest, spans["series"], spans["end"])

    def _make_room(self) -> None:
        if more := len(self._names) - len(self._latest):
            self._latest = np.pad(self._latest, (0, more), constant_values=np.iinfo(np.int64).min)


class _Index:
    """Looks one file's readings up. Where several share a time, it counts them."""

    def __init__(self, spans: np.ndarray) -> None:
        self._spans, self._starts = spans, np.unique(spans["start"])
        self._keys = self._key(spans["series"], spans["start"])
        self._met = np.zeros(len(spans), np.int64)
        shares_times = np.isin(spans["series"], spans["series"][(spans["count"] > 1) & (spans["count"] < _ALL)])
        self._may_go_on = shares_times & _are_last(spans)

    def lacks(self, series: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not len(self._spans):
            return np.ones(len(times), bool)
        places = self._keys.searchsorted(self._key(series, times), "right") - 1
        spans = self._spans[places]
        is_new = (spans["series"] != series) | (times < spans["start"]) | (times > spans["end"])
        counted = np.flatnonzero(~is_new & (spans["count"] < _ALL))
        places, spans = places[counted], spans[counted]
        repeats = _repeats(places)
        # A file that begins within the last one's last second, with another value, goes on from there.
        goes_on = self._may_go_on[places] & (repeats + self._met[places] == 0) & (values[counted] != spans["first"])
        self._met[places[goes_on]] = spans["count"][goes_on]
        is_new[counted] = repeats + self._met[places] >= spans["count"]
        np.add.at(self._met, places, 1)
        return is_new

    def _key(self, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        return series * (len(self._starts) + 1) + self._starts.searchsorted(times, "right")


def _repeats(places: np.ndarray) -> np.ndarray:
    """For each item, how many before it are equal to it."""
    order, repeats = np.argsort(places, kind="stable"), np.empty(len(places), np.int64)
    repeats[order] = np.arange(len(places)) - places[order].searchsorted(places[order])
    return repeats


def _are_last(spans: np.ndarray) -> np.ndarray:
    return np.diff(spans["series"], append=-1) != 0


def _merged(parts: list[np.ndarray], series_count: int) -> np.ndarray:
    """In order, without overlaps, and within each series' share of the room."""
    spans = np.concatenate(parts)
    if not len(spans):
        return spans
    table = pl.DataFrame({name: spans[name] for name in spans.dtype.names or ()})
    table = table.sort("series", "start", maintain_order=True)
    reach = pl.col("end").cum_max().shift().over("series")
    hole = pl.when(pl.col("start") > reach).then(pl.col("start") // 2 - reach // 2)
    table = table.with_columns(hole=hole, is_first=reach.is_null())
    kept = pl.col("hole").is_not_null()
    if len(table) > _MOST_SPANS:
        half = max(_LEAST_OF_EACH, _MOST_SPANS // series_count) // 2
        is_recent = kept.cum_sum(reverse=True) <= half
        kept &= (is_recent | (pl.col("hole").rank("ordinal", descending=True) <= half)).over("series")
    firsts = table.select((pl.col("is_first") | kept).arg_true()).to_series().to_numpy()
    merged = np.empty(len(firsts), _SPAN)
    for name in ("series", "start", "first"):
        merged[name] = table[name].to_numpy()[firsts]
    merged["end"] = np.maximum.reduceat(table["end"].to_numpy(), firsts)
    counts = np.add.reduceat(table["count"].to_numpy(), firsts)
    merged["count"] = np.where(merged["end"] > merged["start"], _ALL, counts)
    merged["first"][~_are_last(merged)] = 0
    return merged


def _packed(spans: np.ndarray) -> str:
    """Column by column and as differences, so that a regular series takes next to no room."""
    steps = np.diff(spans.view("<i8").reshape(-1, _SPAN.itemsize // 8), axis=0, prepend=0)
    return base64.b64encode(zlib.compress(steps.T.tobytes(), 3)).decode()


def _unpacked(text: str) -> np.ndarray:
    steps = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").reshape(_SPAN.itemsize // 8, -1)
    return np.ascontiguousarray(steps.cumsum(axis=1).T).view(_SPAN).ravel()
