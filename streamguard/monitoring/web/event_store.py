"""The events that are open, and the latest of those that are over."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Container, Iterable

from streamguard.core.events import Event

MOST_CLOSED = 5000  # alerts, and as many other events

_Key = tuple[str, int, int]


class EventStore:
    """The loop writes it, and any thread may read it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[_Key, Event] = {}
        # Apart, so that small events do not push out the alerts.
        self._closed: tuple[OrderedDict[_Key, Event], ...] = (OrderedDict(), OrderedDict())

    def take(self, events: Iterable[Event]) -> None:
        with self._lock:
            minor, alerts = self._closed
            for event in events:
                key = event.series, event.track, event.key
                if self._open.pop(key, None) is None and not minor.pop(key, None):
                    alerts.pop(key, None)
                (self._open if not event.closed else alerts if event.severity else minor)[key] = event
            for closed in self._closed:
                while len(closed) > MOST_CLOSED:
                    closed.popitem(last=False)

    def keep_only(self, series: Container[str], also: str) -> None:
        """Drop the open events of series that another worker has taken over."""
        with self._lock:
            self._open = {key: event for key, event in self._open.items() if key[0] in series or key[0] == also}

    def alerting(self, most: int) -> list[str]:
        """Some of the series that have an open alert."""
        with self._lock:
            return list(itertools.islice((event.series for event in self._open.values() if event.severity), most))

    def open(self) -> list[Event]:
        with self._lock:
            return list(self._open.values())

    def all(self) -> list[Event]:
        with self._lock:
            return [*self._closed[0].values(), *self._closed[1].values(), *self._open.values()]
