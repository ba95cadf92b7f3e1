"""What is to be said of each alert, and how much of it each receiver has heard."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from streamguard.core.events import Event
from streamguard.core.tags import split_name
from streamguard.core.vocabulary import ALERTS, NO_TIME

FIRING, RESOLVED = "firing", "resolved"

_FRESH = 300  # seconds for which an event that has ended is still news
_LONGEST_WAIT = 6  # times the usual wait, while more alerts keep coming
_REMEMBERED = 3600  # seconds after an alert's end, so that input which is read again tells nobody twice
_GIVE_UP = 86_400  # seconds after its end
_MOST_ENDED = 50_000

Record = dict[str, Any]  # an event, as users see it


class Step(NamedTuple):
    alert: str  # FIRING or RESOLVED
    record: Record
    time: float


@dataclass(eq=False)
class Notice:
    record: Record  # the latest
    is_fresh: bool  # that record was of the present, and not of a backlog
    steps: list[Step] = field(default_factory=list)
    told: dict[str, int] = field(default_factory=dict)  # how many steps, by receiver

    @property
    def key(self) -> str:
        return f"{self.record['id']} {self.record['series']}"

    @property
    def is_closed(self) -> bool:
        return self.record["state"] == "closed"

    @property
    def is_firing(self) -> bool:
        return bool(self.steps) and self.steps[-1].alert == FIRING

    def encode(self) -> bytes:
        return orjson.dumps([self.record, self.is_fresh, [tuple(step) for step in self.steps], self.told])

    @staticmethod
    def decode(data: bytes) -> "Notice":
        record, is_fresh, steps, told = orjson.loads(data)
        return Notice(record, is_fresh, [Step(*step) for step in steps], told)


@dataclass
class _Gathering:
    """Alerts of one site that came close together."""

    first: float
    last: float
    ids: set[str] = field(default_factory=set)


class Notices:
    """The state of all notices. The caller passes the time in, and holds the lock."""

    def __init__(self, receivers: list[str], tags: tuple[str, ...], wait: float) -> None:
        self.by_id: dict[str, Notice] = {}
        self.changed: dict[str, Notice | None] = {}  # by key, since they were last kept
        self.given_up = 0
        self._tags, self._wait = tags, wait
        self._untold: dict[str, dict[str, Notice]] = {receiver: {} for receiver in receivers}
        self._gatherings: dict[tuple[Any, ...], _Gathering] = {}
        self._gathered: set[str] = set()
        self._in_backlog: set[str] = set()
        self._ended: dict[str, float] = {}  # when, the earliest first

    def adopt(self, notice: Notice, now: float) -> None:
        """Carry on with a notice of an earlier run, or of another worker."""
        self.by_id[notice.record["id"]] = notice
        if notice.is_closed and notice.told:  # a receiver that is new need not hear of what is over
            notice.told = {receiver: notice.told.get(receiver, len(notice.steps)) for receiver in self._untold}
        self._offer(notice)
        self._gather(notice, now)

    def take(self, events: Iterable[Event], caught_up: bool, now: float) -> None:
        latest = {event.id: event for event in events if event.severity or (self.by_id and event.closed)}
        for key, event in latest.items():
            is_fresh = caught_up if event.end_time == NO_TIME else event.end_time > (now - _FRESH) * 1e9
            if key in self.by_id or (event.severity and (is_fresh or not event.closed)):
                self.update(event.as_dict(), is_fresh, now)

    def update(self, record: Record, is_fresh: bool, now: float) -> None:
        notice = self.by_id.setdefault(record["id"], Notice(record, is_fresh))
        notice.record = record | {"severity": record["severity"] or notice.record["severity"]}
        notice.is_fresh = is_fresh
        self._ended.pop(record["id"], None)
        self._gather(notice, now)
        if is_fresh or notice.steps:
            self.changed[notice.key] = notice

    def release(self, caught_up: bool, now: float, at_once: bool = False) -> None:
        """Decide what to say of the alerts that have waited for long enough."""
        while caught_up and self._in_backlog:
            if notice := self.by_id.get(self._in_backlog.pop()):
                self._gather(notice, now)
        for site, each in list(self._gatherings.items()):
            if at_once or now >= min(each.last + self._wait, each.first + _LONGEST_WAIT * self._wait):
                self._gathered -= self._gatherings.pop(site).ids
                for key in each.ids & self.by_id.keys():
                    self._decide(self.by_id[key], caught_up, now)
        self._expire(now)

    def message(self, receiver: str) -> list[tuple[Notice, Step]]:
        """A receiver's next message: its oldest undelivered step, with all like it from the same site."""
        due = [(notice, notice.steps[notice.told.get(receiver, 0)]) for notice in self._untold[receiver].values()]
        alike = defaultdict(list)
        for notice, step in due:
            alike[self.site(step.record), step.alert].append((notice, step))
        return next(iter(alike.values()), [])

    def tell(self, receiver: str, notices: list[Notice], is_heard: bool) -> None:
        """Record a try at delivery. A failed message goes to the back of the queue, so that it blocks no other."""
        for notice in notices:
            if self.by_id.get(notice.record["id"]) is notice:
                notice.told[receiver] = notice.told.get(receiver, 0) + is_heard
                self._untold[receiver].pop(notice.record["id"], None)
                self._offer(notice)
                self.changed |= {notice.key: notice} if is_heard else {}

    def untold(self, receiver: str) -> int:
        return len(self._untold[receiver])

    def drop(self, key: str) -> Notice:
        for untold in self._untold.values():
            untold.pop(key, None)
        self._ended.pop(key, None)
        self._in_backlog.discard(key)
        return self.by_id.pop(key)

    def site(self, record: Record) -> tuple[tuple[str, str], ...]:
        tags = split_name(record["series"])[1]
        return tuple((tag, tags[tag]) for tag in self._tags if tag in tags)

    def _gather(self, notice: Notice, now: float) -> None:
        if notice.record["id"] not in self._gathered:
            site = self.site(notice.record), notice.is_closed and notice.is_firing
            gathering = self._gatherings.setdefault(site, _Gathering(now, now))
            gathering.last = now
            gathering.ids.add(notice.record["id"])
            self._gathered.add(notice.record["id"])

    def _decide(self, notice: Notice, caught_up: bool, now: float) -> None:
        record, steps = notice.record, notice.steps
        if notice.is_closed:
            # A gap that is found only once it is over needs no action, and after an outage every series has one.
            if not steps and notice.is_fresh and record["kind"] != "gap":
                steps.append(Step(FIRING, record, now))
            if notice.is_firing:
                steps.append(Step(RESOLVED, record, now))
            if not steps:
                self.changed[self.drop(record["id"]).key] = None
                return
            self._ended[record["id"]] = now
        elif not (caught_up or notice.is_fresh):
            return self._in_backlog.add(record["id"])
        elif not notice.is_firing or ALERTS.index(record["severity"]) > ALERTS.index(steps[-1].record["severity"]):
            steps.append(Step(FIRING, record, now))
        notice.told = dict.fromkeys(self._untold, 0) | notice.told
        self.changed[notice.key] = notice
        self._offer(notice)

    def _offer(self, notice: Notice) -> None:
        for receiver, untold in self._untold.items():
            if notice.told.get(receiver, 0) < len(notice.steps):
                untold.setdefault(notice.record["id"], notice)

    def _expire(self, now: float) -> None:
        excess = max(len(self._ended) - _MOST_ENDED, 0)
        old = itertools.takewhile(lambda key: self._ended[key] < now - _REMEMBERED, self._ended)
        for place, key in enumerate(dict.fromkeys([*itertools.islice(self._ended, excess), *old])):
            is_untold = any(key in untold for untold in self._untold.values())
            if not is_untold or place < excess or self._ended[key] < now - _GIVE_UP:
                self.given_up += is_untold
                self.changed[self.drop(key).key] = None
