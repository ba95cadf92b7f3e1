"""Parquet, through pyarrow: polars refuses a whole file for one column of a type or zone that it does not know."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamguard.formats.decoding.table import Table
from streamguard.formats.decoding.typed import Keys, map_keys
from streamguard.formats.planning.columns import distinct

_DIGITS = 38  # the most that a decimal has in polars


def open_parquet(path: Path) -> Table:
    with _as_read_error(), pq.ParquetFile(path) as file:
        schema, footer = file.schema_arrow, file.metadata
    wanted = [each.name for each in schema if _readable(each.type)]
    texts = [each.name for each in schema if each.type in (pa.string(), pa.large_string())]

    def slices(rows: int, names: list[str] = wanted) -> Iterator[pl.DataFrame]:
        with _as_read_error(), pq.ParquetFile(path, metadata=footer, read_dictionary=texts, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False):
                yield _frame(batch.rename_columns(distinct(batch.schema.names)))

    maps = [each.name for each in schema if each.name in wanted and "map<" in str(each.type)]
    keys: Keys = {}
    for frame in slices(1 << 16, maps) if maps else ():
        keys = map_keys(frame, keys)
    return Table("Parquet", slices, (footer.num_rows, len(wanted)), keys)


@contextmanager
def _as_read_error() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise OSError(str(error)) from None


def _readable(kind: pa.DataType) -> pa.DataType | None:
    """The nearest type that polars has, or None for one that holds no reading, name or time."""
    if pa.types.is_timestamp(kind) and kind.tz and kind.tz[0] in "+-":
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_decimal(kind) and kind.precision > _DIGITS:
        return pa.float64()
    if pa.types.is_struct(kind):
        fields = [each.with_type(inner) for each in kind if (inner := _readable(each.type))]
        return pa.struct(fields) if fields else None
    if pa.types.is_map(kind):
        key, item = _readable(kind.key_type), _readable(kind.item_type)
        return pa.map_(key, item) if key and item and not pa.types.is_nested(key) else None
    return None if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) else kind


def _frame(batch: pa.RecordBatch) -> pl.DataFrame:
    """Columns of plain numbers go over in one call, as there may be thousands."""
    others = [
        each.name for each in batch.schema if not (pa.types.is_floating(each.type) or pa.types.is_integer(each.type))
    ]
    columns = {each.name: each for each in pl.DataFrame(batch.drop_columns(others))}
    columns |= {name: _column(batch[name]).alias(name) for name in others}
    return pl.DataFrame([columns[name] for name in batch.schema.names])


def _column(array: pa.Array) -> pl.Series:
    if isinstance(array, pa.DictionaryArray):  # the rows share each text, however long it is
        return _column(array.dictionary).gather(pl.Series(array.indices))
    kind = _readable(array.type)
    return pl.Series(array if kind == array.type else array.cast(kind))
