"""`replay`: runs the monitor over files."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from streamguard import treatment
from streamguard.cli.connections import Sinks
from streamguard.cli.job import Job, started
from streamguard.core.errors import SettingsError
from streamguard.core.records import Batch, Output
from streamguard.core.settings import Settings
from streamguard.formats.annotated_table import AnnotatedTable
from streamguard.formats.encode import Dialect
from streamguard.formats.files import read_files
from streamguard.formats.history.bookmarks import Bookmarks
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.loop import watch
from streamguard.pipeline.outputs import Emit
from streamguard.transports.destinations import is_stream
from streamguard.transports.overlap import ReadAhead
from streamguard.transports.playback import Playback, paced
from streamguard.transports.schemes import SINKS, SOURCES, scheme_of

log = logging.getLogger("streamguard")


def main(arguments: Namespace, settings: Settings) -> None:
    files = arguments.files
    _check(files, settings)
    with started(settings, [*files, arguments.config], live=False) as job:
        keeper = job.restore(interval=None)  # the output appears only at the end, and state must not be ahead of it
        notes, known = keeper.notes if keeper else {}, job.engine.known_series.copy()
        bookmarks = Bookmarks(notes) if keeper else None
        table = AnnotatedTable(settings.treats, settings.flags) if settings.emit == "table" else None
        batches = read_files(files, settings, bookmarks=bookmarks, known=known, table=table)
        timed = paced(batches, settings.speed, job.stop) if settings.speed else batches
        playback = Playback(timed, job.stop, keeps_position=keeper is not None)
        may_pause = any(map(is_stream, files))  # then no batch must wait to be joined with the next
        source = ReadAhead(playback, () if may_pause else job.engine.series)
        job.resources.callback(source.close)
        dialect = table.dialect if table else Dialect
        names = [name for name in (settings.output, settings.events, settings.rejects) if name]
        # A state gives no row twice, so its outputs grow. One from before the state began is replaced.
        replaced = notes.get("outputs_to_replace", []) if known else [name for name in names if os.path.lexists(name)]
        with Sinks(
            settings,
            job.vitals,
            append=False,
            extends=lambda name: bool(known) and name not in replaced,
            is_whole=lambda: playback.complete,
            dialect=dialect,
        ) as sinks:
            outputs = job.outputs(sinks, table or Emit(settings, shows_arrival=False))
            if settings.hindsight:
                again = read_files(files, settings, bookmarks=Bookmarks(notes) if keeper else None, known=known)
                first_pass = _first_pass(job, again)
                treatment.foresee(job.engine.stages, first_pass)
            flush = settings.flush or not keeper or table is not None
            watch(source, job.engine, outputs, observers=job.observers, keeper=keeper, flush=flush)
            job.check_something_was_read(is_blank=not keeper and all(map(_is_blank, files)))
            if keeper or scheme_of(settings.output) in SINKS:
                outputs.confirm()
        if keeper and bookmarks:
            notes |= bookmarks.notes()
            notes["outputs_to_replace"] = [name for name in replaced if name not in names or not playback.complete]
            keeper.close(lambda: None)
            if known and not (job.tally.readings or job.tally.rejects or job.stop.is_set()):
                log.info("The input has nothing that the state in %s has not already learned.", settings.state)


def _check(files: list[str], settings: Settings) -> None:
    if settings.flags != "outlier" and settings.emit != "table":
        raise SettingsError(f"--flags {settings.flags} needs --emit table.")
    for name in files:
        if name != "-" and scheme_of(name) in SOURCES:
            raise SettingsError("'replay' reads files; for a live source, use 'run', perhaps with --stop-at-end.")
        if settings.hindsight and is_stream(name) and not Path(name).is_dir():
            raise SettingsError(f"--hindsight reads its input twice, so it needs a file and not {name}.")


def _is_blank(name: str) -> bool:
    """As a failed export leaves it. That must not take the place of an earlier result."""
    return not is_stream(name) and not Path(name).stat().st_size


def _first_pass(job: Job, batches: Iterable[Batch]) -> Iterator[Output]:
    """What the replay is going to find."""
    engine = Engine(replace(job.settings, hindsight=False))
    engine.restore(job.engine.export())
    engine.logbook.load(job.engine.logbook.entries.values())
    level = log.level
    log.setLevel(logging.ERROR)  # the second pass says the same of the input
    for batch in iter(Playback(batches, job.stop).read, None):
        yield engine.process(batch.readings)
    log.setLevel(level)
    yield engine.finish()
