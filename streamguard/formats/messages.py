"""Readings from messages that each stand alone."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from streamguard.formats.frames import read_frame
from streamguard.records import Batch
from streamguard.settings import Settings


class MessageDecoder:
    def __init__(self, settings: Settings, source: str = "kafka") -> None:
        self._settings = settings

    def decode(self, payloads: Sequence[bytes | None], stamps: Sequence[int] | np.ndarray) -> Batch:
        return read_frame(pl.read_ndjson(b"\n".join(payload or b"{}" for payload in payloads)), self._settings)
