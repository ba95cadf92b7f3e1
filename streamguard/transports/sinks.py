"""Sinks that write tables to a path or to standard output."""

import csv
import json
import logging
import mmap
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from streamguard.core.errors import SettingsError
from streamguard.core.ports import Sink
from streamguard.formats.encode import Dialect, csv_header, csv_lines, json_lines
from streamguard.transports.destinations import Destination, Replacement, is_stream, writing

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"}
_NOT_WRITTEN = (".gz", ".bz2", ".xz", ".zst", ".zip", ".xls", ".xlsx")


def format_of(name: str) -> str:
    ending = Path(name).suffix.lower()
    if ending in _NOT_WRITTEN:
        raise SettingsError(f"Cannot write {name}: output is .csv, .tsv, .jsonl or .parquet, and never {ending}.")
    return _FORMATS.get(ending, "jsonl")


def open_sink(
    name: str,
    form: str,
    *,
    append: bool,
    extend: bool = False,
    is_whole: Callable[[], bool] = lambda: True,
    dialect: Callable[[], Dialect] = Dialect,
) -> Sink:
    """A file is appended to, or else replaced when the sink closes with success: with `extend`, by itself and more.

    CSV asks `dialect` at each write.
    """
    is_file = not is_stream(name)
    has_earlier = is_file and (append or extend) and _has_content(Path(name))
    if form == "parquet" and is_file and append:
        from streamguard.transports.parquet import GrowingParquet  # pyarrow is slow to load

        return GrowingParquet(name)
    if is_file and not append:
        destination: Destination = Replacement(name) if has_earlier else Replacement(name, is_whole)
    else:
        destination = Destination(name)
    if form == "parquet":
        from streamguard.transports.parquet import ParquetSink

        return ParquetSink(destination, Path(name) if has_earlier else None)
    return _JsonLines(destination, has_earlier) if form == "jsonl" else _Csv(destination, has_earlier, form, dialect)


def _has_content(path: Path) -> bool:
    with writing(path):
        return path.exists() and path.stat().st_size > 0


class _Text:
    def __init__(self, destination: Destination, has_earlier: bool) -> None:
        self._destination = destination
        self._has_earlier = has_earlier  # lines that have yet to be taken over
        self.confirm = destination.confirm

    def close(self, success: bool) -> None:
        self._destination.close(success and not self._has_earlier)

    def _write(self, pieces: Iterable[memoryview]) -> None:
        for piece in pieces:
            self._destination.write(piece)

    def _end_last_line(self, is_torn: Callable[[bytes], bool]) -> None:
        """Drop half a row that a crash left, which was never confirmed. Anything else just gets its line end."""
        self._destination.take_over()
        self._has_earlier = False
        with writing(name := self._destination.name), self._destination.file.open("r+b") as file:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                start = content.rfind(b"\n") + 1
                last = content[start:]
            if last and is_torn(last):
                logging.getLogger("streamguard").warning("Dropped an unfinished last line from %s.", name)
                file.truncate(start)
            elif last:
                self._destination.write(b"\n")


class _JsonLines(_Text):
    def write(self, table: pl.DataFrame) -> None:
        if self._has_earlier:
            self._end_last_line(self._is_torn)
        self._write(json_lines(table))

    @staticmethod
    def _is_torn(line: bytes) -> bool:
        try:
            json.loads(line)
        except ValueError:
            return line.startswith(b"{")
        return False


class _Csv(_Text):
    def __init__(self, destination: Destination, has_earlier: bool, form: str, dialect: Callable[[], Dialect]) -> None:
        super().__init__(destination, has_earlier)
        self._form, self._dialect = form, dialect
        self._has_header = False

    @property
    def _separator(self) -> str:
        return "\t" if self._form == "tsv" else self._dialect().separator

    def write(self, table: pl.DataFrame) -> None:
        if table.width and not self._has_header:
            self._begin(csv_header(table, self._separator))
            self._has_header = True
        self._write(csv_lines(table, self._separator, self._dialect().decimal_comma))

    def _begin(self, header: bytes) -> None:
        if not self._has_earlier:
            return self._destination.write(header)
        with writing(name := self._destination.name), Path(name).open("rb") as file:
            found = file.readline(2 * len(header))
        columns = self._cells(header)
        if self._cells(found) != columns:
            raise SettingsError(
                f"Cannot append to {name}, as its columns are not {', '.join(columns)}: name another file."
            )
        # Nothing but its line end shows that a row's last cell is whole.
        self._end_last_line(lambda _: found.endswith(b"\n"))

    def _cells(self, line: bytes) -> list[str]:
        return next(csv.reader(line.decode("utf-8-sig", "replace").splitlines(), delimiter=self._separator))
