"""What `run` and `replay` both need around the loop: an engine, its state, outputs and observers."""

import contextlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from threading import Event

from streamguard.cli.checks import check_outputs
from streamguard.cli.connections import Sinks
from streamguard.cli.signals import stop_on_signal
from streamguard.cli.terminal import EventLines, Progress, RunSummary
from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.ports import ControlStore, Observer
from streamguard.core.records import Batch
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import with_entries
from streamguard.pipeline.outputs import Outputs, Shape
from streamguard.pipeline.state import FolderKeeper, LocalControlStore, StateFolder


class _NothingRead(StreamguardError):
    """A failure after which the rejects are still worth having."""


class Job:
    def __init__(self, settings: Settings, stop: Event, resources: ExitStack) -> None:
        self.settings, self.stop, self.resources = settings, stop, resources
        self.vitals = Vitals()
        self.engine = Engine(settings)
        if settings.emit == "clean" and not settings.treats:
            raise SettingsError("--emit clean needs --treat, such as --treat impute.")
        self.control: ControlStore = LocalControlStore(self.engine)
        self.tally = RunSummary(shows_rejects=settings.rejects is None)
        self.observers: list[Observer] = [self.tally]

    def observe(self, live: bool) -> None:
        for observer in self._observers(live):
            self.add(observer)

    def add(self, observer: Observer) -> None:
        self.observers.append(observer)
        self.resources.callback(observer.close)

    def restore(self, interval: float | None) -> FolderKeeper | None:
        if not self.settings.state:
            return None
        folder = self.resources.enter_context(StateFolder(self.settings.state))
        self.control = self.resources.enter_context(contextlib.closing(LocalControlStore(self.engine, folder)))
        return FolderKeeper(folder, self.engine, self.vitals, interval)

    def outputs(self, sinks: Sinks, shape: Shape) -> Outputs:
        settings, rows = self.settings, _rows_address(self.settings)
        outputs = Outputs(
            shape,
            rejects=sinks.open(settings.rejects, despite=(_NothingRead,)) if settings.rejects else None,
            events=sinks.open(settings.events) if settings.events else None,
            typed_events=(settings.events or "").lower().endswith(".parquet"),
            rows=sinks.open(rows, settings.output_format) if rows else None,
        )
        # An empty batch loads the kernels, and finds an output that does not fit, before any input is taken.
        outputs.begin()
        outputs.write(Batch(), self.engine.process(Batch().readings))
        return outputs

    def check_something_was_read(self, is_blank: bool = False) -> None:
        if (self.tally.rejects or is_blank) and not self.tally.readings and not self.stop.is_set():
            raise _NothingRead("The input is empty." if is_blank else "Nothing in the input could be read.")

    def _observers(self, live: bool) -> Iterator[Observer]:
        settings = self.settings
        if settings.metrics or settings.web:
            from streamguard.monitoring.metrics import MetricsObserver

            yield (metrics := MetricsObserver(self.engine, self.vitals))
        if settings.web:
            from streamguard.monitoring.web import LivePage

            yield LivePage(self.engine, self.vitals, lambda: self.control, metrics.pages)
        if settings.reports:
            from streamguard.monitoring.evaluation.periodic import PeriodicReports

            yield PeriodicReports(settings, self.vitals, lambda: self.stop.is_set() or bool(sys.exception()))
        addresses = (_rows_address(settings), settings.events, settings.rejects)
        if addresses[0] is None and "-" not in addresses:
            yield EventLines(live or bool(settings.speed))
        data_on_screen = "-" in addresses and sys.stdout.isatty()
        if not (live or settings.quiet or data_on_screen) and sys.stderr.isatty():
            yield Progress()


@contextlib.contextmanager
def started(settings: Settings, inputs: Sequence[str | None], *, live: bool) -> Iterator[Job]:
    """A job that signals can stop. Afterwards all that it holds is released, and what it did is summed up."""
    settings, inputs = with_entries(settings), [*inputs, settings.logbook]
    check_outputs([name for name in inputs if name], [_rows_address(settings), settings.events, settings.rejects])
    with stop_on_signal() as stop, ExitStack() as resources:
        job = Job(settings, stop, resources)
        job.observe(live)
        yield job
    if not live and (unmatched := job.engine.logbook.unmatched()):
        logging.getLogger("streamguard").warning(
            "The logbook names series that were not read: %s.", ", ".join(unmatched[:5])
        )
    summary = job.tally.summary(len(job.engine.series))
    logging.getLogger("streamguard").info("%s%s", "Stopped after " if stop.is_set() else "", summary)


def _rows_address(settings: Settings) -> str | None:
    """By default rows go to standard output, unless a person reads it or another output has asked for it."""
    if settings.output is not None:
        return settings.output
    for_a_person = sys.stdout.isatty() and settings.emit == "all" and settings.output_format is None
    return None if for_a_person or "-" in (settings.events, settings.rejects) else "-"
