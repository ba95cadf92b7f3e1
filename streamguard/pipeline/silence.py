"""Notices silence in a live stream while it lasts, by opening the `gap` event that the detector would open later."""

import functools
import time
from collections.abc import Callable, Iterable
from math import nan

import numpy as np

from streamguard.core.events import GAP_TRACK, Event
from streamguard.core.records import Batch, Output
from streamguard.core.vocabulary import NO_TIME, WHOLE_INPUT
from streamguard.detection.timing.arrivals import Arrivals
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.engine.endings import closed

_LONGEST_STEP = 2.0  # seconds between caught-up turns that count as waiting; the rest was spent behind
_PAUSE_MARGIN, _PAUSE_MEMORY = 3.0, 0.95
_FEWEST = 16  # readings without times that must have come before more are missed
_LOGBOOK_EVERY = 10.0  # seconds between looks at whether an entry has begun or ended

_LISTENING = np.dtype(
    [
        ("readings", "i8"),  # that said something new, as counted at the last sweep
        ("timeless", "i8"),  # readings without times that this run has heard live
        ("deliveries", "i8"),  # the sweeps at which they were
        ("heard", "f8"),  # when that count last changed
        ("pause", "f8"),  # the longest recent wait between deliveries, which may each hold many readings
        ("patience", "f8"),  # the wait that its own cadence and habits explain
        ("limit", "f8"),  # the wait that is a silence
        ("due", "f8"),  # when to speak up; 0 for never
        ("live", "?"),  # heard while caught up, and not only in restored state or a backlog
    ],
    align=True,
)


class Silence:
    """Its clock runs only while the loop is caught up, so that a backlog never looks like silence."""

    def __init__(self, engine: Engine, clock: Callable[[], float] = time.monotonic) -> None:
        self._engine, self._series, self._clock = engine, engine.series, clock
        self._listening = engine.series.bank(_LISTENING)
        self._sweep_every = min(1.0, engine.settings.min_silence / 4)
        self._now = self._last_sweep = self._input_heard = self._stopped_at = 0.0
        self._last_turn = clock()
        self._open: dict[str, Event] = {}
        self._excused: set[str] = set()  # open without an alert of their own, as the whole input had stopped
        self._stop: Event | None = None
        self._logbook_version = 0, 0.0
        self._forgotten: list[Event] = []  # open in series that were removed during this turn
        self._evicted = 0
        engine.series.on_remove.append(self._remove)

    def watch(self, batch: Batch, output: Output) -> Output:
        """The output, with a record for each silence that has begun or ended. Call it on every turn of the loop."""
        if self._open and output.events:
            output = output._replace(events=[self._handed_over(event) for event in output.events])
        if self._forgotten:
            output = output._replace(events=self._orphans() + output.events)
        self._evicted = self._series.evicted
        if not batch.caught_up:
            return output
        slots = output.records["slot"]
        self._listening.records["live"][slots[slots >= 0]] = True
        if len(timeless := slots[output.records["time"] == NO_TIME]):
            np.add.at(self._listening.records["timeless"], timeless[timeless >= 0], 1)
        turn = self._clock()
        self._now += min(turn - self._last_turn, _LONGEST_STEP)
        self._last_turn = turn
        if self._now - self._last_sweep < self._sweep_every:
            return output
        self._last_sweep = self._now
        events = self._listen() + self._answered() + self._speak_up()
        return output._replace(events=output.events + events) if events else output

    @functools.cached_property
    def _arrivals(self) -> Arrivals:
        return Arrivals(self._engine.settings, self._series)

    def _handed_over(self, event: Event) -> Event:
        """Hand a silence over to the detector, once that has opened its own `gap` event for it."""
        early = self._open.get(event.series)
        if not (early and event.track == GAP_TRACK and event.key == early.key):
            return event
        if event.closed and event.series in self._excused:
            event = event._replace(severity=None)
        self._drop(event.series)
        # A true gap says nothing of the usual wait between deliveries.
        self._listening.records["heard"][self._series.slots[event.series]] = self._now
        return event

    def _listen(self) -> list[Event]:
        """Start the wait afresh for each series that has been heard, and close what that disproves."""
        records, readings = self._listening.records, self._engine.detector.news()
        heard = np.flatnonzero(readings != records["readings"])
        if not len(heard):
            # With all its series handed to other workers, this one has no input to miss.
            return [] if self._excused else self._resume()
        before = records[heard]
        waited = np.where(before["readings"] > 0, self._now - before["heard"], 0)
        returned = sorted(self._open.keys() & self._names(heard)) if self._open else []
        ended = [self._ended(name) for name in returned]
        # A wait that was foreseen, such as a night, says nothing of how readings are delivered.
        foreseen = (waited <= before["patience"]) & (before["patience"] < np.inf)
        pause = np.maximum(before["pause"] * _PAUSE_MEMORY, np.where(foreseen, 0, waited))
        patience = records["patience"][heard] = self._patience(heard, readings[heard])
        least = np.maximum(pause * _PAUSE_MARGIN, self._engine.settings.min_silence)
        limit = np.maximum(patience, least)
        records["readings"][heard], records["heard"][heard], records["pause"][heard] = readings[heard], self._now, pause
        records["limit"][heard], records["due"][heard] = limit, self._now + limit
        self._input_heard = self._now
        return ended + self._resume()

    def _patience(self, slots: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """The wait that would be a gap to each of these series, which have just been heard."""
        patience, records = self._engine.detector.patience(slots), self._listening.records
        timeless = self._engine.detector.is_timeless(slots) & records["live"][slots]
        if timeless.any():
            records["deliveries"][slots[timeless]] += 1
            own = self._arrivals.hear(slots[timeless], readings[timeless], round(time.time() * 1e3) * 10**6)
            # Readings that come in few deliveries leave the wait between those to decide.
            own[np.isinf(own) & (records["timeless"][slots] >= _FEWEST)[timeless]] = 0
            patience[timeless] = np.where(self._engine.detector.has_gap(slots[timeless]), np.inf, own)
        unheard = np.flatnonzero(~records["live"][slots])
        watched = np.array([self._engine.settings.watches(name) for name in self._names(slots[unheard])], bool)
        patience[unheard[~watched]] = np.inf
        return patience

    def _timeless_gap(self, slot: int, wait: float) -> Event:
        """The clock of arrival counts deliveries, each of which may hold many readings."""
        gap, record = self._arrivals.gap(slot, wait, self._engine.settings), self._listening.records[slot]
        return gap._replace(points=max(1, round(gap.points * record["timeless"] / record["deliveries"])))

    def _ended(self, name: str) -> Event:
        """The last record of a silence for which the detector sees no gap."""
        slot, early = self._series.slots[name], self._drop(name)
        if not self._engine.detector.is_timeless(np.array([slot]))[0]:  # the readings were only held up on their way
            return early._replace(closed=True, points=0)
        whole = self._timeless_gap(slot, self._now - self._listening.records["heard"][slot])
        return whole._replace(closed=True, severity=early.severity)

    def _resume(self) -> list[Event]:
        """End a stop of the whole input. Series come back one by one, so each gets its full time again."""
        if not self._stop:
            return []
        records = self._listening.records
        awaited = records["due"] > 0
        awaited[[self._series.slots[name] for name in self._excused]] = True
        records["due"][awaited] = self._now + records["limit"][awaited]
        stop, self._stop = self._stop, None
        return [
            stop._replace(closed=True, end_time=stop.end_time + round((self._now - self._stopped_at) * 1e3) * 10**6)
        ]

    def _speak_up(self) -> list[Event]:
        records = self._listening.records
        due = np.flatnonzero((records["due"] > 0) & (records["due"] < self._now))
        if not len(due):
            return []
        records["due"][due] = 0
        waits, timeless = self._now - records["heard"][due], self._engine.detector.is_timeless(due)
        overdue = self._engine.overdue(self._names(due[~timeless]), waits[~timeless])
        overdue += [self._timeless_gap(slot, wait) for slot, wait in zip(due[timeless], waits[timeless], strict=True)]
        events = [event for event in overdue if not (self._retired(event) or self._excuse(event))]
        if self._engine.logbook.entries:  # what excuses a silence may end before it does
            unspoken = set(filter(self._engine.logbook.entries_on, self._names(due))) - {each.series for each in events}
            self._engine.end_early(unspoken, time.time_ns())
            self._await(unspoken)
        alerts = [event for event in events if event.severity and event.series not in self._excused]
        opening = []
        if alerts and not self._stop and self._all_quiet(due):
            self._stop, self._stopped_at = _stop_event(alerts[0]), self._now
            opening = [self._stop]
        return opening + [self._opened(event) for event in events]

    def _answered(self) -> list[Event]:
        """The closing record of each silence that the logbook has since made no news."""
        version = self._engine.logbook.version, self._now // _LOGBOOK_EVERY
        if version == self._logbook_version or not self._engine.logbook.entries:
            return []
        self._logbook_version = version
        actions = {name: action for name, event in self._open.items() if (action := self._excuse(event))}
        self._await(actions)
        return [closed(self._drop(name), action) for name, action in actions.items()]

    def _excuse(self, silence: Event) -> str | None:
        limit = self._listening.records["limit"][self._series.slots[silence.series]]
        return self._engine.logbook.excusing(silence, time.time_ns(), limit)

    def _await(self, names: Iterable[str]) -> None:
        records, slots = self._listening.records, [self._series.slots[name] for name in names]
        records["due"][slots] = self._now + np.minimum(records["limit"][slots], _LOGBOOK_EVERY)

    def _all_quiet(self, due: np.ndarray) -> bool:
        """Whether nothing has come for long enough that several series were missed, and not only slow ones remain."""
        records, quiet = self._listening.records, self._now - self._input_heard
        missed = (records["readings"] > 0) & (records["limit"] < 2 * quiet)
        # A series that was already silent when the input was last heard tells nothing new.
        missed &= records["heard"] + records["limit"] > self._input_heard
        return bool(missed[due].any() and np.count_nonzero(missed) > 1)

    def _opened(self, event: Event) -> Event:
        if self._stop and event.severity:
            self._excused.add(event.series)
            event = event._replace(severity=None)
        else:
            self._excused.discard(event.series)
        self._open[event.series] = event
        return event

    def _retired(self, event: Event) -> bool:
        live = self._listening.records["live"][self._series.slots[event.series]]
        return not live and event.start_time < (time.time() - self._engine.settings.retire_after) * 1e9

    def _names(self, slots: np.ndarray) -> list[str]:
        return [self._series.names[slot] for slot in slots.tolist()]

    def _drop(self, name: str) -> Event:
        self._excused.discard(name)
        return self._open.pop(name)

    def _remove(self, slots: np.ndarray) -> None:
        self._forgotten += [self._drop(name) for name in self._open.keys() & self._names(slots)]

    def _orphans(self) -> list[Event]:
        """Closes the silences of series that were evicted or replaced. Another worker carries on with the rest."""
        forgotten, self._forgotten = self._forgotten, []
        if self._series.evicted > self._evicted:
            return [closed(event, "forgotten") for event in forgotten]
        book = self._engine.logbook
        is_new = (event for event in forgotten if event.series in self._series.slots)
        return [
            closed(each, "replaced")
            for each in is_new
            if any(e.action == "replaced" for e in book.entries_on(each.series))
        ]


def _stop_event(first: Event) -> Event:
    return first._replace(series=WHOLE_INPUT, points=0, magnitude=nan, value=nan, expected=nan, lower=nan, upper=nan)
