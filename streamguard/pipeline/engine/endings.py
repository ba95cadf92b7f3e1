"""Events that the logbook has ended ahead of time.

An entry changes what is known of a series only at its next reading, so that a replay can do the same. But whoever made
the entry wants the alert gone now, and a retired sensor has no next reading. So the closing record is written early.
"""

from streamguard.core.events import Event
from streamguard.pipeline.logbook import Logbook


class Endings:
    def __init__(self, logbook: Logbook) -> None:
        self._logbook = logbook
        self._written: dict[tuple[str, int], int] = {}  # by series and track, the key of the event

    def announce(self, open_events: list[Event], now: int) -> list[Event]:
        """The closing record of each event that an entry ends, and the open one of each whose entry is withdrawn."""
        records = []
        for event in open_events:
            action, was_written = self._logbook.ending(event, now), self._was_written(event)
            if action and not was_written:
                self._written[event.series, event.track] = event.key
                records.append(closed(event, action))
            elif was_written and not action:
                del self._written[event.series, event.track]
                records.append(event)
        return records

    def without_repeats(self, records: list[Event]) -> list[Event]:
        if not self._written:
            return records
        kept = [event for event in records if not (event.closed and self._was_written(event))]
        for event in records:
            self._written.pop((event.series, event.track), None)
        return kept

    def still_open(self, open_events: list[Event]) -> list[Event]:
        return [event for event in open_events if not (self._was_written(event) or self._logbook.ending(event))]

    def _was_written(self, event: Event) -> bool:
        return self._written.get((event.series, event.track)) == event.key


def closed(event: Event, action: str) -> Event:
    return event._replace(closed=True, ended=action)
