"""Each series' latest rows, in bounded memory: a few for all, and many for those that someone is likely to look at."""

from collections import OrderedDict

import numpy as np

from streamguard.core.compiled import inlined, kernel
from streamguard.core.series import SeriesTable
from streamguard.core.vocabulary import NO_TIME

FEW_ROWS, MANY_ROWS = 32, 2048  # powers of two
LONG_RINGS = 1000

_KEPT = np.dtype(
    [
        ("place", "i8"),  # the time, or else the position
        ("value", "f8"),
        ("expected", "f8"),
        ("below", "f4"),  # the edges of the band, from `expected`
        ("above", "f4"),
        ("score", "f4"),
        ("kind", "u1"),
        ("alert", "u1"),
        ("status", "u1"),
        ("timed", "?"),
    ]
)
_HEAD = np.dtype([("count", "i8"), ("ring", "i8")])  # of rows so far; the number of its long ring, from 1
_SHORT = np.dtype([("rows", _KEPT, FEW_ROWS)])


@inlined
def _put(kept: np.void, row: np.void) -> None:
    kept["timed"] = row["time"] != NO_TIME
    kept["place"] = row["time"] if kept["timed"] else row["position"]
    kept["value"], kept["expected"], kept["score"] = row["value"], row["expected"], row["score"]
    kept["below"], kept["above"] = row["lower"] - row["expected"], row["upper"] - row["expected"]
    kept["kind"], kept["alert"], kept["status"] = row["kind"], row["alert"], row["status"]


@kernel
def _take(rows: np.ndarray, heads: np.ndarray, short: np.ndarray, long: np.ndarray) -> None:
    for row in rows:
        if row["slot"] >= 0:  # else it was evicted later in the same batch
            head = heads[row["slot"]]
            if head["ring"]:
                _put(long[head["count"] & (MANY_ROWS - 1), head["ring"] - 1], row)
            else:
                _put(short[row["slot"]]["rows"][head["count"] & (FEW_ROWS - 1)], row)
            head["count"] += 1


class Recent:
    """Ring buffers. The first series get the long ones; later, one that alerts or is viewed takes the least used."""

    def __init__(self, series: SeriesTable) -> None:
        self._heads, self._short = series.bank(_HEAD), series.bank(_SHORT)
        # Series that report in step then write to neighbouring memory.
        self._long = np.zeros((MANY_ROWS, LONG_RINGS), _KEPT)
        self._free = list(range(LONG_RINGS, 0, -1))
        self._owners: OrderedDict[int, None] = OrderedDict()  # slots, the least wanted first
        series.on_add.append(lambda slot, _: self.lengthen(slot) if self._free else None)
        series.on_remove.append(self._remove)

    def take(self, rows: np.ndarray) -> None:
        _take(rows, self._heads.records, self._short.records, self._long)

    def lengthen(self, slot: int) -> None:
        if slot not in self._owners:
            if not self._free:
                self._shorten(next(iter(self._owners)))
            rows, ring = self._kept(slot), self._free.pop()
            self._long[: len(rows), ring - 1], self._heads.records[slot] = rows, (len(rows), ring)
        self._owners[slot] = None
        self._owners.move_to_end(slot)

    def rows(self, slot: int, most: int = MANY_ROWS) -> dict[str, np.ndarray]:
        """As columns, in the order of arrival."""
        kept = self._kept(slot, most)
        position = np.arange(len(kept)) if kept["timed"].any() else kept["place"]
        return {
            "time": np.where(kept["timed"], kept["place"], NO_TIME),
            "position": position,
            "lower": kept["expected"] + kept["below"],
            "upper": kept["expected"] + kept["above"],
        } | {name: kept[name] for name in ("value", "expected", "score", "kind", "alert", "status")}

    def _kept(self, slot: int, most: int = MANY_ROWS) -> np.ndarray:
        count, number = self._heads.records[slot].item()
        ring = self._long[:, number - 1] if number else self._short.records["rows"][slot]
        return ring[np.arange(count - min(count, len(ring), most), count) % len(ring)]

    def _shorten(self, slot: int) -> None:
        rows = self._kept(slot, FEW_ROWS)
        self._free.append(int(self._heads.records["ring"][slot]))
        self._short.records["rows"][slot, : len(rows)], self._heads.records[slot] = rows, (len(rows), 0)
        del self._owners[slot]

    def _remove(self, slots: np.ndarray) -> None:
        for slot in self._owners.keys() & slots.tolist():
            self._shorten(slot)
