"""How workers find out that a series, or a group of series, comes to more than one of them.

Each says through the state topic on which partitions its units have settled. A stray is passed on and forgotten, and a
unit that is divided is judged in parts. Only input that is split as a whole is refused.
"""

import hashlib
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from streamguard.core.settings import Settings
from streamguard.core.vitals import Vitals
from streamguard.transports.kafka.affinity import Affinity, is_split
from streamguard.transports.kafka.client import Partition
from streamguard.transports.kafka.sink import Outbox
from streamguard.transports.kafka.snapshot_store import CLAIMS, read_until
from streamguard.transports.kafka.topics import Topics

_log = logging.getLogger("streamguard")
_DIGEST = 12  # bytes
_SPLIT = bytes(_DIGEST)  # claimed by a worker that refuses, as the others may not have seen why
_PER_MESSAGE = 40_000
_MOST = 2_000_000  # units to remember; only a churn of one-off names gets there
_MOST_NAMED = 20
_LONGEST_HOLD = 10.0  # seconds; a transaction stays open meanwhile


class SplitInput(Exception):
    """Several workers cannot judge this input rightly."""


class Claims:
    def __init__(
        self, topics: Topics, affinity: Affinity, outbox: Outbox, state_topic: str, settings: Settings, vitals: Vitals
    ) -> None:
        self.hold_commits_until = 0.0  # a split would show by then, so nothing should be committed sooner
        self._topics, self._affinity, self._outbox = topics, affinity, outbox
        self._settings, self._vitals = settings, vitals
        self._log, self._prefix = Partition(state_topic, CLAIMS), f"{settings.consumer_group}/"
        self._shared = False  # other workers read too; without any, there is nothing to check
        self._waited = self._has_news = False
        self._own: set[str] = set()
        self._named: set[str] = set()
        self._reader = topics.client.reader()
        self._start_afresh()

    def take_over(self, partitions: list[Partition], split: bool) -> None:
        self._shared = bool(partitions and set(self._topics.partitions) - set(partitions))
        self._own, self._waited, self._has_news = set(map(str, partitions)), False, True
        if not self._shared:
            self._start_afresh()
        self._refuse_if(split)

    def check_all(self) -> None:
        self._refuse_if(self._affinity.split)
        if self._shared:
            self._claim((unit, place) for unit, places in self._affinity.settled.items() for place in places)

    def check_batch(self) -> None:
        """Raise `SplitInput` if the last batch must not be judged."""
        if not (self._shared and (self._affinity.newly_settled or self._affinity.unsettled_readings)):
            return
        for (unit, partition), count in self._affinity.unsettled_readings.items():
            self._unowned_readings[digest := _digest(unit)][unit, str(partition)] += count
            self._count_strays(digest)
        self._claim(self._affinity.newly_settled)
        if not self._waited:  # the others are on their first batches too
            time.sleep(self._settings.merge_wait)
            self._waited = True
            self.hold_commits_until = time.monotonic() + min(self._settings.merge_wait + 1, _LONGEST_HOLD)
        if self._affinity.newly_settled:
            self.check_others()

    def check_others(self) -> None:
        """Raise `SplitInput` if too many claims so far clash."""
        if not self._shared:
            return
        if len(self._owners) + len(self._unowned_readings) > _MOST:
            self._forget()
        for key, value in read_until(self._reader, self._topics.ends([self._log])):
            if value and key.startswith(self._prefix.encode()):
                partition = key.decode(errors="replace").removeprefix(self._prefix)
                for start in range(0, len(value), _DIGEST):
                    self._take_in(value[start : start + _DIGEST], partition)
        self._refuse_if(_SPLIT in self._owners or is_split(len(self._divided), len(self._owners)))
        if self._has_new_clash:
            self._name_divided()

    def is_elsewhere(self, unit: str) -> bool:
        """Whether it has settled on another worker's partition."""
        return (owner := self._owners.get(_digest(unit))) is not None and owner not in self._own

    def strays(self) -> list[str]:
        """The series in the engine that have only strayed here, as far as is known. Call it before a batch is read."""
        if not (self._shared and self._has_news):
            return []
        self._has_news, unsettled = False, self._affinity.units.keys() - self._affinity.settled.keys()
        units = set(filter(self.is_elsewhere, unsettled))
        return self._affinity.names_in(units) if units else []

    def close(self) -> None:
        self._reader.close()

    def _start_afresh(self) -> None:
        """Workers claim all they have anew after each rebalance, so one that is alone or yet to join misses nothing."""
        self._forget()
        self._reader.assign(self._topics.ends([self._log]))

    def _forget(self) -> None:
        self._owners: dict[bytes, str] = {}  # by a unit's digest, the first partition to be claimed for it
        self._divided: set[bytes] = set()
        self._has_new_clash = False
        self._unowned_readings: defaultdict[bytes, Counter[tuple[str, str]]] = defaultdict(
            Counter
        )  # of units without an owner

    def _take_in(self, digest: bytes, partition: str) -> None:
        if self._owners.setdefault(digest, partition) != partition:
            self._divided.add(digest)
            self._has_new_clash = True  # even for a unit that is known to be divided: it may only now have settled here
        self._count_strays(digest)

    def _count_strays(self, digest: bytes) -> None:
        if owner := self._owners.get(digest):
            self._has_news |= owner not in self._own
            for (unit, partition), count in self._unowned_readings.pop(digest, Counter()).items():
                if partition != owner:
                    self._vitals.strays += count
                    self._name(f"A stray message on {partition} holds the {_shown(unit)}, which belongs on {owner}")

    def _name_divided(self) -> None:
        self._has_new_clash = False
        if len(self._named) < _MOST_NAMED:
            for unit in (unit for unit in self._affinity.settled if _digest(unit) in self._divided):
                self._name(f"The {_shown(unit)} keeps coming on several partitions, and each worker judges its part")

    def _name(self, fault: str) -> None:
        if len(self._named) < _MOST_NAMED and fault not in self._named:
            self._named.add(fault)
            _log.warning("%s. Give all its messages the same key.", fault)

    def _claim(self, units: Iterable[tuple[str, Partition]]) -> None:
        digests = defaultdict(list)
        for unit, partition in units:
            digests[partition].append(_digest(unit))
        self._send(digests)

    def _send(self, digests: dict[Partition, list[bytes]]) -> None:
        for partition, each in digests.items():
            values = [b"".join(each[start : start + _PER_MESSAGE]) for start in range(0, len(each), _PER_MESSAGE)]
            self._outbox.send(self._log.topic, [f"{self._prefix}{partition}".encode()] * len(values), values, CLAIMS)
        self._outbox.flush()

    def _refuse_if(self, split: bool) -> None:
        if not (split and self._shared):
            return
        if _SPLIT not in self._owners:
            self._send({self._topics.partitions[0]: [_SPLIT]})
        raise SplitInput(
            "Many series, or groups of series, arrive on several partitions, as when messages have no keys: run one "
            f"worker in consumer group {self._settings.consumer_group}, or give the messages of each series (and of "
            "each --group) the same key and start a new consumer group."
        )


def _digest(unit: str) -> bytes:
    return hashlib.blake2b(unit.encode(), digest_size=_DIGEST).digest()


def _shown(unit: str) -> str:
    kind, _, name = unit.partition(" ")
    return f"{kind} {name[:200]!r}"
