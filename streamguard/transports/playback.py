"""Batches that already exist, as a source: at full speed, or paced by their own timestamps."""

import time
from collections.abc import Iterable, Iterator
from threading import Event

import numpy as np

from streamguard.core.records import Batch
from streamguard.core.vocabulary import NO_TIME

_IDLE_SECONDS = 0.2


class Playback:
    """Ends early on `stop`. With `keeps_position`, only where a batch says how far the input has been read."""

    def __init__(self, batches: Iterable[Batch], stop: Event, keeps_position: bool = False) -> None:
        self._batches = iter(batches)
        self._stop = stop
        self._keeps_position = keeps_position
        self._may_stop = True
        self.complete = False

    def read(self) -> Batch | None:
        if self._stop.is_set() and self._may_stop:
            return None
        batch = next(self._batches, None)
        self.complete = batch is None
        self._may_stop = not self._keeps_position or batch is None or batch.position is not None
        return batch

    def close(self) -> None:
        self._batches = iter(())


def paced(batches: Iterable[Batch], speed: float, stop: Event) -> Iterator[Batch]:
    """The same readings, each once its time has come. Only the last piece of a batch carries its position."""
    first, latest, began = None, NO_TIME, 0.0
    for batch in batches:
        clock = _clock(batch, latest)
        if len(clock) and (latest := int(clock[-1])) != NO_TIME and first is None:
            first, began = int(clock[clock != NO_TIME][0]), time.monotonic()
        due = began + (clock.astype(float) - first) / 1e9 / speed if first is not None else np.zeros(len(clock))
        done = 0
        while not stop.is_set() and (ready := int(np.searchsorted(due, time.monotonic(), "right"))) < len(due):
            yield Batch(batch.readings[done:ready], caught_up=True)
            done = ready
            stop.wait(min(due[ready] - time.monotonic(), _IDLE_SECONDS))
        if stop.is_set():
            yield Batch()  # lets a run that keeps no position end here
        yield Batch(batch.readings[done:], batch.rejects, batch.position, caught_up=True)


def _clock(batch: Batch, earlier: int) -> np.ndarray:
    """The time at which each reading is due. It never runs back, and one wild time does not hold up the rest."""
    times = batch.readings["timestamp"].to_physical().fill_null(NO_TIME).to_numpy()
    following = np.append(times[1:], times[-1:])
    return np.maximum.accumulate(np.maximum(np.minimum(times, following), earlier))
