"""What the API answers. These run on the server's threads, and ask the loop for whatever lies in the engine's banks."""

import functools
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamguard import __version__
from streamguard.core.events import Event, iso
from streamguard.core.ports import ControlStore
from streamguard.core.settings import matches
from streamguard.core.tags import series_id
from streamguard.core.vitals import Vitals
from streamguard.core.vocabulary import ALERTS, DUPLICATE, KINDS, LATE, NO_TIME, STATUSES, WHOLE_INPUT
from streamguard.monitoring.pages.timeline import timeline
from streamguard.monitoring.web import facts
from streamguard.monitoring.web.directory import Directory
from streamguard.monitoring.web.event_store import MOST_CLOSED, EventStore
from streamguard.monitoring.web.loop_executor import LoopExecutor
from streamguard.monitoring.web.recent import Recent
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.logbook import BY_ARRIVAL, Entry, Place, entries_of, pattern_of

Json = dict[str, Any]

MOST_ENTRIES = 50_000
_MOST_OWN = 200  # events or entries of one series
_ANSWERS = 300  # the latest entries, among which an event's answer is looked for


class Query(NamedTuple):
    words: str
    offset: int
    limit: int

    def finds(self, text: Callable[[], str]) -> bool:
        return not self.words or all(
            word in folded for folded in [text().lower()] for word in self.words.lower().split()
        )

    def page(self, found: Sequence[Any]) -> tuple[Json, Sequence[Any]]:
        return {"total": len(found), "offset": self.offset}, found[self.offset : self.offset + self.limit]


class Views:
    def __init__(
        self,
        engine: Engine,
        vitals: Vitals,
        control: Callable[[], ControlStore],
        executor: LoopExecutor,
        event_store: EventStore,
        recent: Recent,
    ) -> None:
        self.caught_up = False
        self._engine, self._vitals, self._control = engine, vitals, control
        self._executor, self._event_store, self._recent = executor, event_store, recent
        self._directory = Directory(engine.series)

    def status(self) -> Json:
        settings, vitals = self._engine.settings, self._vitals
        alerts = Counter(event.severity for event in self._event_store.open())
        is_stalled = time.monotonic() - vitals.last_progress > settings.stall_after
        states = {"restoring": vitals.restoring, "disconnected": not vitals.connected, "stalled": is_stalled}
        return {
            "version": __version__,
            "state": next((state for state, holds in states.items() if holds), "live" if self.caught_up else "behind"),
            "series": len(self._engine.series),
            "critical": alerts["critical"],
            "warning": alerts["warning"],
            "timezone": settings.timezone,
            "now": iso(time.time_ns() // 10**9 * 10**9),
            "consumer_group": settings.consumer_group,
            "partitions": [f"{topic}/{number}" for topic, number in sorted(vitals.lag)],
            "logbook_is_kept": self._control().is_durable,
            "notifications_failing": vitals.notifications.failing,
        }

    def series(self, query: Query) -> Json:
        head, names = query.page(self._directory.search(query.words))  # type: ignore[arg-type]
        slots, wanted = self._engine.series.slots, list(names)
        latest = self._executor.call(
            lambda: {name: self._recent.rows(slots[name], 1) for name in wanted if name in slots}
        )
        alerts = sorted((event for event in self._event_store.open() if event.series in latest), key=_gravity)
        severities = {event.series: event.severity for event in alerts}
        listed = [
            _named(name) | {"alert": severities.get(name), "latest": next(iter(_rows(rows)), None)}
            for name, rows in latest.items()
        ]
        return head | {"series": listed}

    def one_series(self, wanted: str, as_plot: bool) -> Json | None:
        name = self._directory.name(wanted)
        if name is None or not (known := self._executor.call(lambda: self._known(name))):
            return None
        rows, described, entries = known
        settings = self._engine.settings
        events = sorted((event for event in self._event_store.all() if event.series == name), key=_beginning)[
            -_MOST_OWN:
        ]
        facts.hide_widened(rows, events)
        answer = _named(name) | {
            "latest": next(iter(_rows({key: column[-1:] for key, column in rows.items()})), None),
            "known": facts.in_words(described, rows),
            "settings": facts.settings_of(name, settings),
            "events": [self._event(event, entries) for event in reversed(events)],
            "entries": [self._entry(entry) for entry in reversed(entries[-_MOST_OWN:]) if _is_listed(entry)],
        }
        if not as_plot:
            return answer | {"rows": _rows(rows)}
        return answer | {"figure": _figure(rows, events, settings.timezone)}

    def events(self, query: Query, show: str) -> Json:
        """`show` is `all`, `alerts`, `attention` (open alerts, the gravest first) or `ended` (alerts)."""
        events = self._event_store.open() if show == "attention" else self._event_store.all()
        if show in ("alerts", "attention", "ended"):
            events = [event for event in events if event.severity and (event.closed or show != "ended")]
        if query.words:
            events = [event for event in events if query.finds(functools.partial(_text, event))]
        events.sort(key=_gravity if show == "attention" else _beginning, reverse=True)
        head, listed = query.page(events)
        entries = self._entries()[-_ANSWERS:]
        return head | {"events": [self._event(event, entries) for event in listed]}

    def entries(self, query: Query, show: str) -> Json:
        """The newest first, without their places. `show` is `all`, or `standing`: those in force or to come."""
        entries = [entry for entry in reversed(self._entries()) if _is_listed(entry)]
        if show == "standing":
            entries = [entry for entry in entries if self._standing(entry) in ("planned", "in force")]
        found = [
            each for each in entries if query.finds(functools.partial(" ".join, (each.action, each.series, each.note)))
        ]
        head, listed = query.page(found)
        return head | {"entries": list(map(self._entry, listed))}

    def logbook(self) -> list[Json]:
        self._executor.call(lambda: self._control().catch_up())  # which also waits for state to be restored
        return [entry.as_dict() for entry in self._entries()]

    def enter(self, record: Any) -> Entry:
        """Raises ValueError with the cause."""
        if not isinstance(record, dict):
            raise ValueError("it is not one JSON object")
        own = {key: value for key, value in record.items() if key not in ("id", "after")}  # the monitor gives these
        [entry] = entries_of([own], self._engine.settings, live=True)
        return self._executor.call(lambda: self._enter(entry))

    def is_in_force(self, entry: Entry) -> bool:
        return self._control().is_in_force(entry)

    def receipt(self, entry: Entry) -> Json:
        logbook = self._engine.logbook
        matched = len(logbook.names(entry.series, list(self._engine.series.slots)))
        return self._entry(logbook.entries[entry.id]) | {"matched": matched, "is_kept": self._control().is_durable}

    def _enter(self, entry: Entry) -> Entry:
        logbook = self._engine.logbook
        if len(logbook.entries) >= MOST_ENTRIES:
            raise ValueError(f"the logbook is full, at {MOST_ENTRIES:,} entries")
        entry = logbook.identified(entry)
        self._control().enter(entry)
        logging.getLogger("streamguard").info("Logbook: %s, for %s.", entry.action, entry.series[:200])
        return entry

    def _entries(self) -> list[Entry]:
        return list(self._engine.logbook.entries.values())  # the copy is one step for the loop

    def _known(self, name: str) -> tuple[dict[str, np.ndarray], Json, list[Entry]] | None:
        if (slot := self._engine.series.slots.get(name)) is None:
            return None
        self._recent.lengthen(slot)
        self._event_store.take(self._engine.open_events([name]))  # as they stand, which no record says
        rows, detector = self._recent.rows(slot), self._engine.detector
        rows["usual"], rows["usual_low"], rows["usual_high"] = detector.usual(slot, rows["time"])
        known = detector.describe(slot) | {"is_timed": not detector.is_timeless(np.array([slot]))[0]}
        return rows, known, self._engine.logbook.entries_on(name)

    def _event(self, event: Event, entries: list[Entry]) -> Json:
        withdrawn = self._engine.logbook.withdrawn
        answers = (entry.action for entry in reversed(entries) if entry.id not in withdrawn and _answers(entry, event))
        about = {} if event.series == WHOLE_INPUT else _named(event.series)
        return about | event.as_dict() | {"answer": next(answers, None)}

    def _entry(self, entry: Entry) -> Json:
        record = {key: value for key, value in entry.as_dict().items() if key != "after"}
        return record | {"state": self._standing(entry), "is_filed": entry.filed}

    def _standing(self, entry: Entry) -> str:
        now = max(time.time_ns(), next(iter(entry.after.values()), Place()).newest + 1)  # a sensor's clock may be ahead
        if entry.id in self._engine.logbook.withdrawn:
            return "withdrawn"
        if entry.start is not None and entry.start > now:
            return "planned"
        if entry.end is None and entry.last is None and entry.action in ("faulty", "maintenance"):
            return "over" if self._is_replaced(entry) else "in force"
        return "in force" if entry.end is not None and entry.end >= now else "over"

    def _is_replaced(self, entry: Entry) -> bool:
        entries, withdrawn = self._entries(), self._engine.logbook.withdrawn
        later = (each for each in entries[entries.index(entry) :] if each.id not in withdrawn)
        return entry.action == "faulty" and any(
            (each.action, each.series) == ("replaced", entry.series) for each in later
        )


def _named(name: str) -> Json:
    return {"series": name, "series_id": series_id(name), "pattern": pattern_of(name)}


def _is_listed(entry: Entry) -> bool:
    return entry.action != "withdrawn" and not entry.id.endswith(BY_ARRIVAL)


def _answers(entry: Entry, event: Event) -> bool:
    is_timed = event.start_time != NO_TIME
    start, end = (entry.start, entry.end) if is_timed else (entry.first, entry.last)
    began, ended = (event.start_time, event.end_time) if is_timed else (event.start_position, event.end_position)
    if entry.action not in ("normal", "faulty") or start is None:
        return False
    end = end if end is not None else start if entry.action == "normal" else ended
    return start <= ended and began <= end and matches(event.series, entry.series)


def _gravity(event: Event) -> tuple[int, int]:
    return ALERTS.index(event.severity), event.start_time


def _beginning(event: Event) -> tuple[int, int]:
    return event.start_time, event.start_position


@functools.lru_cache(4 * MOST_CLOSED)
def _text(event: Event) -> str:
    words = event.series, event.kind, event.kind.replace("_", " "), event.severity or "", event.state, event.reason
    return " ".join(words)


def _rows(columns: dict[str, np.ndarray]) -> list[Json]:
    names = ("time", "value", "expected", "lower", "upper", "score", "kind", "alert", "status")
    return [
        {"timestamp": None if time == NO_TIME else iso(time)}
        | dict(zip(names[1:], numbers, strict=False))
        | {"outlier": numbers[-1] > 1, "kind": KINDS[kind], "alert": ALERTS[alert], "status": STATUSES[status]}
        for time, *numbers, kind, alert, status in zip(*(columns[name].tolist() for name in names), strict=True)
    ]


def _figure(rows: dict[str, np.ndarray], events: list[Event], zone: str) -> Json | None:
    in_turn = np.flatnonzero((rows["status"] != LATE) & (rows["status"] != DUPLICATE))
    # After a clock was set back, only what came since is drawn.
    in_turn = in_turn[np.flatnonzero(np.r_[True, rows["time"][in_turn][1:] < rows["time"][in_turn][:-1]])[-1] :]
    if not len(in_turn):
        return None
    rows = {name: column[in_turn] for name, column in rows.items()}
    first = (int(rows["time"][0]), int(rows["position"][0]))
    drawn = [event for event in events if (event.end_time, event.end_position) >= first or not event.closed]
    return timeline(rows, drawn, zone, usual=(rows["usual_low"], rows["usual_high"]))
