"""Sinks that write Parquet, in bounded memory."""

import io
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamguard.errors import SettingsError
from streamguard.transports.destinations import Destination, Replacement

_GROUP_ROWS = 250_000
_MOST_PIECES = 1000  # each table costs kilobytes, however few its rows
_HEAD = 4  # bytes that give the size of each table in a journal
_MERGE_SECONDS = 60.0
_MERGE_SHARE = 0.05  # of the run's time, at most, goes into rewriting the file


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
                self.write(_fitting(rows, table, earlier))
        if table.width:
            self._pieces.append(_plain(table))
            self._rows += len(table)
        if len(self._pieces) > _MOST_PIECES:
            self._pieces = [pl.concat(self._pieces, rechunk=True)]
        if self._rows >= _GROUP_ROWS:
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
            words = [field.name for field in group.schema if not pa.types.is_floating(field.type)]
            self._writer = pq.ParquetWriter(self._buffer, group.schema, use_dictionary=words)
        if len(group):
            self._writer.write_table(group)
        if last:
            self._writer.close()
        self._destination.write(self._buffer.getvalue())
        self._buffer.seek(0)
        self._buffer.truncate()


class GrowingParquet:
    """Parquet cannot be appended to. New rows go to a journal beside the file, which is merged in now and then.

    The file is always whole, and a journal that a crash left behind is merged by the next run.
    """

    def __init__(self, name: str) -> None:
        self._path, self._journal_path = Path(name), Path(f"{name}.journal")
        self._journal: Destination | None = None
        self._columns = pl.DataFrame()
        self._merged_at = self._rest = 0.0

    def write(self, table: pl.DataFrame) -> None:
        if not self._columns.width:
            self._columns = _plain(table.clear())
            self._merge()
        if len(table):
            self._journal = self._journal or Destination(str(self._journal_path))
            content = _plain(table).write_ipc_stream(None).getvalue()
            self._journal.write(len(content).to_bytes(_HEAD) + content)
        self._merge_after(_MERGE_SECONDS)

    def confirm(self) -> None:
        if self._journal:
            self._journal.confirm()
        self._merge_after(0)

    def close(self, success: bool) -> None:
        if self._journal:
            self._merge() if success else self._journal.close(success)

    def _merge_after(self, seconds: float) -> None:
        if self._journal and time.monotonic() - self._merged_at > max(seconds, self._rest):
            self._merge()

    def _merge(self) -> None:
        began = time.monotonic()
        journal, self._journal = self._journal, None
        if journal:
            journal.close(True)
        sink, copied = ParquetSink(Replacement(str(self._path))), False
        try:
            for table in itertools.chain([self._columns], _tables_of(self._path), self._journaled()):
                sink.write(_fitting(table, self._columns, self._path))
            sink.confirm()
            copied = True
        finally:
            sink.close(copied)
        self._journal_path.unlink(missing_ok=True)
        self._merged_at = time.monotonic()
        self._rest = (self._merged_at - began) / _MERGE_SHARE

    def _journaled(self) -> Iterator[pl.DataFrame]:
        if self._journal_path.exists():
            with self._journal_path.open("rb") as journal:
                while len(head := journal.read(_HEAD)) == _HEAD:
                    size = int.from_bytes(head)
                    # A crash may have torn the last table, which was then never confirmed.
                    if size and len(content := journal.read(size)) == size:
                        yield pl.read_ipc_stream(content)


def _tables_of(path: Path) -> Iterator[pl.DataFrame]:
    if path.exists() and path.stat().st_size:
        try:
            with pq.ParquetFile(path) as file:
                yield from map(pl.DataFrame, file.iter_batches(_GROUP_ROWS))
        except pa.ArrowException:
            raise SettingsError(f"Cannot append to {path}, as it is not Parquet.") from None


def _fitting(earlier: pl.DataFrame, new: pl.DataFrame, path: Path) -> pl.DataFrame:
    if earlier.schema != _plain(new.clear()).schema:
        raise SettingsError(f"Cannot append to {path}, as it has other columns: name another file.")
    return earlier


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    """Words as text, so that a file still matches when a later release knows more of them."""
    return table.with_columns(pl.selectors.enum().cast(pl.String))
