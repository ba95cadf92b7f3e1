"""Readings from a live stream of bytes."""

from streamguard.core.records import Batch, joined
from streamguard.core.settings import Settings
from streamguard.formats.decoding.courses import NO_COURSES, Courses
from streamguard.formats.decoding.decoder import Decoder
from streamguard.formats.decoding.note import Note
from streamguard.formats.decoding.text import TextScanner


class StreamDecoder:
    """Takes bytes cut anywhere, and answers each record as soon as it is whole."""

    def __init__(self, settings: Settings, source: str = "stdin", known: Courses = NO_COURSES) -> None:
        self._scanner = TextScanner(settings)
        self._decoder = Decoder(settings, source, known, live=True)
        self._note = Note()

    def feed(self, data: bytes, final: bool = False) -> Batch:
        batches = []
        for records in self._scanner.scan(data, final):
            decoded = self._decoder.decode(self._decoder.read(records))
            self._note.see(self._decoder, decoded)
            batches.append(decoded.batch)
        return joined(batches)

    def end(self) -> Batch:
        batch = self.feed(b"", final=True)
        self._note.end()
        return batch
