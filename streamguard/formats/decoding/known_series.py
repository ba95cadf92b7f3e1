"""What a decoder needs to know of the series in earlier input."""

from collections.abc import Container, Iterator, Mapping
from types import MappingProxyType

# The clock of each series that has had a number: its last time and its usual step, in nanoseconds. When daylight saving
# time ends and an hour repeats, the clock tells which of the two a local time is in. Also, an empty cell is a missing
# reading only in a known series.
KnownSeries = Mapping[str, tuple[int, int]]
NO_CLOCK = (0, 0)
NO_KNOWN_SERIES: KnownSeries = MappingProxyType({})


class KnownOverlay(KnownSeries):
    """A view of the series that have `begun`, with `clocks` for a few of them and NO_CLOCK for the rest."""

    def __init__(self, begun: Container[str], clocks: KnownSeries = NO_KNOWN_SERIES) -> None:
        self._begun, self._clocks = begun, clocks

    def __getitem__(self, name: str) -> tuple[int, int]:
        return self._clocks.get(name, NO_CLOCK) if name in self._begun else self._clocks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._clocks)

    def __len__(self) -> int:
        return len(self._clocks)
