"""`run` and `replay`: joins a source, the engine, the sinks and the observers, and starts the loop."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from threading import Event as Flag

from streamguard import treatment
from streamguard.cli.checks import check_outputs, check_replay, check_run, is_kafka
from streamguard.cli.connections import Sinks
from streamguard.cli.signals import stop_on_signal
from streamguard.cli.terminal import EventLines, Progress, Tally
from streamguard.engine import Engine
from streamguard.errors import SettingsError, StreamguardError
from streamguard.events import Event
from streamguard.formats.files import read_files
from streamguard.formats.stream import StreamDecoder
from streamguard.loop import watch
from streamguard.outputs import Emit, Outputs, Shape
from streamguard.ports import Keeper, Observer, Source
from streamguard.records import Batch
from streamguard.settings import Settings
from streamguard.silence import Silence
from streamguard.transports.history import History, paced
from streamguard.transports.overlap import ReadAhead
from streamguard.transports.stdin import StandardInput
from streamguard.vitals import Vitals

log = logging.getLogger("streamguard")


class _NothingRead(StreamguardError):
    """A failure after which the rejects are still worth having."""


def main(arguments: Namespace, settings: Settings) -> None:
    files = getattr(arguments, "files", None)
    check_replay(settings, files) if files else check_run(settings)
    check_outputs(
        [*(files or [settings.source]), *filter(None, [arguments.config])],
        [_rows_address(settings), settings.events, settings.rejects],
    )
    with stop_on_signal() as stop, ExitStack() as resources:
        job = _Job(settings, stop, resources, live=not files)
        job.replay(files) if files else job.run()
    log.info("%s%s", "Stopped after " if stop.is_set() else "", job.tally.summary(len(job.engine.series)))


def _rows_address(settings: Settings) -> str | None:
    """By default rows go to standard output, unless a person reads it or another output has asked for it."""
    if settings.output is not None:
        return settings.output
    return None if sys.stdout.isatty() or "-" in (settings.events, settings.rejects) else "-"


class _Job:
    def __init__(self, settings: Settings, stop: Flag, resources: ExitStack, live: bool) -> None:
        self.settings, self.stop, self.resources = settings, stop, resources
        self.vitals = Vitals()
        self.engine = Engine(settings)
        if settings.emit == "clean" and not self.engine.treats:
            raise SettingsError("--emit clean needs --treat, such as --treat impute.")
        self.tally = Tally(shows_rejects=settings.rejects is None)
        self.observers = [self.tally, *self._observers(live)]

    def run(self) -> None:
        settings = self.settings
        keeper: Keeper | None = None
        with Sinks(settings, self.vitals, append=True) as sinks:
            if is_kafka(settings.source):
                source, keeper = sinks.kafka.source(settings.source, self.engine)
            else:
                source = ReadAhead(StandardInput(StreamDecoder(settings), self.stop))
                if sys.stdin and sys.stdin.isatty():
                    log.info("Reading from the keyboard; Ctrl-D ends. Try a number on each line.")
            self.resources.callback(source.close)
            outputs = self._outputs(sinks, Emit(settings, shows_arrival=True))
            watch(
                _Until(source, self.stop) if is_kafka(settings.source) else source,
                self.engine,
                outputs,
                observers=self.observers,
                keeper=keeper,
                amend=Silence(self.engine).watch,
                flush=not settings.consumer_group,
            )
            if keeper:
                keeper.close(outputs.confirm)
        self._check_something_was_read()

    def replay(self, files: list[str]) -> None:
        settings = self.settings
        if settings.hindsight:
            treatment.foresee(self.engine.stages, self._foreseen(files))
        batches = read_files(files, settings)
        history = History(paced(batches, settings.speed, self.stop) if settings.speed else batches, self.stop)
        source = ReadAhead(history)
        self.resources.callback(source.close)
        with Sinks(settings, self.vitals, append=False, is_whole=lambda: history.complete) as sinks:
            outputs = self._outputs(sinks, Emit(settings, shows_arrival=False))
            watch(source, self.engine, outputs, observers=self.observers)
            self._check_something_was_read()

    def _observers(self, live: bool) -> Iterator[Observer]:
        settings = self.settings
        observers: list[Observer] = []
        if settings.metrics:
            from streamguard.metrics import MetricsObserver

            observers.append(MetricsObserver(self.engine, self.vitals))
        if settings.reports:
            from streamguard.evaluation.periodic import PeriodicReports

            observers.append(
                PeriodicReports(settings, self.vitals, lambda: self.stop.is_set() or bool(sys.exception()))
            )
        if _rows_address(settings) is None and "-" not in (settings.events, settings.rejects):
            observers.append(EventLines(live or bool(settings.speed)))
        if not live and not settings.quiet and sys.stderr.isatty() and _rows_address(settings) != "-":
            observers.append(Progress())
        for observer in observers:
            self.resources.callback(observer.close)
            yield observer

    def _outputs(self, sinks: Sinks, shape: Shape) -> Outputs:
        settings, rows = self.settings, _rows_address(self.settings)
        outputs = Outputs(
            shape,
            rejects=sinks.open(settings.rejects, "jsonl", (_NothingRead,)) if settings.rejects else None,
            events=sinks.open(settings.events, "jsonl") if settings.events else None,
            rows=sinks.open(rows, settings.output_format) if rows else None,
        )
        # A dry turn loads the kernels, and finds an output that does not fit, before any input is taken.
        outputs.write(Batch(), self.engine.process(Batch().readings))
        return outputs

    def _foreseen(self, files: list[str]) -> Iterator[Event]:
        first = Engine(replace(self.settings, hindsight=False))
        first.restore(self.engine.export())
        for batch in read_files(files, self.settings):
            yield from first.process(batch.readings).events
        yield from first.finish().events

    def _check_something_was_read(self) -> None:
        if self.tally.rejects and not self.tally.readings and not self.stop.is_set():
            raise _NothingRead("Nothing in the input could be read.")


class _Until:
    def __init__(self, source: Source, stop: Flag) -> None:
        self.read = lambda: None if stop.is_set() else source.read()
        self.close = source.close
