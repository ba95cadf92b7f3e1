"""Readings from files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamguard.formats.stream import StreamDecoder
from streamguard.records import Batch
from streamguard.settings import Settings

Mark = tuple[str, int, int, int]


class FilePosition(NamedTuple):
    done: int
    total: int | None
    marks: tuple[Mark, ...]


def read_files(
    paths: Sequence[str | Path],
    settings: Settings,
    *,
    marks: Iterable[Sequence] | None = None,
    label: str | None = None,
) -> Iterator[Batch]:
    done, total = 0, sum(Path(path).stat().st_size for path in paths)
    for path in paths:
        decoder = StreamDecoder(settings, str(path))
        with Path(path).open("rb") as file:
            while True:
                data = file.read(1 << 21)
                batch = decoder.feed(data) if data else decoder.end()
                done += len(data)
                batch.position = FilePosition(done, total, ())
                yield batch
                if not data:
                    break
