"""Reads the cells of records, each by its plan."""

import functools
from dataclasses import dataclass

import numpy as np

from streamguard.compiled import kernel, step
from streamguard.formats.book import Records
from streamguard.formats.faults import BAD_TIME, LONG_NAME, MAX_NAME, OPEN_DATE, SOUND, WRONG_COLUMNS
from streamguard.formats.memo import Keys
from streamguard.formats.numerals import ODD, parse_number, read_number, trim
from streamguard.formats.sheet import SPACE, inlined
from streamguard.formats.times import EITHER_FIRST, INSTANT, INVALID, ORDERS, new_parts, parse_time
from streamguard.vocabulary import NO_TIME

_TIME_BYTES = 128
_read_number = functools.lru_cache(maxsize=4096)(read_number)


@dataclass
class Cells:
    """For each record its fault, time and naming cells; and from `bounds[i]` to `bounds[i + 1]` its values."""

    records: Records
    faults: np.ndarray
    times: np.ndarray
    found: np.ndarray  # what each time turned out to be
    names: Keys
    bounds: np.ndarray
    values: np.ndarray
    states: np.ndarray

    def owners(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, values, "right") - 1


def read_cells(records: Records, date_order: str) -> Cells:
    count, data, book = len(records), records.bytes, records.book
    faults, groups = records.faults.copy(), records.plans.copy()
    bounds, name_bounds = np.zeros((2, count + 1), np.int32)
    where = records.first, records.counts, records.cell_starts, records.cell_ends
    _check(where, book.records.items, groups, faults, bounds, name_bounds)
    names = Keys(data, *np.empty((2, name_bounds[-1]), np.int32), name_bounds, groups)
    times, found = np.empty(count, np.int64), np.empty(count, np.uint8)
    values, states = np.empty(bounds[-1]), np.empty(bounds[-1], np.uint8)
    room = np.empty(_TIME_BYTES + 1, np.uint8), new_parts(), ORDERS.index(date_order)
    plans = book.records.items, book.cells.items
    odd = _read(data, where, plans, room, (groups, faults, times, found, values, states, names.starts, names.ends))
    cells = Cells(records, faults, times, found, names, bounds, values, states)
    if odd:
        _read_odd(cells)
    return cells


def _read_odd(cells: Cells) -> None:
    odd = np.flatnonzero(cells.states == ODD)
    owners, records, results = cells.owners(odd), cells.records, []
    for record, index in zip(owners.tolist(), (odd - cells.bounds[owners]).tolist(), strict=True):
        plan = records.plan(record)
        value = plan.values[index]
        results.append(_read_number(records.joined(record, [value.field]), plan.decimal, value.unit))
    cells.values[odd], cells.states[odd] = zip(*results, strict=True)


@kernel
def _check(
    where: tuple, plans: np.ndarray, groups: np.ndarray, faults: np.ndarray, bounds: np.ndarray, name_bounds: np.ndarray
) -> None:
    """Find the records that do not fit their plan, and count the cells to be read from the others."""
    first, counts, starts, ends = where
    for record in range(len(groups)):
        names = values = 0
        if faults[record] == SOUND:
            plan, count = plans[groups[record]], counts[record]
            while count > plan["most"] and ends[first[record] + count - 1] == starts[first[record] + count - 1]:
                count -= 1
            faults[record] = plan["fault"] if plan["least"] <= count <= plan["most"] else WRONG_COLUMNS
            if faults[record] == SOUND:
                names, values = plan["names"], plan["values"]
        if faults[record] != SOUND:
            groups[record] = -1
        bounds[record + 1] = bounds[record] + values
        name_bounds[record + 1] = name_bounds[record] + names


@kernel
def _read(data: np.ndarray, where: tuple, book: tuple, room: tuple, results: tuple) -> bool:
    """Returns whether any value is odd."""
    return _read_all(data, where, book, room, results)


@step
def _read_all(data: np.ndarray, where: tuple, book: tuple, room: tuple, results: tuple) -> bool:
    (plans, cells), (groups, faults, times, found, values, states, name_starts, name_ends) = book, results
    name = value = 0
    odd = False
    for record in range(len(groups)):
        times[record], found[record] = NO_TIME, INSTANT
        if groups[record] < 0:
            continue
        plan, size = plans[np.uintp(groups[record])], 0
        at = plan["at"] + plan["times"]
        if plan["times"]:
            text, start, end = _time_text(data, where, record, cells[plan["at"] : at], room[0])
            times[record], found[record] = parse_time(text, start, end, plan["unit"], room[2], room[1][0])
        for index in range(at, at + plan["names"]):
            start, end = _span(where, record, cells[np.uintp(index)])
            name_starts[name], name_ends[name] = start, end
            name, size = name + 1, size + end - start
        for index in range(at + plan["names"], at + plan["names"] + plan["values"]):
            start, end = trim(data, *_span(where, record, cells[np.uintp(index)]))
            values[value], states[value] = parse_number(data, start, end, np.int64(plan["mark"]))
            odd |= states[value] == ODD
            value += 1
        if size > MAX_NAME or found[record] in (INVALID, EITHER_FIRST):
            faults[record] = LONG_NAME if size > MAX_NAME else BAD_TIME if found[record] == INVALID else OPEN_DATE
            groups[record] = -1
    return odd


@inlined
def _span(where: tuple, record: int, cell: int) -> tuple[int, int]:
    first, counts, starts, ends = where
    if cell >= counts[np.uintp(record)]:
        return np.int64(0), np.int64(0)
    at = np.uintp(first[np.uintp(record)] + cell)
    return np.int64(starts[at]), np.int64(ends[at])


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
        for source in range(start, min(end, start + _TIME_BYTES - size)):
            joined[size], size = data[source], size + 1
        if 0 < size < _TIME_BYTES:
            joined[size], size = SPACE, size + 1
    return joined, 0, max(0, size - 1)
