"""Runs tasks of the server's threads on the loop's thread, which owns the engine, and limits their CPU time."""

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
_TIMEOUT = 10.0  # seconds
_MOST_WAITING = 12  # fewer than the server has threads, so that a health check is answered while the loop is blocked


class Busy(StreamguardError):
    """Asking again later may work."""


class LoopExecutor:
    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._request_slots = threading.BoundedSemaphore(_MOST_WAITING)
        self._lock = threading.Lock()
        self._paid_until = 0.0

    @contextlib.contextmanager
    def throttled(self) -> Iterator[None]:
        """Wraps a request. Requests share the GIL with the stream, so they wait once they exceed their share of CPU."""
        if not self._request_slots.acquire(blocking=False):
            raise Busy("Too many requests are waiting.")
        try:
            time.sleep(max(self._paid_until - _BURST / _SHARE - time.monotonic(), 0))
            with self._charged():
                yield
        finally:
            self._request_slots.release()

    def call(self, task: Callable[[], Answer]) -> Answer:
        """Run the task on the loop between two batches, and return its result."""
        answer: Future[Answer] = Future()
        self._tasks.put((task, answer))
        try:
            return answer.result(_TIMEOUT)
        except TimeoutError:
            if answer.cancel():
                raise Busy("The monitor is restoring its state, or waiting for an output; nothing was done.") from None
        try:
            return answer.result(3 * _TIMEOUT)
        except TimeoutError:
            raise Busy("The monitor has begun on that, and has yet to finish.") from None

    def run_pending(self) -> None:
        """Call it from the loop."""
        for _ in range(self._tasks.qsize()):
            with contextlib.suppress(Empty):
                task, answer = self._tasks.get_nowait()
                if answer.set_running_or_notify_cancel():
                    self._run(task, answer)

    def _run(self, task: Callable[[], Any], answer: Future[Any]) -> None:
        try:
            with self._charged():
                answer.set_result(task())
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
