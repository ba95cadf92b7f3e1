"""Which partition each series comes from, so that its state can follow that partition."""

from collections import defaultdict
from collections.abc import Iterable

from streamguard.engine import Engine
from streamguard.groups import group_of
from streamguard.transports.kafka.client import Partition


class Homes:
    """A unit is what must stay on one worker: a group of series, or a series that is in none.

    Once any unit has been seen on two partitions they are all `tangled`: they have one state between them.
    """

    def __init__(self, engine: Engine) -> None:
        self.tangled = False
        self.units: dict[str, Partition] = {}
        self.new_units: dict[str, Partition] = {}  # first seen in the last batch
        self._names: defaultdict[Partition, set[str]] = defaultdict(set)
        self._engine = engine

    def note(self, partition: Partition, names: Iterable[str]) -> None:
        for name in set(names) - self._names[partition]:
            self._names[partition].add(name)
            unit = self.unit(name)
            if unit not in self.units:
                self.units[unit] = self.new_units[unit] = partition
            self.tangled |= self.units[unit] != partition

    def names(self, partitions: Iterable[Partition]) -> list[str]:
        """The series of these partitions that the engine knows."""
        return sorted(self._engine.series.slots.keys() & set().union(*(self._names[each] for each in partitions)))

    def keep_only(self, partitions: Iterable[Partition]) -> None:
        """Make the engine forget the series of all other partitions."""
        kept = {partition: self.names([partition]) for partition in partitions}
        self._engine.forget(self._engine.series.slots.keys() - set().union(*kept.values()))
        self.tangled &= bool(kept)
        self._names.clear()
        self.units.clear()
        for partition, names in kept.items():
            self.note(partition, names)

    def start_batch(self) -> None:
        """The engine has seen all that was noted, so any series that it lacks has been evicted and can go."""
        if max(len(self.units), *map(len, self._names.values()), 0) > 2 * self._engine.series.limit:
            self.keep_only(list(self._names))
        self.new_units.clear()

    def unit(self, name: str) -> str:
        group = group_of(self._engine.settings, name)
        return f"series {name}" if group is None else f"group {group}"
