"""Finds the cells of JSON. Each object in an array is a record, which begins with the cells of the one around it."""

import numpy as np

from streamguard.core.compiled import step
from streamguard.formats.kernels.faults import MALFORMED, MAX_DEPTH, SOUND, TOO_DEEP
from streamguard.formats.kernels.sheet import (
    ARRAY,
    BACKSLASH,
    CHILD,
    CLOSE,
    COLON,
    COMMA,
    LEFT_BRACE,
    LEFT_BRACKET,
    LIST,
    NEWLINE,
    OPEN,
    QUOTE,
    RIGHT_BRACE,
    RIGHT_BRACKET,
    SPACE,
    add_cell,
    add_record,
    end_record,
    end_shape,
    mark_of,
    wide,
    write_key,
    write_mark,
)

_ENDS_BARE = np.array([byte <= SPACE or byte in b',:"[]{}' for byte in range(256)])


@step
def scan_json(sheet: np.void, data: np.ndarray, at: int, limit: int, record: int) -> tuple[int, int]:
    """Finish a record with the object at `at`, and the records inside it. Returns where that stopped, and the fault."""
    top, end = record, at
    while True:
        stop, fault = _scan_object(sheet, data, at, limit, record)
        if fault != SOUND or sheet["full"]:
            return stop, fault
        end_record(sheet, record, stop, fault)
        end_shape(sheet, record)
        if record == top:
            end = stop
        record += 1
        if record == sheet["records"] or sheet["fault"][record - 1] != SOUND:
            return end, wide(sheet["fault"][record - 1])
        at = wide(sheet["start"][record])
        _inherit(sheet, data, record)


@step
def _inherit(sheet: np.void, data: np.ndarray, record: int) -> None:
    parent = sheet["parent"][record]
    sheet["first"][record] = sheet["cells"]
    for cell in range(sheet["first"][parent], sheet["first"][parent] + sheet["count"][parent]):
        add_cell(sheet, wide(sheet["cell_start"][cell]), wide(sheet["cell_end"][cell]))
    shape = sheet["shape"][parent]
    for at in range(sheet["shape_bounds"][shape], sheet["shape_bounds"][shape + 1]):
        write_mark(sheet, wide(sheet["shape_text"][at]))
    write_key(sheet, data, wide(sheet["key_start"][record]), wide(sheet["key_end"][record]))
    write_mark(sheet, CHILD)


@step
def _scan_object(sheet: np.void, data: np.ndarray, at: int, limit: int, record: int) -> tuple[int, int]:
    depth = arrays = key_start = key_end = 0  # `arrays` has a bit for each level that is one
    while True:
        byte = data[at]
        if byte in (LEFT_BRACE, LEFT_BRACKET):
            if depth == MAX_DEPTH:
                return at, TOO_DEEP
            if depth and not arrays:
                if data[at - 1] == NEWLINE:  # the line before was cut off, and this one is a record of its own
                    return at, MALFORMED
                mark = OPEN if byte == LEFT_BRACE else ARRAY
                if mark == ARRAY and data[_skip_space(data, at + 1, limit)] != LEFT_BRACE:  # no records, and no number
                    add_cell(sheet, at, at + 1)
                    mark = LIST
                write_mark(sheet, mark)
            elif depth and byte == LEFT_BRACE and arrays == 1 << (depth - 1):
                child = add_record(sheet, at)
                sheet["parent"][child], sheet["key_start"][child], sheet["key_end"][child] = record, key_start, key_end
            arrays |= (byte == LEFT_BRACKET) << depth
            depth += 1
            at = _skip_space(data, at + 1, limit)
            more = data[at] != byte + 2  # the closing bracket of either kind
        else:
            end = _value_end(data, at)
            if end <= at:
                return abs(end), MALFORMED
            if not arrays:
                add_cell(sheet, at, end)
                write_mark(sheet, mark_of(data, at, end))
            at, more = _skip_space(data, end, limit), False
        while not more:
            in_array = arrays >> (depth - 1)
            more = data[at] == COMMA
            if not more:
                if data[at] != (RIGHT_BRACKET if in_array else RIGHT_BRACE):
                    return at, MALFORMED
                depth -= 1
                if depth == 0:
                    return at + 1, SOUND
                if not arrays:
                    write_mark(sheet, CLOSE)
                arrays &= (1 << depth) - 1
            at = _skip_space(data, at + 1, limit)
        if not arrays >> (depth - 1):
            end = _value_end(data, at)
            if data[at] != QUOTE or end <= at:
                return abs(end), MALFORMED
            if not arrays:
                key_start, key_end = at + 1, end - 1
                write_key(sheet, data, key_start, key_end)
            at = _skip_space(data, end, limit)
            if data[at] != COLON:
                return at, MALFORMED
            at = _skip_space(data, at + 1, limit)


@step
def _skip_space(data: np.ndarray, at: int, limit: int) -> int:
    while data[np.uintp(at)] <= SPACE and at < limit:
        at += 1
    return at


@step
def _value_end(data: np.ndarray, at: int) -> int:
    """The end of a string, number or word. For a string that its line leaves open, minus the end of that line."""
    if data[np.uintp(at)] == QUOTE:
        return string_end(data, at)
    while not _ENDS_BARE[data[np.uintp(at)]]:
        at += 1
    return at


@step
def string_end(data: np.ndarray, at: int) -> int:
    while True:
        at += 1
        byte = data[np.uintp(at)]
        if byte == QUOTE:
            return at + 1
        if byte == NEWLINE:
            return -at
        if byte == BACKSLASH and data[at + 1] != NEWLINE:
            at += 1
