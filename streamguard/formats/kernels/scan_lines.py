"""Finds the records and cells of input that needs no header: JSON, line protocol, topics with payloads, numbers."""

import numpy as np

from streamguard.core.compiled import kernel, step
from streamguard.formats.kernels.faults import MALFORMED, NO_FAULT, TOO_WIDE
from streamguard.formats.kernels.scan_buffer import (
    ANY,
    BACKSLASH,
    BARE,
    COMMA,
    DATE,
    EPOCH,
    EQUALS,
    HASH,
    INFLUX,
    JSON,
    LEFT_BRACE,
    LEFT_BRACKET,
    MQTT,
    NEWLINE,
    PLAIN,
    QUOTE,
    RIGHT_BRACKET,
    SEMICOLON,
    SLASH,
    SPACE,
    TAB,
    TAG,
    WORDS,
    add_cell,
    add_record,
    end_record,
    end_shape,
    find,
    is_digit,
    mark_of,
    write_key,
    write_mark,
)
from streamguard.formats.kernels.scan_json import scan_json, scan_like_last, string_end
from streamguard.formats.kernels.scan_topic import opens_json, scan_topic

_STARTS_FIELD = np.array([byte in b"0123456789+-.tTfFnNiI" for byte in range(256)])
_INTEGER_SUFFIXES = tuple(b"iu")
_BACKTICK = ord("`")  # of the fence around pasted text
_STRING_LINES = 100  # past this many, a string of line protocol is taken to be cut off


@kernel
def scan_lines(buffers: np.ndarray, data: np.ndarray, at: int, limits: np.ndarray, syntax: int, final: bool) -> int:
    """Fill the buffer from `at`, and return where that stopped. No record crosses one of the `limits`."""
    return _scan_all(buffers[0], data, at, limits, syntax, final)


@step
def _scan_all(buffer: np.void, data: np.ndarray, at: int, limits: np.ndarray, syntax: int, final: bool) -> int:
    buffer["records"] = buffer["cells"] = buffer["shapes"] = buffer["written"] = buffer["full"] = 0
    done, follows_object = at, False
    for limit in limits:
        kind = syntax
        while at < limit:
            byte = data[at]
            if byte <= SPACE or (kind == JSON and byte in (COMMA, LEFT_BRACKET, RIGHT_BRACKET)):
                at += 1
                done = at if byte == NEWLINE else done
                continue
            if kind == ANY:
                kind = _syntax_of(data, at)
                continue
            end = scan_like_last(buffer, data, at, limit) if follows_object and kind == JSON else -1
            if end < 0:
                last = buffer["records"]
                end = _scan_record(buffer, data, at, limit, kind, final, at - done)
                follows_object = kind == JSON and buffer["records"] == last + 1 and buffer["fault"][last] == NO_FAULT
            if end < 0:  # the comma before a record in an array would not tell the next call the syntax
                return at if buffer["full"] else done
            at = done = end
            kind = kind if kind == JSON else syntax
        if final:
            at = done = max(at, limit + 1)
    return done


@step
def _scan_record(buffer: np.void, data: np.ndarray, at: int, limit: int, kind: int, final: bool, indent: int) -> int:
    """Returns the record's end, or -1 if it must wait for more bytes or for an empty buffer."""
    records, cells, shapes = buffer["records"], buffer["cells"], buffer["shapes"]
    record = add_record(buffer, at)
    write_mark(buffer, kind)
    payload, end, fault = at, at, MALFORMED
    if kind != JSON or data[at] != LEFT_BRACE:
        end = find(data, at, NEWLINE)
    if kind == MQTT:
        payload, fault = scan_topic(buffer, data, at, end)
    elif kind == INFLUX:
        end, fault = _scan_influx(buffer, data, at, limit, final)
    elif kind == PLAIN:
        fault = _scan_plain(buffer, data, at, end)
    comment = data[at] == HASH or (data[at] in (SLASH, _BACKTICK) and data[at + 1] == data[at])
    is_json = (kind == JSON or (kind == MQTT and fault == NO_FAULT)) and opens_json(data, payload)
    if is_json:
        end, fault = scan_json(buffer, data, payload, limit, record)
    waits = end >= limit and not final and (fault != NO_FAULT or not is_json)
    if fault == NO_FAULT and not (waits or comment or buffer["full"]):
        if not is_json:
            end_record(buffer, record, end, fault)
            end_shape(buffer, record)
        return end
    buffer["records"], buffer["cells"], buffer["shapes"] = records, cells, shapes
    buffer["written"] = buffer["shape_bounds"][shapes]
    end = _damage_end(data, at, limit, indent) if is_json else end
    if waits or (end >= limit and not final) or (buffer["full"] and records):
        return -1
    if not comment:
        end_record(buffer, add_record(buffer, at), end, TOO_WIDE if buffer["full"] else fault)
    buffer["full"] = False
    return end


@step
def _damage_end(data: np.ndarray, at: int, limit: int, indent: int) -> int:
    """Broken JSON takes its line with it or, if it was spread over lines, all up to the next record."""
    end = find(data, at, NEWLINE)
    spread = data[end - 1] in (LEFT_BRACE, LEFT_BRACKET)
    while spread and end < limit:
        at = end + 1
        while at < limit and data[at] <= SPACE and data[at] != NEWLINE:
            at += 1
        if data[at] == LEFT_BRACE and at - end - 1 <= indent:
            break
        end = find(data, at, NEWLINE)
    return end


@step
def _syntax_of(data: np.ndarray, at: int) -> int:
    if data[at] in (LEFT_BRACE, LEFT_BRACKET):
        return JSON
    commas = is_topic = False
    slash, is_dated = find(data, at, SLASH), is_digit(data[at])
    while data[at] != NEWLINE and not (data[at] == SPACE and opens_json(data, at + 1)):
        if data[at] == EQUALS:
            return INFLUX
        if data[at] in (SEMICOLON, TAB) and not commas:  # Graphite's tags, or the end of a topic
            return MQTT
        is_topic |= data[at] == SPACE and at > slash and not (commas or is_dated)  # a later comma is the payload's
        commas |= data[at] == COMMA
        at += 1
    return PLAIN if commas and not is_topic else MQTT


@step
def _token_end(data: np.ndarray, at: int, also: int) -> int:
    """The next comma, space or `also` that has no backslash before it."""
    while True:
        byte = data[np.uintp(at)]
        if byte in (COMMA, SPACE, NEWLINE) or byte == also:
            return at
        at += 2 if byte == BACKSLASH and data[at + 1] != NEWLINE else 1


@step
def _scan_influx(buffer: np.void, data: np.ndarray, at: int, limit: int, final: bool) -> tuple[int, int]:
    """The cells are the measurement, each tag, each field, and the time. Returns the record's end, and the fault."""
    if data[at] in (HASH, SLASH):  # in a comment, a quote opens nothing
        limit, final = find(data, at, NEWLINE), True
    stop = _token_end(data, at, EQUALS)  # `a=1 b=2` has no measurement
    add_cell(buffer, at, stop)
    in_tags = True
    while data[stop] == COMMA or (in_tags and data[stop] == SPACE):
        in_tags &= data[stop] == COMMA
        key = stop + 1
        while data[key] == SPACE:
            key += 1
        at = _token_end(data, key, EQUALS) + 1
        if data[at - 1] != EQUALS or at - 1 == key:
            return find(data, key, NEWLINE), MALFORMED
        quoted = not in_tags and data[at] == QUOTE
        stop = _string_end(data, at, limit, final) if quoted else _token_end(data, at, COMMA)
        if stop > limit:
            return limit, MALFORMED  # it waits for more
        if stop <= at or not (in_tags or quoted or _STARTS_FIELD[data[at]]):
            return find(data, at, NEWLINE), MALFORMED
        add_cell(buffer, at, stop - (not in_tags and data[stop - 1] in _INTEGER_SUFFIXES))
        write_key(buffer, data, key, at - 1)
        write_mark(buffer, TAG if in_tags else WORDS if quoted else BARE)
    end = find(data, stop, NEWLINE)
    add_cell(buffer, stop, end)
    return end, MALFORMED if in_tags or data[stop] > SPACE else NO_FAULT


@step
def _string_end(data: np.ndarray, start: int, limit: int, final: bool) -> int:
    """A string may hold line feeds. Gives `start` for one that was cut off, and more than `limit` if that is open."""
    end = string_end(data, start)
    for _ in range(_STRING_LINES):
        if end > 0 or -end >= limit:
            break
        end = string_end(data, -end)
    if end > 0:
        return end if data[end] in (COMMA, SPACE, NEWLINE) else start
    return limit + 1 if -end >= limit and not final else start


@step
def _scan_plain(buffer: np.void, data: np.ndarray, at: int, end: int) -> int:
    """`timestamp,series,value` as a message of its own, perhaps without the time or the series."""
    timed = mark_of(data, at, end) in (DATE, EPOCH)
    while at <= end:
        stop = find(data, at, COMMA)
        add_cell(buffer, at, stop)
        if stop < end:
            if not timed and is_digit(data[at]):
                return MALFORMED  # a second number, and nothing says which is which
            write_mark(buffer, EPOCH if timed else WORDS)
        at, timed = stop + 1, False
    return NO_FAULT
