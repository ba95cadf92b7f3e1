"""Adds row groups to a Parquet file in place. Its earlier groups are neither read nor moved.

A reader finds the footer at the very end of the file, and the footer says where each group lies. So a copy of the
footer is first put beyond the room that is needed, and the file stays whole while that room is filled.
"""

import io
import os
import struct
import tempfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from streamguard.transports.destinations import Replacement
from streamguard.transports.parquet.sink import GROUP_ROWS, writer

_MAGIC = b"PAR1"
_END = struct.Struct("<I4s")  # a file ends in the size of its footer, and the magic
_UNDO = struct.Struct("<QI")  # where the footer began, and a checksum of the bytes before it
_CHECKED = 4096


def takes(path: Path, schema: pa.Schema) -> bool:
    """Whether this is Parquet whose columns are stored exactly as those of `schema` would be."""
    writer(buffer := io.BytesIO(), schema).close()
    try:
        return bool(pq.read_metadata(path).schema.equals(pq.read_metadata(buffer).schema))
    except (FileNotFoundError, pa.ArrowException):
        return False


def small_groups(path: Path) -> int:
    """About how many row groups the file has more than it needs."""
    metadata = pq.read_metadata(path)
    return max(int(metadata.num_row_groups - metadata.num_rows // GROUP_ROWS), 0)


def append(path: Path, group: pa.Table) -> None:
    with path.open("r+b") as file:
        start, footer = _footer(file)
        metadata = pq.read_metadata(io.BytesIO(_MAGIC + footer))
        content, added = _encoded(group, start)
        metadata.append_row_groups(added)
        metadata.write_metadata_file(buffer := io.BytesIO())
        tail = content + buffer.getvalue().removeprefix(_MAGIC)
        _put(file, start + len(tail), footer)
        _put(file, start, tail)
        file.truncate()
        os.fsync(file.fileno())


def save_undo(path: Path, undo: Path) -> None:
    """Keep what is needed to take appends back, finished or not."""
    with path.open("rb") as file:
        start, footer = _footer(file)
        content = _UNDO.pack(start, _checksum(file, start)) + footer
    saved, done = Replacement(str(undo)), False
    try:
        saved.write(content)
        saved.confirm()
        done = True
    finally:
        saved.close(done)


def roll_back(path: Path, undo: Path) -> None:
    """Leaves alone a file that has since been put in the place of the one that was saved."""
    content = undo.read_bytes()
    start, checksum = _UNDO.unpack_from(content)
    with path.open("r+b") as file:
        if file.seek(0, os.SEEK_END) > start and _checksum(file, start) == checksum:
            _put(file, start, content[_UNDO.size :])
            file.truncate()
            os.fsync(file.fileno())


def _encoded(group: pa.Table, start: int) -> tuple[bytes, pq.FileMetaData]:
    """A group, and metadata that places it at `start`. pyarrow notes where it writes, so it gets a file with a hole."""
    metadata: list[pq.FileMetaData] = []
    with tempfile.TemporaryFile() as file:
        with (
            pa.OSFile(os.dup(file.fileno()), "wb") as sink,
            writer(sink, group.schema, metadata_collector=metadata) as out,
        ):
            os.lseek(file.fileno(), start, os.SEEK_SET)
            out.write_table(group)
        end, _ = _footer(file)
        file.seek(start)
        return file.read(end - start), metadata[0]


def _footer(file: io.BufferedIOBase) -> tuple[int, bytes]:
    """Where it begins, and all from there on."""
    end = file.seek(-_END.size, os.SEEK_END)
    return file.seek(end - _END.unpack(file.read())[0]), file.read()


def _checksum(file: io.BufferedIOBase, end: int) -> int:
    return zlib.crc32(file.read(end - file.seek(max(end - _CHECKED, 0))))


def _put(file: io.BufferedIOBase, place: int, data: bytes) -> None:
    file.seek(place)
    file.write(data)
    file.flush()
