"""From a flow of bytes, cut anywhere, to records."""

import codecs
from collections.abc import Iterator

import numpy as np

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.decoding.plan_table import PlanTable
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.scanner import LineScanner, TableScanner
from streamguard.formats.kernels.faults import MAX_KEPT, MAX_LINE, TOO_LONG
from streamguard.formats.kernels.scan_buffer import NEWLINE, new_scan_buffer
from streamguard.formats.planning.heading import Heading, recognise

_OPENING_LINES = 100  # a stream that is not recognised by then is taken line by line
_LONG = 64 << 10


class Lines:
    """Converts text to UTF-8, with line feeds as its only line ends."""

    def __init__(self, encoding: str) -> None:
        is_utf8 = encoding in ("utf-8", "utf-8-sig")
        self._decoder = None if is_utf8 else codecs.getincrementaldecoder(encoding)("replace")
        self._after_return = False

    def clean(self, data: bytes, final: bool = False) -> bytes:
        if self._decoder:
            try:
                data = self._decoder.decode(data, final).encode(errors="replace")
            except UnicodeError as error:
                raise StreamguardError(f"The input does not fit --encoding: {error}.") from None
        if data:
            data, self._after_return = data[self._after_return and data[0] == NEWLINE :], data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


class TextScanner:
    """Holds back what is incomplete, so that the records never depend on where the bytes were cut."""

    def __init__(self, settings: Settings, label: str | None = None, form: Heading | int | None = None) -> None:
        """Without a `form`, the first lines decide it as soon as they can."""
        self._settings, self._label = settings, label
        self._buffers = new_scan_buffer()
        self._scanner = None if form is None else self._scanner_for(form)
        self._lines = Lines(settings.encoding)
        self._held = bytearray()
        self._line = 1
        self._tried = self._opening_lines = self._opening_end = 0
        self._begun = self._discarding = False

    def scan(self, data: bytes, final: bool = False) -> Iterator[Records]:
        data = self._lines.clean(data, final)
        if self._discarding:
            if b"\n" not in data:
                return
            data, self._discarding = data[data.index(b"\n") :], False
        self._held += data
        if not self._begun:
            if len(self._held) < 3 and b"\n" not in data and not final:
                return
            self._held, self._begun = bytearray(without_mark(bytes(self._held))), True
        if final or b"\n" in data or not _LONG < self._tried > len(self._held) / 2 or len(self._held) > MAX_LINE:
            yield from self._scan_held(final)
        if len(self._held) > MAX_LINE:
            yield self._refuse_held()

    def _scan_held(self, final: bool) -> Iterator[Records]:
        self._scanner = self._scanner or self._recognise(final)
        if self._scanner and self._held:
            data = self._held
            data.append(NEWLINE)
            yield from self._scanner.scan(data, self._line, final)
            done = self._scanner.done
            self._line += int(np.count_nonzero(np.frombuffer(data, np.uint8)[: min(done, len(data) - 1)] == NEWLINE))
            self._held = data[done:-1]
        self._tried = len(self._held)

    def _recognise(self, final: bool) -> LineScanner | TableScanner | None:
        held, form = self._held, None
        if held[:64].lstrip().startswith((b'[{"', b'{"')) and self._settings.format == "auto":
            form = recognise(bytes(held[:64]), self._buffers, self._settings, False)  # it may be one endless line
        while form is None and (end := held.find(b"\n", self._opening_end) + 1):
            self._opening_lines += bool(held[self._opening_end : end].strip())
            last = self._opening_lines >= _OPENING_LINES or end > MAX_LINE // 16
            if last or held[self._opening_end : end].strip():
                form = recognise(bytes(held[:end]), self._buffers, self._settings, last)
            self._opening_end = end
        if form is None and final:
            form = recognise(bytes(held), self._buffers, self._settings, True)
        return None if form is None else self._scanner_for(form)

    def _scanner_for(self, form: Heading | int) -> LineScanner | TableScanner:
        if isinstance(form, Heading):
            return TableScanner(self._buffers, self._settings, self._label, form)
        return LineScanner(self._buffers, self._settings, self._label, form)

    def _refuse_held(self) -> Records:
        kept, line = self._held[:MAX_KEPT], self._line
        self._line += self._held.count(b"\n")
        self._discarding = not self._held.endswith(b"\n")
        self._held, self._opening_end, self._tried = bytearray(), 0, 0
        zero, fault = np.zeros(1, np.int32), np.array([TOO_LONG], np.uint8)
        return Records(kept, line, PlanTable(), zero, zero + len(kept), zero, zero, fault, zero, zero, zero)


def without_mark(head: bytes) -> bytes:
    """The start of a text without its byte-order mark."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise StreamguardError("The input is not UTF-8 text; set --encoding utf-16.")
    return head.removeprefix(codecs.BOM_UTF8)
