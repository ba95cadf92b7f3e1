"""Keeps state in a folder while any source but Kafka is read."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.state.folder import StateFolder

WORK_TO_SAVING = 20  # however many series there are, saving takes no more than about a twentieth of the time


class Receipt(NamedTuple):
    """The position of a batch that its source cannot send again, and that therefore goes into the journal."""

    notes: dict[str, Any]  # where its source is to resume
    acknowledge: Callable[[], None] = lambda: None  # tells its source that it is safe


class FolderKeeper:
    """Restores the engine, then saves it every `interval` seconds and at the end.

    State must never be ahead of output that survives. So where output appears only on success, as in `replay`,
    `interval` is None, and the `confirm` given to `close` has to put the output in place.
    """

    def __init__(self, folder: StateFolder, engine: Engine, vitals: Vitals, interval: float | None) -> None:
        self._folder, self._engine, self._vitals, self._interval = folder, engine, vitals, interval
        folder.check_writable()
        self.notes = folder.notes()  # saved with the state; each part of a run has a key of its own
        vitals.restoring = True
        folder.restore(engine, vitals.progressed)
        vitals.restoring = False
        self._changed = False
        self._saved_at, self._seconds = time.monotonic(), 0.0

    def keep(self, batch: Batch, confirm: Callable[[], None]) -> None:
        self._changed = self._changed or bool(len(batch.readings) or batch.rejects)
        if isinstance(receipt := batch.position, Receipt):
            confirm()
            self._folder.append(receipt.notes, batch.readings)
            self.notes |= receipt.notes
            self._changed = True
            receipt.acknowledge()
        if self._changed and self._is_due():
            self._save(confirm)

    def begin(self) -> None:
        """Save before any input is taken. A source that gives receipts needs a snapshot for them to follow."""
        self._save(lambda: None)

    def close(self, confirm: Callable[[], None]) -> None:
        self._save(confirm)

    def _is_due(self) -> bool:
        waited = time.monotonic() - self._saved_at
        return self._interval is not None and waited >= max(self._interval, WORK_TO_SAVING * self._seconds)

    def _save(self, confirm: Callable[[], None]) -> None:
        confirm()
        started = time.monotonic()
        self._vitals.snapshot_bytes = self._folder.save(self._engine, self.notes, self._vitals.progressed)
        self._saved_at = time.monotonic()
        self._seconds, self._changed = self._saved_at - started, False
        self._vitals.snapshots.succeeded(self._seconds)
