"""Chooses the series that make way when the table is full."""

import numpy as np

from streamguard.core.compiled import kernel
from streamguard.core.series import SeriesTable

_USE = np.dtype([("readings", "i8"), ("last", "i8")])
_STEADY = 8  # readings after which a series is no longer a one-off
_SHARE = 16  # one part in so many goes at a time, which spreads the cost of choosing
# The clock counts readings, but a series' first hardly moves it: a flood of new names makes no steady series old.
_TICK = 1 << 16
_GONE = 256  # a series is gone once every slot could have been heard from so many times without it


@kernel
def _count(uses: np.ndarray, rows: np.ndarray, clock: int) -> int:
    for i in range(len(rows)):
        use = uses[rows[i]["slot"]]
        clock += _TICK if use["readings"] else 1
        use["readings"] += 1
        use["last"] = clock
    return clock


class Usage:
    def __init__(self, series: SeriesTable) -> None:
        self._series = series
        self._uses = series.bank(_USE, "use")
        self._clock = 0

    def count(self, rows: np.ndarray) -> None:
        self._clock = _count(self._uses.records, rows, self._clock)

    def resume(self, slots: np.ndarray) -> None:
        """Carry on from the clock of restored series."""
        self._clock = int(self._uses.records["last"][slots].max(initial=self._clock))

    def idlest(self) -> np.ndarray:
        """The slots to free: series long gone, then one-offs, then steady ones, and of each the longest idle."""
        series = self._series
        slots = np.fromiter(series.slots.values(), np.int64, len(series))
        uses = self._uses.take(slots)
        present = (self._clock - uses["last"]) // _TICK < _GONE * series.limit
        order = np.lexsort((uses["last"], present & (uses["readings"] >= _STEADY)))
        return slots[order[: len(series) - series.limit + max(1, series.limit // _SHARE)]]
