"""pandas tables to polars and back. pandas is loaded only by a caller who already has it."""

import sys
from typing import Any

import numpy as np
import polars as pl


def to_polars(data: Any) -> pl.DataFrame:
    """An index of times, or one with a name, becomes a column."""
    if isinstance(data, pl.Series):
        return data.to_frame(data.name or "value")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if not is_pandas(data):
        raise TypeError(f"Expected a pandas or polars DataFrame or Series, not {type(data).__name__}.")
    import pandas as pd

    frame = data.to_frame("value" if data.name is None else data.name) if isinstance(data, pd.Series) else data
    columns = [(str(name), frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
    for place in reversed(range(frame.index.nlevels)):
        level = frame.index.get_level_values(place)
        of_times = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
        name = "timestamp" if of_times and level.name is None else level.name
        if name is not None and str(name) not in dict(columns):
            columns.insert(0, (str(name), pd.Series(level)))
    names = [name for name, _ in columns]
    repeats = [names[:place].count(name) if len(set(names)) < len(names) else 0 for place, name in enumerate(names)]
    named = zip(columns, repeats, strict=True)
    return pl.DataFrame([_column(column).alias(f"{name}#{n + 1}" if n else name) for (name, column), n in named])


def like(data: Any, rows: pl.DataFrame, places: np.ndarray | None) -> Any:
    """The rows in the kind of table that `data` is. For pandas, each takes the label of its place in `data`."""
    if not is_pandas(data):
        return rows
    frame = rows.to_pandas()
    if places is not None:
        index = data.index if np.array_equal(places, np.arange(len(data))) else data.index.take(places)
        # pandas refuses to group or sort by a name that is both a column's and the index's.
        frame.index = index.set_names([None if name in frame.columns else name for name in index.names])
    return frame


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _column(column: Any) -> pl.Series:
    if str(column.dtype).startswith("period"):
        column = column.dt.to_timestamp()
    try:
        return pl.from_pandas(column)
    except (TypeError, ValueError):  # mixed types, such as "n/a" among numbers: each cell is then read as text
        return pl.from_pandas(column.astype("string"))
