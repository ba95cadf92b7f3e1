"""On SIGHUP, `run` reads its settings for series and its logbook again."""

import logging
import signal
import time
from collections.abc import Callable
from dataclasses import replace

from streamguard.cli.job import Job
from streamguard.core.errors import SettingsError, StreamguardError
from streamguard.core.records import Batch, Output
from streamguard.core.settings import Settings
from streamguard.core.settings.loading import declared, key_of
from streamguard.pipeline.logbook import with_entries

_log = logging.getLogger("streamguard")


class Reloader:
    """The signal only leaves word, and the work is done between two batches."""

    def __init__(self, job: Job, load: Callable[[], Settings]) -> None:
        self.followers: list[Callable[[Settings], None]] = []
        self._job, self._load = job, load
        self._is_asked = False
        self._earlier = signal.signal(signal.SIGHUP, self._ask)

    def see(self, _batch: Batch, _output: Output) -> None:
        if not self._is_asked or self._job.vitals.restoring:
            return
        self._is_asked, began = False, time.monotonic()
        try:
            self._reload()
        except StreamguardError as error:
            self._job.vitals.reloads.failed()
            _log.warning("Nothing was reloaded, and the run goes on as it was. %s", error)
        else:
            self._job.vitals.reloads.succeeded(time.monotonic() - began)

    def close(self) -> None:
        signal.signal(signal.SIGHUP, self._earlier)

    def _ask(self, _number: int, _frame: object) -> None:
        self._is_asked = True

    def _reload(self) -> None:
        engine, read = self._job.engine, with_entries(self._load())
        taken = ["rules", "logbook", "entries", *(name for name, about in declared().items() if about.per_series)]
        settings = replace(engine.settings, **{name: getattr(read, name) for name in taken})
        if settings.treats != engine.settings.treats:
            raise SettingsError("Turning treatment on or off changes the columns of the rows, so it needs a restart.")
        if settings != engine.settings:
            engine.reconfigure(settings)
            for follow in self.followers:
                follow(settings)
        for entry in engine.logbook.revisions(settings.entries):
            self._job.control.enter(entry)
        _log.info("Reloaded the settings for series%s.", " and the logbook" if settings.logbook else "")
        if left := [key_of(name) for name in declared() if getattr(read, name) != getattr(settings, name)]:
            _log.warning("These apply to the whole run, and change only at a restart: %s.", ", ".join(left))
