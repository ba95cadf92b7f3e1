"""Finds the cells of a topic and its payload, as `mosquitto_sub` prints them, and of Graphite's lines."""

import numpy as np

from streamguard.core.compiled import step
from streamguard.formats.kernels.faults import BINARY, MALFORMED, NO_FAULT
from streamguard.formats.kernels.scan_buffer import (
    ARRAY,
    BARE,
    COLON,
    DATE,
    EPOCH,
    JSON,
    LEFT_BRACE,
    LEFT_BRACKET,
    MINUS,
    NEWLINE,
    SLASH,
    SPACE,
    TAB,
    TAG,
    ZERO,
    add_cell,
    is_digit,
    mark_of,
    write_mark,
)


@step
def scan_topic(buffer: np.void, data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """`[time] [topic] JSON` or `[time] [topic] number [time]`. Returns where the payload begins, and the fault."""
    stamp_end = _stamp_end(data, start, end)
    topic = _skip_blanks(data, stamp_end, end)
    topic_end = _topic_end(data, topic, end)
    payload = _skip_blanks(data, topic_end, end)
    if opens_json(data, payload):
        if topic_end > topic:
            add_cell(buffer, topic, topic_end)
        elif not buffer["full"]:
            buffer["shape_text"][buffer["written"] - 1] = JSON
        if stamp_end > start:
            add_cell(buffer, start, stamp_end)
            write_mark(buffer, DATE)
        if data[payload] == LEFT_BRACKET:
            write_mark(buffer, ARRAY)
        return payload, NO_FAULT
    if _is_binary(data, payload, end):
        return start, BINARY
    value_end, time, time_end = _word_end(data, payload), start, stamp_end
    rest = _skip_blanks(data, value_end, end)
    if rest < end and stamp_end == start and _is_graphite_time(data, rest, end):
        time, time_end = rest, rest if data[rest] == MINUS else end
    elif rest < end:
        if data[topic_end] != TAB and _last(data, topic, topic_end, SLASH) < 0:
            return start, MALFORMED  # a sentence
        value_end = end
    add_cell(buffer, topic, topic_end)
    add_cell(buffer, payload, value_end)
    add_cell(buffer, time, time_end)
    write_mark(buffer, TAG if topic_end > topic else BARE)
    return payload, NO_FAULT


@step
def opens_json(data: np.ndarray, at: int) -> bool:
    """An object, or an array of objects."""
    if data[at] != LEFT_BRACKET:
        return data[at] == LEFT_BRACE
    at += 1
    while data[at] == SPACE:
        at += 1
    return data[at] in (LEFT_BRACE, NEWLINE)


@step
def _stamp_end(data: np.ndarray, start: int, end: int) -> int:
    """The end of a time that leads the line, or else `start`."""
    if not is_digit(data[start]):
        return start
    stop = _word_end(data, start)
    mark = mark_of(data, start, stop)
    if mark not in (DATE, EPOCH) or _last(data, start, stop, SLASH) >= 0 or data[stop] == TAB:
        return start
    if mark == DATE and end - stop > 3 and is_digit(data[stop + 1]) and data[stop + 3] == COLON:
        stop = _word_end(data, stop + 1)
    return stop if _skip_blanks(data, stop, end) < end else start


@step
def _topic_end(data: np.ndarray, start: int, end: int) -> int:
    """A tab ends it, or JSON. Before other text only its last level has no spaces, or `error 5` would be part of it."""
    slash = last_slash = -1
    is_one_word = True
    for at in range(start, end):
        byte = data[np.uintp(at)]
        if byte == TAB and _skip_blanks(data, at, end) < end:
            return at
        if byte in (LEFT_BRACE, LEFT_BRACKET) and (at == start or data[at - 1] == SPACE) and opens_json(data, at):
            return max(start, at - 1)
        if byte == SLASH:
            last_slash = at
        elif byte == SPACE and data[at + 1] not in (SPACE, TAB, NEWLINE):
            slash, is_one_word = last_slash, False
    return start if is_one_word else _word_end(data, max(start, slash))


@step
def _is_graphite_time(data: np.ndarray, at: int, end: int) -> bool:
    """Seconds since 1970, or -1 for none, as the last word."""
    stop = _word_end(data, at)
    is_unset = stop == at + 2 and data[at] == MINUS and data[at + 1] == ZERO + 1
    return _skip_blanks(data, stop, end) == end and (is_unset or mark_of(data, at, stop) == EPOCH)


@step
def _is_binary(data: np.ndarray, start: int, end: int) -> bool:
    """Text in C ends in a zero byte, which is forgiven unless the payload is as long as a binary number."""
    if end - start not in (1, 2, 4, 8) and data[end - 1] == 0:
        end -= 1
    is_binary = False
    for at in range(start, end):
        is_binary |= data[np.uintp(at)] < SPACE and data[np.uintp(at)] != TAB
    return is_binary


@step
def _word_end(data: np.ndarray, at: int) -> int:
    while data[np.uintp(at)] not in (SPACE, TAB, NEWLINE):
        at += 1
    return at


@step
def _skip_blanks(data: np.ndarray, at: int, end: int) -> int:
    while at < end and data[np.uintp(at)] in (SPACE, TAB):
        at += 1
    return at


@step
def _last(data: np.ndarray, start: int, end: int, byte: int) -> int:
    """The place of the last such byte, or -1."""
    for at in range(end - 1, start - 1, -1):
        if data[at] == byte:
            return at
    return -1
