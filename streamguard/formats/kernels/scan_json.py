"""Finds the cells of JSON. Each object in an array is a record, which begins with the cells of the one around it."""

import numpy as np

from streamguard.core.compiled import step
from streamguard.formats.kernels.faults import MALFORMED, MAX_DEPTH, MAX_LINE, NO_FAULT, TOO_DEEP
from streamguard.formats.kernels.scan_buffer import (
    ARRAY,
    BACKSLASH,
    CELLS,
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
    RECORDS,
    RIGHT_BRACE,
    RIGHT_BRACKET,
    SPACE,
    add_cell,
    add_record,
    end_record,
    end_shape,
    i64,
    mark_of,
    same_bytes,
    write_key,
    write_mark,
)

_ENDS_BARE = np.array([byte <= SPACE or byte in b',:"[]{}' for byte in range(256)])


@step
def scan_json(buffer: np.void, data: np.ndarray, at: int, limit: int, record: int) -> tuple[int, int]:
    """Finish a record with the object at `at`, and the records inside it. Returns where that stopped, and the fault."""
    top, end = record, at
    while True:
        stop, fault = _scan_object(buffer, data, at, limit, record)
        if fault != NO_FAULT or buffer["full"]:
            return stop, fault
        end_record(buffer, record, stop, fault)
        end_shape(buffer, record)
        if record == top:
            end = stop
        record += 1
        if record == buffer["records"] or buffer["fault"][record - 1] != NO_FAULT:
            return end, i64(buffer["fault"][record - 1])
        at = i64(buffer["start"][record])
        _inherit(buffer, data, record)


@step
def scan_like_last(buffer: np.void, data: np.ndarray, at: int, limit: int) -> int:
    """A fast path for an object that differs from the last record only in its values, and so has the same shape.

    That record must be a whole object with no records inside it. Returns this one's end, or -1 if it is not alike.
    """
    record, first = buffer["records"], buffer["cells"]
    count, start, behind = i64(buffer["count"][record - 1]), at, i64(buffer["start"][record - 1])
    if record == RECORDS or first + count > CELLS:
        return -1
    starts, ends, marks = buffer["cell_start"], buffer["cell_end"], buffer["cell_mark"]
    for cell in range(first, first + count):
        new, old = np.uintp(cell), np.uintp(cell - count)
        size = starts[old] - behind  # of the key and the punctuation before the value
        if at + size >= limit or not same_bytes(data, at, data, behind, size):
            return -1
        at += size
        end = _value_end(data, at)
        if end <= at or mark_of(data, at, end) != marks[old]:
            return -1
        starts[new], ends[new], marks[new] = at, end, marks[old]
        at, behind = end, i64(ends[old])
    size = buffer["end"][record - 1] - behind
    if at + size > min(limit, start + MAX_LINE) or not same_bytes(data, at, data, behind, size):
        return -1
    add_record(buffer, start)
    buffer["cells"], buffer["shape"][record] = first + count, buffer["shape"][record - 1]
    end_record(buffer, record, at + size, NO_FAULT)
    return at + size


@step
def _inherit(buffer: np.void, data: np.ndarray, record: int) -> None:
    parent = buffer["parent"][record]
    buffer["first"][record] = buffer["cells"]
    for cell in range(buffer["first"][parent], buffer["first"][parent] + buffer["count"][parent]):
        add_cell(buffer, i64(buffer["cell_start"][cell]), i64(buffer["cell_end"][cell]))
    shape = buffer["shape"][parent]
    for at in range(buffer["shape_bounds"][shape], buffer["shape_bounds"][shape + 1]):
        write_mark(buffer, i64(buffer["shape_text"][at]))
    write_key(buffer, data, i64(buffer["key_start"][record]), i64(buffer["key_end"][record]))
    write_mark(buffer, CHILD)


@step
def _scan_object(buffer: np.void, data: np.ndarray, at: int, limit: int, record: int) -> tuple[int, int]:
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
                    add_cell(buffer, at, at + 1)
                    mark = buffer["cell_mark"][buffer["cells"] - 1] = LIST
                write_mark(buffer, mark)
            elif depth and byte == LEFT_BRACE and arrays == 1 << (depth - 1):
                child = add_record(buffer, at)
                buffer["parent"][child], buffer["key_start"][child], buffer["key_end"][child] = (
                    record,
                    key_start,
                    key_end,
                )
            arrays |= (byte == LEFT_BRACKET) << depth
            depth += 1
            at = _skip_space(data, at + 1, limit)
            more = data[at] != byte + 2  # the closing bracket of either kind
        else:
            end = _value_end(data, at)
            if end <= at:
                return abs(end), MALFORMED
            if not arrays:
                add_cell(buffer, at, end)
                mark = buffer["cell_mark"][buffer["cells"] - 1] = mark_of(data, at, end)
                write_mark(buffer, mark)
            at, more = _skip_space(data, end, limit), False
        while not more:
            in_array = arrays >> (depth - 1)
            more = data[at] == COMMA
            if not more:
                if data[at] != (RIGHT_BRACKET if in_array else RIGHT_BRACE):
                    return at, MALFORMED
                depth -= 1
                if depth == 0:
                    return at + 1, NO_FAULT
                if not arrays:
                    write_mark(buffer, CLOSE)
                arrays &= (1 << depth) - 1
            at = _skip_space(data, at + 1, limit)
        if not arrays >> (depth - 1):
            end = _value_end(data, at)
            if data[at] != QUOTE or end <= at:
                return abs(end), MALFORMED
            if not arrays:
                key_start, key_end = at + 1, end - 1
                write_key(buffer, data, key_start, key_end)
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
