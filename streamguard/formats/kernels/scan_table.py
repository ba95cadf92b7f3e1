"""Finds the rows and cells of a table."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.formats.kernels.faults import MALFORMED, NO_FAULT, TOO_WIDE
from streamguard.formats.kernels.scan_buffer import (
    APOSTROPHE,
    HASH,
    NEWLINE,
    QUOTE,
    SPACE,
    TAB,
    add_cell,
    add_record,
    end_record,
    find,
)

MAX_CELL_LINES = 20  # past this many lines, an opening quote is taken to be a stray one

_STARTS_NUMBER = np.array([byte in b"0123456789+-." for byte in range(256)])
_WAIT, _STRAY = -1, -2


@kernel
def scan_table(buffers: np.ndarray, data: np.ndarray, at: int, separator: int, final: bool) -> int:
    """Fill the buffer from `at`, and return where that stopped. A space as separator means any run of blanks."""
    return _scan_rows(buffers[0], data, at, separator, final)


@step
def _scan_rows(buffer: np.void, data: np.ndarray, at: int, separator: int, final: bool) -> int:
    limit = len(data) - 1
    buffer["records"] = buffer["cells"] = buffer["full"] = 0
    while at < limit:
        records = buffer["records"]
        record = add_record(buffer, at)
        end, filled, numeric = _scan_row(buffer, data, at, separator, final)
        fault = TOO_WIDE if buffer["full"] else MALFORMED if end == _STRAY else NO_FAULT
        end = find(data, at, NEWLINE) if end == _STRAY else end
        if end == _WAIT or (end == limit and not final) or (buffer["full"] and records):
            buffer["records"] = records
            return at
        end_record(buffer, record, end, fault)
        buffer["may_be_header"][record] = not numeric or data[np.uintp(at)] == HASH
        buffer["records"] = records + (filled or fault != NO_FAULT)
        buffer["full"] = False
        at = end + 1
    return at


@step
def _scan_row(buffer: np.void, data: np.ndarray, at: int, separator: int, final: bool) -> tuple[int, bool, bool]:
    """Returns the row's end, whether any cell is filled, and whether any begins like a number."""
    filled = numeric = False
    blanks = separator == SPACE
    at = _skip_padding(data, at, separator)
    while True:
        byte = data[np.uintp(at)]
        if byte == QUOTE:
            end = _quoted_end(data, at, separator, final)
            if end < 0:
                return end, True, True
            byte = data[at + 1]
        else:
            end = at
            if byte == APOSTROPHE:
                end, byte = _single_quoted_end(data, at, separator), data[at + 1]
            while data[np.uintp(end)] != separator and data[np.uintp(end)] != NEWLINE:
                if blanks and data[np.uintp(end)] == TAB:
                    break
                end += 1
        add_cell(buffer, at, end)
        filled |= end > at and (byte != QUOTE or separator == NEWLINE)
        numeric |= _STARTS_NUMBER[byte]
        if data[np.uintp(end)] == NEWLINE:
            return end, filled, numeric
        at = _skip_padding(data, end + 1, separator)
        if blanks and data[at] == NEWLINE:
            return at, filled, numeric


@step
def _skip_padding(data: np.ndarray, at: int, separator: int) -> int:
    while data[np.uintp(at)] == SPACE or (data[np.uintp(at)] == TAB and separator != TAB):
        at += 1
    return at


@step
def _single_quoted_end(data: np.ndarray, at: int, separator: int) -> int:
    """`at`, unless the next such quote ends a cell on this line: a spreadsheet writes one alone before text."""
    close = find(data, at + 1, APOSTROPHE)
    if data[close] == NEWLINE or data[close - 1] == separator:
        return at
    end = close + 1 if separator == SPACE else _skip_padding(data, close + 1, separator)
    return end if data[end] in (NEWLINE, TAB) or data[end] == separator else at


@step
def _quoted_end(data: np.ndarray, at: int, separator: int, final: bool) -> int:
    lines = 0
    while True:
        at += 1
        if data[np.uintp(at)] == NEWLINE:
            lines += 1
            if at == len(data) - 1 and not final:
                return _WAIT
            if at == len(data) - 1 or lines > MAX_CELL_LINES:
                return _STRAY
        elif data[np.uintp(at)] == QUOTE:
            at += 1
            if data[at] != QUOTE:
                break
    end = at if separator == SPACE else _skip_padding(data, at, separator)
    return end if data[end] in (NEWLINE, TAB) or data[end] == separator else _STRAY
