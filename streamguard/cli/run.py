"""`run`: watches a live source."""

from argparse import Namespace

from streamguard.cli.connections import Sinks
from streamguard.cli.job import Job, started
from streamguard.errors import SettingsError
from streamguard.loop import watch
from streamguard.outputs import Emit
from streamguard.records import Batch, Output
from streamguard.settings import Settings
from streamguard.silence import Silence
from streamguard.state import History
from streamguard.transports.schemes import SOURCES, Run, Scheme, forms, scheme_of


def main(arguments: Namespace, settings: Settings) -> None:
    kind = _checked(settings)
    with (
        started(settings, [settings.source, *settings.history, arguments.config], live=True) as job,
        Sinks(settings, job.vitals, append=True) as sinks,
    ):
        silence = Silence(job.engine)
        run = _warmed(job)
        source, keeper = sinks.scheme(kind).source(settings.source, run)
        job.resources.callback(source.close)
        outputs = job.outputs(sinks, Emit(settings, shows_arrival=True))
        flush = settings.flush or not (settings.state or settings.consumer_group)

        def amend(batch: Batch, output: Output) -> Output:
            return silence.watch(batch, run.history.news(batch, output))

        watch(source, job.engine, outputs, observers=job.observers, keeper=keeper, amend=amend, flush=flush)
        if keeper:
            keeper.close(outputs.confirm)
        job.check_something_was_read()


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
