"""A Parquet file that is written from start to end."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamguard.core.errors import SettingsError
from streamguard.transports.destinations import Destination

GROUP_ROWS = 250_000
_MOST_PIECES = 1000  # each table costs kilobytes, however few its rows


class ParquetSink:
    """Gathers tables into row groups. The file can be read once it is closed."""

    def __init__(self, destination: Destination, earlier: Path | None = None) -> None:
        """The rows of the `earlier` file come first."""
        self._destination, self._earlier = destination, earlier
        self._buffer = io.BytesIO()
        self._writer: pq.ParquetWriter | None = None
        self._pieces: list[pl.DataFrame] = []
        self._rows = 0
        self._confirmed = False

    def write(self, table: pl.DataFrame) -> None:
        if table.width and self._earlier:
            earlier, self._earlier = self._earlier, None
            for rows in _tables_of(earlier):
                self.write(fitting(rows, table, earlier))
        if table.width:
            self._pieces.append(plain(table))
            self._rows += len(table)
        if len(self._pieces) > _MOST_PIECES:
            self._pieces = [pl.concat(self._pieces, rechunk=True)]
        if self._rows >= GROUP_ROWS:
            self._write_group()

    def confirm(self) -> None:
        self._confirmed = True  # only a whole file can be made safe, so that waits for `close`

    def close(self, success: bool) -> None:
        finished = False
        try:
            if success and not self._earlier:
                self._write_group(last=True)
                if self._confirmed:
                    self._destination.confirm()
                finished = True
        finally:
            self._destination.close(finished)

    def _write_group(self, last: bool = False) -> None:
        group = (pl.concat(self._pieces) if self._pieces else pl.DataFrame()).to_arrow()
        self._pieces, self._rows = [piece.clear() for piece in self._pieces[:1]], 0
        if self._writer is None:
            self._writer = writer(self._buffer, group.schema)
        if len(group):
            self._writer.write_table(group)
        if last:
            self._writer.close()
        self._destination.write(self._buffer.getvalue())
        self._buffer.seek(0)
        self._buffer.truncate()


def writer(sink: Any, schema: pa.Schema, **options: Any) -> pq.ParquetWriter:
    words = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(sink, schema, use_dictionary=words, **options)


def _tables_of(path: Path) -> Iterator[pl.DataFrame]:
    if path.exists() and path.stat().st_size:
        try:
            with pq.ParquetFile(path) as file:
                yield from map(pl.DataFrame, file.iter_batches(GROUP_ROWS))
        except pa.ArrowException:
            raise SettingsError(f"Cannot append to {path}, as it is not Parquet.") from None


def fitting(earlier: pl.DataFrame, new: pl.DataFrame, path: Path) -> pl.DataFrame:
    if earlier.schema != plain(new.clear()).schema:
        raise SettingsError(f"Cannot append to {path}, as it has other columns: name another file.")
    return earlier


def plain(table: pl.DataFrame) -> pl.DataFrame:
    """Words as text, so that a file still matches when a later release knows more of them."""
    return table.with_columns(pl.selectors.enum().cast(pl.String))
