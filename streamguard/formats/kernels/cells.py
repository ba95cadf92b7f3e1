"""Reads the times and numbers of records, each by its plan."""

import numpy as np

from streamguard.core.compiled import inlined, kernel, step
from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.kernels.faults import (
    BAD_TIME,
    LONG_NAME,
    MAX_NAME,
    NO_FAULT,
    OPEN_DATE,
    OPEN_YEAR,
    WRONG_COLUMNS,
)
from streamguard.formats.kernels.numerals import NUMBER, ODD, parse_number, trim, without_unit
from streamguard.formats.kernels.scan_buffer import BACKSLASH, POINT, SPACE, ZERO, i64, same_bytes
from streamguard.formats.kernels.times import DAY_OR_YEAR_FIRST, EITHER_FIRST, INSTANT, INVALID, parse_time

# A plan as compiled code sees it. From `at`, the plan table's `cells` list its time, naming and value cells,
# and its `units` what may stand beside the number in each.
PLAN = np.dtype(
    [(name, "i4") for name in ("fault", "least", "most", "unit", "mark", "grouping", "at", "times", "names", "values")]
)

TIME_BYTES = 128
_TIME_FAULTS = np.full(DAY_OR_YEAR_FIRST + 1, NO_FAULT)
_TIME_FAULTS[[INVALID, EITHER_FIRST, DAY_OR_YEAR_FIRST]] = BAD_TIME, OPEN_DATE, OPEN_YEAR


@kernel
def check_records(
    where: tuple, plans: np.ndarray, groups: np.ndarray, faults: np.ndarray, bounds: np.ndarray, name_bounds: np.ndarray
) -> None:
    """Find the records that do not fit their plan, and count the cells to be read from the others."""
    first, counts, starts, ends = where
    for record in range(len(groups)):
        names = values = 0
        if faults[record] == NO_FAULT:
            plan, count = plans[groups[record]], counts[record]
            while count > plan["most"] and ends[first[record] + count - 1] == starts[first[record] + count - 1]:
                count -= 1
            faults[record] = plan["fault"] if plan["least"] <= count <= plan["most"] else WRONG_COLUMNS
            if faults[record] == NO_FAULT:
                names, values = plan["names"], plan["values"]
        if faults[record] != NO_FAULT:
            groups[record] = -1
        bounds[record + 1] = bounds[record] + values
        name_bounds[record + 1] = name_bounds[record] + names


@kernel
def read_records(data: np.ndarray, where: tuple, plan_table: tuple, room: tuple, results: tuple) -> bool:
    """Parse the times and numbers. Returns whether any number is ODD, and so left to Python."""
    return _read_all(data, where, plan_table, room, results)


@step
def _read_all(data: np.ndarray, where: tuple, plan_table: tuple, room: tuple, results: tuple) -> bool:
    plans, cells, units = plan_table
    groups, faults, times, found, values, states, name_starts, name_ends = results
    name = value = 0
    odd = False
    time, kind, timed_by, time_start, time_size = NO_TIME, INSTANT, -1, 0, 0  # the last time that was parsed
    for record in range(len(groups)):
        times[record], found[record] = NO_TIME, INSTANT
        if groups[record] < 0:
            continue
        plan, size = plans[np.uintp(groups[record])], 0
        at = plan["at"] + plan["times"]
        if plan["times"]:
            # Series that report in step repeat each time, which is then parsed only once.
            start, end = _span(where, record, cells[np.uintp(at - 1)])
            is_alike = groups[record] == timed_by and plan["times"] == 1 and end - start == time_size
            if not (is_alike and same_bytes(data, start, data, time_start, time_size)):
                time, kind = _read_time(data, where, record, cells[plan["at"] : at], plan["unit"], room)
                timed_by, time_start, time_size = i64(groups[record]), start, end - start
            times[record], found[record] = time, kind
        for index in range(at, at + plan["names"]):
            start, end = _span(where, record, cells[np.uintp(index)])
            name_starts[name], name_ends[name] = start, end
            name, size = name + 1, size + end - start
        for index in range(at + plan["names"], at + plan["names"] + plan["values"]):
            start, end = trim(data, *_span(where, record, cells[np.uintp(index)]))
            unit = units[np.uintp(index)]
            left, right = without_unit(data, start, end, unit) if unit else (start, end)
            values[value], state = parse_number(data, left, right, i64(plan["mark"]), i64(plan["grouping"]))
            states[value] = state if state == NUMBER or right - left == end - start else ODD
            odd |= states[value] == ODD
            value += 1
        fault = LONG_NAME if size > MAX_NAME else _TIME_FAULTS[found[record]]
        if fault != NO_FAULT:
            faults[record] = fault
            groups[record] = -1
    return odd


@inlined
def _read_time(
    data: np.ndarray, where: tuple, record: int, cells: np.ndarray, unit: int, room: tuple
) -> tuple[int, int]:
    spare, parts, order = room
    text, start, end = _time_text(data, where, record, cells, spare)
    for _ in range(2):
        time, kind = parse_time(text, start, end, unit, order, parts[0])
        if kind != INVALID:
            break
        text, start, end = spare, 0, _unescape(text, start, end, spare)
    return time, kind


@inlined
def _span(where: tuple, record: int, cell: int) -> tuple[int, int]:
    first, counts, starts, ends = where
    if cell >= counts[np.uintp(record)]:
        return 0, 0
    at = np.uintp(first[np.uintp(record)] + cell)
    return i64(starts[at]), i64(ends[at])


@inlined
def _time_text(
    data: np.ndarray, where: tuple, record: int, cells: np.ndarray, joined: np.ndarray
) -> tuple[np.ndarray, int, int]:
    """One cell as it lies, or several with spaces between them."""
    size = 0
    for cell in cells:
        start, end = trim(data, *_span(where, record, cell))
        if len(cells) == 1:
            return data, start, end
        if end - start > 2 and data[end - 2] == POINT and data[end - 1] == ZERO:  # as pandas writes a year
            end -= 2
        for source in range(start, min(end, start + TIME_BYTES - size)):
            joined[size], size = data[source], size + 1
        if 0 < size < TIME_BYTES:
            joined[size], size = SPACE, size + 1
    return joined, 0, max(0, size - 1)


@step
def _unescape(text: np.ndarray, at: int, end: int, plain: np.ndarray) -> int:
    """Writes a time without the escapes of JSON, with which .NET spells each plus sign. Returns its size."""
    size = 0
    while at < end and size < TIME_BYTES:
        byte = i64(text[at])
        if byte == BACKSLASH and at + 5 < end and text[at + 1] == ord("u"):
            byte = 0
            for digit in text[at + 2 : at + 6]:
                byte = byte * 16 + (i64(digit) & 15) + 9 * (digit > ZERO + 9)
            byte, at = SPACE if byte in (0xA0, 0x202F) else min(byte, 255), at + 5
        plain[size], size, at = byte, size + 1, at + 1
    return size


@kernel
def hash_cells(data: np.ndarray, where: tuple, records: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A hash of the text of each of these cells, in each of these records."""
    hashes = np.zeros((len(records), len(cells)), np.uint64)
    for row in range(len(records)):
        for column in range(len(cells)):
            start, end = trim(data, *_span(where, records[row], cells[column]))
            for at in range(start, end):
                hashes[row, column] = hashes[row, column] * np.uint64(0x100000001B3) + np.uint64(data[at])
    return hashes
