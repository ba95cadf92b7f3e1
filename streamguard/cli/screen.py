"""Messages on standard error, above a status line that redraws in place."""

import contextlib
import logging
import re
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_ERASE = "\r\x1b[K"

_lock = threading.RLock()
_status = ""


def printable(text: str) -> str:
    """Text from the input, made unable to move the cursor or forge a line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def show_status(line: str) -> None:
    global _status
    with _lock:
        if line or _status:
            _status = line
            sys.stderr.write(_ERASE + line)
            sys.stderr.flush()


def say(lines: str, stream: TextIO) -> None:
    with _lock:
        status = _status
        show_status("")
        print(lines, file=stream, flush=True)
        show_status(status)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "streamguard: " if record.levelno >= logging.ERROR else ""
        with contextlib.suppress(OSError):  # losing standard error is no reason to stop monitoring
            say(prefix + printable(record.getMessage()), sys.stderr)


@contextlib.contextmanager
def messages() -> Iterator[None]:
    """Show what the package logs."""
    log, handler = logging.getLogger("streamguard"), _Handler()
    level = log.level
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
