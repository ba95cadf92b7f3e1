"""A write-ahead log of the readings since the last snapshot, for sources that cannot send them again."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from streamguard.pipeline.state import snapshot

_HEAD = 8  # bytes that give the size of each entry


class Journal:
    """An entry names the generation of the snapshot that it follows, so a later snapshot never learns it twice."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def exists(self) -> bool:
        return self._path.exists()

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)

    def append(self, follows: int, notes: dict[str, Any], readings: pl.DataFrame) -> bool:
        """Returns once the entry is on disk, and says whether it began the file."""
        entry = snapshot.seal([json.dumps([follows, notes]).encode(), readings.write_ipc_stream(None).getbuffer()])
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            is_first = not file.tell()
            file.write(len(entry).to_bytes(_HEAD, "little") + entry)
            file.flush()
            os.fsync(file.fileno())
        return is_first

    def notes(self, follows: int) -> dict[str, Any]:
        return {key: value for notes, _ in self._entries(follows) for key, value in notes.items()}

    def readings(self, follows: int) -> Iterator[pl.DataFrame]:
        return (pl.read_ipc_stream(bytes(readings)) for _, readings in self._entries(follows))

    def _entries(self, follows: int) -> Iterator[tuple[dict[str, Any], memoryview]]:
        """A crash may have torn the last, of which the source was then never told."""
        if not self.exists():
            return
        with self._path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while 0 < (length := int.from_bytes(file.read(_HEAD), "little")) <= size - file.tell():
                try:
                    with snapshot.reading():
                        head, readings = snapshot.unseal(file.read(length))
                except snapshot.DamagedSnapshot:
                    if file.tell() < size:
                        raise
                    return
                followed, notes = json.loads(bytes(head))
                if followed == follows:
                    yield notes, readings
