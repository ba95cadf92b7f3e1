"""The observer that turns alerts into notices for the senders, and saves those in the control store."""

import contextlib
import logging
import threading
import time

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.ports import ControlStore
from streamguard.core.reasons import counted
from streamguard.core.records import Batch, Output
from streamguard.core.vitals import Attempts, Vitals
from streamguard.core.vocabulary import WHOLE_INPUT
from streamguard.monitoring.notify.notices import Notice, Notices
from streamguard.monitoring.notify.receivers import Receiver
from streamguard.monitoring.notify.sender import Sender
from streamguard.monitoring.notify.wording import Wording
from streamguard.pipeline.engine import Engine

_TIDY_EVERY = 0.2  # seconds
_LAST_WAIT = 10.0  # seconds for delivery at the end of the run

# A restored series must be checked: it may have open alerts that emit no new record, or have lost some in a crash.
_CHECK = np.dtype([("readings", "i8"), ("stage", "u1")], align=True)
_CHECKED, _NEW, _AWAITED = range(3)

_log = logging.getLogger("streamguard")


class Notifier:
    def __init__(self, receivers: list[Receiver], engine: Engine, control: ControlStore, vitals: Vitals) -> None:
        settings, self._engine, self._control, self._vitals = engine.settings, engine, control, vitals
        self._notices = Notices([each.key for each in receivers], settings.notify_by, settings.notify_wait)
        self._condition = threading.Condition()
        self._checks = engine.series.bank(_CHECK)
        self._checks.records["stage"][list(engine.series.slots.values())] = _NEW
        self._unconfirmed: dict[str, set[str]] = {}  # by series, the ids of open notices from before this run
        self._has_new_series, self._gone = True, set[str]()
        self._is_first = True
        self._caught_up, self._next_tidy = False, 0.0
        engine.series.on_add.append(self._add)
        engine.series.on_remove.append(self._remove)
        wording = Wording(vitals.page, settings.timezone)
        self._senders = [Sender(receiver, self._notices, self._condition, wording) for receiver in receivers]

    def see(self, batch: Batch, output: Output) -> None:
        now = time.time()
        is_last = not batch.caught_up and batch.readings.is_empty()  # or an idle turn, which tells nothing new
        self._caught_up = self._caught_up if is_last else batch.caught_up
        with self._condition:
            if self._has_new_series and (self._is_first or self._control.is_shared):
                self._adopt(now)
            self._notices.take(output.events, batch.caught_up, now)
            if WHOLE_INPUT in self._unconfirmed and len(batch.readings):
                self._close_lost(WHOLE_INPUT, set(), now)
            if now >= self._next_tidy:
                self._next_tidy = now + _TIDY_EVERY
                self._tidy(batch.caught_up, now)
        self._keep()

    def close(self) -> None:
        with self._condition:
            self._notices.release(self._caught_up, time.time(), at_once=True)
            for sender in self._senders:
                sender.is_closing = True
            self._condition.notify_all()
        deadline = time.monotonic() + _LAST_WAIT
        for sender in self._senders:
            sender.thread.join(max(deadline - time.monotonic(), 0))
            if left := self._notices.untold(sender.receiver.key):
                fate = (
                    "the next run will tell it"
                    if self._control.is_durable
                    else "--state would keep them for the next run"
                )
                _log.warning("%s has yet to hear of %s; %s.", sender.receiver.name, counted(left, "alert"), fate)
        self._keep()
        with contextlib.suppress(StreamguardError):  # then the next run may repeat the last messages
            self._control.catch_up()

    def _tidy(self, caught_up: bool, now: float) -> None:
        notices = self._notices
        if gone := self._gone - self._engine.series.slots.keys():  # their next owner carries on with their notices
            for key, notice in list(notices.by_id.items()):
                if notice.record["series"] in gone and not notice.is_closed:
                    notices.drop(key)
        self._gone = set()
        self._check_restored(caught_up, now)
        notices.release(caught_up, now)
        self._condition.notify_all()
        if notices.given_up:
            _log.warning("Gave up on telling of %s that ended long ago.", counted(notices.given_up, "alert"))
            notices.given_up = 0
        attempts = [sender.attempts for sender in self._senders]
        self._vitals.notifications = Attempts(
            sum(each.successes for each in attempts),
            sum(each.failures for each in attempts),
            sum(each.seconds for each in attempts),
            any(each.failing for each in attempts),
            max(each.last_success or 0 for each in attempts),
        )

    def _adopt(self, now: float) -> None:
        slots, shared = self._engine.series.slots, self._control.is_shared
        if shared and not slots:
            return
        for key, data in list(self._control.notices().items()):
            event, _, series = key.partition(" ")
            is_ours = not shared or series in slots or (series == WHOLE_INPUT and self._is_first)
            if is_ours and event not in self._notices.by_id and key not in self._notices.changed:
                self._notices.adopt(notice := Notice.decode(data), now)
                if not notice.is_closed:
                    self._unconfirmed.setdefault(series, set()).add(event)
        self._has_new_series = self._is_first = False

    def _check_restored(self, caught_up: bool, now: float) -> None:
        """Once a restored series has a new reading, bring its notices in line with the engine's open events."""
        series, checks = self._engine.series, self._checks.records
        readings, new = series.banks["use"].records["readings"], checks["stage"] == _NEW
        checks["readings"][new], checks["stage"][new] = readings[new], _AWAITED
        heard = np.flatnonzero((checks["stage"] == _AWAITED) & (checks["readings"] != readings))
        if not (caught_up and len(heard)):
            return
        checks["stage"][heard] = _CHECKED
        names = [series.names[slot] for slot in heard.tolist()]
        events = self._engine.open_events(names)
        self._notices.take([event for event in events if event.id not in self._notices.by_id], True, now)
        ids = {event.id for event in events}
        for name in self._unconfirmed.keys() & names:
            self._close_lost(name, ids, now)

    def _close_lost(self, series: str, still_open: set[str], now: float) -> None:
        for key in self._unconfirmed.pop(series) - still_open:
            if (notice := self._notices.by_id.get(key)) and not notice.is_closed:
                self._notices.update(notice.record | {"state": "closed"}, False, now)

    def _keep(self) -> None:
        if self._notices.changed:
            with self._condition:
                changes = {key: notice.encode() if notice else None for key, notice in self._notices.changed.items()}
                self._notices.changed = {}
            if self._control.is_durable:
                self._control.keep_notices(changes)

    def _add(self, slot: int, _name: str) -> None:
        self._checks.records["stage"][slot], self._has_new_series = _NEW, True

    def _remove(self, slots: np.ndarray) -> None:
        if self._control.is_shared:
            self._gone.update(self._engine.series.names[slot] for slot in slots.tolist())
