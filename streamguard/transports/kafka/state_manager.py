"""Saves a worker's state now and then, and restores it to exactly the committed offsets.

State is too large to save at every commit, but it is a function of the input. So it is enough to load the last snapshot
and *rerun*, without output, the input between that and the commit.
"""

import logging
import time
from collections.abc import Iterator
from threading import Event

from streamguard.core.vitals import Vitals
from streamguard.pipeline import state
from streamguard.pipeline.engine import Engine, Learned
from streamguard.transports.kafka.batch_reader import BatchReader
from streamguard.transports.kafka.client import CommitPoint, Offsets, Partition, RetriableError
from streamguard.transports.kafka.snapshot_store import Snapshot, SnapshotStore
from streamguard.transports.kafka.topics import Topics
from streamguard.transports.kafka.warm_start import WarmStart

_log = logging.getLogger("streamguard")
# The first word of a commit's metadata, if the order between partitions matters, and if they also share one state.
# The offsets of `BatchReader.cuts` follow it.
_ORDER_MATTERS, _SPLIT = "order", "cuts"
_MOST_CUTS = 100  # Kafka keeps 4,096 characters with an offset
_PIECE = 1000  # series


def says_split(commit_point: CommitPoint) -> bool:
    return commit_point.metadata.startswith(_SPLIT)


def _says_order_matters(commit_point: CommitPoint) -> bool:
    return commit_point.metadata.startswith((_ORDER_MATTERS, _SPLIT))


class Stopped(Exception):
    """The run was asked to stop during a rerun."""


class StateManager:
    def __init__(
        self,
        store: SnapshotStore,
        topics: Topics,
        batches: BatchReader,
        warm_start: WarmStart,
        engine: Engine,
        vitals: Vitals,
        stop: Event,
    ) -> None:
        self._store, self._topics, self._batches, self._engine, self._vitals = store, topics, batches, engine, vitals
        self._warm_start, self._stop = warm_start, stop
        self._saved: Offsets = {}
        self._outdated = False  # the snapshots hold copies of series that have been dismissed
        self._next_save = self._earliest_save = 0.0

    def commit_points(self) -> dict[Partition, CommitPoint]:
        """What to commit: the offsets, with what a rerun needs to reach them in the same order."""
        done, cuts = self._batches.done(), self._batches.cuts
        if not self._batches.affinity.order_matters:
            return {partition: CommitPoint(offset) for partition, offset in done.items()}
        word = _SPLIT if self._batches.affinity.split else _ORDER_MATTERS
        metadata = {each: " ".join([word, *(str(cut.get(each, 0)) for cut in cuts)]) for each in done}
        return {partition: CommitPoint(offset, metadata[partition]) for partition, offset in done.items()}

    @property
    def has_many_cuts(self) -> bool:
        """Whether the commits' metadata is growing too long. A snapshot empties it."""
        return len(self._batches.cuts) >= _MOST_CUTS

    @property
    def due(self) -> bool:
        return self.has_many_cuts or time.monotonic() >= (self._earliest_save if self._outdated else self._next_save)

    def keep_only(self, partitions: list[Partition]) -> None:
        self._batches.affinity.keep_only(partitions)
        self._saved = {each: offset for each, offset in self._saved.items() if each in partitions}
        if not partitions:
            self._batches.cuts.clear()

    def dismiss(self, names: list[str]) -> None:
        """Pass on what waits in these strays, which no later reading will release, and forget them."""
        self._engine.dismiss(self._engine.export(names))
        self._engine.forget(names)
        self._outdated = True

    def recover(self, partitions: list[Partition], committed: dict[Partition, CommitPoint]) -> Offsets:
        """Bring these partitions' series into the engine. Returns the offsets from which to go on."""
        snapshots = self._store.load(partitions)
        goal = self._without_offsets(set(partitions) - set(committed), snapshots)
        goal |= {
            partition: commit_point.offset for partition, commit_point in committed.items() if partition in partitions
        }
        start = self._restore(snapshots, goal)
        for partition in sorted({partition for snapshot in snapshots for partition in snapshot.offsets} & set(goal)):
            if partition not in start:
                _log.warning("The saved state of %s is ahead of its offset, so its series start afresh.", partition)
        commit_points = [committed[partition] for partition in start.keys() & committed]
        self._batches.affinity.order_matters |= any(map(_says_order_matters, commit_points))
        self._batches.affinity.split |= any(map(says_split, commit_points))
        self._rerun(start, [*_cuts(committed), goal])
        self._next_save = self._earliest_save = 0.0
        return self._topics.in_range(goal)

    def save(self, offsets: Offsets, everything: bool = False) -> None:
        """Snapshot the partitions that have moved. The engine must stand at these offsets, and they be committed."""
        started, affinity = time.monotonic(), self._batches.affinity
        parts = [offsets] if affinity.split else [{partition: offset} for partition, offset in offsets.items()]
        moved = [part for part in parts if not part.items() <= self._saved.items()]
        changed = (
            parts if everything or self._outdated or (moved and affinity.order_matters) else moved
        )  # a stray changes another's series
        names = affinity.names() if changed else {}
        try:
            size = sum(
                self._store.save(part, self._pieces([name for each in part for name in names.get(each, ())]))
                for part in changed
            )
        except Exception:
            self._vitals.snapshots.failed()
            raise
        self._saved, self._outdated = offsets, False
        self._batches.cuts.clear()
        affinity.forget_strays()
        seconds = time.monotonic() - started
        self._earliest_save = time.monotonic() + state.WORK_TO_SAVING * seconds
        self._next_save = max(time.monotonic() + self._engine.settings.state_every, self._earliest_save)
        self._vitals.snapshots.failing = False  # even if nothing is left to save
        if changed:
            self._vitals.snapshots.succeeded(seconds)
            self._vitals.snapshot_bytes = size

    def _without_offsets(self, partitions: set[Partition], snapshots: list[Snapshot]) -> Offsets:
        """Where to start without a committed offset: at the last snapshot of the very same topic, else at `--from`."""
        start = self._topics.start_of(partitions)
        for partition in sorted(partitions):
            if last := next((snapshot for snapshot in snapshots if partition in snapshot.offsets), None):
                why = f"Topic {partition.topic} has been replaced"
                if last.topic_ids[partition.topic] == self._topics.client.topic_id(partition.topic):
                    start[partition] = last.offsets[partition]
                    why = f"The group's offset has expired or been deleted, so that in {self._store.topic} counts"
                self._topics.report_reset(partition, start[partition], why)
        return start

    def _pieces(self, names: list[str]) -> Iterator[bytes]:
        for first in range(0, len(names), _PIECE):
            yield state.encode(self._engine.export(names[first : first + _PIECE]))

    def _restore(self, snapshots: list[Snapshot], goal: Offsets) -> Offsets:
        """Load the most advanced snapshots that are not past the goal. Returns where they stand."""
        start: Offsets = {}
        for offsets, pieces, _ in snapshots:
            if start.keys() & offsets or any(offset > goal.get(each, offset) for each, offset in offsets.items()):
                continue
            for chunks in pieces:
                try:
                    learned = state.decode(b"".join(chunks))
                except (state.DamagedSnapshot, state.NewerSnapshot) as error:
                    raise self._store.unreadable(error) from None
                self._take_in(learned, min(offsets.keys() & goal))
                self._vitals.progressed()
            if len(offsets) > 1:
                self._batches.affinity.order_matters = self._batches.affinity.split = True
            start |= {partition: offset for partition, offset in offsets.items() if partition in goal}
        self._saved |= start
        return start

    def _take_in(self, learned: Learned, partition: Partition) -> None:
        """Restore series. Strays can leave a copy of one in two snapshots, and the copy with more readings wins."""
        own, readings = self._engine.export(learned.names), learned.readings()
        known = own.readings()
        stands = [readings[name] >= known.get(name, 0) for name in learned.names]
        if known:
            self._engine.dismiss(own.only([readings[name] >= known[name] for name in own.names]))
            self._engine.dismiss(learned.only([not each for each in stands]))
            self._outdated = True
        self._engine.restore(learned.only(stands))
        self._batches.affinity.record_restored(partition, readings)

    def _rerun(self, start: Offsets, stops: list[Offsets]) -> None:
        oldest = self._topics.oldest(start)
        ends = self._topics.ends(start)
        for partition, offset in start.items():
            if offset < min(oldest[partition], stops[-1][partition]):
                _log.warning("Input of %s since its last snapshot has expired, and cannot be relearned.", partition)
        reached = {
            partition: min(max(offset, oldest[partition]), ends[partition]) for partition, offset in start.items()
        }
        for stop in stops:
            until = {each: min(max(offset, stop.get(each, 0)), ends[each]) for each, offset in reached.items()}
            if until != reached:
                self._batches.open(reached, until)
                self._learn_silently()
            reached = until

    def _learn_silently(self) -> None:
        while not self._batches.finished:
            if self._stop.is_set():
                raise Stopped
            readings = self._batches.read().readings
            if not self._vitals.connected:
                raise RetriableError(
                    f"Kafka at {self._topics.address.servers} went away while state was being restored."
                )
            if len(readings):
                self._warm_start.restore_new_series(readings)
                self._engine.learn(readings)
                self._vitals.progressed()


def _cuts(committed: dict[Partition, CommitPoint]) -> list[Offsets]:
    columns = {
        each: map(int, commit_point.metadata.split()[1:])
        for each, commit_point in committed.items()
        if _says_order_matters(commit_point)
    }
    return [dict(zip(columns, cut, strict=True)) for cut in zip(*columns.values(), strict=False)]
