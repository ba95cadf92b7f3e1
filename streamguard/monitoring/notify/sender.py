"""Delivers to one receiver on a thread of its own, and retries with exponential backoff."""

import logging
import threading
import time

from streamguard.core.vitals import Attempts
from streamguard.monitoring.notify.notices import Notice, Notices, Record
from streamguard.monitoring.notify.receivers import Message, Receiver, Undelivered
from streamguard.monitoring.notify.wording import Wording, most_severe_first

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0  # seconds after a failure

_log = logging.getLogger("streamguard")


class Sender:
    def __init__(self, receiver: Receiver, notices: Notices, condition: threading.Condition, wording: Wording) -> None:
        """`condition` guards the notices, and is notified when they change."""
        self.receiver = receiver
        self.attempts = Attempts()
        self.is_closing = False
        self._notices, self._condition, self._wording = notices, condition, wording
        self._next_reminder = 0.0
        self.thread = threading.Thread(target=self._run, name="notify", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            with self._condition:
                message, is_reminder = self._next()
            if not message:
                return
            was_last_try, is_heard = self.is_closing, self._send(message)
            with self._condition:
                if not is_reminder:
                    self._notices.tell(self.receiver.key, [notice for notice, _ in message], is_heard)
                if not is_heard:
                    if was_last_try:
                        return
                    self._next_reminder = 0.0 if is_reminder else self._next_reminder
                    self._condition.wait_for(lambda: self.is_closing, pause)
            pause = _FIRST_PAUSE if is_heard else min(2 * pause, _LONGEST_PAUSE)

    def _next(self) -> tuple[Message, bool]:
        """Waits for a message. There is none only at the end."""
        key, every = self.receiver.key, self.receiver.repeats_every
        while not (message := self._notices.message(key)) and not self.is_closing:
            if every and time.monotonic() >= self._next_reminder:
                firing = (each for each in self._notices.by_id.values() if each.is_firing and not each.is_closed)
                if reminder := [(each, each.steps[-1]._replace(record=_latest(each))) for each in firing]:
                    self._next_reminder = time.monotonic() + every
                    return reminder, True
            self._condition.wait(1.0)
        return message, False

    def _send(self, message: Message) -> bool:
        message, began = most_severe_first(message), time.monotonic()
        title = self._wording.title(message, self._notices.site(message[0][1].record))
        try:
            self.receiver.send(message, title, self._wording)
        except Exception as error:  # whatever a service's library raises, later alerts must still be tried
            if not self.attempts.failing:
                cause = error if isinstance(error, Undelivered) else type(error).__name__
                _log.warning("Cannot notify %s (%s); it will be tried again.", self.receiver.name, cause)
            self.attempts.failed()
            return False
        if self.attempts.failing:
            _log.warning("%s takes notifications again.", self.receiver.name)
        self.attempts.succeeded(time.monotonic() - began)
        return True


def _latest(notice: Notice) -> Record:
    """With the severity that was announced."""
    return notice.record | {"severity": notice.steps[-1].record["severity"]}
