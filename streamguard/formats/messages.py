"""Readings from messages that each stand alone."""

import codecs
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from streamguard.core.records import READINGS, Batch, Reject, joined
from streamguard.core.settings import Settings
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.cells import read_cells
from streamguard.formats.decoding.decoder import Decoder
from streamguard.formats.decoding.input_summary import InputSummary
from streamguard.formats.decoding.known_series import NO_KNOWN_SERIES, KnownSeries
from streamguard.formats.decoding.nested import TypedScanner
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.scanner import LineScanner
from streamguard.formats.kernels import scan_buffer
from streamguard.formats.kernels.faults import BINARY, REJECTS, TOMBSTONE

_CODES = {
    "auto": scan_buffer.ANY,
    "json": scan_buffer.JSON,
    "influx": scan_buffer.INFLUX,
    "mqtt": scan_buffer.MQTT,
    "csv": scan_buffer.PLAIN,
}
_LATEST_STAMP = 9 * 10**12
_CONTROLS = bytes(set(range(scan_buffer.SPACE)) - set(b"\t\n\r"))
_BINARY = re.compile(b'[^"]*?[%s]' % _CONTROLS)  # within quotes, such a byte may be text


class MessageDecoder:
    """A message's readings depend on no other message, so a worker may begin anywhere.

    Only whether an `id` is a tag is learned as they come, or from the `known` series.
    """

    def __init__(self, settings: Settings, source: str = "kafka", known: KnownSeries = NO_KNOWN_SERIES) -> None:
        self._settings = settings
        self._scanner = LineScanner(scan_buffer.new_scan_buffer(), settings, None, _CODES[settings.format])
        self._typed = TypedScanner(settings)
        self._decoder = Decoder(settings, source, known, stateless=True, live=True)
        self._summary = InputSummary()

    def start_over(self) -> None:
        """Take what is known of each series from `known` again."""
        self._decoder.start_over()

    def decode(self, payloads: Sequence[bytes | None], stamps: Sequence[int] | np.ndarray) -> Batch:
        """`stamps` are epoch milliseconds, negative for none. `origin`, and a reject's position, index the payloads."""
        empty = [] if all(payloads) else [index for index, payload in enumerate(payloads) if not payload]
        texts: Sequence = [payload or b"" for payload in payloads] if empty else payloads
        if self._settings.encoding != "utf-8":
            texts = [text.decode(self._settings.encoding, "replace").encode(errors="replace") for text in texts]
        data, binary = _joined_text(texts), []
        if len(data.translate(None, _CONTROLS)) < len(data):
            binary = [index for index, text in enumerate(texts) if _is_binary(text)]
            texts = [b"" if _is_binary(text) else text for text in texts]
            data = _joined_text(texts)
        limits = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) - 1
        stamps, scanned = _nanoseconds(stamps), self._scanner.scan(data, 1, True, limits)
        batch = _joined([self._decode(each, np.searchsorted(limits, each.starts), stamps)[0] for each in scanned])
        for fault, indexes in ((TOMBSTONE, empty), (BINARY, binary)):
            batch.rejects += [Reject(self._decoder.source, at, *REJECTS[fault], payloads[at] or b"") for at in indexes]
        batch.rejects.sort(key=lambda reject: reject.position)
        return batch

    def decode_table(self, frame: pl.DataFrame, stamps: Sequence[int] | np.ndarray, sparse: bool = False) -> Batch:
        """Messages of a binary format, one in each row, which are read as the same messages in JSON are.

        If they are `sparse`, a null is a field that was not sent, and no missing reading.
        """
        stamps, batches = _nanoseconds(stamps), []
        for records, messages, places in self._typed.scan(frame, sparse):
            batch, extracted = self._decode(records, messages, stamps)
            batch.readings = batch.readings.with_columns(place=places[extracted])
            batches.append(batch)
        batch = _joined(batches)
        if len(batches) > 1:
            batch.readings = batch.readings.sort("origin", "place", maintain_order=True)
            batch.rejects.sort(key=lambda reject: reject.position)
        batch.readings = batch.readings.drop("place", strict=False)
        return batch

    def _decode(self, records: Records, messages: np.ndarray, stamps: np.ndarray) -> tuple[Batch, np.ndarray]:
        """The readings, and the record of each."""
        decoded = self._decoder.decode(read_cells(records, self._settings.date_order), stamps[messages], messages)
        self._summary.see(self._decoder, decoded)
        decoded.batch.readings.hstack([pl.Series("origin", messages[decoded.extracted.records])], in_place=True)
        return decoded.batch, decoded.extracted.records


def _nanoseconds(stamps: Sequence[int] | np.ndarray) -> np.ndarray:
    stamps = np.asarray(stamps, np.int64)
    return np.where((stamps >= 0) & (stamps < _LATEST_STAMP), stamps * 10**6, NO_TIME)


def _joined(batches: list[Batch]) -> Batch:
    return joined(batches) if batches else Batch(pl.DataFrame(schema={**READINGS, "origin": pl.Int64}))


def placed(batch: Batch, places: list[int]) -> Batch:
    """A batch of some of the messages, with their places among all."""
    batch.readings = batch.readings.with_columns(origin=pl.Series(places).gather(batch.readings["origin"]))
    batch.rejects = [reject._replace(position=places[reject.position]) for reject in batch.rejects]
    return batch


def _is_binary(message: bytes) -> bool:
    """Whether it has control bytes. A C string's final zero is allowed, but not at the size of a binary number."""
    return bool(_BINARY.match(message if len(message) in (1, 2, 4, 8) else message.removesuffix(b"\0")))


def _joined_text(texts: Sequence[bytes]) -> bytearray:
    """One message on each line. Carriage returns and byte-order marks become spaces, which keeps the offsets."""
    data = bytearray(b"\n".join(texts))
    data.append(scan_buffer.NEWLINE)
    if b"\r" in data:
        data = data.replace(b"\r", b" ")
    if not data.isascii():
        data = (bytearray(b"\n") + data).replace(b"\n" + codecs.BOM_UTF8, b"\n   ")[1:]
    return data
