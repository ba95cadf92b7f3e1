"""Reports of a running monitor. Each is written by a process of its own, so the stream never waits for one."""

import json
import logging
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, cast

from streamguard.core.errors import StreamguardError
from streamguard.core.records import Batch, Output
from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.monitoring.evaluation.folders import DRAFT, check_writable
from streamguard.monitoring.evaluation.recent import Part, Recent

_log = logging.getLogger("streamguard")
_DEADLINE = 1800  # seconds for one report


class PeriodicReports:
    """An `Observer`. `interrupted` says whether the run is being cut short, in which case no report is waited for."""

    def __init__(self, settings: Settings, vitals: Vitals, interrupted: Callable[[], bool] = lambda: False) -> None:
        self._settings, self._vitals, self._interrupted = settings, vitals, interrupted
        self._folder = Path(str(settings.reports)).absolute()
        check_writable(self._folder)
        self._recent = Recent(settings.report_history)
        self._unreported = False
        self._rejected = 0
        self._due = time.monotonic() + settings.report_every
        self._writer: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._abandoned = False

    def see(self, batch: Batch, output: Output) -> None:
        self._rejected += len(batch.rejects)
        if len(output.rows) or output.events:
            self._recent.add(output)
            self._unreported = True
        if self._unreported and time.monotonic() >= self._due and not (self._writer and self._writer.is_alive()):
            self._begin()

    def close(self) -> None:
        """At the end of the input, a last report covers what the others did not."""
        self._wait()
        if self._unreported and not self._interrupted():
            self._begin()
            self._wait()

    def _begin(self) -> None:
        self._unreported, self._due = False, time.monotonic() + self._settings.report_every
        self._writer = threading.Thread(target=self._report, args=(self._recent.parts(),), name="report", daemon=True)
        self._writer.start()

    def _wait(self) -> None:
        while self._writer and self._writer.is_alive():
            self._abandoned |= self._interrupted()
            if self._abandoned and (process := self._process):
                process.kill()
            self._writer.join(0.1)

    def _report(self, parts: list[Part]) -> None:
        began = time.monotonic()
        now = datetime.now(UTC)
        draft = self._folder / f"{DRAFT}{now:%Y%m%dT%H%M%S}.{now.microsecond // 1000:03}Z"
        try:
            figures = json.loads(self._run_worker(parts, draft))
        except Exception as error:  # whatever went wrong, the stream goes on
            shutil.rmtree(draft, ignore_errors=True)
            if not self._abandoned:
                _log.error("A report failed: %s.", str(error).rstrip("."))
                self._vitals.reports.failed()
            return
        self._vitals.report_figures = {name: value for name, value in figures.items() if value is not None}
        self._vitals.reports.succeeded(time.monotonic() - began)
        _log.info("Wrote a report; see %s.", self._folder / "index.html")

    def _run_worker(self, parts: list[Part], draft: Path) -> bytes:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "streamguard.monitoring.evaluation.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the same code as this process runs
            start_new_session=True,  # Ctrl-C is for the monitor, which decides what becomes of the report
        ) as self._process:
            rejected = f"Unreadable input is left out: {self._rejected:,} in all since the monitor started."
            # Not through `communicate`, whose small pieces would each contend with the stream for the GIL.
            with suppress(BrokenPipeError):
                pickle.dump(
                    (parts, self._settings, draft, [rejected] if self._rejected else []),
                    cast(IO[bytes], self._process.stdin),
                )
            parts.clear()
            try:
                answer, complaint = self._process.communicate(timeout=_DEADLINE)
            except subprocess.TimeoutExpired:
                self._process.kill()
                raise StreamguardError(f"it took over {_DEADLINE // 60} minutes; lower --report-history") from None
        if status := self._process.returncode:
            lines = complaint.decode(errors="replace").strip().splitlines()
            raise StreamguardError(lines[-1] if lines and status > 0 else f"its process ended with status {status}")
        return answer
