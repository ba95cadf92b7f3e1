"""Files, pipes and frames, each as a flow of text."""

import bz2
import gzip
import io
import lzma
import os
import stat
import sys
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from streamguard.errors import StreamguardError
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.text import Lines, TextScanner, without_mark
from streamguard.formats.kernels.faults import MAX_LINE, MAX_NAME
from streamguard.formats.kernels.sheet import new_sheets
from streamguard.formats.planning.heading import Heading, recognise
from streamguard.settings import Settings

CHUNK = 2 << 20
HEAD = 128 << 10
NULL_TEXT = "null"  # a missing number in a frame that has nothing but numbers

_PACKED: dict[bytes, Callable] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_REFUSED = {
    b"PK\x03\x04": "is a workbook or a zip archive; save or unpack the table as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook; save the table as CSV",
    b"\x28\xb5\x2f\xfd": "is packed with Zstandard; unpack it, or use gzip",
    b"PAR1\x15": "is Parquet, which can be read only from a plain file",
}
_CELLS_IN_SLICE = 1 << 21
_GROWING_SECONDS = 3600  # a file that has stood still for longer is taken as finished


class Input(ABC):
    name: str
    size: int | None = None  # None for a pipe, which can be read only once
    done = 0
    form: Heading | int | None = None
    types: Mapping[str, pl.DataType] = {}  # of the columns, where they have any

    @abstractmethod
    def chunks(self, size: int, settings: Settings) -> Iterator[bytes]: ...

    def leave_half_line(self, settings: Settings) -> bool:
        """Read no further than the whole lines of a file that may still grow. Returns whether that leaves anything."""
        return False

    def records(self, settings: Settings, label: str | None, size: int = CHUNK) -> Iterator[Records]:
        scanner = TextScanner(settings, label, self.form)
        for chunk in self.chunks(size, settings):
            yield from scanner.scan(chunk)
        yield from scanner.scan(b"", final=True)


def open_input(path: str | Path, settings: Settings) -> Input:
    if str(path) == "-":
        return _Text(None, None)
    with _explained(path):
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            return _Text(Path(path), None)
        with Path(path).open("rb") as file:
            if file.read(5) == b"PAR1\x15":
                return Frame(pl.scan_parquet(Path(path).absolute(), glob=False), str(path), "Parquet", status.st_size)
    text = _Text(Path(path), status.st_size)
    text.recognise(settings)
    return text


@contextmanager
def _explained(name: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise StreamguardError(f"Cannot read {name}: {cause.rstrip('.')}.") from None


class _Text(Input):
    def __init__(self, path: Path | None, size: int | None) -> None:
        self.name, self.size, self._path = str(path or "stdin"), size, path
        self._end = sys.maxsize

    def chunks(self, size: int, settings: Settings) -> Iterator[bytes]:
        with _explained(self.name), self._path.open("rb") if self._path else nullcontext(sys.stdin.buffer) as raw:
            magic = raw.peek(8)  # type: ignore[union-attr]
            if refusal := next((why for start, why in _REFUSED.items() if magic.startswith(start)), None):
                raise StreamguardError(f"{self.name} {refusal}.")
            file: Any = next((unpack(raw) for start, unpack in _PACKED.items() if magic.startswith(start)), raw)
            while chunk := file.read1(size) if self.size is None else file.read(min(size, self._end - file.tell())):
                self.done = self.done + len(chunk) if self.size is None else min(raw.tell(), self.size)
                yield chunk

    def leave_half_line(self, settings: Settings) -> bool:
        if not self._path or self.size is None or not "\n".encode(settings.encoding).endswith(b"\n"):
            return False
        with _explained(self.name), self._path.open("rb") as file:
            status = os.fstat(file.fileno())
            if time.time() - status.st_mtime > _GROWING_SECONDS or file.read(8).startswith(tuple(_PACKED)):
                return False
            start = file.seek(max(0, status.st_size - HEAD))
            lines = file.read(status.st_size - start).splitlines(keepends=True)
        half = len(lines[-1]) if _ends_half_way(lines) else 0
        self._end = status.st_size - half  # what is added from now on may stop anywhere
        return half > 0

    def recognise(self, settings: Settings) -> None:
        lines, head, whole = Lines(settings.encoding), b"", True
        for chunk in self.chunks(HEAD, settings):
            head += lines.clean(chunk)
            if len(chunk) == HEAD and (head.count(b"\n") > 8 or b'{"' in head[:64] or len(head) > MAX_LINE):
                whole = False
                break
        head = head if whole or b"\n" not in head else head[: head.rindex(b"\n") + 1]
        self.form = recognise(without_mark(head), new_sheets(), settings, complete=True)


def _ends_half_way(lines: list[bytes]) -> bool:
    """Many finished files lack their last line end. A line that was cut is also shorter than those before it."""
    if len(lines) < 3 or lines[-1].endswith((b"\n", b"\r", b"}", b"]")):
        return False
    return len(lines[-1]) < max(len(line.rstrip()) for line in lines[1:-1][-10:])


class Frame(Input):
    """A table with typed columns. Made into text, it meets the same rules as any other."""

    def __init__(self, frame: pl.LazyFrame | pl.DataFrame, name: str, origin: str, size: int = 0) -> None:
        self.name, self.size, self._frame = name, size, frame.lazy()
        self._height = self._frame.select(pl.len()).collect().item()
        head = _flat(self._frame.head(max(8, min(200, 4000 // max(1, len(self._frame.collect_schema()))))).collect())
        self.types, self._width = head.schema, max(1, head.width)
        head = _for_csv(head.with_columns(cs.string().str.head(MAX_NAME)))
        samples = head.select(pl.all().cast(pl.String).fill_null("")).rows()
        self.form = Heading(",", head.columns, [list(row) for row in samples], 0, [head.columns], origin)

    def chunks(self, size: int, settings: Settings) -> Iterator[bytes]:
        step = max(1, size // (16 * self._width))
        rows = step if size < CHUNK else max(step, _CELLS_IN_SLICE // self._width)
        with _explained(self.name):
            for start in range(0, self._height, rows):
                block = _flat(self._frame.slice(start, rows).collect())
                longest = sum(block.select(cs.string().str.len_bytes().max().fill_null(0)).to_numpy().flat)
                for part in block.iter_slices(max(1, min(step, 4 * size // max(1, int(longest))))):
                    buffer = io.BytesIO()
                    _for_csv(part).write_csv(buffer, include_header=False)
                    start += len(part)
                    self.done = (self.size or 0) * start // self._height
                    yield buffer.getvalue()

    def records(self, settings: Settings, label: str | None, size: int = CHUNK) -> Iterator[Records]:
        return super().records(replace(settings, encoding="utf-8"), label, size)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The columns that CSV can hold."""
    while structs := frame.select(cs.struct()).columns:
        frame = frame.unnest(structs, separator=".")
    frame = frame.select(~(cs.nested() | cs.binary() | cs.object())).cast({cs.categorical() | cs.enum(): pl.String})
    return frame.with_columns(cs.duration().dt.total_nanoseconds() / 1e9)


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """Such that each row is one line, and not a blank one."""
    frame = frame.with_columns(
        cs.datetime(time_zone="*").dt.convert_time_zone("UTC"),
        cs.string().str.replace_many(["\r", "\n"], [" ", " "]),
    )
    if all(kind.is_numeric() for kind in frame.dtypes):
        frame = frame.cast({cs.float(): pl.Float64})
        holed = (column for column in frame if column.has_nulls() and (column.dtype.is_float() or frame.width == 1))
        frame = frame.with_columns(column.cast(pl.String).fill_null(NULL_TEXT) for column in holed)
    return frame
