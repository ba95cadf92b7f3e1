"""Remembers what files have given, so that each reading is taken once however it is exported."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamguard.core.records import READINGS, Batch
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.decoder import Decoded
from streamguard.formats.decoding.known_series import NO_CLOCK, KnownSeries
from streamguard.formats.decoding.series_index import Extracted
from streamguard.formats.history.coverage import Coverage
from streamguard.formats.history.inputs import HEAD
from streamguard.formats.history.timeline import History
from streamguard.formats.kernels.faults import SKIPPED

_KNOWN_BY = 1000
_MAX_MARKS = 10_000


class Mark(NamedTuple):
    """How far one file was read. A digest of its first readings identifies it, so it may grow, move or be packed."""

    digest: str
    head: int  # the number of readings in the digest
    records: int  # up to the last that gave a reading
    rejects: int
    is_covered: bool = False  # its times are in the coverage, which release 0.1.0 did not keep
    begins_in_second_pass: bool | None = None  # of a repeated hour


class Bookmarks:
    """A reading is known by its series and time. Rejects, and readings without times, are counted in their file."""

    def __init__(self, notes: Mapping[str, Any]) -> None:
        self.marks = [Mark(*mark) for mark in notes.get("marks", ())]
        self._coverage = Coverage(notes.get("coverage"))

    def notes(self) -> dict[str, Any]:
        """All that has been handed on, as JSON can hold it."""
        return {"marks": self.marks, "coverage": self._coverage.saved()}

    def unread(self, history: History, known: KnownSeries) -> Iterator[Decoded]:
        head = _head(history)
        if head.is_empty():
            yield from history.read(known=known)
            return
        mark, records, rejects = self._open(head, history), 0, 0
        self._coverage.begin_file()
        history.begins_in_second_pass = mark.begins_in_second_pass
        decoded = history.read(known=known)
        mark = mark._replace(begins_in_second_pass=history.begins_in_second_pass)
        for batch, cells, extracted in decoded:
            read = max(0, mark.records - records)
            is_new, timed = extracted.records >= read, extracted.times != NO_TIME
            names = batch.readings["series"].filter(timed)
            is_new[timed] = self._coverage.take(names, extracted.times[timed], extracted.values[timed])
            if not mark.is_covered and len(names):
                last = {name: known.get(name, NO_CLOCK)[0] or NO_TIME for name in names.unique()}
                is_new[timed] &= extracted.times[timed] > names.replace_strict(last, return_dtype=pl.Int64).to_numpy()
            new_rejects = batch.rejects[max(0, mark.rejects - rejects) :]
            reached = records + int(extracted.records[-1]) + 1 if len(extracted.records) else 0
            records, rejects = records + len(cells.records), rejects + len(batch.rejects)
            self.marks[-1] = mark._replace(
                records=max(reached, self.marks[-1].records), rejects=max(rejects, mark.rejects)
            )
            is_old = np.arange(len(cells.faults)) < read
            is_old[extracted.records], is_old[extracted.records[is_new]] = True, False
            cells.faults[is_old] = SKIPPED
            rest = Batch(batch.readings.filter(is_new), new_rejects)
            yield Decoded(rest, cells, Extracted(*(column[is_new] for column in extracted)))
        self.marks[-1] = self.marks[-1]._replace(is_covered=True)

    def _open(self, head: pl.DataFrame, history: History) -> Mark:
        """The mark of this file, which becomes the last."""
        sizes = {mark.head for mark in self.marks if mark.head <= len(head)}
        digests = {size: _digest(head, size, history) for size in sizes}
        own = (mark for mark in self.marks if digests.get(mark.head) == mark.digest)
        old = max(own, key=lambda mark: mark.head, default=Mark("", 0, 0, 0, True))
        size = max(1, len(head) - 1)  # the last reading may have been caught half written
        mark = old._replace(digest=_digest(head, size, history), head=size)
        self.marks = [*(each for each in self.marks[-_MAX_MARKS:] if each != old), mark]
        return mark


def _head(history: History) -> pl.DataFrame:
    head = READINGS.to_frame()
    for decoded in history.read_alone(HEAD):
        head = pl.concat([head, decoded.batch.readings])
        if len(head) > _KNOWN_BY:
            break
    return head.head(_KNOWN_BY + 1)


def _digest(head: pl.DataFrame, size: int, history: History) -> str:
    head = head.head(size)
    digest = hashlib.sha256(repr(head["series"].to_list() + head["value"].to_list()).encode())
    digest.update(head["timestamp"].to_physical().fill_null(NO_TIME).to_numpy().astype("<i8").tobytes())
    if head["timestamp"].has_nulls():  # without times, two files may well begin alike
        digest.update(bytes(Path(history.source.name).resolve()))
    return digest.hexdigest()[:32]
