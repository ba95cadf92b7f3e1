"""`run`: watches a live source."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from streamguard.cli.arguments import settings_of
from streamguard.cli.connections import Sinks
from streamguard.cli.job import Job, started
from streamguard.cli.reload import Reloader
from streamguard.core.errors import SettingsError
from streamguard.core.records import Batch, Output
from streamguard.core.settings import Settings
from streamguard.pipeline.loop import watch
from streamguard.pipeline.outputs import Emit
from streamguard.pipeline.silence import Silence
from streamguard.pipeline.state import History, LocalControlStore
from streamguard.transports.schemes import SOURCES, Run, Scheme, forms, scheme_of

if TYPE_CHECKING:
    from streamguard.monitoring.notify.receivers import Receiver


def main(arguments: Namespace, settings: Settings) -> None:
    kind, receivers = _checked(settings), _receivers(settings)
    with (
        started(settings, [settings.source, *settings.history, arguments.config], live=True) as job,
        Sinks(settings, job.vitals, append=True) as sinks,
    ):
        job.add(reloader := Reloader(job, lambda: settings_of(arguments, os.environ)))
        silence = Silence(job.engine)
        run = _warmed(job)
        source, keeper = sinks.scheme(kind).source(settings.source, run)
        job.resources.callback(source.close)
        job.control = getattr(keeper, "control", job.control)  # a consumer group has its own
        outputs = job.outputs(sinks, emit := Emit(settings, shows_arrival=True))
        reloader.followers.append(lambda reloaded: setattr(emit, "settings", reloaded))
        if receivers:
            from streamguard.monitoring.notify import Notifier

            job.add(Notifier(receivers, job.engine, job.control, job.vitals))
        flush = settings.flush or not (settings.state or settings.consumer_group)

        def amend(batch: Batch, output: Output) -> Output:
            if isinstance(job.control, LocalControlStore):
                job.control.follow_clock()
            return silence.watch(batch, run.history.news(batch, output))

        watch(source, job.engine, outputs, observers=job.observers, keeper=keeper, amend=amend, flush=flush)
        if keeper:
            keeper.close(outputs.confirm)
        job.check_something_was_read()


def _receivers(settings: Settings) -> "list[Receiver]":
    if not settings.notify:
        return []
    from streamguard.monitoring.notify import receivers_of

    return receivers_of(settings)


def _warmed(job: Job) -> Run:
    keeper = job.restore(job.settings.state_every)
    history = History(job.engine, job.stop, job.vitals, keeper.notes.setdefault("history", {}) if keeper else {})
    if not job.settings.consumer_group and history.learn() and keeper:
        keeper.begin()
    return Run(job.engine, job.stop, keeper, history)


def _checked(settings: Settings) -> type[Scheme]:
    if (kind := SOURCES.get(scheme_of(settings.source))) is None:
        may_hold_password = "://" in settings.source or "@" in settings.source
        named = "that" if may_hold_password else f"'{settings.source}'"
        raise SettingsError(f"'run' reads {forms(SOURCES)}, not {named}; for files, use 'replay'.")
    kind.check(settings)
    if "-" in settings.history:
        raise SettingsError("--history reads files, and not standard input.")
    if settings.emit == "table" or settings.hindsight:
        raise SettingsError(f"{'--hindsight' if settings.hindsight else '--emit table'} works only in 'replay'.")
    return kind
