"""Batches of readings from a set of partitions, in an order that can be repeated."""

import logging
import time
from bisect import bisect_left
from collections import deque
from itertools import accumulate, chain

import numpy as np
import polars as pl

from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.formats.messages import MessageDecoder, placed
from streamguard.formats.registry import RegistryDecoder, advise_registry
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.affinity import Affinity
from streamguard.transports.kafka.client import (
    Messages,
    Offsets,
    OutOfRange,
    Partition,
    RetriableError,
)
from streamguard.transports.kafka.envelope import Envelopes
from streamguard.transports.kafka.merge import Merge, Run
from streamguard.transports.kafka.registry import Registry, RegistryDown
from streamguard.transports.kafka.topics import Topics

_log = logging.getLogger("streamguard")
_IDLE = 0.1  # seconds to wait for a message
_REFRESH_ENDS_EVERY = 0.5  # seconds between asking where the partitions end
_BACKLOG_AGE = 10.0  # seconds for which a message must have waited to count as backlog
_BATCH = (64 << 10, 2 << 20, 16 << 20)  # bytes: the least, the first and the most
_BATCH_SECONDS = 1.0  # seconds that the loop should spend on a batch, at most


class BatchReader:
    def __init__(self, topics: Topics, engine: Engine, vitals: Vitals) -> None:
        self.affinity = Affinity(engine)
        # The offsets at which a message came too late for its place in the merge. A rerun that stops at each of these
        # repeats the same order.
        self.cuts: list[Offsets] = []
        self._topics, self._settings, self._vitals = topics, engine.settings, vitals
        self._decoder = MessageDecoder(engine.settings, known=engine.known_series)
        self._registry = None
        if engine.settings.schema_registry:
            self._registry = RegistryDecoder(self._decoder, Registry(engine.settings).schema)
        self._envelopes = Envelopes(engine.settings.tag_with, self._registry.key_text if self._registry else bytes)
        self._reader = topics.client.reader()
        self._last_keyless = -np.inf
        self._size, self._handed_out = _BATCH[1], 0.0
        self.open({})

    def open(self, start: Offsets, until: Offsets | None = None) -> None:
        """Read from `start`: up to `until` if given, else for ever or as `--stop-at-end` says."""
        ends = self._topics.ends(start)
        self._until = ends if until is None and self._settings.stop_at_end else until
        self._ends = deque([ends], maxlen=int((_BACKLOG_AGE + self._settings.merge_wait) / _REFRESH_ENDS_EVERY))
        self._ends_refreshed = self._asked = time.monotonic()
        self._fetched = dict(start)
        self._merge = Merge(list(start))
        self._held: list[Run] = []  # taken from the merge, and waiting for the schema registry
        self._paused: set[Partition] = set()
        self._latest_merge_time = np.inf
        self._flowing = False
        self._decoder.start_over()  # the engine may have gone back, or taken series over
        self._reader.assign(start)

    def done(self) -> Offsets:
        """How far the batches handed out so far reach."""
        queues = self._merge.queues
        done = {each: queues[each].messages.offsets[0] if queues[each] else end for each, end in self._fetched.items()}
        return done | {run.partition: run.messages.offsets[0] for run in self._held}

    @property
    def finished(self) -> bool:
        return self._until is not None and _reaches(self.done(), self._until)

    def read(self) -> Batch:
        self.affinity.start_batch()
        self._fit_size()
        self._receive()
        before = self.done()
        ends = self._until or self._ends[-1]
        behind = (each for each, end in ends.items() if self._fetched[each] < end)
        strict = len(self._fetched) > 1 and (self.affinity.order_matters or self._last_keyless > -np.inf)
        runs, self._held = self._held or self._merge.take(self._size, behind, self._settled_by(), strict), []
        try:
            batch = self._decode(runs) if runs else Batch()
        except RegistryDown:
            batch, runs, self._held = Batch(), [], runs
            time.sleep(_IDLE)
        self._flowing = bool(runs) and any(self._merge.queues.values())
        if runs:
            self._note_order(runs, before)
        batch.caught_up = self._vitals.connected and not self._held and _reaches(before, self._ends[0])
        self._vitals.lag = {each: max(self._ends[-1][each] - done, 0) for each, done in self.done().items()}
        self._handed_out = time.monotonic()
        return batch

    def lost_contact(self, error: RetriableError) -> None:
        if self._vitals.connected:
            _log.warning("%s Waiting for it.", error)
        self._vitals.connected = False

    def close(self) -> None:
        self._reader.close()

    def _fit_size(self) -> None:
        """Shrink batches for a slow method or sink: one that outlasted its transaction would be retried for ever."""
        if self._flowing:
            fitting = self._size * _BATCH_SECONDS / (time.monotonic() - self._handed_out)
            self._size = int(max(_BATCH[0], min(fitting, 2 * self._size, _BATCH[2])))

    def _receive(self) -> None:
        try:
            try:
                self._fetch()
            except OutOfRange:
                self.open(self._topics.in_range(self.done()), self._until)
            if time.monotonic() > self._asked + _REFRESH_ENDS_EVERY:
                self._refresh_ends()
        except RetriableError as error:
            self.lost_contact(error)
            time.sleep(_IDLE)

    def _fetch(self) -> None:
        for partition, messages in self._reader.poll(0 if self._flowing else _IDLE).items():
            if self._until is not None:
                count = bisect_left(messages.offsets, self._until[partition])
                messages = Messages._make(column[:count] for column in messages)
            if messages.offsets:
                self._merge.queues[partition].add(messages)
                self._last_keyless = time.monotonic() if None in messages.keys else self._last_keyless
        for partition, queue in self._merge.queues.items():
            end = np.inf if self._until is None else self._until[partition]
            self._fetched[partition] = int(min(self._reader.position(partition), end))
            enough = queue.full or self._fetched[partition] == end
            if enough and partition not in self._paused:
                self._reader.pause(partition)
                self._paused.add(partition)
            elif not enough and queue.roomy and partition in self._paused:
                self._reader.resume(partition)
                self._paused.remove(partition)

    def _refresh_ends(self) -> None:
        self._asked = time.monotonic()
        ends = self._topics.ends(self._fetched)
        if not self._vitals.connected:
            _log.warning("Kafka is back.")
            self._ends.clear()  # all that has piled up is backlog
        self._ends.append(ends)
        self._ends_refreshed, self._vitals.connected = self._asked, True

    def _settled_by(self) -> float | None:
        """If a series may span partitions, the time by which a message must have arrived to be merged now."""
        moment = self._ends_refreshed - self._settings.merge_wait
        feared = self.affinity.order_matters or self._last_keyless > moment
        return moment if feared and self._until is None and len(self._fetched) > 1 else None

    def _decode(self, runs: list[Run]) -> Batch:
        offsets, stamps, keys, values = (
            list(chain(*column)) for column in zip(*(run.messages for run in runs), strict=True)
        )
        batch = self._decode_in_merge_order(values, stamps, runs)
        if not self._registry:
            advise_registry(batch, values)
        run_numbers = np.repeat(np.arange(len(runs)), [len(run.merge_times) for run in runs])
        topics = [run.partition.topic for run in runs]
        self._envelopes.apply(batch, lambda origin: (keys[origin], topics[run_numbers[origin]]), values)
        batch.rejects = [
            reject._replace(source=str(runs[run_numbers[reject.position]].partition), position=offsets[reject.position])
            for reject in batch.rejects
        ]
        origins = batch.readings.drop_in_place("origin").to_numpy()
        names = batch.readings["series"]
        edges = origins.searchsorted([0, *accumulate(len(run.merge_times) for run in runs)])
        for run, first, last in zip(runs, edges, edges[1:], strict=False):
            self.affinity.record(run.partition, names.slice(first, last - first), origins[first:last])
        self.affinity.update_split()
        if len(runs) > 1 and self.affinity.order_matters:  # else each unit's readings are in order as they stand
            merge_times = np.concatenate([run.merge_times for run in runs])[origins]
            ties = _ties(batch.readings, run_numbers[origins], merge_times, self.affinity)
            batch.readings = batch.readings[np.lexsort([ties, merge_times])]
        return batch

    def _decode_in_merge_order(self, values: list[bytes | None], stamps: list[int], runs: list[Run]) -> Batch:
        """In a repeated hour, a local time is placed by the one before it, which may be on another partition."""
        decoder = self._registry or self._decoder
        if len(runs) == 1 or self._settings.timezone == "UTC":
            return decoder.decode(values, stamps)
        order = np.concatenate([run.merge_times for run in runs]).argsort(kind="stable").tolist()
        batch = placed(decoder.decode([values[n] for n in order], [stamps[n] for n in order]), order)
        batch.readings = batch.readings.sort("origin", maintain_order=True)
        return batch

    def _note_order(self, runs: list[Run], before: Offsets) -> None:
        if self.affinity.order_matters:
            if min(run.merge_times[0] for run in runs) <= self._latest_merge_time:
                self.cuts.append(before)
            self._latest_merge_time = max(run.merge_times[-1] for run in runs)


def _reaches(offsets: Offsets, goal: Offsets) -> bool:
    return all(offsets[partition] >= offset for partition, offset in goal.items())


def _ties(readings: pl.DataFrame, run_numbers: np.ndarray, merge_times: np.ndarray, affinity: Affinity) -> np.ndarray:
    """Within a millisecond the readings' own times decide, but a unit keeps its order within each partition."""
    units = readings["series"].replace({name: affinity.unit(name) for name in readings["series"].unique()})
    table = pl.DataFrame(
        {"time": readings["timestamp"].to_physical(), "unit": units, "run": run_numbers, "merge_time": merge_times}
    )
    return table.select(pl.col("time").fill_null(0).cum_max().over("unit", "run", "merge_time")).to_series().to_numpy()
