"""Readings from a live stream of bytes."""

from streamguard.core.records import Batch, joined
from streamguard.core.settings import Settings
from streamguard.formats.decoding.decoder import Decoder
from streamguard.formats.decoding.input_summary import InputSummary
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.decoding.text import TextScanner


class StreamDecoder:
    """Takes bytes cut anywhere, and answers each record as soon as it is whole."""

    def __init__(self, settings: Settings, source: str = "stdin", known: KnownSeries = NO_KNOWN_SERIES) -> None:
        self._scanner = TextScanner(settings)
        self._decoder = Decoder(settings, source, known, live=True)
        self._summary = InputSummary()

    def feed(self, data: bytes, final: bool = False) -> Batch:
        batches = []
        for records in self._scanner.scan(data, final):
            decoded = self._decoder.decode(self._decoder.read(records))
            self._summary.see(self._decoder, decoded)
            batches.append(decoded.batch)
        return joined(batches)

    def end(self) -> Batch:
        batch = self.feed(b"", final=True)
        self._summary.end()
        return batch
