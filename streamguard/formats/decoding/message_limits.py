"""Rejects a message with too many shapes or series.

Each shape needs a plan and each series needs state, so such a message would take far more memory than its size.
"""

from collections.abc import Callable, Iterator

import numpy as np

from streamguard.formats.decoding.records import Records
from streamguard.formats.kernels.faults import NO_FAULT, SKIPPED, TOO_WIDE

MAX_SHAPES, MAX_SERIES = 10_000, 100_000  # in one message


def refuse_many_shapes(records: Records, limits: np.ndarray | None, shape: Callable[[int], bytes]) -> bool:
    """Call it while `records.plans` still holds shape numbers. Returns whether any message was rejected."""
    has_refused = False
    for rows in _messages(records, limits, np.ones(len(records), np.int64), MAX_SHAPES):
        if len(set(map(shape, np.unique(records.plans[rows]).tolist()))) > MAX_SHAPES:
            _refuse(records, rows)
            has_refused = True
    return has_refused


def refuse_many_series(records: Records, limits: np.ndarray | None) -> None:
    widths = records.plan_table.records.items["values"].take(records.plans, mode="clip")
    for rows in _messages(records, limits, widths, MAX_SERIES):
        rows = rows[np.argsort(records.plans[rows], stable=True)]
        alike = np.split(rows, np.flatnonzero(np.diff(records.plans[rows])) + 1)
        if sum(_series(records, each) for each in alike) > MAX_SERIES:
            _refuse(records, np.sort(rows))


def _messages(records: Records, limits: np.ndarray | None, sizes: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The good records of each message whose `sizes` sum to more than `most`.

    `limits` are the ends of the messages. Without them, each top-level object is a message.
    """
    if sizes.sum() <= most or (limits is not None and np.diff(limits, prepend=0).max() <= most):  # each takes a byte
        return
    if limits is None:
        firsts = np.flatnonzero(
            np.concatenate([[True], records.starts[1:] >= np.maximum.accumulate(records.ends)[:-1]])
        )
    else:
        firsts = np.flatnonzero(np.diff(np.searchsorted(limits, records.starts), prepend=-1))
    ends, sound = np.append(firsts[1:], len(records)), records.faults == NO_FAULT
    for message in np.flatnonzero(np.add.reduceat(sizes * sound, firsts) > most).tolist():
        yield firsts[message] + np.flatnonzero(sound[firsts[message] : ends[message]])


def _series(records: Records, rows: np.ndarray) -> int:
    """Count the series in these records of one plan. An id is left out if times mostly differ: it numbers rows."""
    plan = records.plan(rows[0])

    def distinct(fields: list) -> int:
        cells = [each.cell for each in fields]
        return len(np.unique(records.hashes(rows, cells), axis=0)) if cells else 1

    ids = plan.ids if plan.ids and distinct(plan.timing.fields) > len(rows) / 2 else []
    return distinct([each for each in plan.naming if each not in ids]) * len(plan.values)


def _refuse(records: Records, rows: np.ndarray) -> None:
    records.faults[rows] = SKIPPED
    records.faults[rows[0]], records.ends[rows[0]] = TOO_WIDE, records.ends[rows].max()
