"""Files, pipes and frames, each as a flow of records."""

import bz2
import gzip
import lzma
import os
import stat
import sys
import time
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.table import Table
from streamguard.formats.decoding.text import Lines, TextScanner, without_mark
from streamguard.formats.kernels.faults import MAX_LINE
from streamguard.formats.kernels.scan_buffer import new_scan_buffer
from streamguard.formats.planning.heading import Heading, recognise

CHUNK = 2 << 20
HEAD = 128 << 10

_PACKED: dict[bytes, Callable] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_PARQUET, _WORKBOOKS = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_REFUSED = {
    **dict.fromkeys(_WORKBOOKS, "is a workbook or a zip archive, and a workbook can be read only from a plain file"),
    _PARQUET: "is Parquet, which can be read only from a plain file",
    b"\x28\xb5\x2f\xfd": "is packed with Zstandard; unpack it, or use gzip",
}
_GROWING_SECONDS = 3600  # a file that has stood still for longer is taken as finished


class Input(ABC):
    name: str
    size: int | None = None  # None for a pipe, which can be read only once
    done = 0
    form: Heading | int | None = None
    types: Mapping[str, pl.DataType] = {}  # of the columns, where they have any

    @abstractmethod
    def records(self, settings: Settings, label: str | None, size: int = CHUNK) -> Iterator[Records]: ...

    def leave_half_line(self, settings: Settings) -> bool:
        """Read no further than the whole lines of a file that may still grow. Returns whether that leaves anything."""
        return False


def open_input(path: str | Path, settings: Settings) -> Input:
    if str(path) == "-":
        return _Text(None, None)
    with _explained(path):
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            return _Text(Path(path), None)
        with Path(path).open("rb") as file:
            magic = file.read(5)
        if magic == _PARQUET:
            from streamguard.formats.binary.parquet import open_parquet

            return Typed(open_parquet(Path(path)), str(path), status.st_size)
        if magic.startswith(_WORKBOOKS):
            from streamguard.formats.binary.workbook import open_workbook

            return Typed(open_workbook(Path(path), settings.sheet), str(path), status.st_size)
    text = _Text(Path(path), status.st_size)
    text.recognise(settings)
    return text


@contextmanager
def _explained(name: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise StreamguardError(f"Cannot read {name}: {cause.rstrip('.')}.") from None


class _Text(Input):
    def __init__(self, path: Path | None, size: int | None) -> None:
        self.name, self.size, self._path = str(path or "stdin"), size, path
        self._end = sys.maxsize

    def records(self, settings: Settings, label: str | None, size: int = CHUNK) -> Iterator[Records]:
        scanner = TextScanner(settings, label, self.form)
        for chunk in self.chunks(size, settings):
            yield from scanner.scan(chunk)
        yield from scanner.scan(b"", final=True)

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
        self.form = recognise(without_mark(head), new_scan_buffer(), settings, complete=True)


def _ends_half_way(lines: list[bytes]) -> bool:
    """Many finished files lack their last line end. A line that was cut is also shorter than those before it."""
    if len(lines) < 3 or lines[-1].endswith((b"\n", b"\r", b"}", b"]")):
        return False
    return len(lines[-1]) < max(len(line.rstrip()) for line in lines[1:-1][-10:])


class Typed(Input):
    def __init__(self, table: Table, name: str, size: int = 0) -> None:
        self.name, self.size, self.form, self.types, self._table = name, size, table.heading, table.types, table

    def records(self, settings: Settings, label: str | None, size: int = CHUNK) -> Iterator[Records]:
        with _explained(self.name):
            for records in self._table.records(settings, label):
                self.done = (self.size or 0) * (records.line - 1 + len(records)) // self._table.height
                yield records
