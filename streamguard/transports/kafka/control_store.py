"""A consumer group's logbook and notifications, in a partition of its state topic that every worker follows.

An entry is written once, by the worker that is given it. Then the owner of each input partition *places* it: it writes
how far that partition's series have come. The entry applies from there, both live and in any later rerun.
"""

import contextlib
import time
import uuid
import zlib
from collections import defaultdict
from dataclasses import replace
from typing import Any

import orjson

from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import Entry, Place
from streamguard.transports.kafka.affinity import Affinity
from streamguard.transports.kafka.client import Partition, RetriableError
from streamguard.transports.kafka.sink import Outbox
from streamguard.transports.kafka.snapshot_store import CHUNK, CLAIMS, read_until
from streamguard.transports.kafka.topics import Topics

_LOOK_EVERY = 0.2  # seconds


class GroupControlStore:
    """A `ControlStore` of `ports.py`."""

    is_durable = is_shared = True

    def __init__(
        self, topics: Topics, affinity: Affinity, outbox: Outbox, topic: str, engine: Engine, vitals: Vitals
    ) -> None:
        self._topics, self._affinity, self._outbox, self._engine, self._vitals = (
            topics,
            affinity,
            outbox,
            engine,
            vitals,
        )
        self._log, self._prefix = Partition(topic, CLAIMS), f"\0{engine.settings.consumer_group}\0".encode()
        self._reader = topics.client.reader()
        self._next_look = 0.0
        self._own: set[Partition] = set()
        self._placed: defaultdict[str, set[Partition]] = defaultdict(set)  # by the id of the entry
        self._unplaced: dict[str, None] = {}  # the entries that some partition of this worker has yet to take
        self._chunks: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._notices: dict[str, bytes] = {}
        engine.logbook.load(())
        engine.logbook.withholds = self._withholds
        self._reader.assign(topics.oldest([self._log]))
        self.catch_up()
        for entry in engine.logbook.revisions(engine.settings.entries):
            self._send({"entry": entry.stored()})
            engine.logbook.enter(entry)
        if engine.logbook.entries:  # read them back, as all workers must have them in the order of the topic
            engine.logbook.load(())
            self._placed.clear()
            self._reader.assign(topics.oldest([self._log]))
            self.catch_up()

    def take_over(self, partitions: list[Partition]) -> None:
        """Call it before their state is recovered."""
        self._own = set(partitions)
        self._unplaced = {each: None for each in self._engine.logbook.entries if not self._own <= self._placed[each]}
        self.catch_up()

    def has_news(self) -> bool:
        """Whether there is an entry to `place`."""
        if self._vitals.connected and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
            with contextlib.suppress(RetriableError):  # the batch reader reports an outage
                for messages in self._reader.poll(0).values():
                    for key, value in zip(messages.keys, messages.values, strict=True):
                        self._take(key or b"", value)
        return bool(self._unplaced)

    def place(self) -> None:
        """Put new entries in force, from where this worker's series stand."""
        if not self._unplaced:
            return
        logbook, names = self._engine.logbook, self._affinity.names()
        for each in self._unplaced:
            for partition in sorted(self._own - self._placed[each]):
                placed = logbook.placed(replace(logbook.entries[each], after={}), names.get(partition, ()))
                self._send({"id": each, "partition": tuple(partition), "after": placed.stored()["after"]})
        self.catch_up()

    def enter(self, entry: Entry) -> None:
        self._check_connected()
        self._send({"entry": entry.stored()})
        self.catch_up()

    def catch_up(self) -> None:
        self._check_connected()
        self.flush()
        for key, value in read_until(self._reader, self._topics.ends([self._log])):
            self._take(key, value)

    def flush(self) -> None:
        self._outbox.flush()

    def is_in_force(self, entry: Entry) -> bool:
        return self._placed.get(entry.id, set()).issuperset(self._topics.partitions)

    def notices(self) -> dict[str, bytes]:
        return self._notices

    def keep_notices(self, changes: dict[str, bytes | None]) -> None:
        keys = [self._prefix + b"notice/" + key.encode() for key in changes]
        self._outbox.send(self._log.topic, keys, list(changes.values()), CLAIMS)
        for key, value in zip(keys, changes.values(), strict=True):
            self._take(key, value)

    def close(self) -> None:
        self._reader.close()

    def _withholds(self, entry: Entry, name: str) -> bool:
        return (
            entry.id in self._unplaced
            and self._affinity.units.get(self._affinity.unit(name)) not in self._placed[entry.id]
        )

    def _send(self, record: dict[str, Any]) -> None:
        """No key is written twice, so compaction leaves every record, in order."""
        data, name = zlib.compress(orjson.dumps(record)), self._prefix + b"logbook/" + uuid.uuid4().hex.encode()
        chunks = [data[start : start + CHUNK] for start in range(0, len(data), CHUNK)]
        keys = [b"%s/%d" % (name, left) for left in reversed(range(len(chunks)))]
        self._outbox.send(self._log.topic, keys, chunks, CLAIMS)

    def _check_connected(self) -> None:
        if not self._vitals.connected:
            raise RetriableError("Kafka, which keeps the logbook, cannot be reached.")

    def _take(self, key: bytes, value: bytes | None) -> None:
        if not key.startswith(self._prefix):
            return
        kind, _, name = key.removeprefix(self._prefix).partition(b"/")
        if kind == b"notice" and value is None:
            self._notices.pop(name.decode(), None)
        elif kind == b"notice" and value:
            self._notices[name.decode()] = value
        elif value:
            name, _, left = name.partition(b"/")
            self._chunks[name].append(value)
            if left == b"0":
                self._apply(orjson.loads(zlib.decompress(b"".join(self._chunks.pop(name)))))

    def _apply(self, record: dict[str, Any]) -> None:
        """Where two workers wrote the same thing, the first counts."""
        entries = self._engine.logbook.entries
        if "entry" in record:
            if (entry := Entry.from_stored(record["entry"])).id not in entries:
                self._unplaced |= {entry.id: None} if self._own else {}
                self._engine.logbook.enter(entry)
        elif (partition := Partition(*record["partition"])) not in self._placed[record["id"]]:
            entry = entries[record["id"]]
            places = {
                name: max(Place(*place), entry.after.get(name, Place())) for name, place in record["after"].items()
            }
            self._placed[entry.id].add(partition)
            if entry.id in self._unplaced and self._own <= self._placed[entry.id]:
                del self._unplaced[entry.id]
            entry = replace(entry, after={**entry.after, **places})
            if partition in self._own:
                self._engine.enter(entry, time.time_ns())
            else:
                self._engine.logbook.enter(entry)
