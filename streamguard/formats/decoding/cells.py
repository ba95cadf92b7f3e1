"""Parses the times, names and numbers of a batch of records."""

import functools
from dataclasses import dataclass

import numpy as np

from streamguard.core.vocabulary import NO_TIME
from streamguard.formats.decoding.records import Records
from streamguard.formats.decoding.typed import Columns
from streamguard.formats.kernels.cells import TIME_BYTES, check_records, read_records
from streamguard.formats.kernels.interning import Keys
from streamguard.formats.kernels.numerals import NULL, NUMBER, ODD
from streamguard.formats.kernels.times import INSTANT, ORDERS, new_parts
from streamguard.formats.planning.number_formats import read_number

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
    count, data, plan_table = len(records), records.bytes, records.plan_table
    faults, groups = records.faults.copy(), records.plans.copy()
    bounds, name_bounds = np.zeros((2, count + 1), np.int32)
    check_records(records.where, plan_table.records.items, groups, faults, bounds, name_bounds)
    name_starts, name_ends = np.empty((2, name_bounds[-1]), np.int32)
    names = Keys(data, name_starts, name_ends, name_bounds, groups)
    times, found = np.empty(count, np.int64), np.empty(count, np.uint8)
    values, states = np.empty(bounds[-1]), np.empty(bounds[-1], np.uint8)
    room = np.empty(TIME_BYTES + 1, np.uint8), new_parts(), ORDERS.index(date_order)
    plans = plan_table.records.items, plan_table.cells.items, plan_table.units.items
    results = groups, faults, times, found, values, states, name_starts, name_ends
    odd = read_records(data, records.where, plans, room, results)
    cells = Cells(records, faults, times, found, names, bounds, values, states)
    if odd:
        _read_odd(cells)
    if isinstance(records, Columns) and count:
        _take_typed(cells, records)
    return cells


def _take_typed(cells: Cells, records: Columns) -> None:
    """Fill in the typed cells. They have no text, so the kernel took them for empty."""
    if records.times:
        cells.times = records.times[0].take(records.starts)
        cells.found[:] = np.where(cells.times == NO_TIME, INSTANT, records.times[1])
    wanted, sound = records.plan(0).values, cells.bounds[1:] > cells.bounds[:-1]
    if places := [place for place, value in enumerate(wanted) if value.field.cell not in records.parsed]:
        numbers = np.array([records.numbers(wanted[place].field.cell) for place in places]).T
        numbers = numbers if sound.all() else numbers[sound]
        missing = ~np.isfinite(numbers)
        numbers[missing] = np.nan
        typed = slice(None) if len(places) == len(wanted) else places
        cells.values.reshape(-1, len(wanted))[:, typed] = numbers
        cells.states.reshape(-1, len(wanted))[:, typed] = np.where(missing, np.uint8(NULL), np.uint8(NUMBER))


def _read_odd(cells: Cells) -> None:
    """Parse in Python the numbers whose format the kernel does not know."""
    odd = np.flatnonzero(cells.states == ODD)
    owners, records, results = cells.owners(odd), cells.records, []
    for record, index in zip(owners.tolist(), (odd - cells.bounds[owners]).tolist(), strict=True):
        plan = records.plan(record)
        value = plan.values[index]
        results.append(_read_number(records.joined(record, [value.field]), plan.decimal, value.unit))
    cells.values[odd], cells.states[odd] = zip(*results, strict=True)
