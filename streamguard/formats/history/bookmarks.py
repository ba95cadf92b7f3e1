"""Remembers how far each file was read. A file is known by its first readings, so it may grow, move or be packed."""

import hashlib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from streamguard.formats.decoding.decoder import Decoded
from streamguard.formats.decoding.ledger import Taken
from streamguard.formats.history.inputs import HEAD
from streamguard.formats.history.timeline import History
from streamguard.records import READINGS, Batch
from streamguard.vocabulary import NO_TIME

_KNOWN_BY = 1000
_MAX_MARKS = 10_000


class Mark(NamedTuple):
    digest: str
    head: int  # the number of readings in the digest
    records: int  # up to the last that gave a reading
    rejects: int


def unread(history: History, marks: list[Mark], known: Container[str]) -> Iterator[Decoded]:
    """What the marks do not cover. They are kept up to date with what has been handed on."""
    head = _head(history)
    if head.is_empty():
        yield from history.read(known=known)
        return
    digests = {size: _digest(head, size, history) for size in {mark.head for mark in marks} if size <= len(head)}
    old = max(
        (mark for mark in marks if digests.get(mark.head) == mark.digest), key=lambda mark: mark.head, default=None
    )
    size = max(1, len(head) - 1)  # the last reading may have been caught half written
    mark = Mark(_digest(head, size, history), size, *(old[2:] if old else (0, 0)))
    marks[:] = [*(each for each in marks[-_MAX_MARKS:] if each != old), mark]
    records = rejects = 0
    for batch, cells, taken in history.read(known=known):
        skip, skip_rejects = int(taken.records.searchsorted(mark.records - records)), max(0, mark.rejects - rejects)
        reached = records + int(taken.records[-1]) + 1 if len(taken.records) else 0
        records, rejects = records + len(cells.records), rejects + len(batch.rejects)
        marks[-1] = mark._replace(records=max(reached, marks[-1].records), rejects=max(rejects, mark.rejects))
        rest = Batch(batch.readings.slice(skip), batch.rejects[skip_rejects:])
        yield Decoded(rest, cells, Taken(*(column[skip:] for column in taken)))


def _head(history: History) -> pl.DataFrame:
    head = READINGS.to_frame()
    for decoded in history.read(HEAD):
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
