"""Sinks that write tables to a path or to standard output."""

import csv
import json
import logging
import mmap
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from streamguard.errors import SettingsError
from streamguard.formats.encode import Dialect, csv_header, csv_lines, json_lines
from streamguard.ports import Sink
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
    is_whole: Callable[[], bool] = lambda: True,
    dialect: Callable[[], Dialect] = Dialect,
) -> Sink:
    """A file is appended to, or else replaced when the sink closes with success. CSV asks `dialect` at each write."""
    is_file = not is_stream(name)
    if form == "parquet":
        from streamguard.transports.parquet import GrowingParquet, ParquetSink  # pyarrow is slow to load

        if is_file and append:
            return GrowingParquet(name)
        return ParquetSink(Replacement(name, is_whole) if is_file else Destination(name))
    destination = Replacement(name, is_whole) if is_file and not append else Destination(name)
    earlier = Path(name) if is_file and append and Path(name).stat().st_size else None
    return _JsonLines(destination, earlier) if form == "jsonl" else _Csv(destination, earlier, form, dialect)


class _Text:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.confirm = destination.confirm
        self.close = destination.close

    def _write(self, pieces: Iterable[memoryview]) -> None:
        for piece in pieces:
            self._destination.write(piece)

    def _end_last_line(self, path: Path, is_torn: Callable[[bytes], bool]) -> None:
        """Drop half a row that a crash left, which was never confirmed. Anything else just gets its line end."""
        with writing(path), path.open("r+b") as file:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                start = content.rfind(b"\n") + 1
                last = content[start:]
            if last and is_torn(last):
                logging.getLogger("streamguard").warning("Dropped an unfinished last line from %s.", path)
                file.truncate(start)
            elif last:
                self._destination.write(b"\n")


class _JsonLines(_Text):
    def __init__(self, destination: Destination, earlier: Path | None) -> None:
        super().__init__(destination)
        if earlier:
            self._end_last_line(earlier, self._is_torn)

    def write(self, table: pl.DataFrame) -> None:
        self._write(json_lines(table))

    @staticmethod
    def _is_torn(line: bytes) -> bool:
        try:
            json.loads(line)
        except ValueError:
            return line.startswith(b"{")
        return False


class _Csv(_Text):
    def __init__(
        self, destination: Destination, earlier: Path | None, form: str, dialect: Callable[[], Dialect]
    ) -> None:
        super().__init__(destination)
        self._earlier = earlier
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
        if not self._earlier:
            return self._destination.write(header)
        with writing(self._earlier), self._earlier.open("rb") as file:
            found = file.readline(2 * len(header))
        columns = self._cells(header)
        if self._cells(found) != columns:
            raise SettingsError(
                f"Cannot append to {self._earlier}, as its columns are not {', '.join(columns)}: name another file."
            )
        self._end_last_line(self._earlier, lambda line: len(self._cells(line)) < len(columns))

    def _cells(self, line: bytes) -> list[str]:
        return next(csv.reader(line.decode("utf-8-sig", "replace").splitlines(), delimiter=self._separator))
