"""Turns the signals that would end the process into a request to stop after the batch in hand."""

import contextlib
import math
import os
import signal
import time
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from threading import Event

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# These are left alone if they are ignored, as under `nohup`, or have another use.
_OTHERS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)
_ECHO_SECONDS = 1.0  # `timeout` and other wrappers deliver one signal twice


class _Stop(Event):
    """An event that a signal handler may set. A plain one has a lock, which the code that was interrupted may hold."""

    def __init__(self) -> None:
        self._requested = False
        self._bell: SimpleQueue[None] = SimpleQueue()

    def is_set(self) -> bool:
        return self._requested

    def set(self) -> None:
        self._requested = True
        self._bell.put(None)

    def wait(self, timeout: float | None = None) -> bool:
        with contextlib.suppress(Empty):
            self._bell.get(timeout=timeout and max(timeout, 0))
            self._bell.put(None)  # for whoever waits next
        return self._requested


@contextlib.contextmanager
def stop_on_signal() -> Iterator[Event]:
    """A second Ctrl-C abandons the run. Enter this after polars is imported, which takes over SIGINT."""
    stop, first = _Stop(), math.inf
    terminals = [file for file in range(3) if os.isatty(file)]

    def request(number: int, _frame: object) -> None:
        nonlocal first
        first = min(first, time.monotonic())
        stop.set()
        for file in terminals:
            if not os.isatty(file):  # it has hung up, and a word to it would fail the run before its state is saved
                os.dup2(os.open(os.devnull, os.O_RDWR), file)
        if number == signal.SIGINT and time.monotonic() - first > _ECHO_SECONDS:
            signal.signal(number, signal.SIG_DFL)  # in case tidying up is what hangs
            raise KeyboardInterrupt

    numbers = [*_SIGNALS, *(number for number in _OTHERS if signal.getsignal(number) == signal.SIG_DFL)]
    earlier = [signal.signal(number, request) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
