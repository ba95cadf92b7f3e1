"""A queue for each series, of the rows that wait for later ones. It is a bank, so snapshots carry the rows."""

import numpy as np

from streamguard.core.compiled import Record, step
from streamguard.core.records import ROW
from streamguard.core.vocabulary import DUPLICATE, LATE

_CURSOR = np.dtype([("head", "i8"), ("count", "i8")])
_PACE_MEMORY = 16  # steps over which a series' typical step is averaged


def layout(max_wait: int) -> np.dtype:
    """A row, and the `max_wait` that may come after it."""
    return np.dtype([("cursor", _CURSOR), ("rows", ROW, max_wait + 1)])


def resized(queues: np.ndarray, layout: np.dtype) -> np.ndarray | None:
    """The same queues under another `max_wait`, or None if more rows wait than would fit."""
    new, room = np.zeros(len(queues), layout), layout["rows"].shape[0]
    cursors, old_room = queues["cursor"], queues.dtype["rows"].shape[0]
    if (cursors["count"] >= room).any():
        return None
    places = (cursors["head"][:, None] + np.arange(room)) % old_room
    new["rows"], new["cursor"]["count"] = np.take_along_axis(queues["rows"], places, 1), cursors["count"]
    return new


@step
def is_in_turn(row: Record) -> bool:
    """Whether the row moved its series' clock."""
    return row["status"] != LATE and row["status"] != DUPLICATE


@step
def peek(cursors: np.ndarray, queued: np.ndarray, slot: int, index: int) -> Record:
    place = cursors[slot]["head"] + index
    return queued[slot, place - queued.shape[1] if place >= queued.shape[1] else place]


@step
def is_full(cursors: np.ndarray, queued: np.ndarray, slot: int) -> bool:
    return cursors[slot]["count"] == queued.shape[1]


@step
def put(cursors: np.ndarray, queued: np.ndarray, row: Record) -> None:
    cursor = cursors[row["slot"]]
    queued[row["slot"], (cursor["head"] + cursor["count"]) % queued.shape[1] if cursor["count"] else 0] = row
    cursor["count"] += 1


@step
def take(cursors: np.ndarray, queued: np.ndarray, slot: int, out: np.ndarray, at: int) -> None:
    """Move the oldest row to `out[at]`."""
    cursor = cursors[slot]
    out[at] = queued[slot, cursor["head"]]
    out[at]["slot"] = slot  # a restored series may have another slot than its rows remember
    cursor["count"] -= 1
    cursor["head"] = (cursor["head"] + 1) % queued.shape[1] if cursor["count"] else 0


@step
def paced(pace: float, elapsed: float) -> float:
    """A series' typical step in time, after one more. A hole or a wild timestamp moves it little."""
    if elapsed <= 0:
        return pace
    return pace + (min(elapsed, 4 * pace) - pace) / _PACE_MEMORY if pace else elapsed
