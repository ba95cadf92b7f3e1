"""Snapshots in a compacted topic.

A snapshot is the state of some partitions' series at certain offsets: numbered chunks, and then a manifest. No key is
ever written twice, so neither a crash nor a former owner that wakes up late can spoil a snapshot that is whole.
"""

import json
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamguard.core.errors import StreamguardError
from streamguard.core.vitals import Vitals
from streamguard.transports.kafka.client import (
    EARLIEST,
    LATEST,
    TIMEOUT,
    Client,
    Offsets,
    Partition,
    Reader,
    RetriableError,
)
from streamguard.transports.kafka.sink import Outbox

CLAIMS = 0  # this partition of the topic is left to `claims`
PARTITIONS = 9
CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "min.cleanable.dirty.ratio": "0.2"}
CHUNK = 512 << 10  # brokers take messages of 1 MB by default
_FORMAT = 1
_SHARED = Partition("*", 0)  # where a snapshot of several partitions is filed, as any one of them may be deleted


class Snapshot(NamedTuple):
    offsets: Offsets
    pieces: list[list[bytes]]  # each piece decodes by itself, once its chunks are joined
    topic_ids: dict[str, str]


class SnapshotStore:
    def __init__(self, client: Client, outbox: Outbox, topic: str, group: str, vitals: Vitals) -> None:
        self.topic = topic
        self._client, self._outbox, self._group, self._vitals = client, outbox, group, vitals
        self._keys: defaultdict[Partition, list[bytes]] = defaultdict(list)  # what the next snapshot makes obsolete

    def load(self, partitions: list[Partition]) -> list[Snapshot]:
        """Every whole snapshot of any of these partitions, the most advanced first."""
        snapshots: list[Snapshot] = []
        for source, records in self._read([*partitions, _SHARED] if partitions else []).items():
            self._keys[source] = list(records)
            found = (self._assemble(key, records) for key in reversed(records) if key.endswith(b"/manifest"))
            snapshots += (snapshot for snapshot in found if snapshot and snapshot.offsets.keys() & partitions)
        return sorted(snapshots, key=lambda snapshot: -sum(snapshot.offsets.values()))

    def save(self, offsets: Offsets, pieces: Iterable[bytes]) -> int:
        """File a snapshot, and delete those that it replaces. Returns its size."""
        source = min(offsets) if len(offsets) == 1 else _SHARED
        name = b"%s/%s/" % (self._key_prefix(source), uuid.uuid4().hex.encode())
        keys, counts, size = [], [], 0
        for number, piece in enumerate(pieces):
            chunks = [piece[start : start + CHUNK] for start in range(0, len(piece), CHUNK)]
            keys += [b"%s%d.%d" % (name, number, index) for index in range(len(chunks))]
            self._outbox.send(self.topic, keys[-len(chunks) :], chunks, self._state_partition(source).number)
            counts.append(len(chunks))
            size += len(piece)
            self._vitals.progressed()
        manifest = {
            "format": _FORMAT,
            "offsets": [[*each, offset] for each, offset in offsets.items()],
            "topic_ids": {topic: self._client.topic_id(topic) for topic in {each.topic for each in offsets}},
            "chunks": counts,
        }
        keys.append(name + b"manifest")
        self._outbox.send(self.topic, keys[-1:], [json.dumps(manifest).encode()], self._state_partition(source).number)
        self._outbox.flush()
        for partition in [*offsets, _SHARED]:
            obsolete = self._keys.pop(partition, [])
            self._outbox.send(self.topic, obsolete, [None] * len(obsolete), self._state_partition(partition).number)
        self._keys[source] = keys
        return size

    def unreadable(self, fault: object) -> StreamguardError:
        return StreamguardError(
            f"The state in topic {self.topic} {fault}; "
            "to learn afresh from the committed offsets, delete that topic or name another with --state-topic."
        )

    def _key_prefix(self, partition: Partition) -> bytes:
        return f"{self._group}/{partition}".encode()

    def _state_partition(self, partition: Partition) -> Partition:
        """Where in the state topic the snapshots of an input partition go."""
        return Partition(self.topic, 1 + (zlib.crc32(partition.topic.encode()) + partition.number) % (PARTITIONS - 1))

    def _read(self, partitions: list[Partition]) -> dict[Partition, dict[bytes, bytes]]:
        records: dict[Partition, dict[bytes, bytes]] = {partition: {} for partition in partitions}
        by_prefix = {self._key_prefix(partition): records[partition] for partition in partitions}
        state_partitions = list(set(map(self._state_partition, partitions)))
        first, ends = (self._client.offsets(state_partitions, edge) for edge in (EARLIEST, LATEST))
        if first == ends:
            return records
        reader = self._client.reader()
        try:
            reader.assign(first)
            for key, value in read_until(reader, ends):
                kept = by_prefix.get(key.rsplit(b"/", 2)[0], {})
                if value is None:
                    kept.pop(key, None)
                else:
                    kept[key] = value
                self._vitals.progressed()
        finally:
            reader.close()
        return records

    def _assemble(self, key: bytes, records: dict[bytes, bytes]) -> Snapshot | None:
        """None if a newer snapshot has begun to delete this one."""
        name = key.removesuffix(b"manifest")
        try:
            manifest = json.loads(records[key])
            if manifest["format"] > _FORMAT:
                raise self.unreadable("was written by a later release")
            offsets = {Partition(topic, number): int(offset) for topic, number, offset in manifest["offsets"]}
            topic_ids = {partition.topic: manifest["topic_ids"][partition.topic] for partition in offsets}
            keys = [[b"%s%d.%d" % (name, n, i) for i in range(count)] for n, count in enumerate(manifest["chunks"])]
        except (ValueError, KeyError, TypeError) as error:
            raise self.unreadable(f"is damaged ({error})") from None
        if not all(chunk in records for piece in keys for chunk in piece):
            return None
        return Snapshot(offsets, [[records[chunk] for chunk in piece] for piece in keys], topic_ids)


def read_until(reader: Reader, ends: Offsets) -> Iterator[tuple[bytes, bytes | None]]:
    """The keys and values from the reader's position to at least these offsets."""
    deadline = time.monotonic() + 3 * TIMEOUT
    while any(reader.position(partition) < end for partition, end in ends.items()):
        if time.monotonic() > deadline:
            raise RetriableError(f"Kafka does not deliver topic {min(ends).topic}.")
        for messages in reader.poll(0.1).values():
            yield from zip((key or b"" for key in messages.keys), messages.values, strict=True)
            deadline = time.monotonic() + 3 * TIMEOUT
