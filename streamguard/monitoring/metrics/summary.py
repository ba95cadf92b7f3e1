"""All that a scrape shows of the stream, kept up to date by the loop."""

import threading
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from streamguard.core.events import Event
from streamguard.core.records import Batch, Output
from streamguard.core.vocabulary import ALERTS, KINDS, NO_TIME
from streamguard.formats.kernels.faults import REJECTS
from streamguard.monitoring.metrics.gauges import Gauges
from streamguard.monitoring.metrics.incidents import Incident, Incidents
from streamguard.pipeline.engine import Engine

_TIDY_SECONDS = 1.0


class View(NamedTuple):
    """A copy of the summary, which the loop does not change."""

    names: list[str]  # of the exported series
    latest: np.ndarray  # a `LATEST` record for each of them
    tally: np.void
    incidents: dict[Incident, Event]
    silent: set[str]
    events: dict[str, int]
    alerts: dict[str, int]
    rejects: dict[str, int]
    series: int
    evicted: int
    behind_since: float | None


class Summary:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._gauges = Gauges(engine.settings, engine.series)
        self._incidents = Incidents(engine.settings.alert_hold)
        self._events = Counter({kind: 0 for kind in KINDS if kind})
        self._alerts = Counter({severity: 0 for severity in ALERTS if severity})
        self._rejects = Counter({reason: 0 for reason, _ in REJECTS.values()})  # a rate needs the 0 before the 1
        self._counted: dict[str, dict[int, Event]] = {}  # the last record of each open event, by series and track
        self._newcomers: set[str] = set()  # restored or back from retirement, perhaps with open events
        self._behind_since: float | None = time.time()
        self._next_tidy = 0.0
        for name, slot in engine.series.slots.items():
            self._add(slot, name)
        engine.series.on_add.append(self._add)
        engine.series.on_remove.append(self._remove)

    def take(self, batch: Batch, output: Output, now: float) -> None:
        with self._lock:
            self._gauges.take(output.records, now)
            for reject in batch.rejects:
                self._rejects[reject.reason] += 1
            for event in output.events:
                self._count(event)
            self._follow(output.events + self._restored_events(batch, now), batch.caught_up, now)
            if now >= self._next_tidy:
                self._next_tidy = now + _TIDY_SECONDS
                self._incidents.expire(now)
                self._incidents.forget(self._names(self._gauges.retire(now)))
                self._newcomers |= self._names(self._gauges.returned())

    def view(self) -> View:
        with self._lock:
            series = self._engine.series
            latest, tally = self._gauges.copy()
            names = [series.names[slot] for slot in latest["slot"].tolist()]
            counts = dict(self._events), dict(self._alerts), dict(self._rejects)
            return View(
                names,
                latest,
                tally,
                *self._incidents.current(),
                *counts,
                len(series),
                series.evicted,
                self._behind_since,
            )

    def _count(self, event: Event) -> None:
        """An event counts when it closes, as its kind is known only then; an alert, when it is raised or escalated."""
        tracks = self._counted.pop(event.series, {})
        before = tracks.pop(event.track, None)
        if event.severity and not (before and before.key == event.key and before.severity == event.severity):
            self._alerts[event.severity] += 1
        if event.closed:
            self._events[event.kind] += 1
        else:
            tracks[event.track] = event
        if tracks:
            self._counted[event.series] = tracks

    def _restored_events(self, batch: Batch, now: float) -> list[Event]:
        if not (batch.caught_up and self._newcomers):
            return []
        newcomers, self._newcomers = self._newcomers, set()
        events = self._engine.open_events(filter(self._engine.settings.watches, newcomers))
        for event in events:
            self._counted.setdefault(event.series, {}).setdefault(event.track, event)
        return [event for event in events if not self._long_silent(event, now)]

    def _long_silent(self, event: Event, now: float) -> bool:
        """A restart does not bring back the alerts of a series that had been retired."""
        old = NO_TIME < event.end_time < (now - self._engine.settings.retire_after) * 1e9
        return old and self._gauges.retire_if_unheard(self._engine.series.slots[event.series])

    def _follow(self, events: list[Event], caught_up: bool, now: float) -> None:
        self._behind_since = None if caught_up else self._behind_since or now
        self._incidents.take(events, caught_up, now)
        for event in events:
            if not event.closed and (slot := self._engine.series.slots.get(event.series)) is not None:
                self._gauges.postpone_retirement(slot, now)

    def _add(self, slot: int, name: str) -> None:
        self._gauges.add(slot, name, self._engine.settings)
        self._newcomers.add(name)

    def _remove(self, slots: np.ndarray) -> None:
        with self._lock:
            self._gauges.release(slots)
            self._incidents.forget(names := self._names(slots))
            self._newcomers -= names
            for name in names:
                self._counted.pop(name, None)

    def _names(self, slots: np.ndarray) -> set[str]:
        return {self._engine.series.names[slot] for slot in slots.tolist()}
