"""Which partition each series comes from, so that its state can follow that partition."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from streamguard.detection.groups import group_of
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.client import Partition

_SETTLED = 4  # messages of a series on one partition, after which they are no strays
_MANY = 2000  # names, beyond which polars finds the distinct ones sooner than a set does


def is_split(divided: int, units: int) -> bool:
    """Whether so many units span partitions that the keys are wrong as a whole, and not only for a few devices."""
    return 3 * divided > units


class Affinity:
    """Maps each *unit* to its *home* partition. A unit must stay on one worker: a group, or a series that is in none.

    A series has *settled* on a partition once a few of its messages have come from there; until then they may be
    *strays*. A unit's home is the partition on which it last settled, or else that of its first message.
    """

    def __init__(self, engine: Engine) -> None:
        self.order_matters = False  # some unit has come on two partitions, so the order between them matters
        self.split = False  # many have settled on two, so the partitions have one state between them
        self.units: dict[str, Partition] = {}
        self.settled: dict[str, set[Partition]] = {}
        # Of the current batch, for `Claims`: the units that have settled, and the readings of those that have not.
        self.newly_settled: list[tuple[str, Partition]] = []
        self.unsettled_readings: Counter[tuple[str, Partition]] = Counter()
        self._divided = 0
        self._unit_of: dict[str, str] = {}
        self._settled_series: defaultdict[Partition, set[str]] = defaultdict(set)
        self._unsettled_series: defaultdict[Partition, Counter[str]] = defaultdict(Counter)
        self._engine = engine

    def record(self, partition: Partition, names: pl.Series, messages: np.ndarray) -> None:
        """Take in the series of some readings, and the message that each came in."""
        distinct = names.unique() if len(names) > _MANY else names
        if new := set(distinct.to_list()) - self._settled_series[partition]:
            sightings = {each for each in zip(names.to_list(), messages.tolist(), strict=True) if each[0] in new}
            for name, count in Counter(name for name, _ in sightings).items():
                if not self._count(partition, name, count):
                    self.unsettled_readings[self.unit(name), partition] += count

    def record_restored(self, partition: Partition, readings: dict[str, int]) -> None:
        for name, count in readings.items():
            self._count(partition, name, count)

    def register(self, names: Iterable[str]) -> None:
        """Add series that have had no message yet, though others of their unit have."""
        self._unit_of |= {name: self.unit(name) for name in names}

    def update_split(self) -> None:
        """Call it once all partitions of a batch are recorded."""
        self.split |= is_split(self._divided, len(self.units))

    def names(self) -> defaultdict[Partition, list[str]]:
        """The series that the engine knows, by their homes."""
        found = defaultdict(list)
        for name in sorted(self._engine.series.slots.keys() & self._unit_of.keys()):
            found[self.units[self._unit_of[name]]].append(name)
        return found

    def names_in(self, units: set[str]) -> list[str]:
        return [name for name, unit in self._unit_of.items() if unit in units and name in self._engine.series.slots]

    def forget_strays(self) -> None:
        """Call it after a snapshot. No rerun will meet the strays so far, so their order no longer matters."""
        self.order_matters = self.split or self._divided > 0

    def keep_only(self, partitions: Iterable[Partition]) -> None:
        """Make the engine forget the series of all other partitions."""
        by_home, partitions = self.names(), set(partitions)
        kept = {name for partition in partitions for name in by_home[partition]}
        self._engine.forget(self._engine.series.slots.keys() - kept)
        self._unit_of = {name: self._unit_of[name] for name in kept}
        self.units = {unit: self.units[unit] for unit in self._unit_of.values()}
        self.settled = {unit: self.settled[unit] & partitions for unit in self.units.keys() & self.settled}
        self._divided = sum(len(places) > 1 for places in self.settled.values())
        for partition in self._settled_series.keys() | self._unsettled_series.keys():
            here = kept if partition in partitions else set()
            self._settled_series[partition] &= here
            self._unsettled_series[partition] = Counter(
                {k: n for k, n in self._unsettled_series[partition].items() if k in here}
            )
        self.order_matters &= bool(partitions)
        self.split &= bool(partitions)

    def start_batch(self) -> None:
        """Drop the series that the engine has evicted, once there are many, and reset the records of the batch."""
        if len(self._unit_of) > 2 * self._engine.series.limit:
            self.keep_only(self._unsettled_series.keys())
        self.newly_settled.clear()
        self.unsettled_readings.clear()

    def unit(self, name: str) -> str:
        if name in self._unit_of:
            return self._unit_of[name]
        group = group_of(self._engine.settings, name)
        return f"series {name}" if group is None else f"group {group}"

    def _count(self, partition: Partition, name: str, messages: int) -> bool:
        """Whether the series has now settled there."""
        unit = self._unit_of[name] = self.unit(name)
        self.order_matters |= self.units.setdefault(unit, partition) != partition
        unsettled = self._unsettled_series[partition]
        unsettled[name] += messages
        if unsettled[name] < _SETTLED:
            return False
        del unsettled[name]
        self._settled_series[partition].add(name)
        if partition not in (places := self.settled.setdefault(unit, set())):
            places.add(partition)
            self._divided += len(places) == 2
            self.units[unit] = partition
            self.newly_settled.append((unit, partition))
        return True
