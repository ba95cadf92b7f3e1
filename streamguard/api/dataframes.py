"""pandas tables to polars and back. pandas is loaded only by a caller who already has it."""

import functools
import logging
import re
import sys
from collections import Counter
from datetime import tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamguard.core.records import Reject

_TIMES = ("datetime64", "datetime", "date", "period")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def to_polars(data: Any) -> pl.DataFrame:
    """An index of times, or one with a name, becomes a column."""
    if isinstance(data, pl.Series):
        return _long([], data)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if not is_pandas(data):
        raise TypeError(f"Expected a pandas or polars DataFrame or Series, not {type(data).__name__}.")
    import pandas as pd

    levels = [data.index.get_level_values(place) for place in range(data.index.nlevels)]
    index = [(str(name), pd.Series(level)) for level in levels if (name := _name_of(level)) is not None]
    if isinstance(data, pd.Series):
        name = "value" if data.name is None else str(data.name)
        if not index or (len(index) == 1 and _holds_times(levels[0])):
            return _long([_column(times).alias("timestamp") for _, times in index], _column(data).alias(name))
        data = data.to_frame(name)
    columns = [(str(name), column) for name, column in data.items()]
    return _table([(name, level) for name, level in index if name not in dict(columns)] + columns)


def like(data: Any, rows: pl.DataFrame, places: np.ndarray | None) -> Any:
    """The rows in the kind of table that `data` is. For pandas, each takes the label of its place in `data`."""
    if not is_pandas(data):
        return rows
    frame = to_pandas(rows)
    if places is None:
        return frame
    return with_index(frame, data.index if np.array_equal(places, np.arange(len(data))) else data.index.take(places))


def to_pandas(rows: pl.DataFrame) -> Any:
    """What polars' own conversion gives, without its fixed cost, which is that of judging thousands of rows."""
    import pandas as pd

    def converted(column: pl.Series) -> Any:
        if column.dtype == pl.Float64 or (column.dtype == pl.Boolean and not column.has_nulls()):
            return column.to_numpy(writable=True)
        if isinstance(kind := column.dtype, pl.Enum):
            codes = np.fmax(column.to_physical().to_numpy(), -1.0).astype(np.int8)  # a null comes as NaN
            return pd.Categorical.from_codes(codes, dtype=_categories(tuple(kind.categories)), validate=False)
        if column.dtype == pl.String:
            return pd.array(column.to_arrow(), dtype="str")
        return column.to_arrow().to_pandas().array

    return pd.DataFrame({column.name: converted(column) for column in rows}, copy=False)


@functools.cache
def _categories(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.CategoricalDtype(list(names), ordered=True)


def with_index(frame: Any, index: Any) -> Any:
    """pandas refuses to group or sort by a name that is both a column's and the index's."""
    frame.index = index.set_names([None if name in frame.columns else name for name in index.names])
    return frame


def first_of(rejects: list[Reject]) -> str:
    return f"row {rejects[0].position}: {rejects[0].detail.rstrip('.')}"


def tell_of_rejects(rejects: list[Reject]) -> None:
    if rejects:
        logging.getLogger("streamguard").warning("%d could not be read, first in %s.", len(rejects), first_of(rejects))


def is_dask(data: Any) -> bool:
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(data, dask.DataFrame | dask.Series)


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _long(times: list[pl.Series], values: pl.Series) -> pl.DataFrame:
    """In the long form every element is a measurement, whatever the name, so the rows line up with the values."""
    names = pl.Series("series", [values.name or "value"]).new_from_index(0, len(values))
    return pl.DataFrame(
        [*times, names, (values.cast(pl.Int8) if values.dtype == pl.Boolean else values).alias("value")]
    )


def _name_of(level: Any) -> Any:
    return "timestamp" if level.name is None and _holds_times(level) else level.name


def _holds_times(level: Any) -> bool:
    return len(level) > 0 and (level.inferred_type in _TIMES or bool(_ISO_DATE.match(str(level[0]))))


def _table(columns: list[tuple[str, Any]]) -> pl.DataFrame:
    """Repeated names become `name#2` and so on, as in a file."""
    seen: Counter[str] = Counter()
    table = []
    for name, column in columns:
        seen[name] += 1
        table.append(_column(column).alias(f"{name}#{seen[name]}" if seen[name] > 1 else name))
    return pl.DataFrame(table)


def _column(column: Any) -> pl.Series:
    if str(column.dtype).startswith("period"):
        column = column.dt.to_timestamp()
    if isinstance(zone := getattr(column.dtype, "tz", None), tzinfo) and not isinstance(zone, ZoneInfo):
        column = column.dt.tz_convert("UTC")  # polars knows no zone such as +05:30
    try:
        return pl.Series(pl.from_pandas(column))
    except (TypeError, ValueError):  # mixed types, such as "n/a" among numbers: each cell is then read as text
        return pl.Series(pl.from_pandas(column.astype("string")))
