"""Known incidents, given as windows of time."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings, matches
from streamguard.formats.spans import column, is_json, json_content, table_records, text_of, times


class Window(NamedTuple):
    series: str | None  # a name or a glob; None for every series
    start: int  # nanoseconds since the epoch or, for readings without times, a position from 0
    end: int  # included


def read_windows(path: Path, settings: Settings, timed: bool) -> list[Window]:
    """From rows or JSON records with start, end and perhaps series, or from JSON of {series: [[start, end], ...]}."""
    try:
        text = text_of(path, settings)
        records = list(_json_records(text) if is_json(text) else table_records(text, ("start", "end")))
        ends = [_cell(record, side, number) for number, record in enumerate(records, 1) for side in ("start", "end")]
        places = _times(ends, settings) if timed else [_position(end) for end in ends]
        windows = [
            Window(str(record.get("series") or "").strip() or None, start, end)
            for record, start, end in zip(records, places[::2], places[1::2], strict=True)
        ]
        for number, window in enumerate(windows, 1):
            if window.end < window.start:
                raise ValueError(f"window {number} ends before it starts")
    except (ValueError, csv.Error, StreamguardError) as error:
        raise StreamguardError(f"Cannot read the label windows in {path}: {str(error).rstrip('.')}.") from error
    return windows


def with_labels(rows: pl.DataFrame, windows: Sequence[Window]) -> tuple[pl.DataFrame, list[str]]:
    """Adds the column `label`, or adds to it. Also says why the windows make fewer incidents than their number."""
    place = pl.coalesce(pl.col("timestamp").to_physical(), pl.int_range(pl.len()).over("series"))
    ordered = rows.select("series", place=place).with_row_index().sort("place")
    parts = {part["series"][0]: part for part in ordered.partition_by("series")}
    patterns: dict[str | None, list[int]] = defaultdict(list)
    for number, window in enumerate(windows):
        patterns[window.series].append(number)
    own: dict[str, list[int]] = defaultdict(list)
    for pattern, some in patterns.items():
        names = (
            [pattern]
            if pattern and pattern in parts
            else [name for name in parts if not pattern or matches(name, pattern)]
        )
        if not names:
            logging.getLogger("streamguard").warning("The label windows name a series that was not read: %s.", pattern)
        for name in names:
            own[name] += some
    ends = np.array([(window.start, window.end) for window in windows], np.int64).reshape(-1, 2)
    label, used, merged = np.zeros(len(rows), bool), np.zeros(len(windows), bool), np.zeros(len(windows), bool)
    for name, some in own.items():
        numbers, firsts, stops = _held(parts[name]["place"].to_numpy(), np.array(some), ends)
        used[numbers] = merged[numbers[1:][firsts[1:] <= np.maximum.accumulate(stops)[:-1]]] = True
        at = np.arange(len(parts[name]))
        inside = np.searchsorted(firsts, at, "right") > np.searchsorted(np.sort(stops), at, "right")
        label[parts[name]["index"].to_numpy()] = inside
    if windows and not label.any():
        raise StreamguardError("No reading lies within any label window: check their series names, times and zone.")
    fates = {"Left out, as outside the data": ~used, "Counted as one incident with a window that it touches": merged}
    notes = [f"{fate}: {_numbered(which)}." for fate, which in fates.items() if which.any()]
    return rows.with_columns(label=pl.Series(label) | (rows["label"] if "label" in rows.columns else False)), notes


def _held(places: np.ndarray, numbers: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The windows that hold readings, by their start: the number, the first reading and the one after the last.

    A window over a gap holds no reading, so it takes the first one after, at which the gap can be known.
    """
    numbers = numbers[np.argsort(ends[numbers, 0], kind="stable")]
    firsts, stops = np.searchsorted(places, ends[numbers, 0]), np.searchsorted(places, ends[numbers, 1], "right")
    within = (stops > 0) & (firsts < len(places))
    return numbers[within], firsts[within], np.maximum(stops, firsts + 1)[within]


def _numbered(which: np.ndarray) -> str:
    numbers = (np.flatnonzero(which) + 1).tolist()
    listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
    return f"{len(numbers):,} of the {len(which):,} label windows (number {listed})"


def _json_records(text: str) -> Iterator[dict[Any, Any]]:
    content = json_content(text)
    by_series = isinstance(content, dict) and all(isinstance(spans, list) for spans in content.values())
    for series, spans in (
        content.items() if by_series else [(None, content if isinstance(content, list) else [content])]
    ):
        for span in spans:
            if isinstance(span, dict):
                yield {"series": series} | {column(key): value for key, value in span.items()}
            elif isinstance(span, list) and len(span) == 2:
                yield {"series": series, "start": span[0], "end": span[1]}
            else:
                raise ValueError(f"{span!r:.60} is not a start and an end")


def _cell(record: dict[Any, Any], side: str, number: int) -> str:
    if record.get(side) is None or not (text := str(record[side]).strip()):
        raise ValueError(f"window {number} has no {side}")
    return text


def _position(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ValueError(f"the readings have no times, so {text!r:.60} should be a position such as 120")
    return int(text)


def _times(texts: list[str], settings: Settings) -> list[int]:
    """Starts and ends in turn."""
    read = times(texts, [False, True] * (len(texts) // 2), settings)
    if None in read:
        place = read.index(None)
        raise ValueError(f"{texts[place]!r:.60} in window {place // 2 + 1} is not a time")
    return [time for time in read if time is not None]
