"""Runs batches of rows through the compiled detector."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, cast

import numpy as np

from streamguard.core.compiled import kernel, lanes, step
from streamguard.core.events import EVENT, FAULT_TRACK, GAP_TRACK, LIMIT_TRACK, TRACKS
from streamguard.core.records import FEW, ROW
from streamguard.core.series import Bank, SeriesTable
from streamguard.core.series.order import counting_sort
from streamguard.core.settings import Settings
from streamguard.core.stage import Rule
from streamguard.core.vocabulary import ENDINGS, MAINTENANCE, NO_TIME, OK
from streamguard.detection import migrations
from streamguard.detection.alerting import accepted_faults, assessor, suppression
from streamguard.detection.alerting import rule as alert_rule
from streamguard.detection.alerting.features import FEATURES
from streamguard.detection.forecast import baseline
from streamguard.detection.judge import judge
from streamguard.detection.naming import journal
from streamguard.detection.options import OPTIONS, options_of
from streamguard.detection.other_methods import follow_rule
from streamguard.detection.screen import screen
from streamguard.detection.state import BUSY_LEARNED_BYTES, BUSY_STATE_BYTES, LEARNED, LIMITS, STATE, WORK
from streamguard.detection.timing import clock, gaps, wall
from streamguard.detection.usual import model as usual

_NO_EVENTS, _NO_RULINGS, _NO_FEATURES = np.empty(0, EVENT), np.empty(0, ROW), np.empty((0, FEATURES), "f4")
_AS_GIVEN = np.empty(0, np.int32)  # in place of an order
_WORTH_SHARING = 8192  # rows, beside which handing some to another thread costs little
_PART_ENDS = np.array([0, 0.3, 0.55, 0.7, 0.82, 0.92, 1])  # ever smaller, so that the threads finish together
_NORMAL = ENDINGS.index("normal")
_AHEAD = 3  # readings
_ROW_BYTES = ROW.itemsize
_SHAPED_BY = ("season", "counter", "circular", "timezone")


@functools.cache
def _helper(_process: int) -> ThreadPoolExecutor:
    """One for each process, as a thread does not outlive a fork."""
    return ThreadPoolExecutor(1, "judge")


class Detector:
    def __init__(
        self, settings: Settings, series: SeriesTable, rule: Rule | None = None, threaded: bool = True
    ) -> None:
        self._rule, self._threaded = rule, threaded
        self.alert_rule = alert_rule.shipped()
        self._states = series.bank(
            STATE, "detector", LEARNED, depends=_SHAPED_BY, limits=LIMITS, migrations=(migrations.from_1,)
        )
        self._learned = cast(Bank, self._states.later)
        self._options = series.options(settings, OPTIONS, options_of)
        # A rule must know each row's status before the detector sees the row, so it has a clock that runs ahead.
        self._rule_clocks = series.bank(clock.CLOCK, "rule_clock", depends=_SHAPED_BY) if rule else None
        self._zone = wall.offsets(settings.timezone, settings.holidays)
        self._events = [np.empty(256, EVENT), np.empty(256, EVENT)]  # room for each thread
        self._work = [np.zeros(1, WORK), np.zeros(1, WORK)]
        self._features = _NO_FEATURES

    def judge(self, rows: np.ndarray) -> np.ndarray:
        """Fill in the rows, and return the event records that they caused."""
        rulings = _NO_RULINGS
        if self._rule and self._rule_clocks:
            rulings = rows.copy()
            _screen_all(self._rule_clocks.records, self._options.records, rulings, self._zone)
            self._rule.judge(rulings)
        slots = len(self._states.records)
        if len(rows) < min(max(slots, FEW), _WORTH_SHARING):  # few rows among many series are not worth sorting
            events = self._judge_part(0, rows, rulings, _AS_GIVEN)
        else:  # with each series' rows together, its state stays in the processor's cache
            events = self._judge_sorted(rows, rulings, *counting_sort(rows["slot"].copy(), slots))
        return events[np.argsort(events["row"], kind="stable")] if len(events) else events

    def trace(self, rows: np.ndarray) -> np.ndarray:
        """Judge the rows, and return what the alert rule was told of each: NaN where it was not asked."""
        features = self._features = np.full((len(rows), FEATURES), np.nan, "f4")
        self.judge(rows)
        self._features = _NO_FEATURES
        return features

    def _judge_sorted(self, rows: np.ndarray, rulings: np.ndarray, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Series are independent, so two threads can share them. Each takes the next part, as either may be held up."""
        if not self._threaded or len(rows) < _WORTH_SHARING:
            return self._judge_part(0, rows, rulings, order)
        ends = np.unique(starts[np.searchsorted(starts, len(rows) * _PART_ENDS)])
        parts = iter([order[start:end] for start, end in pairwise(ends)])

        def judge_parts(thread: int) -> list[np.ndarray]:
            return [self._judge_part(thread, rows, rulings, part).copy() for part in parts]

        if len(ends) <= 2:
            return judge_parts(0)[0]
        helped = _helper(os.getpid()).submit(judge_parts, 1)
        try:
            own = judge_parts(0)
        finally:  # even after an interrupt, the state must not be left to another thread
            others = [] if helped.cancel() else helped.result()
        return np.concatenate(own + others)

    def _judge_part(self, thread: int, rows: np.ndarray, rulings: np.ndarray, order: np.ndarray) -> np.ndarray:
        known, done, written = (self._states.records, self._learned.records, self._options.records), 0, 0
        shared = self._zone, self.alert_rule, self._work[thread], self._features
        while True:
            events = self._events[thread]
            done, written = _judge_all(*known, rows, order, rulings, *shared, events, done, written)
            if written + journal.OUTBOX <= len(events):
                return events[:written] if written else _NO_EVENTS
            self._events[thread] = np.resize(events, 4 * len(events))

    def open_events(self, slots: np.ndarray) -> np.ndarray:
        journals = self._states.records["journal"]
        which, tracks = np.nonzero(journals["open"][slots])
        events = journals["events"][slots[which], tracks]
        events["slot"], events["row"] = slots[which], 0
        return events

    def accept(self, slot: int, start: int, end: int) -> np.ndarray:
        """A person has called a span normal, so its like raises no further alert. Returns the events that this ends."""
        events = np.empty(TRACKS, EVENT)
        events = events[: _accept(self._states.records, self._learned.records, int(slot), int(start), int(end), events)]
        events["slot"], events["row"] = slot, 0
        return events

    def pause(self, slot: int, until: int, why: str) -> np.ndarray:
        """Close a series' events, and take its silence before this time for no gap. Returns their last records."""
        slots, state = np.array([slot]), self._states.records[slot]
        events = self.open_events(slots)
        events["closed"], events["ended"] = True, ENDINGS.index(why)
        state["journal"]["open"], state["episode"]["standing"] = 0, 0
        if (incident := self._learned.records[slot]["alerts"]["incident"])["open"]:
            incident["open"] = False
        self.excuse(slots, until)
        return events

    def usual(self, slot: int, times: np.ndarray) -> np.ndarray:
        """Three rows: the usual course at these times, and the lowest and highest usual readings. NaN if unknown."""
        if not (self._states.records["clock"]["timed"][slot] and self._options.records["is_plain"][slot]):
            return np.full((3, len(times)), np.nan)
        return _usual_at(self._learned.records, int(slot), np.array(times, np.int64), self._zone)

    def describe(self, slot: int) -> dict[str, Any]:
        """What is known of a series. Lengths are in seconds, or in readings where it has no times."""
        state = self._states.records[slot]
        cadence, forecast = float(state["clock"]["cadence"]), self._learned.records[slot]["model"]["baseline"]
        in_ticks = np.arange(3) == (-1 if forecast["cycle_by_clock"] else baseline.CYCLE)
        periods = forecast["seasons"]["period"] * np.where(in_ticks, cadence, 1)
        return {
            "cadence": cadence or None,
            "readings": int(state["clock"]["seen"]),
            "age": float(state["clock"]["steady"]),
            "seasons": periods[(forecast["seasons"]["bins"] > 0) & forecast["seasons"]["known"]].tolist(),
        }

    def news(self) -> np.ndarray:
        """For each slot, how many readings it has had that were no duplicates."""
        clocks = self._states.records["clock"]
        return clocks["seen"] - clocks["repeated"]

    def course(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each series' last time and its cadence, in nanoseconds; 0 where it has none."""
        clocks = self._states.records["clock"]
        return clocks["time"][slots], (np.minimum(clocks["cadence"][slots], 1e9) * 1e9).astype(np.int64)

    def is_timeless(self, slots: np.ndarray) -> np.ndarray:
        return self._states.records["clock"]["heard_time"][slots] == NO_TIME

    def has_gap(self, slots: np.ndarray) -> np.ndarray:
        return self._states.records["journal"]["open"][slots, GAP_TRACK] != 0

    def excuse(self, slots: np.ndarray, until: int = 2**63 - 1) -> None:
        """Of the silence before these series' next good readings, the part before this time is no gap."""
        for clocks in (self._states.records["clock"], *([self._rule_clocks.records] if self._rule_clocks else [])):
            clocks["excused"][slots] = until

    def patience(self, slots: np.ndarray) -> np.ndarray:
        """For each series, the seconds of silence that make a gap; infinite where silence would be no news."""
        return _patience(self._states.records, slots, self._zone)

    def overdue(self, slots: np.ndarray, silent_seconds: np.ndarray) -> np.ndarray:
        """The open gap of each series for which that long a silence is one. Changes nothing."""
        late = silent_seconds > self.patience(slots)
        journals = np.zeros(np.count_nonzero(late), journal.JOURNAL)
        _open_gaps(self._states.records, self._options.records, slots[late], silent_seconds[late], journals)
        events = journals["events"][:, GAP_TRACK].copy()
        events["slot"] = slots[late]
        return events


@kernel
def _judge_all(
    states: np.ndarray,
    learned: np.ndarray,
    options: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    rulings: np.ndarray,
    zone: np.ndarray,
    fitted: np.ndarray,
    work: np.ndarray,
    features: np.ndarray,
    events: np.ndarray,
    done: int,
    written: int,
) -> tuple[int, int]:
    """Stops early when `events` is full. Returns how many rows are done, and how many events written."""
    count = len(order) or len(rows)
    while done < count and written + journal.OUTBOX <= len(events):
        i = _place(order, done)
        slot = np.uintp(rows[i]["slot"])
        if done + 2 * _AHEAD < count:
            _fetch_ahead(states, learned, rows, order, done)
        if len(rulings):
            follow_rule(states[slot], learned[slot], options[slot], rows[i], zone, rulings[i], work[0])
        else:
            judge(states[slot], learned[slot], options[slot], rows[i], zone, fitted, work[0])
        if len(features) and work[0]["rule_inputs"]["asked"]:
            lanes.store(features[i], lanes.load(work[0]["rule_inputs"]["features"], FEATURES))
        work[0]["rule_inputs"]["asked"] = False
        log = states[slot]["journal"]
        for k in range(log["waiting"]):
            events[written] = log["outbox"][k]
            events[written]["slot"], events[written]["row"] = slot, i
            written += 1
        log["waiting"] = 0
        done += 1
    return done, written


@step
def _fetch_ahead(states: np.ndarray, learned: np.ndarray, rows: np.ndarray, order: np.ndarray, done: int) -> None:
    """Memory is slow, so rows and the next series' state are sent for some readings before their turn."""
    for offset in (0, _ROW_BYTES - 1):
        lanes.fetch(rows, _place(order, done + 2 * _AHEAD), offset)
    slot = rows[_place(order, done + _AHEAD)]["slot"]
    if slot != rows[_place(order, done + _AHEAD - 1)]["slot"]:
        for offset in range(0, BUSY_STATE_BYTES, 64):
            lanes.fetch(states, slot, offset)
        for offset in range(0, BUSY_LEARNED_BYTES, 64):
            lanes.fetch(learned, slot, offset)


@step
def _place(order: np.ndarray, turn: int) -> Any:
    return np.uintp(order[np.uintp(turn)] if len(order) else turn)


@kernel
def _screen_all(clocks: np.ndarray, options: np.ndarray, rows: np.ndarray, zone: np.ndarray) -> None:
    for row in rows:
        screen(clocks[row["slot"]], options[row["slot"]], row)
        if row["status"] == OK:
            clock.place(clocks[row["slot"]], row["time"], zone)
            clock.hear(clocks[row["slot"]], row)
        elif row["status"] == MAINTENANCE:
            clock.excuse(clocks[row["slot"]], row["time"])


@kernel
def _accept(states: np.ndarray, learned: np.ndarray, slot: int, start: int, end: int, events: np.ndarray) -> int:
    state, alerts = states[slot], learned[slot]["alerts"]
    log, episode, count = state["journal"], state["episode"], 0
    accepted_faults.accept_between(alerts["accepted_faults"], start, end, log["open"][FAULT_TRACK] != 0)
    for track in range(TRACKS):
        event = log["events"][track]
        began = event["start_position"] if event["start_time"] == NO_TIME else event["start_time"]
        if log["open"][track] and event["severity"] and began <= end and track not in (GAP_TRACK, LIMIT_TRACK):
            log["open"][track], event["closed"], event["ended"] = False, True, _NORMAL
            events[count], count = event, count + 1
    is_answered = episode["standing"] > 0 and not log["open"][episode["standing"] - 1]
    suppression.accept_between(alerts["accepted"], start, end, is_answered)
    if is_answered:
        episode["standing"] = 0
        assessor.dismiss(alerts)
    return count


@kernel
def _usual_at(learned: np.ndarray, slot: int, times: np.ndarray, zone: np.ndarray) -> np.ndarray:
    state, found = learned[slot], np.full((3, len(times)), np.nan)
    if state["usual"]["extent"]["count"]:
        for i, time in enumerate(times):
            local, cadence = clock.on_wall(time, zone), state["model"]["cadence"]
            found[0, i], found[1, i], found[2, i] = usual.at(state["usual"], state["usual_bins"], local, cadence)
    return found


@kernel
def _patience(states: np.ndarray, slots: np.ndarray, zone: np.ndarray) -> np.ndarray:
    seconds = np.empty(len(slots))
    for i in range(len(slots)):
        own_clock, log = states[slots[i]]["clock"], states[slots[i]]["journal"]
        is_known = log["open"][GAP_TRACK] and log["events"][GAP_TRACK]["severity"]
        seconds[i] = np.inf if is_known or own_clock["heard_time"] == NO_TIME else gaps.patience(own_clock, zone)
    return seconds


@kernel
def _open_gaps(
    states: np.ndarray, options: np.ndarray, slots: np.ndarray, silences: np.ndarray, journals: np.ndarray
) -> None:
    for i in range(len(slots)):
        own_clock, own = states[slots[i]]["clock"], options[slots[i]]
        alerts = own["alerts"] and own_clock["steady"] + silences[i] > own["learn_for"]
        gaps.open_gap(journals[i], own_clock, silences[i], alerts)
