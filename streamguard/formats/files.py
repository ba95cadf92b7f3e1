"""Readings from files, as one history."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.formats.annotated_table import AnnotatedTable
from streamguard.formats.decoding.decoder import with_labels
from streamguard.formats.decoding.input_summary import InputSummary
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.history.bookmarks import Bookmarks
from streamguard.formats.history.inputs import open_input
from streamguard.formats.history.timeline import History, histories


class FilePosition(NamedTuple):
    done: int  # bytes
    total: int | None


def read_files(
    paths: Sequence[str | Path],
    settings: Settings,
    *,
    bookmarks: Bookmarks | None = None,
    label: str | None = None,
    table: AnnotatedTable | None = None,
    known: KnownSeries = NO_KNOWN_SERIES,
) -> Iterator[Batch]:
    """Batches in bounded memory. A pipe, or `-`, is read as a live stream is.

    What `bookmarks` cover is skipped, and they take in the rest. `label` names a column, or is `auto` for one with a
    usual name, which the readings then carry as the Boolean `label`. A `table` is given the input's own rows.
    """
    inputs = [open_input(path, settings) for path in paths]
    total = None if any(each.size is None for each in inputs) else sum(each.size or 0 for each in inputs)
    files = histories(inputs, settings, label)
    if bookmarks and not settings.flush:
        _leave_half_lines(files)
    if table:
        table.lay_out(files)
    done, begun, summary = 0, dict(known), InputSummary()
    for history in files:
        is_file = history.source.size is not None
        for decoded in bookmarks.unread(history, begun) if bookmarks and is_file else history.read(known=begun):
            summary.see(history.decoder, decoded, *["newest row first"] * history.survey.descending)
            batch = decoded.batch
            batch.readings = with_labels(decoded) if label else batch.readings
            batch.readings = table.add(decoded) if table else batch.readings
            batch.position = FilePosition(done + history.done, total)
            yield batch
        done += history.source.size or history.done
        begun.update(history.decoder.begun())
    if not (bookmarks and bookmarks.marks):  # or else all may have been read before
        summary.end()


def _leave_half_lines(files: list[History]) -> None:
    """Leave a half-written last line unread, in files that may still grow: each series' last, if in time order."""
    later: set[str] = set()
    for history in reversed(files):
        source, found = history.source, history.survey
        if not found.descending and not found.series & later and source.leave_half_line(found.settings):
            logging.getLogger("streamguard").warning(
                "The last line of %s looks half written, and is left for the next run; --flush reads it.", source.name
            )
        later |= found.series
