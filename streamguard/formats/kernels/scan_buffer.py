"""The buffer in which a scanner writes the offsets of the records and cells that it finds.

Scanners are given bytes that end in a line feed. That sentinel stops every inner loop, with no test of the length.
"""

import mmap
from typing import Any

import numpy as np

from streamguard.core.compiled import inlined, step
from streamguard.formats.kernels.faults import FAULT, MAX_COLUMNS, MAX_LINE, NO_FAULT, TOO_LONG, TOO_WIDE

TAB, NEWLINE, SPACE, QUOTE, HASH, PLUS, COMMA, MINUS, POINT, SLASH, ZERO, NINE, COLON, EQUALS = b'\t\n "#+,-./09:='
LEFT_BRACKET, BACKSLASH, RIGHT_BRACKET, LEFT_BRACE, RIGHT_BRACE, APOSTROPHE, SEMICOLON = b"[\\]{}';"

RECORDS = 1 << 18
CELLS = 1 << 21
_SHAPE_BYTES = 2 * MAX_LINE

SCAN_BUFFER = np.dtype(
    [
        ("records", "i8"),
        ("cells", "i8"),
        ("shapes", "i8"),
        ("written", "i8"),  # bytes of `shape_text` in use
        ("full", "?"),
        ("start", "i4", RECORDS),
        ("end", "i4", RECORDS),
        ("first", "i4", RECORDS),  # the record's first cell
        ("count", "i4", RECORDS),
        ("shape", "i4", RECORDS),
        ("parent", "i4", RECORDS),  # for an object in an array: the record around it, and the array's key
        ("key_start", "i4", RECORDS),
        ("key_end", "i4", RECORDS),
        ("fault", FAULT, RECORDS),
        ("may_be_header", "u1", RECORDS),  # a table row that may be a header or a comment
        ("cell_start", "i4", CELLS),
        ("cell_end", "i4", CELLS),
        ("cell_mark", "u1", CELLS),  # in JSON, the mark that the cell has in its shape
        ("shape_bounds", "i4", RECORDS + 1),
        ("shape_text", "u1", _SHAPE_BYTES),
    ],
    align=True,
)

# A shape is a record without its values: the syntax, then each key followed by a mark. UTF-8 never has these bytes.
JSON, INFLUX, MQTT, PLAIN, ANY = range(5)
BARE, WORDS, DIGITS, DATE, EPOCH, OPEN, CLOSE, ARRAY, CHILD, TAG = range(0xF5, 0xFF)
LIST = 0xC1  # an array of anything but objects


i64: Any = np.int64  # so that a step is not compiled once more for each width of integer


def lazy_zeros(layout: np.dtype) -> np.ndarray:
    """One record of zeros, which takes memory only as far as it is used."""
    return np.frombuffer(mmap.mmap(-1, layout.itemsize, access=mmap.ACCESS_COPY), layout)


def new_scan_buffer() -> np.ndarray:
    return lazy_zeros(SCAN_BUFFER)


@step
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@step
def find(data: np.ndarray, at: int, byte: int) -> int:
    """The next such byte on this line, else the line's end."""
    while data[at] != byte and data[at] != NEWLINE:
        at += 1
    return at


@inlined
def same_bytes(one: np.ndarray, at: int, other: np.ndarray, other_at: int, size: int) -> bool:
    """Compares eight bytes at a time, from the end, where names and times differ soonest."""
    if size < 8:
        while size and one[np.uintp(at + size - 1)] == other[np.uintp(other_at + size - 1)]:
            size -= 1
        return size == 0
    while size > 8 and _word(one, at + size - 8) == _word(other, other_at + size - 8):
        size -= 8
    return size <= 8 and _word(one, at) == _word(other, other_at)


@inlined
def _word(data: np.ndarray, at: int) -> int:
    """Eight bytes as a number. LLVM makes one load of this."""
    word = i64(0)
    for byte in range(8):
        word |= i64(data[np.uintp(at + byte)]) << 8 * byte
    return word


@step
def add_record(buffer: np.void, start: int) -> int:
    record = buffer["records"]
    if record == RECORDS:
        buffer["full"] = True
        return record - 1
    buffer["start"][np.uintp(record)] = start
    buffer["first"][np.uintp(record)] = buffer["cells"]
    buffer["records"] = record + 1
    return record


@step
def add_cell(buffer: np.void, start: int, end: int) -> None:
    cell = buffer["cells"]
    if cell == CELLS:
        buffer["full"] = True
        return
    buffer["cell_start"][np.uintp(cell)] = start
    buffer["cell_end"][np.uintp(cell)] = end
    buffer["cells"] = cell + 1


@step
def end_record(buffer: np.void, record: int, end: int, fault: int) -> None:
    at = np.uintp(record)
    count = buffer["cells"] - buffer["first"][at]
    if end - buffer["start"][at] > MAX_LINE:
        fault = TOO_LONG
    elif count > MAX_COLUMNS:
        fault = TOO_WIDE
    if fault != NO_FAULT:
        buffer["cells"] -= count
    buffer["end"][at], buffer["count"][at], buffer["fault"][at] = end, count, fault


@step
def write_mark(buffer: np.void, mark: int) -> None:
    if buffer["written"] == _SHAPE_BYTES:
        buffer["full"] = True
        return
    buffer["shape_text"][buffer["written"]] = mark
    buffer["written"] += 1


@step
def write_key(buffer: np.void, data: np.ndarray, start: int, end: int) -> None:
    written, text = buffer["written"], buffer["shape_text"]
    if written + end - start > _SHAPE_BYTES:
        buffer["full"] = True
        return
    for offset in range(end - start):
        text[np.uintp(written + offset)] = data[np.uintp(start + offset)]
    buffer["written"] = written + end - start


@step
def end_shape(buffer: np.void, record: int) -> None:
    """Most records have the shape of the one before, which is then noted only once."""
    shapes, text = buffer["shapes"], buffer["shape_text"]
    start = buffer["shape_bounds"][shapes]
    size = buffer["written"] - start
    differs = shapes == 0 or size != start - buffer["shape_bounds"][shapes - 1]
    if not differs:
        for at in range(start, start + size):
            differs |= text[np.uintp(at)] != text[np.uintp(at - size)]
    if differs:
        buffer["shapes"] = shapes + 1
        buffer["shape_bounds"][shapes + 1] = start + size
    else:
        buffer["written"] = start
    buffer["shape"][record] = buffer["shapes"] - 1


@step
def mark_of(data: np.ndarray, start: int, end: int) -> int:
    """What a value looks like, as far as that bears on the role of its field."""
    quoted = data[start] == QUOTE
    at = start + quoted
    while is_digit(data[np.uintp(at)]):
        at += 1
    digits = at - start - quoted
    if digits >= 10 and digits % 3 == 1 and data[at - digits] <= ZERO + 2:
        return EPOCH
    if digits == 4 and data[at] == MINUS and end - at >= 6 and data[at + 3] == MINUS:
        return DATE
    if not quoted:
        return BARE
    return DIGITS if digits or data[at] == MINUS else WORDS
