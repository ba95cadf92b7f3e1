"""Sinks that write Parquet, in bounded memory."""

import contextlib
import io
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from streamguard.errors import SettingsError
from streamguard.transports.destinations import Destination, Replacement, writing

_GROUP_ROWS = 250_000
_MOST_PIECES = 1000  # each table costs kilobytes, however few its rows
_MERGE_SECONDS = 60.0
_MERGE_SHARE = 0.05  # of the run's time, at most, goes into rewriting the file


class ParquetSink:
    """Gathers tables into row groups. The file can be read once it is closed."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._buffer = io.BytesIO()
        self._writer: pq.ParquetWriter | None = None
        self._pieces: list[pl.DataFrame] = []
        self._rows = 0
        self._confirmed = False

    def write(self, table: pl.DataFrame) -> None:
        if table.width:
            self._pieces.append(table)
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
            if success:
                self._write_group(last=True)
                if self._confirmed:
                    self._destination.confirm()
                finished = True
        finally:
            self._destination.close(finished)

    def _write_group(self, last: bool = False) -> None:
        group = _arrow(pl.concat(self._pieces) if self._pieces else pl.DataFrame())
        self._pieces, self._rows = [], 0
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
        self._path = Path(name)
        self._journal_path = Path(f"{name}.journal")
        self._journal: Destination | None = None
        self._merged_at = self._rest = 0.0

    def write(self, table: pl.DataFrame) -> None:
        if self._journal is None:
            self._empty = table.clear()
            self._check_columns()
            self._merge()
        if self._journal and len(table):
            self._journal.write(table.write_ipc_stream(None).getvalue())
            self._unmerged = True
            self._merge_after(_MERGE_SECONDS)

    def confirm(self) -> None:
        if self._journal:
            self._journal.confirm()
            self._merge_after(0)

    def close(self, success: bool) -> None:
        if self._journal:
            self._journal.close(success)
            self._journal = None
            if success or not self._unmerged:
                self._rewrite()

    def _check_columns(self) -> None:
        with writing(self._path), contextlib.suppress(pa.ArrowInvalid):
            if not self._has_rows() or pq.read_schema(self._path).equals(_arrow(self._empty).schema):
                return
        raise SettingsError(f"Cannot append to {self._path}, as it is not Parquet with these rows' columns.")

    def _has_rows(self) -> bool:
        return self._path.exists() and self._path.stat().st_size > 0

    def _merge_after(self, seconds: float) -> None:
        if self._unmerged and time.monotonic() - self._merged_at > max(seconds, self._rest):
            self._merge()

    def _merge(self) -> None:
        began = time.monotonic()
        self.close(True) if self._journal else self._rewrite()
        self._journal, self._unmerged = Destination(str(self._journal_path)), False
        self._merged_at = time.monotonic()
        self._rest = (self._merged_at - began) / _MERGE_SHARE

    def _rewrite(self) -> None:
        if not self._has_rows() or (self._journal_path.exists() and self._journal_path.stat().st_size):
            sink, copied = ParquetSink(Replacement(str(self._path))), False
            try:
                for table in self._everything():
                    sink.write(table.cast(pl.Schema(_plain(self._empty).schema)))
                sink.confirm()
                copied = True
            finally:
                sink.close(copied)
        self._journal_path.unlink(missing_ok=True)

    def _everything(self) -> Iterator[pl.DataFrame]:
        yield self._empty
        if self._has_rows():
            with pq.ParquetFile(self._path) as file:
                yield from map(pl.DataFrame, file.iter_batches(_GROUP_ROWS))
        if self._journal_path.exists():
            # Reading fails at the end, or at a last table that a crash tore, which was never confirmed.
            with self._journal_path.open("rb") as journal:
                while True:
                    try:
                        table = pa.ipc.open_stream(journal).read_all()
                    except (pa.ArrowInvalid, OSError) as error:
                        if getattr(error, "errno", None):
                            raise
                        return
                    yield pl.DataFrame(table)


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    """Words as text, so that a file still matches when a later release knows more of them."""
    return table.with_columns(pl.selectors.enum().cast(pl.String))


def _arrow(table: pl.DataFrame) -> pa.Table:
    return _plain(table).to_arrow()
