"""Which partition each series comes from, so that its state can follow that partition."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from streamguard.detection.groups import group_of
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.client import Partition

_SETTLED = 4  # messages of a series on one partition, after which they are no strays


def is_split(divided: int, units: int) -> bool:
    """Whether the input as a whole is at fault, rather than a few devices."""
    return 3 * divided > units


class Homes:
    """A unit is what must stay on one worker: a group of series, or a series that is in none.

    Its home is the partition on which it last settled, or else that of its first message.
    """

    def __init__(self, engine: Engine) -> None:
        self.tangled = False  # some unit has come on two partitions, so the order between them matters
        self.split = False  # many have settled on two, so the partitions have one state between them
        self.units: dict[str, Partition] = {}
        self.settled: dict[str, set[Partition]] = {}
        # The news, for whoever takes it: where units have settled, and the readings of those that have yet to.
        self.arrivals: list[tuple[str, Partition]] = []
        self.visits: Counter[tuple[str, Partition]] = Counter()
        self._divided = 0
        self._unit_of: dict[str, str] = {}
        self._residents: defaultdict[Partition, set[str]] = defaultdict(set)
        self._visitors: defaultdict[Partition, Counter[str]] = defaultdict(Counter)
        self._engine = engine

    def note(self, partition: Partition, names: Sequence[str], messages: np.ndarray) -> None:
        """Take in the series of some readings, and the message that each came in."""
        if new := set(names) - self._residents[partition]:
            sightings = {each for each in zip(names, messages.tolist(), strict=True) if each[0] in new}
            for name, count in Counter(name for name, _ in sightings).items():
                if not self._count(partition, name, count):
                    self.visits[self.unit(name), partition] += count

    def note_restored(self, partition: Partition, readings: dict[str, int]) -> None:
        for name, count in readings.items():
            self._count(partition, name, count)

    def enrol(self, names: Iterable[str]) -> None:
        """Series that have yet to come, though others of their unit have."""
        self._unit_of |= {name: self.unit(name) for name in names}

    def weigh(self) -> None:
        """Call it once all partitions of a batch are noted."""
        self.split |= is_split(self._divided, len(self.units))

    def names(self) -> defaultdict[Partition, list[str]]:
        """The series that the engine knows, by their homes."""
        found = defaultdict(list)
        for name in sorted(self._engine.series.slots.keys() & self._unit_of.keys()):
            found[self.units[self._unit_of[name]]].append(name)
        return found

    def names_in(self, units: set[str]) -> list[str]:
        return [name for name, unit in self._unit_of.items() if unit in units and name in self._engine.series.slots]

    def untangle(self) -> None:
        """A snapshot has taken in the strays so far."""
        self.tangled = self.split or self._divided > 0

    def keep_only(self, partitions: Iterable[Partition]) -> None:
        """Make the engine forget the series of all other partitions."""
        homes, partitions = self.names(), set(partitions)
        kept = {name for partition in partitions for name in homes[partition]}
        self._engine.forget(self._engine.series.slots.keys() - kept)
        self._unit_of = {name: self._unit_of[name] for name in kept}
        self.units = {unit: self.units[unit] for unit in self._unit_of.values()}
        self.settled = {unit: self.settled[unit] & partitions for unit in self.units.keys() & self.settled}
        self._divided = sum(len(places) > 1 for places in self.settled.values())
        for partition in self._residents.keys() | self._visitors.keys():
            here = kept if partition in partitions else set()
            self._residents[partition] &= here
            self._visitors[partition] = Counter({k: n for k, n in self._visitors[partition].items() if k in here})
        self.tangled &= bool(partitions)
        self.split &= bool(partitions)

    def start_batch(self) -> None:
        """The engine has seen all that was noted, so any series that it lacks has been evicted and can go."""
        if len(self._unit_of) > 2 * self._engine.series.limit:
            self.keep_only(self._visitors.keys())
        self.arrivals.clear()
        self.visits.clear()

    def unit(self, name: str) -> str:
        if name in self._unit_of:
            return self._unit_of[name]
        group = group_of(self._engine.settings, name)
        return f"series {name}" if group is None else f"group {group}"

    def _count(self, partition: Partition, name: str, messages: int) -> bool:
        """Whether the series has now settled there."""
        unit = self._unit_of[name] = self.unit(name)
        self.tangled |= self.units.setdefault(unit, partition) != partition
        visitors = self._visitors[partition]
        visitors[name] += messages
        if visitors[name] < _SETTLED:
            return False
        del visitors[name]
        self._residents[partition].add(name)
        if partition not in (places := self.settled.setdefault(unit, set())):
            places.add(partition)
            self._divided += len(places) == 2
            self.units[unit] = partition
            self.arrivals.append((unit, partition))
        return True
