"""Where the server's threads hand the loop what only it may do, and where their share of the time is kept."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from streamguard.core.errors import StreamguardError

Answer = TypeVar("Answer")

_SHARE = 0.08  # of one core, for all requests together
_BURST = 3.0  # seconds of work that may come at once
_PATIENCE = 10.0  # seconds
_MOST_WAITING = 12  # fewer than the server has threads, so that a health check is answered while the loop is blocked


class Busy(StreamguardError):
    """Asking again later may work."""


class Desk:
    def __init__(self) -> None:
        self._errands: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._places = threading.BoundedSemaphore(_MOST_WAITING)
        self._lock = threading.Lock()
        self._paid_until = 0.0

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Around a request. Threads share the interpreter with the stream, so those that take much are slowed down."""
        if not self._places.acquire(blocking=False):
            raise Busy("Too many requests are waiting.")
        try:
            time.sleep(max(self._paid_until - _BURST / _SHARE - time.monotonic(), 0))
            with self._charged():
                yield
        finally:
            self._places.release()

    def ask(self, errand: Callable[[], Answer]) -> Answer:
        """Have the loop do this between two batches."""
        answer: Future[Answer] = Future()
        self._errands.put((errand, answer))
        try:
            return answer.result(_PATIENCE)
        except TimeoutError:
            if answer.cancel():
                raise Busy("The monitor is restoring its state, or waiting for an output; nothing was done.") from None
        try:
            return answer.result(3 * _PATIENCE)
        except TimeoutError:
            raise Busy("The monitor has begun on that, and has yet to finish.") from None

    def serve(self) -> None:
        """Call it from the loop."""
        for _ in range(self._errands.qsize()):
            with contextlib.suppress(Empty):
                errand, answer = self._errands.get_nowait()
                if answer.set_running_or_notify_cancel():
                    self._run(errand, answer)

    def _run(self, errand: Callable[[], Any], answer: Future[Any]) -> None:
        try:
            with self._charged():
                answer.set_result(errand())
        except Exception as error:  # it is the request that fails, and not the run
            answer.set_exception(error)

    @contextlib.contextmanager
    def _charged(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            with self._lock:
                self._paid_until = max(self._paid_until, time.monotonic()) + (time.thread_time() - began) / _SHARE
