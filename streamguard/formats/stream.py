"""Readings from a stream of bytes."""

import polars as pl

from streamguard.formats.frames import read_frame
from streamguard.records import Batch
from streamguard.settings import Settings


class StreamDecoder:
    def __init__(self, settings: Settings, source: str = "stdin") -> None:
        self._settings, self._held, self._header = settings, b"", b""

    def feed(self, data: bytes) -> Batch:
        data, _, self._held = (self._held + data).rpartition(b"\n")
        if not self._header and data and not data.startswith(b"{"):
            self._header, _, data = data.partition(b"\n")
        if not data.strip():
            return Batch()
        frame = (
            pl.read_csv(self._header + b"\n" + data, infer_schema_length=None) if self._header else pl.read_ndjson(data)
        )
        return Batch(read_frame(frame, self._settings).readings.drop("origin"))

    def end(self) -> Batch:
        return self.feed(b"\n")
