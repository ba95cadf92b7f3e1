"""A Parquet file that a live run adds to."""

import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from streamguard.transports.destinations import Destination, Replacement, writing
from streamguard.transports.parquet import tail
from streamguard.transports.parquet.sink import GROUP_ROWS, ParquetSink, fitting, plain

_HEAD = 4  # bytes that give the size of each table in a journal
_SECONDS_FOR_EACH_GROUP = 0.5


class GrowingParquet:
    """New rows go to a journal beside the file, and from there into a new row group now and then.

    The file is always whole, and a journal that a crash left behind is merged by the next run. Each small group makes
    the footer longer and the file slower to read, so the wait between merges grows with their number.
    """

    def __init__(self, name: str) -> None:
        self._path, self._journal_path, self._undo = Path(name), Path(f"{name}.journal"), Path(f"{name}.undo")
        self._journal: Destination | None = None
        self._columns = pl.DataFrame()
        self._rows, self._due = 0, 0.0

    def write(self, table: pl.DataFrame) -> None:
        if not self._columns.width and table.width:
            self._columns = plain(table.clear())
            self._merge()
        if len(table):
            self._journal = self._journal or Destination(str(self._journal_path))
            content = plain(table).write_ipc_stream(None).getvalue()
            self._journal.write(len(content).to_bytes(_HEAD) + content)
            self._rows += len(table)
        if self._journal and (self._rows >= GROUP_ROWS or time.monotonic() >= self._due):
            self._merge()

    def confirm(self) -> None:
        if self._journal:
            self._journal.confirm()

    def close(self, success: bool) -> None:
        if self._journal:
            self._merge() if success else self._journal.close(success)

    def _merge(self) -> None:
        journal, self._journal, self._rows = self._journal, None, 0
        if journal:
            journal.confirm()  # a merge that is cut short is done again from it
            journal.close(True)
        with writing(self._path):
            self._take_back()
            if not tail.takes(self._path, self._columns.to_arrow().schema):
                self._lay_out()
            if self._journal_path.exists():
                self._append()
            small_groups = tail.small_groups(self._path)
        self._due = time.monotonic() + (1 + small_groups) * _SECONDS_FOR_EACH_GROUP

    def _lay_out(self) -> None:
        """Begin the file; or, once, copy one that another program wrote in its own way."""
        sink, copied = ParquetSink(Replacement(str(self._path)), self._path), False
        try:
            sink.write(self._columns)
            sink.confirm()
            copied = True
        finally:
            sink.close(copied)

    def _append(self) -> None:
        tail.save_undo(self._path, self._undo)
        try:
            for group in self._groups():
                tail.append(self._path, group.to_arrow())
            self._journal_path.unlink()
        finally:
            self._take_back()

    def _take_back(self) -> None:
        """Undo a merge that was cut short. It is complete only once the journal has been deleted."""
        if self._undo.exists() and self._journal_path.exists() and self._path.exists():
            tail.roll_back(self._path, self._undo)
        self._undo.unlink(missing_ok=True)

    def _groups(self) -> Iterator[pl.DataFrame]:
        group = self._columns.clone()
        for table in self._journaled():
            group.extend(fitting(table, self._columns, self._path))
            if len(group) >= GROUP_ROWS:
                yield group
                group = self._columns.clone()
        if len(group):
            yield group

    def _journaled(self) -> Iterator[pl.DataFrame]:
        with self._journal_path.open("rb") as journal:
            while len(head := journal.read(_HEAD)) == _HEAD:
                size = int.from_bytes(head)
                # A crash may have torn the last table, which was then never confirmed.
                if size and len(content := journal.read(size)) == size:
                    yield pl.read_ipc_stream(content)
