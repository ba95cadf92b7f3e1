"""How workers find out that a series, or a group of series, is split between them.

Before it judges a new unit, a worker says through the state topic which partition that unit comes from.
"""

import hashlib
import time
from collections import defaultdict

from streamguard.settings import Settings
from streamguard.transports.kafka.client import Partition
from streamguard.transports.kafka.feed import Feed
from streamguard.transports.kafka.sink import Outbox
from streamguard.transports.kafka.store import CLAIMS, read_until
from streamguard.transports.kafka.topics import Topics

_DIGEST = 12  # bytes
_PER_MESSAGE = 40_000
_MOST = 2_000_000  # claims to remember; only a churn of one-off names gets there


class Split(Exception):
    """Several workers cannot judge this input rightly."""


class Claims:
    def __init__(self, topics: Topics, feed: Feed, outbox: Outbox, state_topic: str, settings: Settings) -> None:
        self._topics, self._feed, self._outbox, self._settings = topics, feed, outbox, settings
        self._log, self._prefix = Partition(state_topic, CLAIMS), f"{settings.consumer_group}/".encode()
        self._others: list[Partition] = []  # what other workers read; without any, there is nothing to check
        self._settled = False
        self._reader = topics.client.reader()
        self._start_afresh()

    def take_over(self, partitions: list[Partition], tangled: bool) -> None:
        self._others = [each for each in self._topics.partitions if partitions and each not in partitions]
        self._settled = False
        if not self._others:
            self._start_afresh()
        self._refuse_if(tangled)

    def check_all(self) -> None:
        self._refuse_if(self._feed.homes.tangled)
        if self._others:
            self._claim(self._feed.homes.units)

    def check_batch(self) -> None:
        """Raise `Split` if the feed's last batch must not be judged."""
        if not self._others:
            return
        if self._feed.keyless and any(self._topics.ends(self._others).values()):
            self._refuse("The messages have no keys, so a series may arrive on any partition")
        self._refuse_if(self._feed.homes.tangled)
        if self._feed.homes.new_units:
            self._claim(self._feed.homes.new_units)
            if not self._settled:  # the others are on their first batches too
                time.sleep(self._settings.merge_wait)
                self._settled = True
            self.check_others()

    def check_others(self) -> None:
        """Raise `Split` if any two claims so far clash."""
        if not self._others:
            return
        for key, value in read_until(self._reader, self._topics.ends([self._log])):
            if len(self._owners) > _MOST:
                self._owners.clear()
            if value and key.startswith(self._prefix):
                for start in range(0, len(value), _DIGEST):
                    self._clash |= self._owners.setdefault(value[start : start + _DIGEST], key) != key
        self._refuse_if(self._clash)

    def close(self) -> None:
        self._reader.close()

    def _start_afresh(self) -> None:
        """Workers claim all they have anew after each rebalance, so one that is alone or yet to join misses nothing."""
        self._owners: dict[bytes, bytes] = {}
        self._clash = False
        self._reader.assign(self._topics.ends([self._log]))

    def _claim(self, units: dict[str, Partition]) -> None:
        digests = defaultdict(list)
        for unit, partition in units.items():
            digests[partition].append(hashlib.blake2b(unit.encode(), digest_size=_DIGEST).digest())
        for partition, each in digests.items():
            values = [b"".join(each[start : start + _PER_MESSAGE]) for start in range(0, len(each), _PER_MESSAGE)]
            self._outbox.send(self._log.topic, [self._prefix + str(partition).encode()] * len(values), values, CLAIMS)
        self._outbox.flush()

    def _refuse_if(self, split: bool) -> None:
        if split and self._others:
            self._refuse("A series, or a group of series, has arrived on several partitions")

    def _refuse(self, why: str) -> None:
        if not self._clash:  # only this worker may have seen the split, so it makes a clash that all will see
            for partition in self._topics.partitions[:2]:
                self._claim({"split": partition})
        raise Split(
            f"{why}: run one worker in consumer group {self._settings.consumer_group}, or give the messages of each "
            "series (and of each --group) the same key and start a new consumer group."
        )
