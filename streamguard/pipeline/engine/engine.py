"""Readings in, rows and events out. A pure function of its state and its input: no clock, no I/O."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from streamguard import forecasting, treatment
from streamguard.core.events import EVENT, Event, named
from streamguard.core.records import FEW, ROW, Output
from streamguard.core.series.table import SeriesTable
from streamguard.core.settings import Settings
from streamguard.core.stage import Judged
from streamguard.core.vocabulary import ENDINGS, NO_TIME
from streamguard.detection import Detector, groups, methods
from streamguard.pipeline.engine import columns
from streamguard.pipeline.engine.endings import Endings
from streamguard.pipeline.engine.eviction import Usage
from streamguard.pipeline.engine.known_series import KnownSeries
from streamguard.pipeline.engine.learned import Carrier, Learned, taken
from streamguard.pipeline.logbook import Act, Entry, Logbook

_PIECE = 256  # series that are carried over at a time


class Engine:
    def __init__(self, settings: Settings, threaded: bool = True) -> None:
        """Unless `threaded`, it keeps to the caller's thread."""
        self._threaded = threaded
        self.series = SeriesTable(settings.max_series)
        self._usage = Usage(self.series)
        self.logbook = Logbook(self.series)
        self.logbook.load(settings.entries)
        self._endings = Endings(self.logbook)
        self._fit(settings)
        self._has_origin = False
        self._dismissed: list[Output] = []
        self.in_history: dict[str, dict[str, int]] = {}
        """By series and id, the last position of each open event that so far lies wholly in a `--history`."""

    def _fit(self, settings: Settings) -> None:
        self.settings = settings
        with self.series.refitting():
            self.detector = Detector(settings, self.series, methods.rule(settings, self.series), self._threaded)
            self._groups = groups.stages(settings, self.series)
            self.stages = treatment.stages(settings, self.series, self._groups)
            self.stages += forecasting.stages(settings, self.series)
            self._carrier = Carrier(settings, self.series)

    @property
    def known_series(self) -> KnownSeries:
        return KnownSeries(self.series, self.detector)

    def reconfigure(self, settings: Settings) -> None:
        """Go on under other settings, as a restart would. If they are refused, nothing has changed."""
        known = list(self.series.slots)
        pieces = [known[first : first + _PIECE] for first in range(0, len(known), _PIECE)]
        trial = Engine(settings)
        for names in pieces:
            trial.restore(self.export(names))
            trial.forget(names)
        banks, ended = self._carrier.banks(), self.ended()
        self._fit(settings)
        self._carrier.ended, self._carrier.said = ended, trial._carrier.said
        for names in pieces:
            self.restore(taken(banks, names, self._slots(names)))

    def process(self, readings: pl.DataFrame) -> Output:
        """Judge a table of `READINGS`."""
        self._has_origin |= "origin" in readings.columns
        slots = self.series.admit(readings["series"])
        if len(slots) == len(readings) and not self._dismissed:
            return self._process(readings, slots)
        return self._after_dismissed(list(self._process_evicting(readings, slots)))

    def learn(self, readings: pl.DataFrame) -> None:
        """Process readings of which nobody is to hear."""
        ended, dismissed, self._dismissed = self.ended(), self._dismissed, []
        self.process(readings)
        self._carrier.ended, self._dismissed = ended, dismissed

    def settle(self, names: list[str]) -> None:
        """These series have `learn`ed their past: drop its rows that wait, and take the time since for no gap."""
        self.detector.excuse(self._slots(names))
        self.flush(self._slots(names))

    def judge(self, rows: np.ndarray) -> Judged:
        """Judge `ROW` records of which `slot`, `time`, `value` and `origin` are set."""
        if (marked := self.logbook.mark(rows)) == len(rows):
            return self._judge(rows)
        parts = [_copied(self._judge(rows[:marked]))]
        while len(rows := rows[marked:]):
            name = self.series.names[rows[0]["slot"]]
            parts += [_copied(self._act(name, act)) for act in self.logbook.acts(name, int(rows[0]["time"]))]
            marked = self.logbook.mark(rows, acted=True)
            parts.append(_copied(self._judge(rows[:marked])))
        return np.concatenate([rows for rows, _ in parts]), np.concatenate([events for _, events in parts])

    def _judge(self, rows: np.ndarray) -> Judged:
        self._usage.count(rows)
        events = self.detector.judge(rows)
        for stage in self.stages:
            rows, events = stage.push(rows, events)
        return rows, events

    def _act(self, name: str, act: Act) -> Judged:
        """Do what an entry of the logbook asks before a series' next reading."""
        slots = self._slots([name])
        if act.action == "replaced":
            judged = self._last_words(slots, "replaced")
            self.logbook.renew(name)
            return judged
        if act.action == "normal":
            return np.empty(0, ROW), self.detector.accept(slots[0], act.start, act.end)
        return np.empty(0, ROW), self.detector.pause(slots[0], act.end, act.action)

    def enter(self, entry: Entry, now: int) -> None:
        """Put an entry in force that a person has just made, at the time `now`."""
        self.logbook.enter(entry)
        self.end_early(self.logbook.names(entry.series), NO_TIME if entry.filed else now)

    def end_early(self, names: Iterable[str], now: int = NO_TIME) -> None:
        """Let the next output close the events that the logbook ends, without waiting for these series' readings."""
        standing = named(self._open_events(self._slots(names)), self.series.names)
        self._carrier.ended += self._endings.announce(standing, now)

    def _last_words(self, slots: np.ndarray, why: str = "forgotten") -> Judged:
        """What series that are about to be forgotten still hold, and the closing records of their events."""
        rows, events = self.flush(slots)
        ended = self._open_events(slots)
        ended["closed"], ended["ended"] = True, ENDINGS.index(why)
        return rows, np.concatenate([events, ended])

    def preview(self, row: np.ndarray) -> None:
        """Let the detector alone judge one record of a known series, and then put back what it knew."""
        slot = int(row["slot"][0])
        before = [(raw := part[slot], raw.copy()) for bank in self.series.banks.values() for part in bank.parts]
        self.detector.judge(row)
        for raw, copy in before:
            raw[:] = copy

    def evict(self) -> tuple[Output, np.ndarray]:
        """Make room in a full table. Returns what the evicted series still held, and their slots."""
        slots = self._usage.idlest()
        output = self._output(*self._last_words(slots))
        self.series.remove([self.series.names[slot] for slot in slots.tolist()])
        self.series.evicted += len(slots)
        return output, slots

    def finish(self, flush: bool = True) -> Output:
        """The end of the input: open events as they stand and, with `flush`, the rows that still wait."""
        slots = self._slots(self.series.slots)
        rows, events = self.flush(slots if flush else slots[:0])
        output, standing = self._output(rows, events), named(self._open_events(slots), self.series.names)
        ended = [event for event in self._endings.announce(standing, self.logbook.newest()) if event.closed]
        output = output._replace(events=output.events + ended + self._endings.still_open(standing))
        return self._after_dismissed([(output, slots[:0])])

    def flush(self, slots: np.ndarray) -> Judged:
        """The records that these series still hold back, as they stand."""
        rows, events = np.empty(0, ROW), np.empty(0, EVENT)
        for stage in self.stages:
            passed, released = stage.push(rows, events), stage.flush(slots)
            rows, events = np.concatenate([passed[0], released[0]]), np.concatenate([passed[1], released[1]])
        return rows, events

    def open_events(self, names: Iterable[str]) -> list[Event]:
        """The events that these series have open, but for those that only a history has shown. Changes nothing."""
        events = self._endings.still_open(named(self._open_events(self._slots(names)), self.series.names))
        return [event for event in events if not self.is_history(event)]

    def is_history(self, event: Event) -> bool:
        last = self.in_history.get(event.series, {}).get(event.id)
        return last is not None and event.end_position <= last

    def overdue(self, names: list[str], silent_seconds: np.ndarray) -> list[Event]:
        """The open `gap` event of each of these series for which that long a silence is one. Changes nothing."""
        gaps = named(self.detector.overdue(self._slots(names), silent_seconds), self.series.names)
        return [gap for gap in gaps if not self.logbook.excusing(gap, gap.end_time)]

    def export(self, names: Iterable[str] | None = None) -> Learned:
        """A copy of what is known of these series, or of all."""
        known = [name for name in (self.series.slots if names is None else names) if name in self.series.slots]
        return self._carrier.export(known, self._slots(known))

    def restore(self, learned: Learned) -> None:
        """Take in what some engine exported, under whatever settings and release."""
        slots = np.array([self.series.renew(name) for name in learned.names], np.int64)
        self._carrier.restore(learned, slots)
        self._usage.resume(slots)
        for stage in self._groups:
            self._carrier.ended += named(stage.abandon(slots), self.series.names)

    def ended(self) -> list[Event]:
        """The events that restoring has closed, unless an output has had them already."""
        events, self._carrier.ended = self._carrier.ended, []
        return events

    def forget(self, names: Iterable[str]) -> None:
        """Drop series that another worker has taken over."""
        self.series.remove(names)

    def dismiss(self, learned: Learned) -> None:
        """Let the next output have the rows that these copies of series hold back, and close their events."""
        other = Engine(self.settings, threaded=False)
        other.restore(learned)
        self._dismissed.append(other._output(*other._last_words(other._slots(learned.names))))
        self._dismissed[-1].records["slot"] = -1

    def _after_dismissed(self, steps: list[tuple[Output, np.ndarray]]) -> Output:
        dismissed, self._dismissed = [(output, np.empty(0, np.int64)) for output in self._dismissed], []
        return _joined(dismissed + steps, len(self.series.names))

    def _process(self, readings: pl.DataFrame, slots: np.ndarray) -> Output:
        rows = columns.Readings(readings).records(np.arange(len(slots)), slots)
        rows["origin"] = readings["origin"].to_numpy() if "origin" in readings.columns else -1
        judged, events = self.judge(rows)
        return self._output(judged, events, readings if judged is rows else None)

    def _process_evicting(self, readings: pl.DataFrame, slots: np.ndarray) -> Iterator[tuple[Output, np.ndarray]]:
        """Room is made at the very reading that needs it, so that who is evicted never depends on batch size."""
        offered = len(readings)
        while True:
            yield self._process(readings.head(len(slots)), slots), slots[:0]
            readings = readings.slice(len(slots))
            if len(slots) < offered:
                yield self.evict()
            if readings.is_empty():
                return
            offered = min(len(readings), 2 * len(slots) + FEW // 2)  # looking at all the rest would be quadratic
            slots = self.series.admit(readings["series"].head(offered))

    def _slots(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self.series.slots[name] for name in names], np.int64)

    def _open_events(self, slots: np.ndarray) -> np.ndarray:
        events = self.detector.open_events(slots)
        for stage in self._groups:
            events = stage.standing(slots, events)
        return events

    def _output(self, rows: np.ndarray, events: np.ndarray, same_order: pl.DataFrame | None = None) -> Output:
        if same_order is None:
            table = [columns.times_of(rows), self.series.names_of(rows["slot"])]
        else:
            table = [same_order["timestamp"], same_order["series"]]
        verdicts = columns.Verdicts(len(rows), self.settings.treats)
        verdicts.put(rows, at_origin=False)
        table += verdicts.columns()
        if self._has_origin:
            table.append(pl.Series("origin", rows["origin"].copy()))
        records = self._endings.without_repeats(named(events, self.series.names))
        return Output(pl.DataFrame(table), self.ended() + records, rows)


def _copied(judged: Judged) -> Judged:
    """A stage may write its next records over its last."""
    return judged[0].copy(), judged[1].copy()


def _joined(steps: list[tuple[Output, np.ndarray]], slot_count: int) -> Output:
    """One output from several, each with the slots freed after it. A row whose series is gone gets the slot -1."""
    freed = np.zeros(slot_count, bool)
    for output, slots in reversed(steps):
        freed[slots] = True
        output.records["slot"][freed[output.records["slot"]]] = -1
    tables, events, records = zip(*(output for output, _ in steps), strict=True)
    return Output(pl.concat(tables, rechunk=True), [each for some in events for each in some], np.concatenate(records))
