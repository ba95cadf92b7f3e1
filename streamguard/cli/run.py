"""`run`: watches standard input or Kafka."""

import logging
import os
from argparse import Namespace
from dataclasses import dataclass
from threading import Event

from streamguard.cli.checks import is_kafka
from streamguard.cli.connections import Sinks
from streamguard.cli.job import Job, started
from streamguard.errors import SettingsError
from streamguard.formats.stream import StreamDecoder
from streamguard.loop import watch
from streamguard.outputs import Emit
from streamguard.ports import Keeper, Source
from streamguard.records import Batch
from streamguard.settings import Settings
from streamguard.silence import Silence
from streamguard.transports.overlap import ReadAhead
from streamguard.transports.stdin import StandardInput


def main(arguments: Namespace, settings: Settings) -> None:
    _check(settings)
    with (
        started(settings, [settings.source, arguments.config], live=True) as job,
        Sinks(settings, job.vitals, append=True) as sinks,
    ):
        silence = Silence(job.engine)
        source, keeper = _kafka(job, sinks) if is_kafka(settings.source) else _standard_input(job)
        job.resources.callback(source.close)
        outputs = job.outputs(sinks, Emit(settings, shows_arrival=True))
        flush = settings.flush or not (settings.state or settings.consumer_group)
        watch(source, job.engine, outputs, observers=job.observers, keeper=keeper, amend=silence.watch, flush=flush)
        if keeper:
            keeper.close(outputs.confirm)
        job.check_something_was_read()


def _check(settings: Settings) -> None:
    if not is_kafka(settings.source):
        if settings.source != "-":
            named = "that" if "@" in settings.source else f"'{settings.source}'"  # an address may hold a password
            raise SettingsError(f"'run' reads - or kafka://HOST:PORT/TOPIC, not {named}; for files, use 'replay'.")
        if settings.consumer_group or settings.from_ != "earliest":
            option = "--consumer-group" if settings.consumer_group else "--from"
            raise SettingsError(f"{option} applies only to a kafka:// source.")
    if settings.emit == "table" or settings.hindsight:
        raise SettingsError(f"{'--hindsight' if settings.hindsight else '--emit table'} works only in 'replay'.")


def _standard_input(job: Job) -> tuple[Source, Keeper | None]:
    keeper = job.restore(job.settings.state_every)
    if os.isatty(0):
        logging.getLogger("streamguard").info("Reading from the keyboard; Ctrl-D ends. Try a number on each line.")
    decoder = StreamDecoder(job.settings, known=frozenset(job.engine.series.slots))
    return ReadAhead(StandardInput(decoder, job.stop), job.engine.series), keeper


def _kafka(job: Job, sinks: Sinks) -> tuple[Source, Keeper | None]:
    source, keeper = sinks.kafka.source(job.settings.source, job.engine)
    return _Stoppable(source, job.stop), keeper


@dataclass
class _Stoppable:
    source: Source
    stop: Event

    def read(self) -> Batch | None:
        return None if self.stop.is_set() else self.source.read()

    def close(self) -> None:
        self.source.close()
