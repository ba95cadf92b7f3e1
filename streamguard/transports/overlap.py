"""Lets reading, judging and writing overlap. polars and the kernels release the GIL, so threads use every core."""

from collections import deque
from collections.abc import Sized
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from streamguard.core.ports import Sink, Source
from streamguard.core.records import Batch, joined

_DEPTH = 2  # batches in flight on each side, which bounds memory
_FEW = 1000  # rows that are not worth handing to another thread
_TURNS, _MANY = 8, 250_000  # readings of each series that a batch should have, and of all


class ReadAhead:
    """Reads the next batches on a thread while there is a backlog. A quiet source is read directly.

    Fetching a series' state costs as much as judging four readings, so with many `series` batches are joined.
    """

    def __init__(self, source: Source, series: Sized = ()) -> None:
        self._source, self._series = source, series
        self._thread = ThreadPoolExecutor(1, "read")
        self._ahead: deque[Future[Batch | None]] = deque()
        self._ended = False
        self._failure: Exception | None = None

    def read(self) -> Batch | None:
        batch = self._ahead.popleft().result() if self._ahead else self._read()
        while batch and len(batch.readings) >= _FEW and len(self._ahead) < _DEPTH:
            self._ahead.append(self._thread.submit(self._read))
        if batch is None and self._failure:  # only now, as what was read before it is good
            raise self._failure
        return batch

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._source.close()

    def _read(self) -> Batch | None:
        batches, wanted = [], min(_TURNS * len(self._series), _MANY)
        while batch := self._next():
            batches.append(batch)
            wanted -= len(batch.readings)
            if wanted <= 0 or batch.caught_up or len(batch.readings) < _FEW:
                break
        return joined(batches) if batches else None

    def _next(self) -> Batch | None:
        try:
            batch = None if self._ended else self._source.read()
        except Exception as failure:
            batch, self._failure = None, failure
        self._ended = batch is None
        return batch


class WriteBehind:
    """Writes large tables on a thread, in order. A failure surfaces in a later call, at the latest in `confirm`."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._thread = ThreadPoolExecutor(1, "write")
        self._behind: deque[Future[None]] = deque()
        self._failed = False

    def write(self, table: pl.DataFrame) -> None:
        if len(table) < _FEW:
            self._wait(0)
            self._write(table)
        else:
            self._wait(_DEPTH - 1)
            self._behind.append(self._thread.submit(self._write, table))

    def confirm(self) -> None:
        self._wait(0)
        self._sink.confirm()

    def close(self, success: bool) -> None:
        self._thread.shutdown()
        try:
            if success:
                self._wait(0)
        finally:
            self._sink.close(success and not self._failed)

    def _write(self, table: pl.DataFrame) -> None:
        if not self._failed:  # or the output would have a hole in it
            self._failed = True
            self._sink.write(table)
            self._failed = False

    def _wait(self, most: int) -> None:
        while len(self._behind) > most:
            self._behind.popleft().result()
