"""Turns SIGINT and SIGTERM into a request to stop after the batch in hand."""

import contextlib
import signal
from collections.abc import Iterator
from threading import Event

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def stop_on_signal() -> Iterator[Event]:
    """A second Ctrl-C ends the run at once. Enter this after polars is imported, which takes over SIGINT."""
    stop = Event()

    def request(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    earlier = [signal.signal(number, request) for number in _SIGNALS]
    try:
        yield stop
    finally:
        for number, handler in zip(_SIGNALS, earlier, strict=True):
            signal.signal(number, handler)
