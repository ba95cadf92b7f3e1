"""Standard input as a source: a lone line at once, a flood in large batches."""

import contextlib
import fcntl
import os
import select
from threading import Event

from streamguard.core.errors import StreamguardError
from streamguard.core.records import Batch
from streamguard.formats.stream import StreamDecoder

_PIPE_BYTES = 1 << 20  # the most that Linux grants without privilege
_BATCH_BYTES = 4 << 20
_FLOOD_BYTES = 32 << 10
_IDLE_SECONDS = 0.2
_REFILL_SECONDS = 0.002


class StandardInput:
    def __init__(self, decoder: StreamDecoder, stop: Event, file: int = 0) -> None:
        self._decoder = decoder
        self._stop = stop
        self._file = file
        self._at_end = self._ended = False
        with contextlib.suppress(AttributeError, OSError):  # not Linux, or not a pipe
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def read(self) -> Batch | None:
        if self._ended:
            return None
        if self._at_end or self._stop.is_set():
            self._ended = True
            return self._decoder.end() if self._at_end else None  # a signal leaves a part-sent line unjudged
        try:
            data = self._drain()
        except OSError as error:
            raise StreamguardError(f"Cannot read standard input: {error.strerror}.") from None
        batch = self._decoder.feed(data) if data else Batch()
        batch.caught_up = len(data) < _BATCH_BYTES
        return batch

    def close(self) -> None:
        pass

    def _drain(self) -> bytes:
        pieces: list[bytes] = []
        size, wait = 0, _IDLE_SECONDS
        while size < _BATCH_BYTES and not self._at_end and select.select([self._file], [], [], wait)[0]:
            pieces.append(piece := os.read(self._file, _PIPE_BYTES))
            size += len(piece)
            self._at_end = not piece
            # A writer that was held up by a full pipe needs a moment to go on.
            wait = _REFILL_SECONDS if len(piece) >= _FLOOD_BYTES else 0
        return b"".join(pieces)
