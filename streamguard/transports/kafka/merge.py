"""Messages of several partitions, merged by their Kafka timestamps.

A series that spans partitions is judged rightly only if no partition runs ahead of the others.
"""

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from operator import length_hint
from typing import NamedTuple

import numpy as np
import polars as pl

from streamguard.transports.kafka.client import Messages, Partition

_LONG_MILLISECOND = 4  # times its share of a batch
_ROOM = (128 << 20, 1 << 20)  # bytes: for all the queues together, but at least this for each
_LOOK_AHEAD = 255  # a timestamp is wild if most of this many following messages are earlier
_LEAP = 5000  # by at least this many milliseconds
_NEVER = np.iinfo(np.int64).min
_OVERHEAD = 200  # bytes that Python spends on a message


class Run(NamedTuple):
    partition: Partition
    messages: Messages
    merge_times: np.ndarray  # each message's place in the merge: the latest sound timestamp up to it in its partition


class Queue:
    """The fetched messages of one partition that have yet to be merged."""

    def __init__(self, room: int) -> None:
        self.messages = Messages([], [], [], [])
        self.merge_times = np.empty(0, np.int64)
        self._stamps = np.empty(0, np.int64)
        self._sizes = np.empty(0, np.int64)
        self._last_taken = _NEVER
        self._arrivals: deque[tuple[float, int]] = deque()  # when each fetch came, and its last offset
        self._room = room
        self._bytes = 0

    def __len__(self) -> int:
        return len(self.merge_times)

    @property
    def full(self) -> bool:
        return self._bytes > self._room

    @property
    def roomy(self) -> bool:
        return self._bytes < self._room / 2 or (self.merge_times[0] > self.last_complete_time() and not self.full)

    def count_within(self, size: int) -> int:
        """About how many messages take up that many bytes."""
        return size * len(self) // self._bytes + 1

    def add(self, messages: Messages) -> None:
        sure = max(len(self) - _LOOK_AHEAD, 0)
        for column, more in zip(self.messages, messages, strict=True):
            column += more  # type: ignore[operator]
        self._arrivals.append((time.monotonic(), messages.offsets[-1]))
        sizes = _lengths(messages.keys) + _lengths(messages.values) + _OVERHEAD
        self._sizes, self._bytes = np.concatenate([self._sizes, sizes]), self._bytes + int(sizes.sum())
        rest = _without_wild_stamps(
            np.array(self.messages.stamps[sure:]), self.merge_times[sure - 1] if sure else self._last_taken
        )
        self._set_stamps(np.concatenate([self._stamps[:sure], rest]))

    def take(self, count: int) -> tuple[Messages, np.ndarray]:
        taken, merge_times = Messages._make(column[:count] for column in self.messages), self.merge_times[:count]
        for column in self.messages:
            del column[:count]
        while self._arrivals and self._arrivals[0][1] <= taken.offsets[-1]:
            self._arrivals.popleft()
        self._sizes, self._bytes = self._sizes[count:], self._bytes - int(self._sizes[:count].sum())
        self._set_stamps(self._stamps[count:])
        self._last_taken = merge_times[-1]
        return taken, merge_times

    def last_complete_time(self) -> float:
        """The latest time that is safe to merge. Later ones may prove wild, or have more messages still to come."""
        if self.full:
            return self.merge_times[max(len(self) - 1 - _LOOK_AHEAD, 0)]
        return self.merge_times[-1 - _LOOK_AHEAD] - 1 if len(self) > _LOOK_AHEAD else -np.inf

    def last_time_by(self, moment: float) -> float:
        """The merge time of the last message that had arrived by then."""
        offset = max((last for arrived, last in self._arrivals if arrived <= moment), default=-1)
        count = bisect_right(self.messages.offsets, offset)
        return self.merge_times[count - 1] if count else -np.inf

    def _set_stamps(self, stamps: np.ndarray) -> None:
        self._stamps, self.merge_times = stamps, np.maximum.accumulate(stamps)


class Merge:
    def __init__(self, partitions: list[Partition]) -> None:
        room = max(_ROOM[0] // max(len(partitions), 1), _ROOM[1])
        self.queues = {partition: Queue(room) for partition in sorted(partitions)}

    def take(self, size: int, behind: Iterable[Partition], arrived_by: float | None, strict: bool) -> list[Run]:
        """About `size` bytes of the messages that can be merged now, in whole milliseconds.

        More is known to be coming on the partitions that are `behind`. With `arrived_by`, the merge goes no
        further than the messages that had arrived by that moment, which leaves time for stragglers.
        Unless `strict`, a millisecond that is far too large for one batch is cut.
        """
        waiting = {partition: queue for partition, queue in self.queues.items() if len(queue)}
        if not waiting:
            return []
        shares = {partition: queue.count_within(size // len(waiting)) for partition, queue in waiting.items()}
        limits = [self.queues[partition].last_complete_time() for partition in behind]
        limits += [waiting[each].merge_times[share - 1] for each, share in shares.items() if len(waiting[each]) > share]
        if arrived_by is not None:
            limits.append(max(queue.last_time_by(arrived_by) for queue in waiting.values()))
        limit = min(limits, default=np.inf)
        counts = {
            partition: int(queue.merge_times.searchsorted(limit, "right")) for partition, queue in waiting.items()
        }
        if not strict:
            counts = {
                partition: min(count, _LONG_MILLISECOND * shares[partition]) for partition, count in counts.items()
            }
        return [Run(partition, *waiting[partition].take(count)) for partition, count in counts.items() if count]


def _without_wild_stamps(stamps: np.ndarray, before: int) -> np.ndarray:
    """A timestamp far ahead of those on both its sides would hold up its partition, so it gets the next one."""
    if np.diff(stamps).min(initial=0) > -_LEAP:
        return stamps
    backwards = pl.Series(stamps[:0:-1]).rolling_quantile(0.5, "higher", window_size=_LOOK_AHEAD, min_samples=1)
    following = np.append(backwards.to_numpy()[::-1].astype(np.int64), stamps[-1])
    ahead = stamps > following + _LEAP
    latest = np.maximum.accumulate(np.where(ahead, before, stamps))
    # If what follows is also older than what came before, it is what follows that is out of place.
    sound = np.flatnonzero(~ahead | (following < latest))
    return stamps[sound[sound.searchsorted(np.arange(len(stamps)))]]


def _lengths(column: list[bytes | None]) -> np.ndarray:
    return np.fromiter(map(length_hint, column), np.int64, len(column))  # unlike `len`, it gives 0 for None
